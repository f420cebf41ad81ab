"""One person's track as one head, fused from their best frames, and its motion."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Rgb8
from closeup.face.detection.locate import Target
from closeup.face.morphable.encoder import Reconstructor
from closeup.face.morphable.fitting import Observations
from closeup.face.morphable.pose import HeadFit
from closeup.face.pipeline import Face, finish_faces, restore_window
from closeup.face.video.smooth import smooth_fits
from closeup.face.video.track import Track
from closeup.options.face import FaceOptions

_YAW_STEP = 25  # degrees; the best frame of each such sector is kept
_FURTHER_SAMPLES = 3  # candidates for each kept frame but the very best


@dataclass(frozen=True)
class Performance:
    """A head, and its steady fit in each frame from `first_frame` on, in the video's pixels."""

    face: Face
    face_frame: int
    """The frame that the face's portrait, box and camera come from."""
    first_frame: int
    times: Annotated[NDArray[np.float64], "F"] = field(repr=False)
    fits: list[HeadFit] = field(repr=False)


@dataclass(frozen=True)
class _Keeper:
    merit: float
    frame: int
    target: Target
    crop: Rgb8


class Recording:
    """What is kept of a track: a few crops, and 3 KB a frame."""

    def __init__(self, track: Track, options: FaceOptions) -> None:
        self.track, self._options = track, options
        self.times: list[float] = []
        self._observations: list[Observations] = []
        self._keepers: dict[int, _Keeper] = {}
        self._size = 0, 0

    def add(self, rgb: Rgb8, time: float) -> None:
        """Note the track as it is in this frame."""
        prediction = self.track.prediction
        self._size = rgb.shape[1], rgb.shape[0]
        points, deviations = (
            each.astype(np.float32) for each in (prediction.points, prediction.deviations)
        )
        self._observations.append(Observations(points, deviations, prediction.guess))
        self.times.append(time)
        yaw = prediction.guess.angles[0]
        merit = (
            prediction.guess.scale**0.5 * (1.3 + np.cos(np.radians(yaw))) / prediction.uncertainty
        )
        sector = int(np.clip(round(yaw / _YAW_STEP), -3, 3))
        if not self.track.misses and (
            sector not in self._keepers or merit > self._keepers[sector].merit
        ):
            target = self.track.target(rgb.shape, self._options.aligned)
            frame = self.track.first_frame + len(self.times) - 1
            self._keepers[sector] = _Keeper(merit, frame, target, target.window.crop(rgb))

    def best_view(self) -> tuple[int, Target]:
        """The frame that shows the face best, and the face in it."""
        best = max(self._keepers.values(), key=lambda keeper: keeper.merit)
        return best.frame, best.target

    def finish(self, number: int) -> Performance:
        """Restore and fuse the kept frames, then fit that one head to every frame."""
        options = self._options
        best, *others = sorted(self._keepers.values(), key=lambda keeper: -keeper.merit)
        few = replace(options, samples=min(options.candidate_count, _FURTHER_SAMPLES))
        restored = [
            restore_window(
                each.crop,
                self._size,
                replace(each.target, number=number),
                options if each is best else few,
            )
            for each in (best, *others)
            if each.merit > 0.4 * best.merit
        ]
        face = finish_faces(restored, options)[0]
        reconstructor = Reconstructor(options)
        fits = [reconstructor.follow(each, face.fit.identity) for each in self._observations]
        deviations = np.array([np.median(each.deviations) for each in self._observations])
        times = np.array(self.times)
        fits = smooth_fits(fits, deviations, times)
        return Performance(face, best.frame, self.track.first_frame, times, fits)
