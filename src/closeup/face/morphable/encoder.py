"""From portraits to heads: an encoder's reading of each, then a fit to its landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.face.crop import Box, Transform, box_of, cut, framing, inverse, moved
from closeup.face.morphable.fitting import Evidence, fit_head
from closeup.face.morphable.model import IBUG_LANDMARKS, LinearShape, load_head_model
from closeup.face.morphable.pose import HeadFit, nearest_rotation
from closeup.imaging.pictures import to_float
from closeup.networks.runner import load_network
from closeup.options.common import CommonOptions

ENCODER_SIZE = 112
ENCODER_PER_FACE = 1.5
OUTPUTS = (
    "landmarks", "deviations", "identity", "expression", "rotation", "scale", "centre", "light",
    "skin", "person",
)  # fmt: skip

# How far the fit may move from the encoder's weights. The encoder has seen the shading and the
# outline; the landmarks' errors are far from independent, so a loose fit would chase them.
IDENTITY_DEVIATION = 0.15
EXPRESSION_DEVIATION = 0.12
_FACE_HEIGHT = 0.18  # metres
_ODD_IN_X = np.array([-1, 1, 1, -1, -1, 1, 1, 1])  # which of the light's terms a mirror negates
_PARTING = [61, 62, 63, 65, 66, 67]
_BATCH = 16


@dataclass(frozen=True)
class Reading(Evidence):
    """What the encoder saw in one picture, in that picture's pixels."""

    light: NDArray[np.floating]  # (8,), as in `closeup.face.appearance.lighting`
    skin: NDArray[np.floating]  # (3,), sRGB from 0 to 1
    person: NDArray[np.floating]  # the odds of "person", as logits over the encoder's crop
    crop_from_picture: Transform

    @property
    def uncertainty(self) -> float:
        """The expected error of the inner landmarks, as a share of the face's height."""
        inner = self.deviations[17:IBUG_LANDMARKS]
        return float(inner.mean() / (_FACE_HEIGHT * self.guess.scale))

    def person_mask(self, size: int) -> NDArray[np.bool_]:
        """Where a square picture of that size shows the person."""
        logits = cv2.resize(self.person, (ENCODER_SIZE, ENCODER_SIZE))
        return cv2.warpAffine(logits, inverse(self.crop_from_picture), (size, size)) > 0.4


class Reconstructor:
    """The encoder and the head model that it was trained with."""

    def __init__(self, options: CommonOptions) -> None:
        self.model = load_head_model(options.models)
        self._network = load_network("reconstructor", options)

    @cached_property
    def _outline(self) -> LinearShape:
        return self.model.subset(np.flatnonzero(self.model.regions.outline))

    def box(self, fit: HeadFit) -> Box:
        """The face's box, as a detector would draw it."""
        return box_of(fit, self._outline.points(fit.identity, fit.expression))

    def upright_framing(self, fit: HeadFit) -> Transform:
        """The crop in which the encoder reads this head best: centred and upright."""
        roll = fit.angles[2]
        centre = fit.project(np.array([[0, 0, 0.06]]))[0]
        turned = framing(centre, 1, -roll, 1)
        x, y, width, height = self.box(fit.transformed(turned))
        centre = moved(np.array([[x + width / 2, y + height / 2]]), inverse(turned))[0]
        zoom = ENCODER_SIZE / (0.95 * ENCODER_PER_FACE * max(width, height))
        return framing(centre, zoom, -roll, ENCODER_SIZE)

    def find(self, picture: NDArray, box: Box, passes: int = 2) -> Reading:
        """Read the face near a box, each further pass framed by the one before."""
        crop = box_framing(box)
        for _ in range(passes - 1):
            crop = self.upright_framing(self.read_both_ways(picture, crop).guess)
        return self.read_both_ways(picture, crop)

    def read_both_ways(self, picture: NDArray, crop_from_picture: Transform) -> Reading:
        """The blend of the readings of a picture and of its mirror image."""
        return blend(self.read([picture, picture], crop_from_picture))

    def read(self, pictures: Sequence[NDArray], crop_from_picture: Transform) -> list[Reading]:
        """A reading of each picture. Every second one is taken in a mirror, to vary its errors."""
        readings = []
        for first in range(0, len(pictures), _BATCH):
            crops = [
                to_float(cut(picture, crop_from_picture, ENCODER_SIZE))[:, :: -1 if n % 2 else 1]
                for n, picture in enumerate(pictures[first : first + _BATCH])
            ]
            outputs = self._network(pictures=np.stack(crops).transpose(0, 3, 1, 2))
            for number in range(len(crops)):
                one = {name: values[number].astype(float) for name, values in outputs.items()}
                readings.append(self._reading(one, number % 2 == 1, crop_from_picture))
        return readings

    def _reading(self, one: dict[str, NDArray], mirrored: bool, crop: Transform) -> Reading:
        guess = HeadFit(
            one["identity"],
            one["expression"].clip(0, 1),
            one["rotation"],
            float(one["scale"]),
            one["centre"],
        )
        points, deviations, light, person = (
            one[name] for name in ("landmarks", "deviations", "light", "person")
        )
        if mirrored:
            twins = self.model.landmark_mirror
            guess = guess.mirrored(self.model, ENCODER_SIZE)
            points, deviations = points[twins] * (-1, 1) + (ENCODER_SIZE - 1, 0), deviations[twins]
            light, person = light * _ODD_IN_X, person[:, ::-1].copy()
        back = inverse(crop)
        placed = guess.transformed(back)
        deviations = deviations * placed.scale / guess.scale
        return Reading(moved(points, back), deviations, placed, light, one["skin"], person, crop)

    def follow(self, view: Evidence, identity: NDArray[np.float64]) -> HeadFit:
        """The pose and expression of a head whose identity is known."""
        known = replace(view, guess=replace(view.guess, identity=identity))
        return fit_head(
            self.model.landmarks,
            [_heeding_the_lips(known)],
            identity_deviation=1e-5,
            expression_deviation=EXPRESSION_DEVIATION,
        )[0]

    def fit(self, views: Sequence[Evidence]) -> list[HeadFit]:
        """One identity for all the views, and a pose and an expression for each."""
        return fit_head(
            self.model.landmarks,
            [_heeding_the_lips(view) for view in views],
            identity_deviation=IDENTITY_DEVIATION / len(views) ** 0.25,
            expression_deviation=EXPRESSION_DEVIATION,
        )


def _heeding_the_lips(view: Evidence) -> Evidence:
    """The parting of the lips counts for more. Left too narrow, it has teeth painted on them."""
    deviations = view.deviations.copy()
    deviations[_PARTING] *= 0.3
    return replace(view, deviations=deviations)


def box_framing(box: Box) -> Transform:
    """The encoder's crop around a box."""
    x, y, width, height = box
    zoom = ENCODER_SIZE / (ENCODER_PER_FACE * max(width, height))
    return framing((x + width / 2, y + height / 2), zoom, 0, ENCODER_SIZE)


def blend(readings: Sequence[Reading]) -> Reading:
    """One reading from several of the same crop, each landmark weighted by its certainty."""

    def mean(values: list) -> NDArray[np.float64]:
        return np.mean(values, axis=0)

    certainty = np.array([reading.deviations**-2.0 for reading in readings])
    shares = certainty / certainty.sum(axis=0)
    guesses = [reading.guess for reading in readings]
    return replace(
        readings[0],
        points=np.einsum("rl,rlx->lx", shares, [reading.points for reading in readings]),
        # They all come from one picture, so their blend is no surer than a typical one of them.
        deviations=certainty.mean(axis=0) ** -0.5,
        guess=HeadFit(
            mean([guess.identity for guess in guesses]),
            mean([guess.expression for guess in guesses]),
            nearest_rotation(mean([guess.view_from_head for guess in guesses])),
            float(mean([guess.scale for guess in guesses])),
            mean([guess.centre for guess in guesses]),
        ),
        light=mean([reading.light for reading in readings]),
        skin=mean([reading.skin for reading in readings]),
        person=mean([reading.person for reading in readings]),
    )
