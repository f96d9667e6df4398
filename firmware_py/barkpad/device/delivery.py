"""Sends entries and PIN verdicts to the outputs, and signals success only on their receipt."""

from collections.abc import Sequence

from barkpad.device.messages import CompletionQueue, Message, Notify
from barkpad.events import (
    Delivered,
    Denied,
    Entry,
    Granted,
    NotWithdrawn,
    Record,
    Undelivered,
    Withdrawn,
)
from barkpad.outputs import DeliveryResult, Outputs
from barkpad.panel import Notification, Panel
from barkpad.settings import PinSettings


class Delivery:
    """The messages that follow from each DeliveryResult go to `completions`."""

    def __init__(
        self,
        pin_settings: PinSettings,
        outputs: Outputs,
        panel: Panel,
        completions: CompletionQueue,
    ) -> None:
        self._pin_settings = pin_settings
        self._outputs = outputs
        self._panel = panel
        self._defer = completions.defer
        self.pending_count = 0  # entries and records whose result is outstanding

    def deliver_entry(self, entry: Entry | Record, keys: Sequence[str] = ()) -> list[Message]:
        """Send `entry`. On success, the labels `keys` are displayed and read back."""
        success = Notify(Notification.SUBMITTED, keys=keys)
        if not self._outputs:
            return [success]

        def handle_result(result: DeliveryResult) -> list[Message]:
            self.pending_count -= 1
            if result.error_message:
                return [Undelivered(result.error_message, entry.at_s, result.id)]
            return [Delivered(entry.at_s, result.id), success]

        self.pending_count += 1
        record = entry if isinstance(entry, Record) else None
        self._outputs.send_entry(entry.text, self._defer(handle_result), entry.at_s, record)
        return []

    def withdraw_entry(self, withdrawal: Withdrawn) -> list[Message]:
        """Withdraw the latest entry from the outputs that have it."""

        def handle_result(result: DeliveryResult) -> list[Message]:
            if result.error_message:
                return [NotWithdrawn(result.error_message, withdrawal.at_s, result.id)]
            return [Notify(Notification.WITHDRAWN)]

        entry_id = self._outputs.send_withdrawal(self._defer(handle_result))
        return [] if entry_id else [Notify(Notification.WITHDRAWN)]  # None without outputs

    def deliver_verdict(self, verdict: Granted | Denied) -> list[Message]:
        """Send `verdict`, and pulse the relay if it is Granted."""
        if isinstance(verdict, Denied):
            self._outputs.send_verdict(False)
            return []
        self._panel.unlock(self._pin_settings.pulse_s)
        # Without a relay an output opens the door, so success waits for its receipt.
        needs_receipt = bool(self._outputs and not self._pin_settings.relay_gpio)
        success = Notify(Notification.GRANTED)

        def handle_result(result: DeliveryResult) -> list[Message]:
            if result.error_message:
                return [Undelivered(result.error_message, verdict.at_s, result.id)]
            return [success] if needs_receipt else []

        name = verdict.name or ""
        self._outputs.send_verdict(True, name, self._defer(handle_result))
        return [] if needs_receipt else [success]
