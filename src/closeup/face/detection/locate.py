"""Which faces of a photo to work on: those detected, those chosen, or the one pointed at."""

from dataclasses import dataclass

import numpy as np

from closeup.arrays import Pixels, Rgb
from closeup.errors import CloseupError
from closeup.face.crop import CROP_PER_FACE, Box, Window
from closeup.face.detection.detector import Detection, find_boxes
from closeup.face.detection.verifier import notable, verify
from closeup.imaging.pictures import Picture, as_picture, to_depth, to_float, to_uint8
from closeup.options.common import CommonOptions
from closeup.options.face import PortraitOptions

MAX_FACES = 1000  # to restore in one picture; any number can be listed
_SMALLEST_CROP = 8
_SURELY_ROLLED = 0.6


@dataclass(frozen=True)
class Target:
    """A face to work on. One that was pointed at rather than detected has no confidence yet."""

    number: int
    box: Box
    confidence: float | None
    window: Window
    roll: float = 0.0  # as in a Detection


def detect_faces(picture: Picture | Pixels, options: CommonOptions) -> list[Detection]:
    """The faces in a picture, largest first."""
    return find_boxes(to_uint8(visible_pixels(as_picture(picture))), options)


def locate_faces(photo: Picture, options: PortraitOptions) -> list[Target]:
    """The faces that the options ask for, numbered from the largest."""
    shape = photo.rgb.shape
    if min(shape[:2]) < _SMALLEST_CROP:
        raise CloseupError(
            f"under {_SMALLEST_CROP} px across, too small for a face; use a larger one."
        )
    if options.aligned:
        if max(shape[:2]) > 2 * min(shape[:2]):
            raise CloseupError("too long and narrow for a crop of one face; leave out --aligned.")
        side = (shape[0] * shape[1]) ** 0.5 / CROP_PER_FACE
        box = (shape[1] - side) / 2, (shape[0] - side) / 2, side, side
        return [Target(0, box, None, Window.whole(shape), _roll_in(photo, box, options))]
    if options.box is not None:
        x, y, width, height = map(float, options.box)
        inside = 0 <= x + width / 2 < shape[1] and 0 <= y + height / 2 < shape[0]
        if not inside or max(width, height) > 2 * max(shape[:2]):
            raise CloseupError(f"--box lies outside its {shape[1]} x {shape[0]} px; give X,Y,W,H.")
        box = x, y, width, height
        return [Target(0, box, None, Window.around(box, shape), _roll_in(photo, box, options))]
    found = detect_faces(photo, options)
    numbers = range(len(found)) if options.faces is None else sorted(set(options.faces))
    if found and numbers[-1] >= len(found):
        raise CloseupError(
            f"has faces 0 to {len(found) - 1}, and no face {numbers[-1]}; --list shows them."
        )
    return [
        Target(
            n, found[n].box, found[n].confidence, Window.around(found[n].box, shape), found[n].roll
        )
        for n in (numbers if found else [])
    ]


def _roll_in(photo: Picture, box: Box, options: CommonOptions) -> float:
    """A face that was pointed at may be too poor to tell, and is then taken to be upright."""
    ((*_, chance, roll),) = verify(
        to_uint8(visible_pixels(photo)), np.array([[*box, 0.5]]), options
    )
    return notable(roll) if chance > _SURELY_ROLLED else 0.0


def require_few(targets: list[Target]) -> list[Target]:
    """Refuse a crowd before the long work starts."""
    if len(targets) > MAX_FACES:
        raise CloseupError(f"holds over {MAX_FACES} faces; choose some with --list and --faces.")
    return targets


def visible_pixels(photo: Picture) -> Rgb:
    """The picture as a viewer shows it: what is transparent is grey, whatever is stored there."""
    if photo.alpha is None:
        return photo.rgb
    cover = to_float(photo.alpha)[..., None]
    return to_depth(to_float(photo.rgb) * cover + 0.5 * (1 - cover), photo.rgb.dtype)
