"""Sharp patches for the upscaler to learn from."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from closeup.training.data.photos import Photo, pick
from closeup.training.data.store import PictureStore, on_device

SIDE = 128
_TRIES = 3
_ISLAND_SHARE = 0.12
# Shrinking hides a picture's compression; enlarging gives the softness of video atlases.
_OCTAVES = {0: 0.38, 0.4: 0.18, 0.7: 0.2, 0.95: 0.16, -0.3: 0.08}


class SharpPatches:
    """Each folder gives an equal share of the patches, however many pictures it has."""

    def __init__(self, photos: Sequence[Photo], store: PictureStore) -> None:
        self._photos, self._store = photos, store
        folders = [PurePosixPath(photo.label.name).parent for photo in photos]
        sizes = Counter(folders)
        self._chances = np.array([1 / sizes[folder] / len(sizes) for folder in folders])

    def __call__(self, count: int, rng: np.random.Generator) -> Tensor:
        """(count, 3, 128, 128), each the busiest of a few, since flat patches teach nothing."""
        photos = pick(self._photos, count, rng, self._chances) * _TRIES
        octaves = np.tile(rng.choice(list(_OCTAVES), count, p=list(_OCTAVES.values())), _TRIES)
        tries = self._store.windows(photos, octaves, rng.random((len(photos), 2)), SIDE)
        tries = tries.unflatten(0, (_TRIES, count))
        green = tries[:, :, 1]
        busyness = green.diff(2, 2).square().sum((2, 3)) + green.diff(2, 3).square().sum((2, 3))
        patches = tries[torch.argmax(busyness, 0), torch.arange(count, device=tries.device)]
        if chosen := np.flatnonzero(rng.random(count) < _ISLAND_SHARE).tolist():
            patches[chosen] = _as_islands(patches[chosen], patches.roll(1, 0)[chosen], rng)
        return patches


def _as_islands(patches: Tensor, others: Tensor, rng: np.random.Generator) -> Tensor:
    """Patches with the hard edges of an atlas, against a plain gutter or another island."""
    count, cells, device = len(patches), rng.integers(3, 10), patches.device
    field = rng.normal(size=(count, 1, cells, cells)) - rng.uniform(-0.6, 0.2, (count, 1, 1, 1))
    mode = str(rng.choice(["bicubic", "bilinear"]))
    inside = functional.interpolate(on_device(field, device), SIDE, mode=mode) > 0
    kind = on_device(rng.integers(3, size=(count, 1, 1, 1)), device)
    plain = on_device(rng.integers(256, size=(count, 3, 1, 1)) / 255, device) * kind
    return torch.where(inside, patches, torch.where(kind == 2, others, plain))
