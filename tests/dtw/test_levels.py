import numpy as np
import pytest

from barkpad.kernel.levels import ACTIVE, LevelFollower
from helpers.levels_oracle import LEVEL_SETTINGS, compute_levels, make_burst_energies


@pytest.mark.parametrize("blocks", [1, 7, 500])
def test_levels_match_oracle_at_any_block_size(blocks):
    energies, follow = make_burst_energies(np.random.default_rng(1)), LevelFollower(LEVEL_SETTINGS)
    actual = np.concatenate([follow(block) for block in np.array_split(energies, blocks)])
    expected = compute_levels(energies, **LEVEL_SETTINGS)
    assert 0.1 < expected[:, ACTIVE].mean() < 0.9
    np.testing.assert_allclose(actual, expected, rtol=1e-4)


def test_level_follower_rejects_wrong_band_count():
    with pytest.raises(ValueError, match="bands"):
        LevelFollower(LEVEL_SETTINGS)(np.ones((3, 17), np.float32))
