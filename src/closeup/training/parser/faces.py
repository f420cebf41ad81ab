"""Batches of face crops with their regions: dressed up, relit and degraded."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from closeup.arrays import Floats
from closeup.face.regions import PARSER_SIZE, Region
from closeup.training.augment.colour import recolour
from closeup.training.augment.degrade import degrade
from closeup.training.augment.framing import (
    head_rotations,
    log_uniform,
    main_boxes,
    random_framings,
)
from closeup.training.augment.resample import enlarge
from closeup.training.data.photos import Photo
from closeup.training.data.store import PictureStore, on_device
from closeup.training.parser import objects, worn
from closeup.training.parser.backdrops import Backdrops
from closeup.training.parser.canvas import Canvas

_SMALLEST_CROP = 20  # pixels, for a face 12 px tall


class FaceExamples:
    """A label holds two regions, four bits each, one of which is right."""

    def __init__(self, backdrops: Backdrops, device: torch.device) -> None:
        self._backdrops, self._device = backdrops, device
        self._pictures = PictureStore(device)
        self._labels = PictureStore(device, Photo.regions, channels=1)

    def __call__(self, photos: Sequence[Photo], rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Pictures (B, 3, S, S) and labels (B, 1, S, S)."""
        count = len(photos)
        framings = random_framings(main_boxes(photos), PARSER_SIZE, rng, looseness=1.3)
        pictures = self._pictures.cut(photos, framings, PARSER_SIZE, "bilinear")
        labels = (255 * self._labels.cut(photos, framings, PARSER_SIZE, "nearest")).round().long()
        if chosen := _chosen(rng.random(count) < 0.25):
            outside = functional.avg_pool2d((labels[chosen] == 0).float(), 3, 1, 1)
            backdrops = self._backdrops(len(chosen), PARSER_SIZE, PARSER_SIZE, rng)
            pictures[chosen] = pictures[chosen].lerp(backdrops, (2 * outside - 1).clamp(min=0))
        _dress(pictures, labels, _crop_from_head(photos, framings), rng)
        for number in _chosen(rng.random(count) < 0.06):
            _cut_off(pictures[number], labels[number], rng)
        # Arenas have coloured light, far beyond what a white balance leaves.
        casts = np.exp(-np.abs(rng.normal(0, 0.4, (count, 3))) * (rng.random((count, 1)) < 0.12))
        pictures = recolour(pictures * on_device(casts, self._device)[..., None, None], rng)
        sizes = log_uniform(rng, _SMALLEST_CROP, 130, count).astype(int).clip(max=PARSER_SIZE)
        return enlarge(degrade(pictures, sizes, rng), sizes, PARSER_SIZE).clamp(0, 1), labels


def _dress(
    pictures: Tensor,
    labels: Tensor,
    crop_from_head: Annotated[Floats, "B 3 4"],
    rng: np.random.Generator,
) -> None:
    """Draw on some of the faces, in place."""
    bare, count = pictures.clone(), len(pictures)
    eyewear = (labels == 17 * Region.GLASSES) | (labels == 17 * Region.SUNGLASSES)
    headwear = rng.random(count)
    for draw, where in (
        (_cast_shadow, rng.random(count) < 0.1),
        (worn.draw_mask, rng.random(count) < 0.03),
        (worn.draw_glasses, (rng.random(count) < 0.17) & ~eyewear.flatten(1).any(1).cpu().numpy()),
        (worn.draw_cap, headwear < 0.12),
        (worn.draw_helmet, headwear > 0.87),
        (objects.draw_hand, rng.random(count) < 0.09),
        (objects.draw_thing, rng.random(count) < 0.11),
    ):
        if chosen := _chosen(where):
            canvas = Canvas(pictures[chosen], labels[chosen], crop_from_head[chosen], rng)
            draw(canvas)
            pictures[chosen], labels[chosen] = canvas.pictures, canvas.labels
    # Drawn edges are jagged, which would give them away.
    change = pictures - bare
    for axis in (2, 3):
        change = change.lerp((change.roll(1, axis) + change.roll(-1, axis)) / 2, 0.35)
    pictures.copy_(bare + change).clamp_(0, 1)


def _cast_shadow(canvas: Canvas) -> None:
    x, y, _ = canvas.at_depth(0.09)
    across = x * canvas.uniform(-1, 1) + y * canvas.uniform(-0.5, 1) + canvas.uniform(-0.04, 0.02)
    edge = (across + 0.02 * canvas.pattern()) / canvas.uniform(0.002, 0.02)
    canvas.darken(edge.clamp(0, 1) * canvas.uniform(0.3, 0.85))


def _cut_off(picture: Tensor, labels: Tensor, rng: np.random.Generator) -> None:
    """As at a photo's edge, beyond which a crop repeats the last row or column."""
    axis, depth = int(rng.integers(1, 3)), int(rng.integers(4, int(0.4 * PARSER_SIZE)))
    start, last = (0, depth) if rng.random() < 0.5 else (-depth, -depth - 1)
    picture.narrow(axis, start, depth).copy_(picture.narrow(axis, last, 1).clone())
    labels.narrow(axis, start, depth).zero_()


def _crop_from_head(
    photos: Sequence[Photo], framings: Annotated[Floats, "B 2 3"]
) -> Annotated[Floats, "B 3 4"]:
    """As `Canvas` takes it. At a face's size, perspective can be left out."""
    matrices = np.zeros((len(photos), 3, 4))
    for matrix, photo, framing in zip(matrices, photos, framings, strict=True):
        head = photo.label.head
        assert head
        matrix[:, :3] = head_rotations(np.array([head.angles]))[0]
        matrix[:2] = framing[:, :2] @ (matrix[:2] * [[head.scale], [-head.scale]])
        matrix[:2, 3] = framing @ (*head.centre, 1)
    return matrices


def _chosen(where: Annotated[NDArray[np.bool_], "B"]) -> list[int]:
    return np.flatnonzero(where).tolist()
