"""Drawn helmets, grilles and other things that hide parts of a face."""

from typing import Annotated

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from closeup.arrays import Floats
from closeup.training.data.store import on_device


def occlude(
    pictures: Tensor,
    centres: Annotated[Floats, "B 2"],
    heights: Annotated[Floats, "B"],
    rng: np.random.Generator,
    chance: float | Annotated[Floats, "B"] = 1.0,
    rolls: ArrayLike = 0.0,
) -> Tensor:
    """Draw in place over the faces of these centres and heights, each with that chance.

    Returns how much of each pixel is now covered (B, 1, H, W), from 0 to 1.
    """
    cover = torch.zeros_like(pictures[:, :1])
    chosen = np.flatnonzero(rng.random(len(pictures)) < chance).tolist()
    if not chosen:
        return cover
    count, device = len(chosen), pictures.device

    def each(values: ArrayLike) -> Tensor:
        return on_device(np.asarray(values), device).view(count, -1, 1, 1)

    def uniform(low: float, high: float) -> Tensor:
        return each(rng.uniform(low, high, count))

    height = each(heights[chosen])
    columns = torch.arange(pictures.shape[3], device=device) - each(centres[chosen, 0])
    rows = torch.arange(pictures.shape[2], device=device)[:, None] - each(centres[chosen, 1])
    roll = each(np.radians(np.broadcast_to(rolls, len(pictures))[chosen]))
    # Shapes are signed distances, in face heights along the face's own axes.
    x, y = _turned(columns / height, rows / height, roll)
    kind, brim, half_width = uniform(0, 1), uniform(-0.34, -0.17), uniform(0.5, 0.62)

    across, down = _turned(x, y - brim, each(rng.normal(0, 0.1, count)))
    shell = _ellipse(across, down, half_width, 0.55).maximum(down)
    guard_line = half_width * (0.9 - 0.15 * (y - brim) / (0.3 - brim))
    guards = ((x.abs() - guard_line).abs() - 0.075).maximum((brim - y).maximum(y - 0.35))
    helmet = torch.where(kind < 0.35, shell.minimum(guards), shell)
    angle = uniform(0, 2 * np.pi)
    around = _turned(x - 0.45 * angle.cos(), y - 0.5 * angle.sin(), uniform(0, np.pi))
    thing = _ellipse(*around, uniform(0.1, 0.45), uniform(0.05, 0.22))
    level = y - uniform(-0.02, 0.12) - x * each(rng.normal(0, 0.04, count))
    off_bar = (level - 0.17 * (level / 0.17).round().clamp(0, 2)).abs()
    bars = (off_bar - (0.4 / height).clamp(min=0.0125)).maximum(x.abs() - 0.5)

    solid = (0.5 - height * torch.where(kind < 0.65, helmet, thing)).clamp(0, 1)
    grille = (0.5 - height * bars).clamp(0, 1) * (kind < 0.25)
    tint = rng.uniform(0.3, 1, (count, 3)) ** rng.integers(2, size=(count, 1))
    painted = pictures[chosen].lerp(uniform(0, 1) * each(tint), solid)
    pictures[chosen] = painted.lerp(uniform(0.08, 0.94), grille)
    cover[chosen] = solid.maximum(grille)
    return cover


def _turned(x: Tensor, y: Tensor, angle: Tensor) -> tuple[Tensor, Tensor]:
    return x * angle.cos() - y * angle.sin(), x * angle.sin() + y * angle.cos()


def _ellipse(x: Tensor, y: Tensor, half_width: Tensor, half_height: Tensor | float) -> Tensor:
    """To first order, the distance from its outline."""
    radius = torch.hypot(x / half_width, y / half_height) + 1e-6
    return (radius - 1) * radius / (torch.hypot(x / half_width**2, y / half_height**2) + 1e-6)
