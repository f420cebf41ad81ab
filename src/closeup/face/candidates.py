"""The thesis's system for one face: draw portraits, reconstruct each, and score the pairs."""

from dataclasses import dataclass, field

from closeup.arrays import Rgb8
from closeup.face.morphable.encoder import Prediction, Reconstructor, blend
from closeup.face.morphable.pose import HeadFit
from closeup.face.restoration.choose import restorer_for
from closeup.face.restoration.protocol import FaceCrop
from closeup.face.selection import Score, best_of, score_candidates
from closeup.geometry.mesh import Mesh
from closeup.imaging.pictures import to_uint8
from closeup.options.face import PortraitOptions


@dataclass(frozen=True)
class Candidate(Score):
    """A portrait and the head reconstructed from it, with their scores."""

    portrait: Rgb8 = field(repr=False)
    mesh: Mesh = field(repr=False)
    fit: HeadFit = field(repr=False)  # in the portrait's pixels
    prediction: Prediction = field(repr=False)  # likewise


@dataclass(frozen=True)
class Pairs:
    """One face's candidates."""

    candidates: list[Candidate]
    best: int

    @property
    def winner(self) -> Candidate:
        """The best pair."""
        return self.candidates[self.best]


def draw_pairs(crop: FaceCrop, options: PortraitOptions, *, restore: bool = True) -> Pairs:
    """Without `restore`, the one candidate is the crop enlarged."""
    reconstructor = Reconstructor(options)
    if restore:
        portraits = restorer_for(options)(crop, options.candidate_count)
        of_input = crop.prediction_at(len(portraits[0]))
        # A portrait's landmarks are partly invented, so the input's own keep a say.
        predictions = [
            blend([prediction, of_input])
            for prediction in reconstructor.predict(portraits, of_input.crop_from_picture)
        ]
    else:
        portraits, predictions = [to_uint8(crop.enlarged)], [crop.prediction_at(len(crop.enlarged))]
    fits = [reconstructor.fit([prediction])[0] for prediction in predictions]
    model = reconstructor.model
    meshes = [model.mesh(model.points(fit.identity, fit.expression)) for fit in fits]
    scores = score_candidates(portraits, meshes, options.alpha, options.beta)
    candidates = [
        Candidate(score.psnr, score.rmshd_mm, score.score, portrait, mesh, fit, prediction)
        for score, portrait, mesh, fit, prediction in zip(
            scores, portraits, meshes, fits, predictions, strict=True
        )
    ]
    return Pairs(candidates, best_of(scores))


def best_portrait(crop: FaceCrop, options: PortraitOptions) -> Rgb8:
    """The best pair's portrait. A lone candidate needs no head."""
    if options.candidate_count == 1 or options.fidelity == 1:
        return restorer_for(options)(crop, 1)[0]
    return draw_pairs(crop, options).winner.portrait
