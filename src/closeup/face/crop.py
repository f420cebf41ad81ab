"""The squares around a face that the networks see, and the transforms between them."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from closeup.arrays import Mask, Pixels, Points2, Points3
from closeup.face.morphable.pose import HeadFit
from closeup.face.network_inputs import CROP_PER_FACE

Box = tuple[float, float, float, float]
"""x, y, width, height; from forehead to chin."""

Transform = Annotated[NDArray[np.float64], "2 3"]
"""An affine map between pixel centres."""


def box_of(fit: HeadFit, face_points: Points3) -> Box:
    """The box that a detector would draw around these points of the model's `regions.outline`."""
    pixels = fit.project(face_points)
    low, high = pixels.min(axis=0), pixels.max(axis=0)
    # The factors are medians against YuNet's boxes on the training faces.
    width, height = ((high - low) * (0.944, 0.983)).tolist()
    x, y = ((low + high) / 2 - (width / 2, 0.546 * height)).tolist()
    return x, y, width, height


def framing(centre: ArrayLike, zoom: float, roll: float, size: int) -> Transform:
    """A crop_from_picture that zooms and rolls (degrees, anticlockwise) about `centre`."""
    middle = np.asarray(centre, float)
    transform = np.asarray(cv2.getRotationMatrix2D(middle.tolist(), roll, zoom), float)
    transform[:, 2] += (size - 1) / 2 - middle
    return transform


def resizing(zoom: float, corner: ArrayLike = (0, 0)) -> Transform:
    """The new_from_old of a window that starts at the pixel `corner` and is then enlarged."""
    return np.column_stack([zoom * np.eye(2), zoom * (0.5 - np.asarray(corner, float)) - 0.5])


def inverse(transform: Transform) -> Transform:
    """The transform the other way."""
    return np.asarray(cv2.invertAffineTransform(transform), float)


def chained(second: Transform, first: Transform) -> Transform:
    """The transform that does `first` and then `second`."""
    return second @ np.vstack([first, (0, 0, 1)])


def moved(points: Points2, transform: Transform) -> Points2:
    """Points through a transform."""
    return points @ transform[:, :2].T + transform[:, 2]


def cut(pixels: Pixels, crop_from_picture: Transform, size: int) -> Pixels:
    """The crop, `size` pixels square, without aliasing. Past its edges the picture is mirrored."""
    zoom = float(np.hypot(*crop_from_picture[0, :2]))
    if zoom < 0.75:
        # Only the part that is used is blurred, which matters in a large picture.
        used = moved(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * size, inverse(crop_from_picture))
        limits = np.array(pixels.shape[1::-1])
        low = np.clip(used.min(axis=0) - 2 / zoom, 0, limits - 1).astype(int)
        high = np.clip(used.max(axis=0) + 2 / zoom, low + 1, limits).astype(int)
        pixels = pixels[low[1] : high[1], low[0] : high[0]]
        shift = moved(low[None], crop_from_picture)[0]
        crop_from_picture = np.column_stack([crop_from_picture[:, :2], shift])
        pixels = cv2.GaussianBlur(pixels, (0, 0), 0.4 * np.sqrt(zoom**-2 - 1))
    return cv2.warpAffine(
        pixels, crop_from_picture, (size, size), None, cv2.INTER_CUBIC, cv2.BORDER_REFLECT
    )


@dataclass(frozen=True)
class Window:
    """A square of whole pixels, so that the restorer sees the photo's own pixel grid."""

    left: int
    top: int
    side: int

    @classmethod
    def around(cls, box: Box, shape: tuple[int, ...]) -> Window:
        """The usual crop of a face, nudged to stay inside a picture of that shape."""
        side = round(CROP_PER_FACE * max(box[2:]))
        corner = np.add(box[:2], np.divide(box[2:], 2)) - side / 2
        room = np.subtract(shape[1::-1], side)
        inside = np.where(room >= 0, np.clip(corner, 0, np.maximum(room, 0)), room / 2)
        left, top = np.round(corner + np.clip(inside - corner, -0.15 * side, 0.15 * side)).tolist()
        return cls(int(left), int(top), side)

    @classmethod
    def whole(cls, shape: tuple[int, ...]) -> Window:
        """The smallest square that holds a picture of that shape."""
        side = max(shape[:2])
        return cls((shape[1] - side) // 2, (shape[0] - side) // 2, side)

    def crop(self, pixels: Pixels) -> Pixels:
        """The window's pixels. Beyond the picture, its edge is repeated."""
        steps = np.arange(self.side)
        rows = (self.top + steps).clip(0, pixels.shape[0] - 1)
        return pixels[rows[:, None], (self.left + steps).clip(0, pixels.shape[1] - 1)]

    def inside(self, photo_size: tuple[int, int]) -> Mask:
        """Which of the window's pixels lie in a photo of that width and height."""
        across, down = (
            (start + np.arange(self.side) >= 0) & (start + np.arange(self.side) < length)
            for start, length in zip((self.left, self.top), photo_size, strict=True)
        )
        return np.outer(down, across)

    def from_photo(self, size: int) -> Transform:
        """From the photo's pixels to those of the window resized to `size`."""
        return resizing(size / self.side, (self.left, self.top))
