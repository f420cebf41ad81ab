"""Other light, and other cameras' colours."""

import numpy as np
from torch import Tensor

from closeup.training.data.store import on_device

LUMA = (0.299, 0.587, 0.114)  # ITU-R BT.601


def luma(pictures: Tensor) -> Tensor:
    """(B, 1, H, W), from RGB."""
    red, green, blue = pictures.split(1, dim=1)
    return LUMA[0] * red + LUMA[1] * green + LUMA[2] * blue


def recolour(pictures: Tensor, rng: np.random.Generator) -> Tensor:
    """Another exposure, white balance and contrast for each; now and then black and white."""
    count = len(pictures)
    gamma = np.exp(rng.normal(0, 0.15, (count, 1)))
    gain = np.exp(rng.normal(-0.04, 0.12, (count, 1)) + rng.normal(0, 0.04, (count, 3)))
    lift = rng.normal(0, 0.04, (count, 1)).clip(0)
    dark = rng.random(count) < 0.1  # The crowd sits in the dark, often behind haze or glass.
    gain[dark] *= rng.uniform(0.2, 0.65, (dark.sum(), 1))
    lift[dark] = rng.uniform(0, 0.12, (dark.sum(), 1))
    power, slope, floor = (
        on_device(each, pictures.device)[..., None, None]
        for each in (gamma, gain * (1 - lift), lift)
    )
    # As a power, but several times as quick on a CPU.
    result = pictures.clamp(min=1e-6).log_().mul_(power).exp_().mul_(slope).add_(floor).clamp_(0, 1)
    if grey := np.flatnonzero(rng.random(count) < 0.03).tolist():
        result[grey] = luma(result[grey])
    return result


def to_8_bits(pictures: Tensor) -> Tensor:
    """Values from 0 to 1, clipped and rounded as a file would hold them."""
    return (pictures * 255).round_().clamp_(0, 255).div_(255)
