"""Handles the control socket's requests on the event loop, and sends events to its watchers."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future

from barkpad.control.protocol import LIBRARY_COMMANDS, Request, encode_message
from barkpad.control.server import ClientConnection
from barkpad.device import Device
from barkpad.device.enrolment import EnrolmentPlan
from barkpad.errors import BarkpadError
from barkpad.events import Enrolled, Event, NotEnrolled, to_json
from barkpad.profiles import profile_format
from barkpad.profiles.library import Reply
from barkpad.profiles.pin_files import validate_pin
from barkpad.settings.load import parse_announcement, parse_question
from barkpad.spill_buffer import SpillBuffer

_MAX_PENDING_JOBS = 8


class Handlers:
    """`get_status` returns the reply to the `status` command."""

    def __init__(self, device: Device, get_status: Callable[[], Reply]) -> None:
        self._device = device
        self._get_status = get_status
        self._enrolling_client: ClientConnection | None = None
        self._watchers: list[ClientConnection] = []

    def handle_request(
        self, connection: ClientConnection, request: Request, payload: SpillBuffer
    ) -> None:
        """Start to handle `request`. A BarkpadError raised here goes back to the client."""
        device, arguments = self._device, request.arguments
        match request.command:
            case "status":
                connection.reply(encode_message(self._get_status()))
            case "watch":
                self._add_watcher(connection)
                connection.send(to_json(device.state))
            case "enroll":
                plan = EnrolmentPlan(**arguments)
                device.start_enrolment(plan, lambda: self._add_enrolling_client(connection))
            case "skip":
                device.skip_enrolment_key()
                connection.reply(encode_message({}))
            case "ask":
                answer = device.ask(parse_question(arguments))
                connection.on_close = lambda: device.cancel_question(answer)
                answer.add_done_callback(lambda _: _reply_with_answer(connection, answer))
            case "say":
                playback = device.say(parse_announcement(arguments.get("text")))
                playback.add_done_callback(lambda _: connection.reply(encode_message({})))
            case "set-pin":
                keypad = device.settings.keypad
                validate_pin(arguments["pin"], keypad.length, keypad.pattern)
                self._submit_library_command(connection, request, payload)
            case _:
                self._submit_library_command(connection, request, payload)

    def broadcast(self, event: Event) -> None:
        """Send `event` to each watcher. An enrolment's last event ends its client's connection."""
        for watcher in list(self._watchers):
            if watcher is self._enrolling_client and isinstance(event, Enrolled | NotEnrolled):
                self._enrolling_client = None
                watcher.reply(encode_message(to_json(event)))
            else:
                watcher.send(to_json(event))

    def _add_enrolling_client(self, connection: ClientConnection) -> None:
        self._enrolling_client = connection
        self._add_watcher(connection)

    def _add_watcher(self, connection: ClientConnection) -> None:
        def remove_watcher() -> None:
            self._watchers.remove(connection)
            self._device.is_metered = bool(self._watchers)
            if connection is self._enrolling_client:
                self._device.cancel_enrolment()

        self._watchers.append(connection)
        self._device.is_metered = True
        connection.on_close = remove_watcher

    def _submit_library_command(
        self, connection: ClientConnection, request: Request, payload: SpillBuffer
    ) -> None:
        """Run `request` on the worker, and reply once the device has loaded any change."""
        device, arguments = self._device, request.arguments
        if device.worker.pending_count >= _MAX_PENDING_JOBS:
            raise BarkpadError("barkpad is busy with other requests. Try again.")

        def run_command() -> Iterator[bytes]:
            if request.command in ("import", "merge"):
                arguments["profile"] = profile_format.decode(payload, "The profile that was sent")
            return encode_message(LIBRARY_COMMANDS[request.command](device.library, **arguments))

        def handle_result(reply: Iterator[bytes]) -> None:
            device.refresh(lambda: connection.reply(reply))

        device.worker.submit(run_command, handle_result, connection.fail)


def _reply_with_answer(connection: ClientConnection, answer: Future[str | None]) -> None:
    try:
        connection.reply(encode_message({"answer": answer.result()}))
    except BarkpadError as error:
        connection.fail(error)
