"""Training pictures for the detector: scenes with more faces pasted in."""

from collections.abc import Sequence
from functools import cache
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from closeup.arrays import Floats
from closeup.training.augment.colour import recolour
from closeup.training.augment.degrade import spoil
from closeup.training.augment.framing import framings, log_uniform, main_boxes
from closeup.training.augment.occlude import occlude
from closeup.training.data.photos import Photo, pick
from closeup.training.data.store import PictureStore, on_device

SIZE = 192
_CELL = 64  # pixels; each picture has 2 x 2 places for a pasted patch
_ANY_ROLL = 0.16  # of the views
_MIRRORED_KEYPOINTS = [1, 0, 2, 4, 3]

type Faces = Annotated[NDArray[np.float64], "N 15"]
"""Centre x and y, width, height, five keypoints, confidence."""


class Collages:
    """Scenes are the backgrounds. Portraits are pasted in, or fill a picture by themselves."""

    def __init__(
        self, scenes: Sequence[Photo], portraits: Sequence[Photo], store: PictureStore
    ) -> None:
        self._scenes, self._portraits, self._store = scenes, portraits, store
        self._faces = cache(_faces_of)

    def __call__(self, count: int, rng: np.random.Generator) -> tuple[Tensor, list[Faces]]:
        """Degraded pictures (count, 3, 192, 192), and the faces in each."""
        close = rng.binomial(count, 0.12)
        photos, centres, zooms = map(
            np.concatenate,
            zip(
                self._at_portraits(log_uniform(rng, 48, 1.1 * SIZE, close), 0.15 * SIZE, rng),
                self._at_scenes(count - close, rng),
                strict=True,
            ),
        )
        pictures, faces = self._views(photos, centres, zooms, SIZE, close, rng)
        self._paste(pictures, faces, rng)
        return recolour(spoil(pictures, rng, chance=0.45), rng), faces

    def _at_portraits(
        self, heights: Annotated[Floats, "B"], shift: float, rng: np.random.Generator
    ) -> tuple[Annotated[NDArray, "B"], Annotated[Floats, "B 2"], Annotated[Floats, "B"]]:
        photos = pick(self._portraits, len(heights), rng)
        boxes = main_boxes(photos).reshape(-1, 4)
        zooms = heights / boxes[:, 2:].max(axis=1)
        shifts = rng.uniform(-shift, shift, (len(heights), 2)) / zooms[:, None]
        return np.array(photos, object), boxes[:, :2] + boxes[:, 2:] / 2 + shifts, zooms

    def _at_scenes(
        self, count: int, rng: np.random.Generator, seek_faces: float = 0.55
    ) -> tuple[Annotated[NDArray, "B"], Annotated[Floats, "B 2"], Annotated[Floats, "B"]]:
        photos = pick(self._scenes, count, rng)
        sizes = np.reshape([(photo.label.width, photo.label.height) for photo in photos], (-1, 2))
        centres = rng.uniform(0.2, 0.8, (count, 2)) * sizes
        zooms = log_uniform(rng, 0.42, 1.7, count)
        for number, photo in enumerate(photos):
            if len(faces := self._faces(photo)) and rng.random() < seek_faces:
                face = faces[rng.integers(len(faces))]
                zooms[number] = max(zooms[number], min(3.0, 12 / max(face[3], 1)))
                centres[number] = face[:2] + rng.uniform(-0.35, 0.35, 2) * SIZE / zooms[number]
        return np.array(photos, object), centres, zooms

    def _views(
        self,
        photos: Annotated[NDArray, "B"],
        centres: Annotated[Floats, "B 2"],
        zooms: Annotated[Floats, "B"],
        size: int,
        portraits: int,
        rng: np.random.Generator,
    ) -> tuple[Tensor, list[Faces]]:
        """The photos zoomed, rolled and perhaps mirrored. So many portraits come first."""
        count, kind = len(photos), rng.random(len(photos))
        rolls = rng.normal(0, np.where(kind > 0.75, 20, 4))
        rolls = np.where(kind < _ANY_ROLL, rng.uniform(-180, 180, count), rolls)
        mirrored = rng.random(count) < 0.5
        transforms = framings(centres, zooms, rolls, size, mirrored)
        # A mirrored edge would show faces that have no label, but a patch fades out before those.
        pictures = self._store.cut(list(photos), transforms, size, "bilinear", size < SIZE)
        faces = [_moved(self._faces(p), t) for p, t in zip(photos, transforms, strict=True)]
        main = np.reshape([each[0] for each in faces[:portraits]], (-1, 15))
        rolls = np.where(mirrored, -rolls, rolls)[:portraits]
        occlude(pictures[:portraits], main[:, :2], main[:, 2:4].max(axis=1), rng, 0.22, rolls)
        return pictures, faces

    def _paste(self, pictures: Tensor, faces: list[Faces], rng: np.random.Generator) -> None:
        """Blend in heads, and pieces of scenery, so that a soft patch alone means no face."""
        corner = rng.integers(SIZE - 2 * _CELL + 1, size=2)
        wanted = rng.random((len(faces), 2, 2)) < rng.choice([0, 0.8, 0.8], (len(faces), 1, 1))
        places = np.argwhere(wanted)  # picture, column, row
        middles = corner + _CELL * places[:, 1:] + (_CELL - 1) / 2
        heights = log_uniform(rng, 9.5, 32, len(places))
        free = [
            np.all((np.abs(faces[n][:, :2] - middle) - faces[n][:, 2:4] / 2).max(axis=1) > 0.85 * h)
            for n, middle, h in zip(places[:, 0], middles, heights, strict=True)
        ]
        if not (order := rng.permutation(np.flatnonzero(free))).size:
            return
        places, middles, heights = places[order], middles[order], heights[order]
        heads = rng.binomial(len(places), 0.7)
        photos, centres, zooms = map(
            np.concatenate,
            zip(
                self._at_portraits(heights[:heads], 1.0, rng),
                self._at_scenes(len(places) - heads, rng, seek_faces=0),
                strict=True,
            ),
        )
        patches, added = self._views(photos, centres, zooms, _CELL, heads, rng)
        radii = np.minimum(heights * rng.uniform(0.8, 1.25, len(places)), _CELL / 2)
        steps = torch.arange(_CELL, device=pictures.device) - (_CELL - 1) / 2
        reach = on_device(radii, pictures.device)[:, None, None, None]
        cover = (5 - 5 * torch.hypot(steps, steps[:, None]) / reach).clamp(0, 1)
        left, top = corner
        cells = pictures[..., top : top + 2 * _CELL, left : left + 2 * _CELL]
        cells = cells.unflatten(3, (2, _CELL)).unflatten(2, (2, _CELL))
        number, column, row = places.T.tolist()
        under = cells[number, :, row, :, column]
        cells[number, :, row, :, column] = under.lerp(recolour(patches, rng), cover)
        for owner, middle, radius, new in zip(number, middles, radii, added, strict=True):
            off_centre = np.hypot(*(new[:, :2] - (_CELL - 1) / 2).T) / radius
            new[(off_centre > 0.5) | (new[:, 3] > 1.5 * radius), -1] *= 0.7  # half faded out
            new[:, [0, 1, *range(4, 14)]] += np.tile(middle - (_CELL - 1) / 2, 6)
            faces[owner] = np.concatenate([faces[owner], new[off_centre < 1.1]])


def _faces_of(photo: Photo) -> Faces:
    rows = [[*face.box, *np.ravel(face.keypoints), face.confidence] for face in photo.label.faces]
    faces = np.array(rows, float).reshape(-1, 15)
    faces[:, :2] += faces[:, 2:4] / 2
    return faces


def _moved(faces: Faces, view_from_photo: Annotated[Floats, "2 3"]) -> Faces:
    """Each box turns as the ellipse inside it would."""
    linear, shift = view_from_photo[:, :2], view_from_photo[:, 2]
    keypoints = faces[:, 4:14].reshape(-1, 5, 2) @ linear.T + shift
    if np.linalg.det(linear) < 0:
        keypoints = keypoints[:, _MIRRORED_KEYPOINTS]
    sizes = np.sqrt(faces[:, 2:4] ** 2 @ linear.T**2)
    return np.hstack(
        [faces[:, :2] @ linear.T + shift, sizes, keypoints.reshape(-1, 10), faces[:, 14:]]
    )
