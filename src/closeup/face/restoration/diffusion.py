"""The diffusion process of the thesis's section 3.1: noise levels, and the sampler."""

from collections.abc import Callable
from itertools import pairwise
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

TRAINING_STEPS = 2000
ALPHA_BARS = np.concatenate([[1.0], np.cumprod(1 - np.linspace(1e-6, 1e-2, TRAINING_STEPS))])
"""The share of signal power left after t = 0 ... T steps (equation 3.3)."""

Denoiser = Callable[
    [Annotated[NDArray[np.float32], "B 3 H W"], float], Annotated[NDArray[np.float32], "B 3 H W"]
]
"""Given noisy pictures and their alpha-bar, the estimate of the clean ones."""


def draw_alpha_bars(count: int, rng: np.random.Generator) -> Annotated[NDArray[np.float64], "B"]:
    """Noise levels for training: a uniform step, then uniform within it (equation 3.11)."""
    steps = rng.integers(1, TRAINING_STEPS + 1, count)
    return rng.uniform(ALPHA_BARS[steps], ALPHA_BARS[steps - 1])


def sampling_levels(steps: int) -> Annotated[NDArray[np.float64], "steps"]:
    """The alpha-bars that a run of so many steps visits: evenly spaced in t, from T down."""
    return ALPHA_BARS[np.linspace(TRAINING_STEPS, 0, steps, endpoint=False).round().astype(int)]


def sample(
    denoise: Denoiser,
    shape: tuple[int, ...],
    levels: Annotated[NDArray[np.float64], "steps"],
    rng: np.random.Generator,
) -> Annotated[NDArray[np.float32], "B 3 H W"]:
    """Clean pictures of that shape, by ancestral sampling from pure noise."""
    noisy = rng.standard_normal(shape, np.float32)
    for level, next_level in pairwise(map(float, levels)):
        alpha = level / next_level  # of the whole stride, where steps are skipped
        beta = 1 - alpha
        clean_share = next_level**0.5 * beta / (1 - level)  # equation 3.8
        noisy_share = alpha**0.5 * (1 - next_level) / (1 - level)
        deviation = ((1 - next_level) * beta / (1 - level)) ** 0.5  # equation 3.9
        noise = rng.standard_normal(shape, np.float32)
        noisy = clean_share * denoise(noisy, level) + noisy_share * noisy + deviation * noise
    return denoise(noisy, float(levels[-1]))
