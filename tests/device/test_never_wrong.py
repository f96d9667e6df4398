"""Under injected faults, the device submits the dictated number or nothing."""

import random

import pytest

from helpers import voice

NUMBER_COUNT = 12
WORD_FAULTS = ["refused", "lost", "late", "unplugged"]
GAP_FAULTS = ["pause", "reload"]


def dictate_with_faults(pad, profile, generator, words):
    """Return whether no fault was injected. Each fault must discard the number."""
    gap_s, is_clean = generator.choice([0.3, 0.7, 1.2]), True
    for index, word in enumerate(words):
        faults = WORD_FAULTS + (GAP_FAULTS if index else [])
        fault = generator.choice(faults) if generator.random() < 0.15 else None
        is_clean &= not fault
        if fault == "pause":
            pad.wait(generator.uniform(10, 20) if pad.get_events("key") else 0)
        elif fault == "reload":
            profile.touch()
            pad.device.refresh()
        if fault == "lost":
            pad.device.feed(voice.load_word_clips(word)[0].samples[:0], lost_s=0.5)
        elif fault == "late":
            pad.device.feed(voice.render_speech([word], margin_s=0.6).samples, is_late=lambda: True)
        elif fault == "unplugged":
            pad.device.close("unplugged")
            pad.device.open(voice.RATE, "usb")
        else:
            unknown_word = generator.choice(["banana", "window"])
            pad.say([unknown_word if fault == "refused" else word], wait_after_s=0)
        pad.wait(gap_s)
    return is_clean


@pytest.mark.parametrize("length", [0, 4])
@pytest.mark.parametrize("seed", range(4))
def test_injected_faults_never_submit_wrong_number(make_device, keypad_profile, seed, length):
    generator = random.Random(seed)
    pad = make_device(f"[keypad]\nlength = {length}\n", buzzer=True)
    for _ in range(NUMBER_COUNT):
        number = "".join(generator.choices(voice.DIGITS, k=4))
        pad.events.clear()
        is_clean = dictate_with_faults(pad, keypad_profile, generator, number)
        if not length:
            pad.tap() if generator.random() < 0.3 else pad.say(["enter"], wait_after_s=0)
        pad.wait(11)
        assert pad.get_events("entry", "text") == ([number] if is_clean else [])
        has_digit = any(key.isdigit() for key in pad.get_events("key", "key"))
        assert bool(pad.get_events("discarded")) == (has_digit and not is_clean)
