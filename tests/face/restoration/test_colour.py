import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from closeup.face.restoration.colour import supported_colour, supported_irises
from closeup.imaging.filters import grey
from closeup.imaging.resample import resize


@given(st.integers(0, 1000))
def test_brightness_stays_and_a_grey_input_gains_no_hue(seed):
    rng = np.random.default_rng(seed)
    portrait = rng.random((32, 32, 3), np.float32)
    limited = supported_colour(portrait, rng.random((8, 8, 1), np.float32).repeat(3, axis=2))
    assert grey(limited) == pytest.approx(grey(portrait), abs=1e-3)
    assert np.ptp(limited, axis=2).max() < 1e-3


def test_a_blue_iris_needs_blue_in_the_input():
    portrait = np.tile(np.float32([0.7, 0.5, 0.4]), (64, 64, 1))
    portrait[28:36, 28:36] = 0.15, 0.22, 0.35
    brown = portrait.copy()
    brown[28:36, 28:36] = 0.25, 0.16, 0.1
    red, _, blue = supported_colour(portrait, resize(brown, 16, 16))[32, 32]
    assert red > blue + 0.05
    assert supported_colour(portrait, resize(portrait, 16, 16))[32, 32] == pytest.approx(
        portrait[32, 32], abs=0.01
    )


@pytest.mark.parametrize(("resolution", "stays_blue"), [(16, False), (64, True)])
def test_an_iris_keeps_its_colour_only_if_it_had_the_pixels_to_show_one(resolution, stays_blue):
    portrait = np.tile(np.float32([0.7, 0.5, 0.4]), (64, 64, 1))
    portrait[28:36, 28:36] = 0.15, 0.22, 0.35
    result = supported_irises(portrait, np.array([[32.0, 32.0], [-90, 500]]), 0.8, resolution)
    assert (result[32, 32, 2] > result[32, 32, 0]) == stays_blue
    assert np.array_equal(result[:20], portrait[:20])
