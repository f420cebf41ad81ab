"""Why a face should not be trusted."""

from closeup.face.crop import Box
from closeup.face.morphable.model import IBUG_LANDMARKS
from closeup.face.restoration.protocol import FaceCrop

TRUSTED_HEIGHT = 20  # pixels; below it the eyes are under two pixels wide
TRUSTED_UNCERTAINTY = 0.035  # of the face's height
_EYES_NOSE_AND_MOUTH = slice(27, IBUG_LANDMARKS)


def doubts_about(crop: FaceCrop, box: Box) -> list[str]:
    """A line for each reason; none for most faces."""
    doubts = []
    if box[3] < TRUSTED_HEIGHT:
        doubts.append(f"too small: under {TRUSTED_HEIGHT} px from forehead to chin")
    if crop.prediction.uncertainty > TRUSTED_UNCERTAINTY:
        doubts.append("too hidden or blurred: its features cannot be placed")
    features = crop.prediction.points[_EYES_NOSE_AND_MOUTH].round().astype(int)
    column, row = features.clip(0, crop.side - 1).T
    in_crop = ((features >= 0) & (features < crop.side)).all(axis=1)
    if (in_crop & crop.inside[row, column]).mean() < 0.9:
        doubts.append("cut off: some of its features lie outside the photo")
    return doubts
