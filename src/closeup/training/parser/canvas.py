"""A batch of face crops and their labels, to draw on in the heads' own coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from closeup.arrays import Floats
from closeup.face.regions import Region
from closeup.training.data.store import on_device

type Triple = tuple[Tensor | float, Tensor | float, Tensor | float]


@dataclass(frozen=True)
class Surface:
    """Where each pixel's ray first meets something. Planes are (B, 1, H, W)."""

    hit: Tensor
    depth: Tensor  # towards the camera
    x: Tensor
    y: Tensor
    z: Tensor
    normals: Tensor  # (B, 3, H, W)

    def behind(self, depth: float) -> Tensor:
        """Where a point at that depth is not hidden by this surface."""
        return ~self.hit | (self.depth < depth)


class Canvas:
    """Every random number is drawn once for each picture, as a tensor (B, 1, 1, 1).

    `crop_from_head` (B, 3, 4) gives a pixel's column and row, and the depth in metres.
    """

    def __init__(
        self,
        pictures: Tensor,
        labels: Tensor,
        crop_from_head: Annotated[Floats, "B 3 4"],
        rng: np.random.Generator,
    ) -> None:
        self.pictures, self.labels, self._rng = pictures, labels, rng
        self.crop_from_head = crop_from_head
        linear = np.linalg.inv(crop_from_head[..., :3])
        across, down, self._toward = self._tensor(linear)[..., None, None].unbind(2)
        origin = self._tensor(-linear @ crop_from_head[..., 3:])[..., None]
        steps = torch.arange(pictures.shape[-1], device=pictures.device)
        self._starts = (origin + across * steps) + down * steps[:, None]

    def uniform(self, low: float, high: float) -> Tensor:
        return self._tensor(self._rng.uniform(low, high, (len(self.pictures), 1, 1, 1)))

    def paint(self, vivid: bool = False) -> Tensor:
        """A colour (B, 3, 1, 1). Much sports gear is nearly black or white."""
        rng, count = self._rng, len(self.pictures)
        low, high = np.array([(0.05, 0.2), (0.75, 1), (0.2, 1)])[rng.integers(3, size=count)].T
        tints = rng.uniform(0.05, 1, (count, 3))
        tints /= tints.max(axis=1, keepdims=True)
        plain = rng.uniform(low, high, count)[:, None] * tints ** rng.choice(
            [0.05, 0.2, 2], (count, 1)
        )
        return self._tensor(tints**2 if vivid else plain)[..., None, None]

    def pattern(self) -> Tensor:
        """Smooth blotches (B, 1, H, W) from 0 to 1, for prints and reflections."""
        cells = int(self._rng.integers(8, 30))
        coarse = self._tensor(self._rng.random((len(self.pictures), 1, cells, cells)))
        return functional.interpolate(coarse, self.pictures.shape[2:], mode="bilinear")

    def at_depth(self, depth: Tensor | float) -> tuple[Tensor, ...]:
        """The X, Y and Z of each pixel's ray, so far towards the camera from the head's origin."""
        return (self._starts + depth * self._toward).split(1, dim=1)

    def tolerance(self, step: float) -> Tensor:
        """How far from a level sheet a ray may be, when it is marched in steps of that length."""
        return 0.004 + 0.6 * step * self._toward[:, 1:2].abs()

    def ellipsoid(self, centre: Triple, radii: Triple) -> Surface:
        one = torch.ones_like(self._toward[:, :1])
        middle, scale = (torch.cat([one * part for part in each], 1) for each in (centre, radii))
        start, toward = (self._starts - middle) / scale, self._toward / scale
        a, b = toward.square().sum(1, True), (start * toward).sum(1, True)
        discriminant = b * b - a * (start.square().sum(1, True) - 1)
        depth = (discriminant.clamp(min=0).sqrt() - b) / a
        x, y, z = self.at_depth(depth)
        return Surface(discriminant > 0, depth, x, y, z, start + depth * toward)

    def shading(self, surface: Surface, gloss: float) -> Tensor:
        """A lamp above the camera, with a highlight of up to that strength, and some dirt."""
        lamp = self._tensor(self._rng.normal((0, 0.6, 0), 0.45, (len(self.pictures), 3)))
        lamp = functional.normalize(lamp[..., None, None] + self._toward)
        facing = (surface.normals * lamp).sum(1, True).clamp(0, 1)
        highlight = (8 * facing - 7).clamp(min=0) ** 4 * self.uniform(0, 3 * gloss)
        dirt = self.uniform(0, 0.3) * (self.pattern() - 0.5)
        return 1 + self.uniform(0.1, 0.7) * (facing - 1) + dirt + highlight

    def darken(self, share: Tensor) -> None:
        """A shadow, which hides nothing."""
        self.pictures *= 1 - 0.8 * share

    def lay(
        self, cover: Tensor, colour: Tensor, region: Region | Tensor, opacity: Tensor | float = 1.0
    ) -> None:
        """Paint where `cover` is true, and label it."""
        self.pictures.lerp_(
            colour.clamp(0, 1), cover * (opacity * torch.ones_like(cover[:, :, :1, :1]).float())
        )
        self.labels.copy_(torch.where(cover, 17 * region, self.labels))

    def _tensor(self, values: Annotated[NDArray, "B ..."]) -> Tensor:
        return on_device(values, self.pictures.device)
