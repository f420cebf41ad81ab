"""Patches for the upscaler to learn from: sharp ones, and the same halved."""

from collections import Counter
from collections.abc import Iterator
from pathlib import PurePosixPath

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.imaging.resample import bicubic
from closeup.superres.tune import PATCH, Patches
from closeup.training.photos import Photo

_SIDE = 2 * PATCH
_ISLAND_SHARE = 0.12


def cut_patches(photos: list[Photo], count: int, rng: np.random.Generator) -> Patches:
    """About `count` patches. Each folder gives an equal share, however many pictures it has."""
    folders = [PurePosixPath(photo.label.name).parent for photo in photos]
    sizes = Counter(folders)
    shares = np.array([1 / sizes[folder] / len(sizes) for folder in folders])
    wanted = rng.multinomial(count, shares)
    large = np.stack(
        [
            patch
            for photo, number in zip(photos, wanted, strict=True)
            if number
            for patch in _from_picture(photo.pixels(), number, rng)
        ]
    )
    for index in np.flatnonzero(rng.random(len(large)) < _ISLAND_SHARE):
        large[index] = _as_islands(large[index], large[rng.integers(len(large))], rng)
    small = np.stack([bicubic(patch, PATCH, PATCH) for patch in large])
    return Patches(small, large, np.broadcast_to(True, large.shape[:3]))


def _from_picture(pixels: NDArray, number: int, rng: np.random.Generator) -> Iterator[NDArray]:
    """Each the busiest of a few tries, since flat patches teach nothing."""
    height, width = pixels.shape[:2]
    for _ in range(number):
        # Shrinking hides a picture's compression; enlarging gives the softness of video atlases.
        spans = [1.0, rng.uniform(1.25, 2.0), rng.uniform(0.7, 0.9)]
        side = min(round(_SIDE * rng.choice(spans, p=[0.38, 0.54, 0.08])), height, width)
        corners = rng.integers(0, (height - side + 1, width - side + 1), (rng.integers(2, 5), 2))
        tries = [pixels[top : top + side, left : left + side] for top, left in corners]
        yield bicubic(max(tries, key=_busyness), _SIDE, _SIDE)


def _busyness(pixels: NDArray) -> float:
    return cv2.norm(cv2.Laplacian(np.ascontiguousarray(pixels[..., 1]), cv2.CV_16S))


def _as_islands(patch: NDArray, other: NDArray, rng: np.random.Generator) -> NDArray:
    """A patch with the hard edges of an atlas, against a plain gutter or another island."""
    field = rng.normal(size=(cells := rng.integers(3, 10), cells))
    method = (cv2.INTER_CUBIC, cv2.INTER_LINEAR)[rng.integers(2)]
    inside = cv2.resize(field, (_SIDE, _SIDE), interpolation=method) > rng.uniform(-0.6, 0.2)
    gutter = (0, rng.integers(0, 256, 3), other)[rng.integers(3)]
    return np.where(inside[..., None], patch, gutter).astype(np.uint8)
