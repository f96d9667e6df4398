"""What the device's parts return: public events, and commands that only `Device` sees."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from barkpad.events import Denied, Event, Granted
from barkpad.panel import Notification

_Result = TypeVar("_Result")


@dataclass(frozen=True)
class Notify:
    """Signal `notification` on the panel and the loudspeaker, with the entry `keys` if given.

    `note` is a caption for the terminal panel. `is_silent` suppresses the buzzer.
    """

    notification: Notification
    note: str = ""
    keys: Sequence[str] = ()
    is_silent: bool = False


@dataclass(frozen=True)
class RegisterSelfNoise:
    """A button click or a beep of `duration_s` starts now, and must not be taken for speech."""

    duration_s: float


@dataclass(frozen=True)
class ApplyVocabulary:
    """The vocabulary was replaced. `is_reloaded` is true if it was built from the files again."""

    is_reloaded: bool


@dataclass(frozen=True)
class ReloadProfiles:
    """A profile was written. Load it, and then publish `event`."""

    event: Event


@dataclass(frozen=True)
class StartEnrolment:
    """Discard the entry, and start the enrolment that `EnrolmentController.prepare` set up."""


@dataclass(frozen=True)
class DeliverVerdict:
    """A PIN was checked. Publish `event`, and pass it to the relay and the outputs."""

    event: Granted | Denied


Command = (
    Notify | RegisterSelfNoise | ApplyVocabulary | ReloadProfiles | StartEnrolment | DeliverVerdict
)
Message = Event | Command


class CompletionQueue:
    """Defers the handlers of asynchronous results, so that their messages are dispatched in order.

    An inline worker calls back inside `submit`, before the submitter has returned its own messages.
    """

    def __init__(self) -> None:
        self._handlers: deque[Callable[[], Iterable[Message]]] = deque()

    def defer(self, handler: Callable[[_Result], Iterable[Message]]) -> Callable[[_Result], None]:
        """Return a callback for a worker or an output, which queues `handler(result)`."""
        return lambda result: self._handlers.append(partial(handler, result))

    def drain(self) -> Iterator[Message]:
        """Run the queued handlers, including any queued meanwhile, and yield their messages."""
        while self._handlers:
            yield from self._handlers.popleft()()
