import numpy as np

from closeup.capture.texture.speckle import without_colour_speckle
from closeup.imaging.filters import grey


def test_speckle_goes_while_brightness_and_bold_colour_stay():
    true = np.full((64, 64, 3), (0.3, 0.3, 0.35), np.float32)
    true[:, 30:33] = 0.8, 0.1, 0.1
    noise = np.random.default_rng(0).normal(0, 0.01, true.shape).astype(np.float32)
    noisy = true + noise - grey(noise)[..., None]
    cleaned = without_colour_speckle(noisy, pixel=1.5)
    assert np.std((cleaned - true)[:, :14]) < 0.5 * np.std(noisy - true)
    np.testing.assert_allclose(grey(cleaned), grey(noisy), atol=1e-5)
    assert np.abs(cleaned - true)[:, 31].max() < 0.04
