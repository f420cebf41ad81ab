import numpy as np
import pytest

from closeup.face.restoration.diffusion import ALPHA_BARS, draw_alpha_bars, sample, sampling_levels


def test_training_levels_fall_evenly_on_the_steps():
    steps = np.searchsorted(-ALPHA_BARS, -draw_alpha_bars(40_000, np.random.default_rng(0)))
    counts = np.histogram(steps, 10, (0.5, 2000.5))[0]
    assert counts == pytest.approx(4000, rel=0.06)


@pytest.mark.parametrize("steps", [1, 2, 3, 50, 2000])
def test_levels_start_at_pure_noise_and_rise(steps):
    levels = sampling_levels(steps)
    assert len(levels) == steps
    assert levels[0] == ALPHA_BARS[-1]
    assert np.all(np.diff(levels) > 0)
    assert levels[-1] < 1


def test_the_ideal_denoiser_gives_back_its_distribution():
    mean, deviation = 0.7, 0.5

    def denoise(noisy, level):
        gain = level**0.5 * deviation**2 / (level * deviation**2 + 1 - level)
        return mean + gain * (noisy - level**0.5 * mean)

    drawn = sample(denoise, (4000,), sampling_levels(2000), np.random.default_rng(0))
    assert drawn.mean() == pytest.approx(mean, abs=0.03)
    assert drawn.std() == pytest.approx(deviation, abs=0.03)
