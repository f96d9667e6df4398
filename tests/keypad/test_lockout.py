from barkpad.keypad.lockout import Lockout
from barkpad.profiles.pin_files import PinHash, find_matching_pin, hash_pin
from barkpad.settings import PinSettings


def test_pin_hash_is_salted_and_keeps_leading_zeros():
    stored = PinHash(b"a" * 16, hash_pin("0472", b"a" * 16), 4)
    assert find_matching_pin([stored], "0472")
    assert not find_matching_pin([stored], "472")
    assert hash_pin("0472", b"b" * 16) != stored.digest


def test_lockout_doubles_up_to_one_hour():
    lockout, durations_s = Lockout(PinSettings(tries=2, lockout_s=600), 0, 0.0), []
    for attempt in range(10):
        lockout.register_failure(attempt * 1e4, is_saved=True)
        durations_s.append(lockout.get_remaining_s(attempt * 1e4))
    assert durations_s == [0, 600, 0, 1200, 0, 2400, 0, 3600, 0, 3600]


def test_restart_resets_lockout_to_full_duration():
    assert Lockout(PinSettings(tries=3, lockout_s=60), 6, clock_s=5.0).get_remaining_s(5.0) == 120
    assert Lockout(PinSettings(tries=3, lockout_s=60), 2, clock_s=5.0).get_remaining_s(5.0) == 0


def test_unsaved_failure_locks_immediately():
    lockout = Lockout(PinSettings(tries=3, lockout_s=60), 1, 0.0)
    lockout.register_failure(0.0, is_saved=False)
    assert lockout.get_remaining_s(0.0) == 60
