"""Labelling the faces in training photos with any detector of YuNet's signature."""

from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Rgb8
from closeup.errors import CloseupError
from closeup.face.detection.boxes import CONFIRM
from closeup.face.detection.detector import detector_for
from closeup.face.detection.verifier import verify
from closeup.options.common import CommonOptions
from closeup.training.data.photos import FaceLabel

_FAINTEST = 0.45  # doubtful faces are kept, so that training can leave them out of the background
_PORTRAIT_SHARE = 0.25  # of the picture's width; a smaller main face makes the picture a scene


class Labeller:
    """Slower and more thorough than detection: scenes are looked at twice, once enlarged."""

    def __init__(self, options: CommonOptions) -> None:
        network = detector_for(options)
        detector, self._options, self._verifies = network.path, options, CONFIRM in network.metadata
        cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_ERROR)
        try:
            self._detector = cv2.FaceDetectorYN.create(str(detector), "", (32, 32), _FAINTEST)
        except cv2.error as error:
            raise CloseupError(f"{detector}: not a detector of YuNet's signature.") from error

    def __call__(self, rgb: Rgb8) -> list[FaceLabel]:
        """The faces, the most prominent first."""
        longest = max(rgb.shape[:2])
        found = self._detect(rgb, min(1.0, 192 / longest))
        if not np.any((found[:, 3] > _PORTRAIT_SHARE * longest) & (found[:, -1] > 0.8)):
            zooms = {1.0, min(2.0, max(1.0, 1280 / longest))}
            found = np.concatenate([found, *(self._detect(rgb, zoom) for zoom in sorted(zooms))])
        kept = cv2.dnn.NMSBoxes(found[:, :4].tolist(), found[:, -1].tolist(), _FAINTEST, 0.25)
        found = found[list(kept)]
        if self._verifies:
            found[:, -1] = verify(rgb, found[:, [0, 1, 2, 3, -1]], self._options)[:, 4]
        rows = sorted(found[found[:, -1] >= _FAINTEST], key=lambda row: -row[3] * row[-1] ** 4)
        return [
            FaceLabel(
                box=row[:4].round(1).tolist(),
                confidence=round(float(row[-1]), 3),
                keypoints=row[4:14].reshape(5, 2).round(1).tolist(),
            )
            for row in rows
        ]

    def _detect(self, rgb: Rgb8, zoom: float) -> Annotated[NDArray[np.float64], "N 15"]:
        size = [max(1, round(side * zoom)) for side in rgb.shape[1::-1]]
        interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        self._detector.setInputSize(size)
        _, found = self._detector.detect(
            cv2.resize(rgb[..., ::-1], size, None, 0, 0, interpolation)
        )
        if found is None:
            return np.empty((0, 15))
        return np.asarray(found, float) / ([zoom] * 14 + [1])
