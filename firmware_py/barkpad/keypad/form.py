"""Tracks the record that is being filled in, one field of `[[form.fields]]` at a time."""

from collections.abc import Sequence

from barkpad.events import Event, OutOfTolerance, Record
from barkpad.keypad.policy import is_in_range
from barkpad.settings import FieldSettings


class Form:
    """`values` are the answers so far, in the order of `fields`, which must not be empty."""

    def __init__(self, fields: Sequence[FieldSettings]) -> None:
        self._fields = fields
        self.values: list[str] = []

    @property
    def current_field(self) -> FieldSettings:
        return self._fields[len(self.values)]

    def append_value(self, text: str, at_s: float) -> list[Event]:
        """Fill the current field with `text` at audio time `at_s`.

        Return OutOfTolerance if `text` is, and the Record if that was the last field.
        """
        field, events = self.current_field, list[Event]()
        self.values.append(text)
        if _is_out_of_tolerance(field, text):
            events.append(OutOfTolerance(field.name, text, at_s))
        if len(self.values) == len(self._fields):
            pairs, self.values = list(zip(self._fields, self.values, strict=True)), []
            out_of_tolerance = [pair[0].name for pair in pairs if _is_out_of_tolerance(*pair)]
            values_by_name = {field.name: value for field, value in pairs}
            events.append(Record(values_by_name, out_of_tolerance, at_s))
        return events


def _is_out_of_tolerance(field: FieldSettings, text: str) -> bool:
    return bool(field.tolerance) and not is_in_range(text, *field.tolerance)
