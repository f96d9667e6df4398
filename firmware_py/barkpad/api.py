"""The Python API: a keypad inside the calling program, or a client of the running service."""

import atexit
import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from barkpad.control.client import Client
from barkpad.device import Device
from barkpad.errors import InputError
from barkpad.events import Answered, Discarded, Entry, Event, Key, Mode, Refusal, Unanswered
from barkpad.profiles import store
from barkpad.profiles.library import Library
from barkpad.service.daemon import Daemon
from barkpad.service.event_stream import EventStream, Steps
from barkpad.service.supervisor import Supervisor
from barkpad.settings import QuestionSettings, Settings
from barkpad.settings.load import (
    build_settings,
    load_effective_settings,
    load_settings,
    parse_announcement,
    parse_question,
)

_PathLike = str | os.PathLike[str]

_CALLBACK_NAMES = {
    Key: "when_key",
    Refusal: "when_refused",
    Entry: "when_entry",
    Discarded: "when_discarded",
}


class _BaseKeypad(ABC):
    """The questions, callbacks, waiting and iteration that both keypads have."""

    when_key: Callable[[Key], object] | None = None
    when_refused: Callable[[Refusal], object] | None = None
    when_entry: Callable[[Entry], object] | None = None
    when_discarded: Callable[[Discarded], object] | None = None
    when_event: Callable[[Event], object] | None = None

    def __init__(self, steps: Steps, *, is_live: bool) -> None:
        self._stream = EventStream(self._run_callbacks, is_live=is_live)
        self._stream.start(steps)
        atexit.register(self.close)  # so that the display goes dark when the program exits

    def ask(
        self,
        prompt: str = "",
        *,
        words: Iterable[str] | None = None,
        length: int | None = None,
        minimum: float | None = None,
        maximum: float | None = None,
        pattern: str | None = None,
        timeout: float | None = None,
    ) -> str | None:
        """Speak `prompt`, and return the answer, or None at `timeout` or the end of a recording.

        Only speech that starts after the call counts. An answer that does not fit is asked again.

        Args:
            words: The allowed answers. One returns as soon as it is said, as it is spelled here.
                One that is not a key must be English, and is recognised from its spelling.
            length: The number of digits. The answer returns at the last, with no "enter".
            minimum, maximum: The inclusive bounds of a number.
            pattern: A regular expression that the whole answer must match.
            timeout: In seconds. With a recording, they are seconds of its audio.

        Raises:
            InputError: An argument is invalid, a word cannot be pronounced, or PIN mode is on.
            BarkpadError: Another question is open, or the service has stopped.
        """
        is_collection = isinstance(words, Iterable) and not isinstance(words, str)
        arguments = {
            "prompt": prompt,
            "words": list(words or ()) if is_collection else words,
            "length": length,
            "minimum": minimum,
            "maximum": maximum,
            "pattern": pattern,
            "timeout": timeout,
        }
        arguments = {name: value for name, value in arguments.items() if value is not None}
        question = parse_question(arguments)
        self._print_prompt(question.prompt)
        return self._ask_question(question)

    def say(self, text: str) -> None:
        """Speak `text`, and return once it has been played. With a recording, it is silent."""
        if text := parse_announcement(text):
            self._print_prompt(text)
            self._say_text(text)

    def wait_for_entry(self, timeout: float | None = None) -> Entry | None:
        """Return the next entry, or None after `timeout` seconds or at the end of a recording."""
        events = self._stream.read_events(timeout)
        return next((event for event in events if isinstance(event, Entry)), None)

    def wait(self, timeout: float | None = None) -> None:
        """Let the callbacks run for `timeout` seconds, or until the input ends."""
        for _ in self._stream.read_events(timeout):
            pass

    def close(self) -> None:
        """Stop, and release the microphone and the GPIOs. Any thread or callback may call it."""
        atexit.unregister(self.close)
        self._stream.close()

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("when_") and not hasattr(self, name):  # it would never be called
            names = ", ".join(member for member in dir(self) if member.startswith("when_"))
            raise AttributeError(f"There is no callback {name}. Use one of {names}.")
        super().__setattr__(name, value)

    def __iter__(self) -> Iterator[Event]:
        return self._stream.read_events(None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with closing(self):
            has_callback = any(name.startswith("when_") for name in vars(self))
            is_unread_recording = not (self._stream.is_live or self._stream.has_been_read)
            if has_callback and is_unread_recording and not error_type:
                self.wait()

    @abstractmethod
    def _ask_question(self, question: QuestionSettings) -> str | None: ...

    @abstractmethod
    def _say_text(self, text: str) -> None: ...

    def _print_prompt(self, text: str) -> None:
        """Show `text` on a terminal, as `input()` does, since there may be no loudspeaker."""
        if text and self._stream.is_live and sys.stderr and sys.stderr.isatty():
            print(text, file=sys.stderr, flush=True)

    def _run_callbacks(self, event: Event) -> None:
        for name in filter(None, (_CALLBACK_NAMES.get(type(event)), "when_event")):
            if callback := getattr(self, name):
                callback(event)


class VoiceKeypad(_BaseKeypad):
    """The keypad that `barkpad run` runs, inside the calling program.

    Args:
        profile: A profile's path. By default, the active profiles or the built-in voice are used.
        config: A settings file's path, or a mapping with the same sections and keys.
        device: The microphone's name, or part of it.
        input: A recording to use instead of the microphone.
    """

    _device: Device  # only the stream's thread may use it

    def __init__(
        self,
        profile: _PathLike | None = None,
        config: _PathLike | Mapping[str, Any] | None = None,
        device: str | None = None,
        input: _PathLike | None = None,
    ) -> None:
        if input is not None and device is not None:
            raise InputError("Give a device or an input, not both.")
        if isinstance(config, Mapping):
            settings = build_settings(config)
        else:
            load = load_effective_settings if input is None else load_settings
            settings = load(Path(config) if config else None)
        profile_path = Path(profile) if profile else None
        if input is None:
            steps = self._run_daemon(settings, profile_path, device)
        else:
            steps = self._replay_recording(settings, profile_path, Path(input))
        super().__init__(steps, is_live=input is None)

    def _ask_question(self, question: QuestionSettings) -> str | None:
        stream = self._stream
        submission = stream.submit_call(lambda: self._device.ask(question))
        try:
            if not (answer := stream.wait_for_result(submission)):
                return None
            if not stream.is_live:  # a recording advances only while its events are read
                for event in stream.read_events(None):
                    if isinstance(event, Answered | Unanswered) and answer.done():
                        break
            return stream.wait_for_result(answer)
        finally:  # after KeyboardInterrupt or a callback's exception, the question is still open

            def cancel_question() -> None:
                if not submission.exception():
                    self._device.cancel_question(submission.result())

            stream.submit_call(cancel_question)

    def _say_text(self, text: str) -> None:
        stream = self._stream
        if playback := stream.wait_for_result(stream.submit_call(lambda: self._device.say(text))):
            stream.wait_for_result(playback)

    def _run_daemon(
        self, settings: Settings, profile_path: Path | None, device: str | None
    ) -> Steps:
        if profile_path:
            store.load(profile_path)  # raises InputError, where the daemon would only log it
        library, supervisor = Library(profile_path), Supervisor(settings, device)
        with Daemon(settings, library, supervisor, self._stream.submit_event) as daemon:
            self._device, self._stream.wake_producer = daemon.device, daemon.wake
            while True:
                daemon.run_once()
                if daemon.device.state.state is not Mode.STARTING:
                    yield None

    def _replay_recording(self, settings: Settings, profile_path: Path | None, path: Path) -> Steps:
        from barkpad.service.replay import replay  # only a recording needs the decoders

        emit = self._stream.submit_event
        with closing(replay(path, profile_path, settings, emit, may_ask=True)) as steps:
            self._device = next(steps)
            yield None
            yield from steps


class RunningKeypad(_BaseKeypad):
    """A client of the running service, with the same members as `VoiceKeypad`."""

    def __init__(self) -> None:
        super().__init__(self._watch_service(), is_live=True)

    def _ask_question(self, question: QuestionSettings) -> str | None:
        return Client().ask_question(question, is_cancelled=lambda: self._stream.is_closing)

    def _say_text(self, text: str) -> None:
        Client().send_request("say", text=text)

    def _watch_service(self) -> Steps:
        with closing(Client().watch()) as events:
            for event in events:
                self._stream.submit_event(event)
                yield None
