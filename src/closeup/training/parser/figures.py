"""Batches of whole people before clutter, with their masks."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from closeup.arrays import Rgb8
from closeup.training.augment.colour import recolour
from closeup.training.augment.degrade import spoil
from closeup.training.augment.framing import framings, log_uniform
from closeup.training.data.photos import Photo
from closeup.training.data.store import PictureStore, on_device
from closeup.training.parser.backdrops import Backdrops

HEIGHT, WIDTH = 192, 128
_FIGURE_PIXELS = 85, 340  # from crown to feet; the larger ones are seen in part
_PORTRAIT_PIXELS = 90, 150  # across the whole photo


class FigureExamples:
    """Rendered figures are on black, and get a backdrop. Real portraits keep their own."""

    def __init__(self, backdrops: Backdrops, device: torch.device) -> None:
        self._backdrops, self._device = backdrops, device
        self._store = PictureStore(device, _with_alpha, channels=4)

    def __call__(self, photos: Sequence[Photo], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Pictures (B, 3, H, W) and the person's share of each pixel (B, 1, H, W)."""
        count = len(photos)

        def each(values: Annotated[NDArray, "B ..."]) -> Tensor:
            return on_device(values, self._device).view(count, -1, 1, 1)

        real = np.array([photo.label.head is not None for photo in photos])
        sizes = np.array([(photo.label.width, photo.label.height) for photo in photos])
        tall = np.where(
            real, *(log_uniform(rng, *p, count) for p in (_PORTRAIT_PIXELS, _FIGURE_PIXELS))
        )
        zooms = tall / sizes[:, 1]
        play = np.c_[np.full(count, 0.14 * WIDTH), np.abs(tall - HEIGHT) / 4 + 6]
        centres = sizes / 2 + rng.normal(0, play) / zooms[:, None]
        mirrored = rng.random(count) < 0.5
        transforms = framings(centres, zooms, 0, HEIGHT, mirrored)
        margin = (HEIGHT - WIDTH) // 2
        layers = self._store.cut(photos, transforms, HEIGHT, "bilinear")[..., margin:-margin]
        # The store mirrors a picture beyond its edges; a figure must stand alone.
        middles = (transforms @ np.c_[sizes / 2, np.ones(count)][..., None])[..., 0] - (margin, 0)
        reach = np.where(real[:, None], np.inf, sizes * zooms[:, None] / 2)
        x = torch.arange(WIDTH, device=self._device) - each(middles[:, 0])
        y = torch.arange(HEIGHT, device=self._device)[:, None] - each(middles[:, 1])
        layers = layers * ((x.abs() < each(reach[:, 0])) & (y.abs() < each(reach[:, 1])))
        rgb, alpha = layers.split([3, 1], dim=1)

        backdrops = self._backdrops(count, HEIGHT, WIDTH, rng)
        floor = torch.hypot(
            x / each(tall * rng.uniform(0.1, 0.4, count)), (y / each(tall) - 0.46) / 0.05
        )
        shift = tuple(rng.integers(-12, 13, 2).tolist())
        behind = functional.avg_pool2d(alpha, 8).roll((shift[0] // 8, shift[1] // 6), (2, 3))
        shadow = (1.5 - floor).clamp(0, 1) * each(rng.uniform(-0.3, 0.6, count).clip(0))
        shadow += functional.interpolate(behind, scale_factor=8, mode="bilinear") * each(
            rng.uniform(-1, 0.4, count).clip(0)
        )
        light = each(np.exp(rng.normal(0, 0.15, (count, 1)) + rng.normal(0, 0.05, (count, 3))))
        pictures = rgb * light + (1 - alpha) * (1 - shadow) * backdrops * each(~real)
        casts = np.exp(-np.abs(rng.normal(0, 0.3, (count, 3))) * (rng.random((count, 1)) < 0.15))
        # Stills are mostly shrunk before the network sees them, which hides their flaws.
        return spoil(recolour(pictures.clamp(0, 1) * each(casts), rng), rng, chance=0.2), alpha


def _with_alpha(photo: Photo) -> Rgb8:
    labels = photo.regions()
    return np.dstack(
        [photo.pixels(), np.uint8(127) * (labels > 15) + np.uint8(128) * (labels % 16 > 0)]
    )
