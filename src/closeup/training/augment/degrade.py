"""What distance, lenses, sensors and codecs do to pictures (B, 3, H, W) from 0 to 1."""

from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from closeup.arrays import Floats
from closeup.training.augment.colour import to_8_bits
from closeup.training.augment.jpeg import jpeg
from closeup.training.augment.resample import BICUBIC, BILINEAR, BOX, LANCZOS, shrink
from closeup.training.data.store import on_device

_SHRINK_FILTERS = [BICUBIC] * 3 + [BOX] * 2 + [BILINEAR, LANCZOS]
_HARSH = 0.22  # the chance, apart for blur, noise and JPEG


def degrade(sharp: Tensor, sizes: Annotated[NDArray, "B"], rng: np.random.Generator) -> Tensor:
    """Square pictures as a far camera would record them, at these sizes. See `resample`."""
    small = to_8_bits(shrink(sharp, sizes, rng.choice(_SHRINK_FILTERS, len(sizes))))
    # Large pictures are often flawless, and the network must learn to leave those alone.
    chances = np.where(sizes > 128, 0.6, 0.92)
    return spoil(small, rng, chances, reach=np.maximum(1.0, sizes / 56))


def spoil(
    pictures: Tensor,
    rng: np.random.Generator,
    chance: float | Annotated[Floats, "B"] = 1.0,
    reach: float | Annotated[Floats, "B"] = 1.0,
) -> Tensor:
    """Blur, noise and JPEG, mostly mild and sometimes harsh, each picture with that chance.

    `reach` widens the harsh blurs.
    """
    chosen = np.flatnonzero(rng.random(len(pictures)) < chance).tolist()
    result = pictures.clone()
    if chosen:
        blurred = blur(pictures[chosen], rng, np.broadcast_to(reach, len(pictures))[chosen])
        result[chosen] = compress(add_noise(blurred, rng), rng)
    return result


def blur(
    pictures: Tensor, rng: np.random.Generator, reach: float | Annotated[Floats, "B"] = 1.0
) -> Tensor:
    """A Gaussian; when harsh it is wider, may be oval, and may be smeared along a line."""
    count, device = len(pictures), pictures.device
    kind = rng.random(count)
    smears = np.where(kind < _HARSH / 2, rng.uniform(1.5, 4.5, count) * reach, 0)
    wide = rng.uniform(0.7, np.multiply(1.7, reach), count) * rng.uniform(0.75, 1, (2, count))
    sigmas = np.where(kind > 1 - _HARSH / 2, wide, rng.uniform(0.2, 0.85, count))
    radius = int(np.ceil((2.5 * sigmas.max(axis=0) + smears / 2).max()))
    settings = on_device([*sigmas, smears, rng.uniform(0, np.pi, count)], device)
    length, width, smear, angle = settings[..., None, None]
    x = torch.arange(-radius, radius + 1, device=device)
    along = x * angle.cos() + x[:, None] * angle.sin()
    across = x[:, None] * angle.cos() - x * angle.sin()
    beyond_smear = (along.abs() - smear / 2).clamp(min=0)
    kernels = torch.exp(-0.5 * ((beyond_smear / length) ** 2 + (across / width) ** 2))
    return _convolved(pictures, kernels / kernels.sum((1, 2), keepdim=True))


def add_noise(pictures: Tensor, rng: np.random.Generator) -> Tensor:
    """Gaussian noise, in colour or in brightness alone, and rounding to 8 bits."""
    count = len(pictures)
    harsh = rng.random(count) < _HARSH
    sigmas = np.where(harsh, rng.uniform(3, 11, count), rng.uniform(0, 3.5, count)) / 255
    noise = torch.randn_like(pictures)
    grey = np.flatnonzero(rng.random(count) < 0.25).tolist()
    noise[grey] = noise[grey, :1]
    return to_8_bits(pictures + noise * on_device(sigmas, pictures.device)[:, None, None, None])


def compress(pictures: Tensor, rng: np.random.Generator) -> Tensor:
    """JPEG for most. A crop meets its blocks at any phase; a whole picture, at its corner."""
    count = len(pictures)
    harsh = rng.random(count) < _HARSH
    qualities = np.where(harsh, rng.integers(30, 75, count), rng.integers(75, 98, count))
    kinds = rng.choice(5, count, p=[0.07, 0.28, 0.11, 0.42, 0.12])  # The last is no JPEG.
    result = pictures.clone()
    for kind in np.unique(kinds[kinds < 4]).tolist():
        chosen = np.flatnonzero(kinds == kind).tolist()
        top, left = (rng.integers(16, size=2) * (kind >= 2)).tolist()
        result[chosen] = jpeg(pictures[chosen], qualities[chosen], kind % 2 == 1, (top, left))
    return result


def _convolved(pictures: Tensor, kernels: Tensor) -> Tensor:
    """Each picture by its own kernel. Through the FFT, a wide kernel costs no more."""
    (height, width), span = pictures.shape[2:], kernels.shape[-1] - 1
    # Multiples of 16 have small factors, which the FFT is quick on.
    right, bottom = (span // 2 + -(side + span) % 16 for side in (width, height))
    padded = functional.pad(pictures, (span // 2, right, span // 2, bottom), "replicate")
    spectrum = torch.fft.rfft2(padded) * torch.fft.rfft2(kernels[:, None], padded.shape[2:])
    return torch.fft.irfft2(spectrum)[..., span : span + height, span : span + width]
