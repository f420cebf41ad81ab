"""Following each person through a video, one frame at a time."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Rgb8
from closeup.face.crop import Box, Window, cut, framing
from closeup.face.detection.boxes import match_boxes
from closeup.face.detection.locate import Target, locate_faces
from closeup.face.morphable.encoder import Prediction, Reconstructor
from closeup.imaging.pictures import Picture, to_float
from closeup.options.face import PortraitOptions

_DETECT_EVERY = 5  # frames; between, the encoder follows the face by itself
_MISSES = 3  # detections in a row that may fail to confirm a face
_LOST = 0.065  # the landmarks' uncertainty, as a share of the face's height
_SAME_FACE = 0.45  # intersection over union
_CHANGED = 0.11  # mean difference between two frames' thumbnails that means a cut


@dataclass(eq=False)
class Track:
    """One unbroken appearance of one person."""

    first_frame: int
    confidence: float | None
    prediction: Prediction  # in the latest frame's pixels
    box: Box
    thumbnail: Annotated[NDArray[np.float32], "8 8 3"] = field(repr=False)
    confirmations: int = 1
    misses: int = 0

    def target(self, shape: tuple[int, ...], aligned: bool, number: int = 0) -> Target:
        """The face in the latest frame."""
        window = Window.whole(shape) if aligned else Window.around(self.box, shape)
        return Target(number, self.box, self.confidence, window)


class Tracker:
    """With --aligned or --box it follows that one face; otherwise, every face that is detected."""

    def __init__(self, options: PortraitOptions) -> None:
        self._options = replace(options, faces=None)
        self._reconstructor = Reconstructor(options)
        self._detects = not options.aligned and options.box is None
        self._tracks: list[Track] = []
        self._frame = -1

    def step(self, rgb: Rgb8) -> list[Track]:
        """The tracks that this frame shows. One that is missing has ended for good."""
        self._frame += 1
        before = len(self._tracks)
        self._tracks = [track for track in self._tracks if self._follow(track, rgb)]
        due = self._frame % _DETECT_EVERY == 0 or len(self._tracks) < before
        if self._frame == 0 or (self._detects and due):
            self._confirm_and_start(locate_faces(Picture(rgb), self._options), rgb)
        self._drop_doubles()
        return list(self._tracks)

    def _drop_doubles(self) -> None:
        """Where two tracks have settled on one face, the older goes on."""
        kept: list[Track] = []
        for track in self._tracks:
            older = np.array([each.box for each in kept]).reshape(-1, 4)
            if not match_boxes(older, np.array([track.box]), _SAME_FACE):
                kept.append(track)
        self._tracks = kept

    def _follow(self, track: Track, rgb: Rgb8) -> bool:
        prediction, box = self._read(rgb, track.box, track.prediction)
        thumbnail = _thumbnail(rgb, box)
        changed = float(np.abs(thumbnail - track.thumbnail).mean()) > _CHANGED
        centre = np.add(box[:2], np.divide(box[2:], 2))
        inside = bool(np.all((centre > 0) & (centre < rgb.shape[1::-1])))
        if prediction.uncertainty > _LOST or changed or not inside:
            if self._options.aligned:  # the face is still somewhere in the picture
                (whole,) = locate_faces(Picture(rgb), self._options)
                track.prediction, track.box = self._read(rgb, whole.box)
                track.thumbnail = _thumbnail(rgb, track.box)
            return self._options.aligned
        track.prediction, track.box, track.thumbnail = prediction, box, thumbnail
        return True

    def _confirm_and_start(self, targets: list[Target], rgb: Rgb8) -> None:
        boxes = [
            np.array([each.box for each in side]).reshape(-1, 4) for side in (self._tracks, targets)
        ]
        found = dict(match_boxes(boxes[0], boxes[1], min_overlap=0.25))
        for number, track in enumerate(self._tracks):
            track.misses = 0 if number in found else track.misses + 1
            if number in found:
                track.confirmations += 1
                track.confidence = max(
                    track.confidence or 0, targets[found[number]].confidence or 0
                )
        self._tracks = [track for track in self._tracks if track.misses < _MISSES]
        for number, target in enumerate(targets):
            if number not in found.values():
                prediction, box = self._read(rgb, target.box, roll=target.roll)
                if prediction.uncertainty <= _LOST or not self._detects:
                    thumbnail = _thumbnail(rgb, box)
                    self._tracks.append(
                        Track(self._frame, target.confidence, prediction, box, thumbnail)
                    )

    def _read(
        self, rgb: Rgb8, box: Box, last: Prediction | None = None, roll: float = 0
    ) -> tuple[Prediction, Box]:
        reconstructor = self._reconstructor
        if last is None:
            prediction = reconstructor.find(rgb, box, roll=roll)
        else:
            prediction = reconstructor.predict_with_flip(
                rgb, reconstructor.upright_framing(last.guess)
            )
            # After a quick move the face lay off centre, where it is read less well.
            if np.abs(np.subtract(reconstructor.box(prediction.guess), box)).max() > 0.15 * box[3]:
                prediction = reconstructor.predict_with_flip(
                    rgb, reconstructor.upright_framing(prediction.guess)
                )
        return prediction, reconstructor.box(prediction.guess)


def _thumbnail(rgb: Rgb8, box: Box) -> Annotated[NDArray[np.float32], "8 8 3"]:
    x, y, width, height = box
    crop = cut(rgb, framing((x + width / 2, y + height / 2), 24 / max(height, 1), 0, 32), 32)
    return to_float(cv2.resize(crop, (8, 8), interpolation=cv2.INTER_AREA))
