"""Where to cut: transforms (B, 2, 3) between pixel centres, a little different each time."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from closeup.arrays import Floats
from closeup.face.network_inputs import CROP_PER_FACE
from closeup.training.data.photos import Photo


def framings(
    centres: Annotated[Floats, "B 2"],
    zooms: ArrayLike,
    rolls: ArrayLike,
    size: int,
    mirrored: ArrayLike = False,
) -> Annotated[NDArray[np.float64], "B 2 3"]:
    """Each crop_from_photo that zooms and rolls (degrees, anticlockwise) about a centre."""
    turned = np.broadcast_to(zooms * np.exp(1j * np.radians(rolls)), len(centres))
    linear = np.stack([turned.real, turned.imag, -turned.imag, turned.real], 1).reshape(-1, 2, 2)
    linear[:, 0] *= np.where(mirrored, -1, 1).reshape(-1, 1)
    return np.concatenate([linear, (size - 1) / 2 - linear @ centres[..., None]], axis=2)


def random_framings(
    boxes: Annotated[Floats, "B 4"],
    size: int,
    rng: np.random.Generator,
    looseness: ArrayLike = 1.0,
    faces_across: float = CROP_PER_FACE,
    mirrored: ArrayLike | None = None,
) -> Annotated[NDArray[np.float64], "B 2 3"]:
    """Transforms that zoom, roll and shift about the usual crops of boxes.

    Unless `mirrored` says which, a random half are mirrored: those of negative determinant.
    """
    count = len(boxes)
    loose = np.broadcast_to(looseness, count)
    sides = faces_across * boxes[:, 2:].max(axis=1) * np.exp(loose * rng.normal(-0.05, 0.09, count))
    shifts = (loose * sides)[:, None] * rng.normal(0, 0.025, (count, 2))
    rolls = loose * rng.normal(0, np.where(rng.random(count) < 0.25, 16, 4))
    centres = boxes[:, :2] + boxes[:, 2:] / 2 + shifts
    mirrored = rng.random(count) < 0.5 if mirrored is None else mirrored
    return framings(centres, size / sides, rolls, size, mirrored)


def head_rotations(angles: Annotated[Floats, "B 3"]) -> Annotated[NDArray[np.float64], "B 3 3"]:
    """Each view_from_head, as roll @ pitch @ yaw, from degrees of yaw, pitch, roll."""
    result = np.tile(np.eye(3), (len(angles), 1, 1))
    for (first, second), angle in zip(((2, 0), (1, 2), (0, 1)), np.radians(angles.T), strict=True):
        plane = (result[:, first] + 1j * result[:, second]) * np.exp(1j * angle)[:, None]
        result[:, first], result[:, second] = plane.real, plane.imag
    return result


def main_boxes(photos: Sequence[Photo]) -> Annotated[NDArray[np.float64], "B 4"]:
    """The box of each photo's most prominent face."""
    return np.array([photo.label.faces[0].box for photo in photos], float)


def log_uniform(
    rng: np.random.Generator, low: ArrayLike, high: ArrayLike, count: int
) -> Annotated[NDArray[np.float64], "B"]:
    """Sizes or zooms, each octave of which is as likely as any other."""
    return np.exp(rng.uniform(np.log(low), np.log(high), count))
