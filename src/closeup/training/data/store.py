"""Decoded photos on the device, and whole batches of crops from them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from closeup.arrays import Floats
from closeup.training.data.photos import Photo

_CPU_BYTES = 3 * 2**30
_GPU_SHARE = 0.25  # of its memory
_TAPS = 2  # pixels that cubic interpolation reaches


class PictureStore:
    """Each picture is decoded when first needed, and shrunk once for each scale it is used at.

    All lie in one flat tensor, four bytes a pixel, so that one gather serves a whole batch. When
    that is full it starts afresh, which bounds the memory however many photos there are.

    `read` gives a photo's pixels (H, W, C) in 8 bits, with up to four channels: a mask may ride
    along as the fourth.
    """

    def __init__(
        self,
        device: torch.device,
        read: Callable[[Photo], Annotated[NDArray[np.uint8], "H W ..."]] = Photo.pixels,
        channels: int = 3,
        capacity: int | None = None,
    ) -> None:
        self.device, self._read, self._channels = device, read, channels
        if capacity is None and device.type == "cuda":
            capacity = int(_GPU_SHARE * torch.cuda.mem_get_info(device)[1])
        self._pixels = torch.empty((capacity or _CPU_BYTES) // 4, dtype=torch.int32, device=device)
        self._places: dict[tuple[Photo, float], tuple[int, int, int]] = {}  # start, width, height
        self._used = 0

    def cut(
        self,
        photos: Sequence[Photo],
        crop_from_photo: Annotated[Floats, "B 2 3"],
        size: int,
        mode: str = "bicubic",
        mirror_edges: bool = True,
    ) -> Tensor:
        """Crops (B, C, size, size) from 0 to 1, without aliasing.

        The mode `nearest` is for class labels, which come back as multiples of 1 / 255.
        Beyond its edges a picture is mirrored, or else black.
        """
        zooms = np.sqrt(np.abs(np.linalg.det(crop_from_photo[:, :, :2])))
        # Half-octave levels leave a zoom of 0.75 or more, which interpolation alone can do.
        octaves = np.ceil(2 * np.log2(0.75 / zooms)).clip(0) / 2 * (mode != "nearest")
        places = self._locate(photos, octaves)
        sizes = np.array([(photo.label.width, photo.label.height) for photo in photos])
        scales = places[:, 1:] / sizes
        linear = np.linalg.inv(crop_from_photo[:, :, :2])
        middles = (linear @ ((size - 1) / 2 - crop_from_photo[:, :, 2:]))[..., 0]
        middles, linear = (middles + 0.5) * scales - 0.5, linear * scales[:, :, None]
        side = int(np.abs(linear).sum(axis=2).max() * (size - 1)) + 2 * _TAPS + 2
        corners = np.round(middles - (side - 1) / 2)
        shifts = middles - corners - (side - 1) / 2
        affine = np.concatenate([linear, shifts[..., None]], axis=2) * 2 / side
        x, y, shift = on_device(affine, self.device)[:, None, None].unbind(-1)
        steps = torch.arange(size, device=self.device)[:, None] - (size - 1) / 2
        grid = (x * steps + shift) + y * steps[:, None]
        crops = functional.grid_sample(
            self._gather(places, corners, side, mirror_edges), grid, mode, align_corners=False
        )
        return crops.div_(255).clamp_(0, 1)

    def windows(
        self,
        photos: Sequence[Photo],
        octaves: Annotated[NDArray, "B"],
        positions: Annotated[NDArray, "B 2"],
        size: int,
    ) -> Tensor:
        """Squares of whole pixels (B, C, size, size) from 0 to 1, with no interpolation.

        Each photo is first shrunk by so many `octaves`, of which there should be few kinds.
        `positions` run from 0, at the left or top, to 1.
        """
        places = self._locate(photos, octaves)
        corners = np.round(positions * (places[:, 1:] - size))
        return self._gather(places, corners, size).div_(255)

    def _gather(
        self,
        places: Annotated[NDArray[np.int64], "B 3"],
        corners: Annotated[NDArray, "B 2"],
        side: int,
        mirror_edges: bool = True,
    ) -> Tensor:
        table = torch.from_numpy(np.hstack([places, corners.astype(np.int64)]))
        table = table.to(self.device, non_blocking=True)
        starts, lengths, firsts = table[:, :1], table[:, 1:3, None], table[:, 3:, None]
        wanted = firsts + torch.arange(side, device=self.device)
        steps = wanted % (2 * lengths)
        columns, rows = torch.minimum(steps, 2 * lengths - 1 - steps).unbind(1)
        index = (starts + rows * lengths[:, 0])[:, :, None] + columns[:, None]
        found = self._pixels.index_select(0, index.view(-1)).view(index.shape)
        if not mirror_edges:
            across, down = ((wanted >= 0) & (wanted < lengths)).int().unbind(1)
            found.mul_(across[:, None]).mul_(down[:, :, None])
        planes = found[..., None].view(torch.uint8)[..., : self._channels].permute(0, 3, 1, 2)
        return planes.to(torch.float32, memory_format=torch.contiguous_format)

    def _locate(
        self, photos: Sequence[Photo], octaves: Annotated[NDArray, "B"]
    ) -> Annotated[NDArray[np.int64], "B 3"]:
        keys = list(zip(photos, octaves.tolist(), strict=True))
        if self._used + self._room_for(keys) > len(self._pixels):
            self._places, self._used = {}, 0
            if (needed := self._room_for(keys)) > len(self._pixels):
                self._pixels = self._pixels.new_empty(needed)
        if new := [photo for photo in dict.fromkeys(photos) if (photo, 0) not in self._places]:
            with ThreadPoolExecutor(torch.get_num_threads()) as pool:
                for photo, pixels in zip(new, pool.map(self._read, new), strict=True):
                    self._add((photo, 0), torch.tensor(np.atleast_3d(pixels), device=self.device))
        for key in keys:
            if key not in self._places:
                self._add(key, self._resized(*key))
        return np.array([self._places[key] for key in keys])

    def _room_for(self, keys: list[tuple[Photo, float]]) -> int:
        missing = {*keys, *((photo, 0) for photo, _ in keys)}.difference(self._places)
        return sum(int(np.prod(_shape(*key))) for key in missing)

    def _resized(self, photo: Photo, octaves: float) -> Tensor:
        start, width, height = self._places[photo, 0]
        whole = self._pixels[start : start + width * height].view(torch.uint8)
        planes = whole.view(1, height, width, 4).permute(0, 3, 1, 2)
        if self.device.type != "cpu":  # Only the CPU resizes bytes, and it is much quicker at it.
            planes = planes.float()
        resized = functional.interpolate(
            planes, _shape(photo, octaves), mode="bicubic", antialias=True
        )
        return resized[0].permute(1, 2, 0).round().clamp(0, 255).byte()

    def _add(self, key: tuple[Photo, float], pixels: Tensor) -> None:
        height, width, channels = pixels.shape
        room = self._pixels[self._used : self._used + height * width].view(torch.uint8)
        room.view(height, width, 4)[..., :channels] = pixels
        self._places[key] = self._used, width, height
        self._used += height * width


def on_device(values: Annotated[NDArray, "..."] | Sequence, device: torch.device) -> Tensor:
    """Numbers from NumPy as float32 on the device, without waiting for its queue of work."""
    return torch.from_numpy(np.array(values, np.float32)).to(device, non_blocking=True)


def _shape(photo: Photo, octaves: float) -> tuple[int, int]:
    scale = 2**-octaves
    return max(1, round(photo.label.height * scale)), max(1, round(photo.label.width * scale))
