"""What distance, lenses, sensors and codecs do to a picture."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

_SHRINK_FILTERS = [Image.Resampling.BICUBIC] * 3 + [
    Image.Resampling.BOX,
    Image.Resampling.BOX,
    Image.Resampling.BILINEAR,
    Image.Resampling.LANCZOS,
]


def degrade(sharp: NDArray[np.uint8], size: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """A square picture as a far camera would record it, `size` pixels wide."""
    shrink = _SHRINK_FILTERS[rng.integers(len(_SHRINK_FILTERS))]
    small = np.asarray(Image.fromarray(sharp).resize((size, size), shrink))
    # Large pictures are often flawless, and the network must learn to leave those alone.
    if rng.random() < (0.4 if size > 128 else 0.08):
        return small
    return spoil(small, rng, reach=max(1.0, size / 56))


def spoil(
    picture: NDArray[np.uint8], rng: np.random.Generator, reach: float = 1.0
) -> NDArray[np.uint8]:
    """Blur, noise and JPEG, mostly mild and sometimes harsh. `reach` widens the harsh blurs."""
    harsh = rng.random(3) < 0.22
    values = cv2.filter2D(picture, cv2.CV_32F, _blur_kernel(rng, harsh[0], reach))
    sigma = rng.uniform(3, 11) if harsh[1] else rng.uniform(0, 3.5)
    channels = 1 if rng.random() < 0.25 else 3
    values += sigma * rng.standard_normal((*picture.shape[:2], channels), np.float32)
    noisy = np.clip(values + 0.5, 0, 255).astype(np.uint8)
    if rng.random() < 0.12:
        return noisy
    return _jpeg(noisy, int(rng.integers(30, 75) if harsh[2] else rng.integers(75, 98)), rng)


def recolour(picture: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Another exposure, white balance and contrast; now and then black and white."""
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.15))
    gain = np.exp(rng.normal(-0.04, 0.12) + rng.normal(0, 0.04, 3))
    lift = max(0.0, rng.normal(0, 0.04))
    if rng.random() < 0.1:  # The crowd sits in the dark, often behind haze or glass.
        gain, lift = gain * rng.uniform(0.2, 0.65), rng.uniform(0, 0.12)
    table = np.clip((levels * gain * (1 - lift) + lift) * 255 + 0.5, 0, 255).astype(np.uint8)
    result = cv2.LUT(picture, table[:, None])
    if rng.random() < 0.03:
        result = cv2.cvtColor(cv2.cvtColor(result, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return np.asarray(result, np.uint8)


def _blur_kernel(rng: np.random.Generator, harsh: bool, reach: float) -> NDArray[np.float32]:
    """A Gaussian; when harsh it is wider, may be oval, and may be smeared along a line."""
    sigmas = np.full(2, rng.uniform(0.2, 0.85))
    smear = 0.0
    if harsh and rng.random() < 0.5:
        smear = rng.uniform(1.5, 4.5) * reach
    elif harsh:
        sigmas = rng.uniform(0.7, 1.7 * reach) * rng.uniform(0.75, 1.0, 2)
    radius = int(np.ceil(2.5 * sigmas.max() + smear / 2))
    y, x = np.mgrid[-radius : radius + 1, -radius : radius + 1]
    angle = rng.uniform(0, np.pi)
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    beyond_smear = np.maximum(np.abs(along) - smear / 2, 0)
    kernel = np.exp(-0.5 * ((beyond_smear / sigmas[0]) ** 2 + (across / sigmas[1]) ** 2))
    return (kernel / kernel.sum()).astype(np.float32)


def _jpeg(picture: NDArray[np.uint8], quality: int, rng: np.random.Generator) -> NDArray[np.uint8]:
    """A crop from a photo meets the JPEG blocks at any phase; a whole picture, at its corner."""
    top, left = (0, 0) if rng.random() < 0.4 else map(int, rng.integers(16, size=2))
    padded = cv2.copyMakeBorder(picture[..., ::-1], top, 0, left, 0, cv2.BORDER_REFLECT)
    full_chroma = rng.random() < 0.2
    sampling = (
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_444
        if full_chroma
        else cv2.IMWRITE_JPEG_SAMPLING_FACTOR_420
    )
    settings = [cv2.IMWRITE_JPEG_QUALITY, quality, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, sampling]
    decoded = cv2.imdecode(cv2.imencode(".jpg", padded, settings)[1], cv2.IMREAD_COLOR_RGB)
    return np.ascontiguousarray(np.asarray(decoded)[top:, left:])
