"""The thesis's system for one face: draw portraits, reconstruct each, and score the pairs."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from closeup.face.crop import Transform, moved
from closeup.face.detection.locate import Target
from closeup.face.morphable.encoder import Reading, Reconstructor, blend
from closeup.face.morphable.model import IBUG_LANDMARKS
from closeup.face.morphable.pose import HeadFit
from closeup.face.restoration.outside import OUTSIDE_SIZE, restore_outside
from closeup.face.restoration.sampler import draw_portraits, portrait_size
from closeup.face.selection import Score, best_of, score_candidates
from closeup.geometry.mesh import Mesh
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import resize
from closeup.options.face import PortraitOptions


@dataclass(frozen=True)
class Candidate(Score):
    """A portrait and the head read from it, with their scores."""

    portrait: NDArray[np.uint8] = field(repr=False)
    mesh: Mesh = field(repr=False)
    fit: HeadFit = field(repr=False)  # in the portrait's pixels
    reading: Reading = field(repr=False)


@dataclass(frozen=True)
class Pairs:
    """One face's candidates, and what the encoder read in the unrestored crop."""

    candidates: list[Candidate]
    best: int
    input_reading: Reading
    portrait_from_photo: Transform

    @property
    def winner(self) -> Candidate:
        """The best pair."""
        return self.candidates[self.best]


def draw_pairs(
    crop: NDArray, target: Target, options: PortraitOptions, *, restore: bool = True
) -> Pairs:
    """`crop` is the target's window. Without `restore`, the one candidate is the crop enlarged."""
    reconstructor = Reconstructor(options)
    small = to_float(crop)
    size = max(portrait_size(len(crop)), OUTSIDE_SIZE if restore and options.restorer else 0)
    enlarged = resize(small, size, size).clip(0, 1)
    portrait_from_photo = target.window.from_photo(size)
    x, y = moved(np.array([target.box[:2]]), portrait_from_photo)[0]
    box = x, y, *(np.multiply(target.box[2:], size / len(crop)))
    seen = reconstructor.find(enlarged, box, passes=3 if options.quality == "best" else 2)

    if restore:
        portraits = _portraits(small, enlarged, seen, options)
        distinct = portraits[:1] if options.fidelity == 1 else portraits
        # A portrait's landmarks are partly invented, so the input's own keep a say.
        readings = reconstructor.read(distinct, seen.crop_from_picture)
        readings = [blend([reading, seen]) for reading in readings]
    else:
        portraits, readings = [to_uint8(enlarged)], [seen]
    fits = [reconstructor.fit([reading])[0] for reading in readings]
    copies = len(portraits) // len(fits)
    readings, fits = readings * copies, fits * copies
    model = reconstructor.model
    meshes = [model.mesh(model.points(fit.identity, fit.expression)) for fit in fits]
    scores = score_candidates(portraits, meshes, options.alpha, options.beta)
    candidates = [
        Candidate(
            score.psnr, score.rmshd_mm, score.score, portraits[n], meshes[n], fits[n], readings[n]
        )
        for n, score in enumerate(scores)
    ]
    return Pairs(candidates, best_of(scores), seen, portrait_from_photo)


def _portraits(
    small: NDArray, enlarged: NDArray, seen: Reading, options: PortraitOptions
) -> list[NDArray[np.uint8]]:
    if options.restorer is None:
        return draw_portraits(small, options, options.candidate_count)
    return [restore_outside(options.restorer, enlarged, seen.points[:IBUG_LANDMARKS], options)]
