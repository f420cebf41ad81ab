"""Cutting a face from a training photo, framed a little differently each time."""

import numpy as np
from numpy.typing import NDArray

from closeup.face.crop import CROP_PER_FACE, Box, framing
from closeup.training.photos import Photo


def crop_width(photo: Photo) -> float:
    """Pixels across the usual crop of the photo's main face; 0 without one."""
    return CROP_PER_FACE * max(photo.label.faces[0].box[2:]) if photo.label.faces else 0.0


def random_framing(
    box: Box,
    size: int,
    rng: np.random.Generator,
    looseness: float = 1.0,
    faces_across: float = CROP_PER_FACE,
) -> NDArray[np.float64]:
    """A crop_from_photo transform (2, 3) that zooms, rolls and shifts about the usual crop."""
    x, y, width, height = box
    side = faces_across * max(width, height) * np.exp(looseness * rng.normal(-0.05, 0.09))
    centre = np.array([x + width / 2, y + height / 2]) + looseness * side * rng.normal(0, 0.025, 2)
    roll = looseness * rng.normal(0, 16 if rng.random() < 0.25 else 4)
    return framing(centre, size / side, roll, size)
