import numpy as np
import pytest

from barkpad.speech.bark import compute_bark_energies
from barkpad.speech.encoder import FRAME_S, STRIDE
from barkpad.speech.gate import EnergyGate
from helpers.sounds import RATE, build_clip, get_word_samples

EIGHT, SIX, TWO = map(get_word_samples, "862")


def compute_energies(*parts):
    return compute_bark_energies(build_clip(*parts).samples, RATE)


def run_gate(energies, block_size=10):
    """Return the frames that passed, their encoder inputs, and the frames where the gate closed."""
    gate = EnergyGate()
    blocks = np.split(energies, range(block_size, len(energies), block_size))
    chunks = [chunk for block in blocks for chunk in gate.feed(block)] + gate.flush()
    assert not gate.is_open
    frames = [chunk.first_frame + np.arange(len(chunk.powers)) for chunk in chunks]
    ends = [chunk.first_frame + len(chunk.powers) for chunk in chunks if chunk.is_last]
    return np.concatenate(frames), np.concatenate([chunk.inputs for chunk in chunks]), ends


def test_gate_closes_once_the_noise_floor_is_known():
    frames, _, _ = run_gate(compute_energies(20))
    assert frames.max() * FRAME_S < 1.5


def test_word_passes_whole_with_margins():
    frames, _, _ = run_gate(compute_energies(3, SIX, 3))
    times_s, end_s = frames[frames * FRAME_S > 1.5] * FRAME_S, 3 + len(SIX) / RATE
    assert 2.6 < times_s[0] < 2.9
    assert end_s + 0.3 < times_s[-1] < end_s + 0.7
    assert np.diff(times_s) == pytest.approx(FRAME_S)


def test_no_frame_passes_twice_when_the_gate_reopens():
    for gap_s in np.arange(0.4, 0.8, 0.02):
        frames, _, _ = run_gate(compute_energies(EIGHT, gap_s + 0.5, TWO, gap_s, EIGHT))
        assert (np.diff(frames) > 0).all()


def test_flush_passes_the_last_frames():
    energies = compute_energies(2, TWO[:4000])
    frames, _, ends = run_gate(energies)
    assert frames[-1] + 1 == ends[-1] > len(energies) / STRIDE


@pytest.mark.parametrize("block_size", [1, 7, 10_000])
def test_gate_output_is_independent_of_block_size(block_size):
    energies = compute_energies(2, EIGHT, 0.5, SIX, 0.9, TWO, 2, EIGHT, 0.1)
    (frames, inputs, ends), expected = run_gate(energies, block_size), run_gate(energies)
    assert len(ends) >= 3
    assert (frames.tolist(), ends) == (expected[0].tolist(), expected[2])
    np.testing.assert_allclose(inputs, expected[1], atol=1e-4)
