"""evdev runs for real down to its system calls. `make test-guest` tries the kernel's uinput."""

import struct

import pytest

from barkpad.outputs import open_outputs
from barkpad.settings.load import parse_settings
from helpers.delivery import deliver
from helpers.waiting import wait_until

evdev = pytest.importorskip("evdev")

EV_SYN, EV_KEY, ENTER = 0, 1, 28


@pytest.fixture
def uinput(monkeypatch, tmp_path):
    """A file in place of /dev/uinput. Call it for the events written."""
    file, declared = tmp_path / "uinput", set()
    monkeypatch.setattr("barkpad.outputs.keyboard._DISCOVERY_DELAY_S", 0)
    monkeypatch.setattr(evdev.UInput, "_verify", lambda _: None)
    for call in ("set_phys", "setup", "create", "close"):
        monkeypatch.setattr(evdev._uinput, call, lambda *_: None)
    monkeypatch.setattr(evdev._uinput, "enable", lambda _fd, _kind, code: declared.add(code))

    def read_events():
        written = [event[2:] for event in struct.iter_unpack("llHHi", file.read_bytes())]
        assert {code for event_type, code, _ in written if event_type == EV_KEY} <= declared
        return written

    with file.open("w+b") as device:
        monkeypatch.setattr(evdev._uinput, "open", lambda _: device.fileno())
        yield read_events


def build_key_events(*codes):
    pairs = [((EV_KEY, code, down), (EV_SYN, 0, 0)) for code in codes for down in (1, 0)]
    return [event for pair in pairs for event in pair]


@pytest.mark.parametrize(
    ("options", "codes"),
    [
        ('digits = "top-row"', [11, 2, 52, 10, ENTER]),
        ('digits = "keypad"\nenter = false', [82, 79, 83, 73]),
        ('digits = "keypad"\nafter = "tab"\ndecimal_comma = true', [82, 79, 51, 73, 15]),
    ],
)
def test_entry_is_typed_completely_or_rejected(uinput, options, codes):
    outputs = open_outputs(parse_settings(f"[outputs.keyboard]\n{options}"))
    assert "only digits" in deliver(outputs, "1七")
    assert deliver(outputs, "01.9") is None
    outputs.close()
    assert uinput() == build_key_events(*codes)


def test_unavailable_uinput_is_reported_and_retried(uinput, monkeypatch):
    def raise_open_error(_):
        raise evdev.UInputError('"/dev/uinput" cannot be opened for writing')

    with monkeypatch.context() as closed:
        closed.setattr(evdev.UInput, "_verify", raise_open_error)
        outputs = open_outputs(parse_settings('[outputs.keyboard]\ndigits = "top-row"'))
        wait_until(lambda: "sudo make install" in outputs.get_health()["keyboard"])
    outputs.send_entry("1")
    outputs.close(timeout_s=15)
    assert uinput() == build_key_events(2, ENTER)
