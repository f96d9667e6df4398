"""A child process for PortAudio, which can hang, spin or abort, and so must be killable."""

import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen, TimeoutExpired


class Child(Popen[bytes]):
    """Runs `python -m MODULE DESCRIPTOR ARGUMENTS...`, with pipes for stdin and stdout.

    The child inherits `descriptor`. Its stderr is discarded unless `verbose` is set.
    """

    def __init__(self, module: str, descriptor: int, *arguments: str, verbose: bool = False):
        super().__init__(
            [sys.executable, "-P", "-m", module, str(descriptor), *arguments],
            bufsize=0,
            stdin=PIPE,
            stdout=PIPE,
            stderr=None if verbose else DEVNULL,
            pass_fds=[descriptor],
            process_group=0,  # only the parent receives Ctrl-C
        )

    def close(self) -> None:
        """Kill the process. If it is blocked in the kernel, `subprocess` reaps it later."""
        self.kill()
        for pipe in filter(None, (self.stdin, self.stdout)):
            pipe.close()
        with suppress(TimeoutExpired):
            self.wait(0.05)
