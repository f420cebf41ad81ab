"""Clutter to stand people before: photos, recoloured and cut together with flat shapes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closeup.training.data.photos import Photo, pick
from closeup.training.data.store import PictureStore, on_device


class Backdrops:
    """A hundred photos would soon be known by heart, so no two backdrops are alike."""

    def __init__(self, photos: Sequence[Photo], device: torch.device) -> None:
        self._photos, self._store, self._device = photos, PictureStore(device), device

    def __call__(self, count: int, height: int, width: int, rng: np.random.Generator) -> Tensor:
        """Pictures (B, 3, H, W) from 0 to 1."""

        def each(values: Annotated[NDArray, "B ..."]) -> Tensor:
            return on_device(values, self._device).view(count, -1, 1, 1)

        def colours() -> Tensor:
            return each(rng.random((count, 1)) * rng.uniform(0.2, 1, (count, 3)) ** rng.random())

        pictures = self._windows(count, height, width, rng)
        other = pictures.roll(1, 0).flip(2)
        x = torch.linspace(-1, 1, width, device=self._device)
        y = torch.linspace(-1, 1, height, device=self._device)[:, None]
        room = each(rng.random(count) < 0.3)
        wall = colours() * (1 + each(rng.normal(0, 0.2, count)) * x + 0.15 * other.mean(1, True))
        floor = y + each(rng.normal(0, 0.15, count)) * x > each(rng.uniform(0, 1, count))
        pictures = pictures.lerp(torch.where(floor, colours().lerp(other, 0.2), wall), room)
        # Pasted shapes with sharp edges, so that such an edge alone does not make a person.
        for shape in range(4):
            tilt = each(rng.normal(0, 0.4, count) * (rng.random(count) < 0.5))
            left, top = each(rng.uniform(-1, 1, (count, 2))).split(1, 1)
            wide, tall = each(np.exp(rng.uniform(-3.5, 0, (count, 2)) + 0.5 * (shape < 2))).split(
                1, 1
            )
            across, down = (x + tilt * y - left).abs() / wide, (y - tilt * x - top).abs() / tall
            inside = (across.maximum(down) if shape % 2 else across.hypot(down)) < 1
            fill = other.lerp(colours(), each(rng.random(count) < 0.4) * 0.85)
            shown = each(rng.random(count)) < 0.2 + 0.55 * room
            pictures = torch.where(inside & shown, fill, pictures)
        return pictures.clamp(0, 1)

    def _windows(self, count: int, height: int, width: int, rng: np.random.Generator) -> Tensor:
        photos, side = pick(self._photos, count, rng), max(height, width)
        whole = np.log2([min(photo.label.width, photo.label.height) / side for photo in photos])
        octaves = np.round(2 * (whole - np.abs(rng.normal(0, 0.9, count)))).clip(0) / 2
        squares = self._store.windows(photos, octaves, rng.random((count, 2)), side)
        if rng.random() < 0.25:
            squares = squares.mT
        left = int(rng.integers(side - width + 1))
        pictures = squares[..., :height, left : left + width]
        if rng.random() < 0.5:
            pictures = pictures.flip(3)
        mixes = np.eye(3)[rng.permuted(np.tile([0, 1, 2], (count, 1)), axis=1)]
        mixes = np.eye(3) + (mixes - np.eye(3)) * rng.uniform(-1, 1.5, (count, 1, 1)).clip(0, 1)
        mixes *= rng.uniform(0.6, 1.3, (count, 1, 1))
        mixed = on_device(mixes, self._device) @ pictures.flatten(2)
        return mixed.view(pictures.shape)
