"""The template cache saves time at start-up, and never changes a result."""

import resource
from dataclasses import replace

import pytest

from barkpad.audio.clip import Clip
from barkpad.recognition.recogniser import Recogniser
from barkpad.speech import encoder, weights
from helpers import voice

TAKES = voice.build_enrolment_takes("147")


@pytest.fixture
def cache(tmp_path):
    Recogniser(TAKES, cache=tmp_path / "templates")
    return tmp_path / "templates"


@pytest.fixture
def encoder_calls(monkeypatch):
    """A list that gains an item for each call to the encoder."""
    calls, feed = [], encoder.Encoder.feed
    monkeypatch.setattr(encoder.Encoder, "feed", lambda *a, **k: calls.append(1) or feed(*a, **k))
    return calls


def recognise_words(takes=TAKES, **options):
    recogniser = Recogniser(takes, **options)
    return [
        recogniser.recognise(voice.render_speech([label], margin_s=0.2))
        for label in ("4", "7", "hello")
    ]


def test_cache_skips_encoding_and_changes_no_result(cache, encoder_calls):
    Recogniser(TAKES, cache=cache)
    assert not encoder_calls
    assert recognise_words(cache=cache) == recognise_words()


def test_cache_is_owner_only(cache):
    assert cache.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "changed",
    [
        {"takes": TAKES[:-4]},
        {"takes": [replace(take, label=take.label.replace("4", "x")) for take in TAKES]},
        {"takes": [replace(t, clip=Clip(t.clip.samples[::-1], voice.RATE)) for t in TAKES]},
        {"others": [voice.build_enrolment_takes(["hello"])]},
    ],
    ids=["removed", "renamed", "recorded again", "another person"],
)
def test_stale_cache_is_replaced(cache, encoder_calls, changed):
    assert (
        recognise_words(cache=cache, **changed) == recognise_words(**changed) != recognise_words()
    )
    encoder_calls.clear()
    Recogniser(**{"takes": TAKES, **changed}, cache=cache)
    assert not encoder_calls


def test_new_weights_invalidate_cache(cache, encoder_calls, tmp_path, monkeypatch):
    with weights.open_weights() as arrays:
        changed = {**arrays, "encoder.output.bias": 2 * arrays["encoder.output.bias"]}
        weights.save_weights(tmp_path / "new.npy", changed)
    monkeypatch.setattr(weights, "WEIGHTS_PATH", tmp_path / "new.npy")
    Recogniser(TAKES, cache=cache)
    assert encoder_calls


def test_narrowband_input_bypasses_cache(cache):
    before, clip = cache.read_bytes(), voice.render_speech("4", 8000)
    assert Recogniser(TAKES, cache=cache).recognise(clip) == Recogniser(TAKES).recognise(clip)
    assert cache.read_bytes() == before


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"",
        lambda data: b"not templates",
        lambda data: data[: len(data) // 2],
        lambda data: bytes(len(data)),
        lambda data: data[:-9000] + bytes(4096) + data[-9000 + 4096 :],
    ],
    ids=["empty", "another file", "truncated", "zeros", "zeroed block"],
)
def test_damaged_cache_is_replaced(cache, encoder_calls, damage):
    cache.write_bytes(damage(cache.read_bytes()))
    assert recognise_words(cache=cache) == recognise_words()
    encoder_calls.clear()
    Recogniser(TAKES, cache=cache)
    assert not encoder_calls


def test_flipped_bit_invalidates_cache(cache, encoder_calls):
    intact = cache.read_bytes()
    for offset in (10, intact.index(b"\n") - 4, len(intact) // 2, len(intact) - 1):
        damaged = bytearray(intact)
        damaged[offset] ^= 2
        cache.write_bytes(damaged)
        encoder_calls.clear()
        Recogniser(TAKES, cache=cache)
        assert encoder_calls, f"a flipped bit at byte {offset} went unnoticed"


def test_missing_cache_directory_changes_no_result(tmp_path):
    assert recognise_words(cache=tmp_path / "missing" / "templates") == recognise_words()


def test_unwritable_stale_cache_is_not_used(cache):
    """RLIMIT_FSIZE makes the write fail even for root, unlike file permissions."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        results = recognise_words(TAKES[:-4], cache=cache)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert results == recognise_words(TAKES[:-4])
    assert recognise_words(cache=cache) == recognise_words()
