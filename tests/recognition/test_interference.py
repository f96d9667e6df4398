"""A sound that could be or mask a key gives an event. Other noise and distant talk give none."""

import re

import numpy as np
import pytest

from barkpad.audio.clip import Clip
from barkpad.events import Reason
from helpers import voice
from helpers.pipeline import format_events, join_keys, run_pipeline, transcribe_clip
from helpers.sounds import (
    BABBLE_WORDS,
    RATE,
    build_clip,
    get_word_samples,
    make_babble,
    make_beep,
    make_knock,
    make_silence,
    make_white_noise,
    mix_samples,
)

FOUR, SEVEN = map(get_word_samples, "47")


def insert_between_keys(samples):
    """Return a clip of "4", `samples` and "7"."""
    return build_clip(1, FOUR, 0.6, samples, 0.6, SEVEN, 1)


def mask_with_burst(digit, burst_db=-8):
    return mix_samples(make_white_noise(0.6, burst_db), get_word_samples(digit), at_s=0.02)


def dictate_over_babble(babble, start_s):
    """Return a clip of "47205" over `babble`. Its first word begins at `start_s` + 0.8 s."""
    dictation = voice.render_speech("47205", gap_s=1.2, noise_db=None).samples
    return build_clip(mix_samples(np.concatenate([make_silence(start_s), dictation]), babble))


def test_digits_are_recognised_after_noise_floor_rises(digits):
    speech = voice.render_speech("472", margin_s=2.5, noise_db=-38).samples
    clip = Clip(np.concatenate([make_white_noise(3, -70), speech]), RATE)
    assert transcribe_clip(digits, clip) == "472"


def test_noise_onset_after_digital_silence_gives_no_event(digits):
    speech = voice.render_speech("7", margin_s=2).samples
    assert transcribe_clip(digits, Clip(np.concatenate([make_silence(3), speech]), RATE)) == "7"


def test_noise_burst_alone_gives_no_event(recogniser):
    assert run_pipeline(recogniser, build_clip(2, make_white_noise(1, -35), 2)) == []


@pytest.mark.parametrize("seed", range(3))
def test_wind_noise_between_digits_gives_no_refusal(digits, seed):
    noise = make_white_noise(0.35, 0, seed)
    rumble = np.fft.irfft(np.fft.rfft(noise) / (1 + (np.fft.rfftfreq(len(noise)) * 160) ** 3))
    wind = np.float32(rumble * np.hanning(len(rumble)) / rumble.std() * FOUR.std())
    assert transcribe_clip(digits, build_clip(1, FOUR, 0.1, wind, 0.3, SEVEN, 1)) == "47"


def test_knock_and_beep_alone_give_no_event(digits):
    assert run_pipeline(digits, build_clip(1, make_knock(), 1, make_beep(0.2), 1)) == []


def test_noise_that_could_mask_several_keys_is_too_long(digits):
    _, refusal, _ = run_pipeline(digits, insert_between_keys(make_beep(1.3)))
    assert refusal.reason is Reason.TOO_LONG


def test_knock_between_digits_gives_no_refusal(digits):
    assert transcribe_clip(digits, insert_between_keys(make_knock())) == "47"


@pytest.mark.parametrize("digit", voice.DIGITS)
def test_masked_digit_gives_refusal(digits, digit):
    transcript = transcribe_clip(digits, insert_between_keys(mask_with_burst(digit)))
    assert re.fullmatch(r"4\?+7", transcript)


def test_digit_masked_by_loud_burst_gives_refusal(recogniser):
    transcript = transcribe_clip(recogniser, insert_between_keys(mask_with_burst("2", -2)))
    assert re.fullmatch(r"4\?+7", transcript)


def test_masked_first_digit_is_refused_before_second(digits):
    clip = build_clip(2, mask_with_burst("2"), 0.6, SEVEN, 1)
    assert re.fullmatch(r"\?+7", transcribe_clip(digits, clip))


def test_masked_last_digit_is_refused_within_one_second(digits):
    events = run_pipeline(digits, build_clip(1, FOUR, 0.6, mask_with_burst("2"), 5))
    assert re.fullmatch(r"4\?+", format_events(events))
    assert events[1].at_s < events[1].end_s + 1


def test_burst_between_digits_is_too_noisy(digits):
    _, *refusals, _ = run_pipeline(digits, insert_between_keys(make_white_noise(0.4, -10)))
    assert Reason.TOO_NOISY in {refusal.reason for refusal in refusals}


def test_loud_noise_before_first_key_is_refused(digits):
    refusal, key = run_pipeline(digits, build_clip(2, make_beep(0.3), 0.6, SEVEN, 1))
    assert (refusal.reason, key.key) == (Reason.TOO_NOISY, "7")


@pytest.mark.parametrize("digit", voice.DIGITS)
def test_digit_25_db_down_is_accepted_or_refused(digits, digit):
    transcript = transcribe_clip(digits, insert_between_keys(get_word_samples(digit, db=-25)))
    assert transcript in (f"4{digit}7", "4?7")


def test_most_digits_22_db_down_are_accepted_in_quiet(digits):
    clips = {key: insert_between_keys(get_word_samples(key, db=-22)) for key in voice.DIGITS}
    assert sum(transcribe_clip(digits, clip) == f"4{key}7" for key, clip in clips.items()) >= 8


def test_weak_digit_is_accepted_without_any_noise(digits):
    clip = build_clip(0.4, FOUR, 0.8, get_word_samples("7", db=-23), 0.4, noise_db=-100)
    assert transcribe_clip(digits, clip) == "47"


def test_distant_talker_adds_no_key_and_few_refusals(digits):
    transcripts = []
    for seed in range(8):
        events = run_pipeline(digits, dictate_over_babble(make_babble(40, -22, seed=seed), 8))
        transcripts.append(format_events(event for event in events if event.end_s > 6))
    pattern = r"\?*".join(["", *(f"[{key}?]" for key in "47205"), ""])
    assert all(re.fullmatch(pattern, transcript) for transcript in transcripts)
    assert transcripts.count("47205") >= 6


@pytest.mark.parametrize("seed", range(6))
def test_distant_talkers_digits_are_dropped_after_first_key(digits, seed):
    babble = make_babble(30, -25, labels=[*"1369", *BABBLE_WORDS], seed=seed)
    events = run_pipeline(digits, dictate_over_babble(babble, 6))
    assert join_keys(event for event in events if event.end_s > 6.9) == "47205"


def test_continuous_distant_talk_gives_no_event(digits):
    events = run_pipeline(digits, build_clip(make_babble(24, -25), 1, get_word_samples("5"), 1))
    assert format_events(event for event in events if event.end_s > 6) == "5"
