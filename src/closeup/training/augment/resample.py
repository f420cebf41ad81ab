"""Resizing a batch whose pictures each have a size of their own.

Small pictures of mixed sizes share one tensor: each lies in its top left corner, and its last
row and column are repeated over the rest.
"""

from typing import Annotated

import torch
from numpy.typing import NDArray
from torch import Tensor

from closeup.arrays import Integers
from closeup.training.data.store import on_device

BICUBIC, BOX, BILINEAR, LANCZOS = range(4)


def shrink(
    pictures: Tensor, sizes: Annotated[NDArray, "B"], filters: Annotated[NDArray, "B"]
) -> Tensor:
    """Square pictures at these sizes, each by one of Pillow's antialiased filters."""
    device, side = pictures.device, pictures.shape[-1]
    size, kind = (on_device(each, device)[:, None, None] for each in (sizes, filters))
    rows = torch.arange(int(sizes.max()), device=device)[:, None].minimum(size - 1)
    offsets = (torch.arange(side, device=device) + 0.5) * size / side - (rows + 0.5)
    distance = offsets.abs()
    weights = _cubic(distance, -0.5)
    weights = torch.where(kind == BOX, (offsets > -0.5) & (offsets <= 0.5), weights)
    weights = torch.where(kind == BILINEAR, (1 - distance).clamp(min=0), weights)
    lanczos = distance.sinc() * (distance / 3).sinc() * (distance < 3)
    weights = torch.where(kind == LANCZOS, lanczos, weights)
    return _both_ways(weights / weights.sum(2, keepdim=True), pictures)


def enlarge(small: Tensor, sizes: Annotated[NDArray, "B"], side: int) -> Tensor:
    """Small pictures of these sizes at one size, by OpenCV's cubic filter, as in use."""
    device = small.device
    size = on_device(sizes, device)[:, None, None]
    places = (torch.arange(side, device=device)[:, None] + 0.5) * size / side - 0.5
    taps = places.floor() + torch.arange(-1, 3, device=device)
    weights = small.new_zeros(len(small), side, small.shape[-1])
    inside = taps.clamp(min=0).minimum(size - 1).long()
    return _both_ways(weights.scatter_add_(2, inside, _cubic((taps - places).abs(), -0.75)), small)


def windows(layer: Tensor, corners: Annotated[Integers, "B 2"], side: int) -> Tensor:
    """A square of each picture, from its own corner as row and column."""
    top, left = torch.from_numpy(corners).to(layer.device).unbind(1)
    views = layer.unfold(2, side, 1).unfold(3, side, 1)
    return views[torch.arange(len(layer), device=layer.device), :, top, left]


def _cubic(distance: Tensor, a: float) -> Tensor:
    """Keys's kernel (1981)."""
    near = ((a + 2) * distance - (a + 3)) * distance**2 + 1
    far = a * (((distance - 5) * distance + 8) * distance - 4)
    return torch.where(distance < 1, near, far * (distance < 2))


def _both_ways(weights: Tensor, pictures: Tensor) -> Tensor:
    return weights[:, None] @ pictures @ weights.mT[:, None]
