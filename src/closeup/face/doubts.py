"""Why a face should not be trusted."""

import numpy as np

from closeup.arrays import Vector
from closeup.face.crop import Box
from closeup.face.morphable.model import IBUG_LANDMARKS
from closeup.face.restoration.protocol import FaceCrop
from closeup.face.sharpness import face_blur

TRUSTED_HEIGHT = 20  # pixels; below it the eyes are under two pixels wide
TRUSTED_UNCERTAINTY = 0.035  # of the face's height
_CRISP, _SOFT = 0.45, 0.85  # pixels of blur: that of a crisp photo, and more than any of them has
_PROFILE = 40  # degrees of yaw, beyond which the far eye is not needed

_FEATURES = slice(17, IBUG_LANDMARKS)  # brows, nose, eyes and mouth
_EYES = slice(36, 42), slice(42, 48)  # from the picture's left
_NOSE_AND_MOUTH = np.r_[29:36, 48:IBUG_LANDMARKS]


def doubts_about(crop: FaceCrop, box: Box) -> list[str]:
    """A line for each reason; none for most faces."""
    points, height = crop.prediction.points[:IBUG_LANDMARKS], box[3]
    doubts = []
    if height < TRUSTED_HEIGHT:
        doubts.append(f"too small: under {TRUSTED_HEIGHT} px from forehead to chin")
    left, top = points[_FEATURES].mean(axis=0) - np.divide(box[2:], 2)
    blur = face_blur(crop.pixels, (left, top, *box[2:]))
    if blur > _SOFT and height * _CRISP / blur < TRUSTED_HEIGHT:
        doubts.append(f"out of focus: it shows less than a sharp face of {TRUSTED_HEIGHT} px")
    pixels = points.round().astype(int)
    column, row = pixels.clip(0, crop.side - 1).T
    inside = ((pixels >= 0) & (pixels < crop.side)).all(axis=1) & crop.inside[row, column]
    hidden = _hidden(crop) * inside
    yaw = crop.prediction.guess.angles[0]
    needed = _EYES if abs(yaw) < _PROFILE else [_EYES[yaw < 0]]
    if max(hidden[eye].mean() for eye in needed) > 0.5:
        doubts.append("eyes covered: by sunglasses, a visor, a peak, hair or a hand")
    if hidden[_NOSE_AND_MOUTH].mean() > 0.45:
        doubts.append("mostly hidden: something stands before its nose and mouth")
    if crop.prediction.uncertainty > TRUSTED_UNCERTAINTY:
        doubts.append("too hidden or blurred: its features cannot be placed")
    if inside[_FEATURES].mean() < 0.9:
        doubts.append("cut off: some of its features lie outside the photo")
    return doubts


def _hidden(crop: FaceCrop) -> Vector:
    """The probability that something stands before each iBUG point."""
    covered = crop.parsing.covered
    places = (crop.prediction.points[:IBUG_LANDMARKS] + 0.5) * len(covered) / crop.side
    column, row = places.astype(int).clip(0, len(covered) - 1).T
    return covered[row, column]
