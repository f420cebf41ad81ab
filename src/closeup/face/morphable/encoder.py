"""From portraits to heads: an encoder's prediction of each, then a fit to its landmarks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Mask, Rgb, Vector, Vector3
from closeup.face.crop import (
    Box,
    Transform,
    box_of,
    chained,
    cut,
    framing,
    inverse,
    moved,
)
from closeup.face.morphable.fitting import Observations, fit_head
from closeup.face.morphable.model import IBUG_LANDMARKS, LinearShape, load_head_model
from closeup.face.morphable.pose import HeadFit, nearest_rotation
from closeup.face.network_inputs import ENCODER_PER_FACE, ENCODER_SIZE
from closeup.imaging.pictures import to_float
from closeup.networks.runner import load_network
from closeup.options.common import CommonOptions

# How far the fit may move from the encoder's weights. The encoder has seen the shading and the
# outline; the landmarks' errors are far from independent, so a loose fit would chase them.
IDENTITY_DEVIATION = 0.15
EXPRESSION_DEVIATION = 0.12
_FACE_HEIGHT = 0.18  # metres
_ODD_IN_X = np.array([-1, 1, 1, -1, -1, 1, 1, 1])  # which of the light's terms a mirror negates
_PARTING = [61, 62, 63, 65, 66, 67]
_BATCH = 16


@dataclass(frozen=True)
class Prediction(Observations):
    """What the encoder saw in one picture, in that picture's pixels."""

    light: Annotated[Floats, "8"]  # as in `closeup.face.morphable.harmonics`
    skin: Vector3  # sRGB from 0 to 1
    person: Annotated[Floats, "56 56"]  # the odds of "person", as logits over the encoder's crop
    crop_from_picture: Transform

    @property
    def uncertainty(self) -> float:
        """The expected error of the inner landmarks, as a share of the face's height."""
        inner = self.deviations[17:IBUG_LANDMARKS]
        return float(inner.mean() / (_FACE_HEIGHT * self.guess.scale))

    def transformed(self, new_from_old: Transform) -> Prediction:
        """The prediction in a picture that is zoomed, rolled and shifted by this transform."""
        guess = self.guess.transformed(new_from_old)
        return replace(
            self,
            points=moved(self.points, new_from_old),
            deviations=self.deviations * guess.scale / self.guess.scale,
            guess=guess,
            crop_from_picture=chained(self.crop_from_picture, inverse(new_from_old)),
        )

    def person_mask(self, size: int) -> Mask:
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
        """The crop in which the encoder sees this head best: centred and upright."""
        roll = fit.angles[2]
        centre = fit.project(np.array([[0, 0, 0.06]]))[0]
        turned = framing(centre, 1, -roll, 1)
        x, y, width, height = self.box(fit.transformed(turned))
        centre = moved(np.array([[x + width / 2, y + height / 2]]), inverse(turned))[0]
        zoom = ENCODER_SIZE / (0.95 * ENCODER_PER_FACE * max(width, height))
        return framing(centre, zoom, -roll, ENCODER_SIZE)

    def find(self, picture: Rgb, box: Box, passes: int = 2, roll: float = 0.0) -> Prediction:
        """The face near a box, each further pass framed by the one before."""
        crop = box_framing(box, roll)
        for _ in range(passes - 1):
            crop = self.upright_framing(self.predict_with_flip(picture, crop).guess)
        return self.predict_with_flip(picture, crop)

    def predict_with_flip(self, picture: Rgb, crop_from_picture: Transform) -> Prediction:
        """The blend of the predictions of a picture and of its mirror image."""
        return blend(self.predict([picture, picture], crop_from_picture))

    def predict(self, pictures: Sequence[Rgb], crop_from_picture: Transform) -> list[Prediction]:
        """One for each picture. Every second one is taken in a mirror, to vary its errors."""
        predictions = []
        for first in range(0, len(pictures), _BATCH):
            crops = [
                to_float(cut(picture, crop_from_picture, ENCODER_SIZE))[:, :: -1 if n % 2 else 1]
                for n, picture in enumerate(pictures[first : first + _BATCH])
            ]
            outputs = self._network(pictures=np.stack(crops).transpose(0, 3, 1, 2))
            for number in range(len(crops)):
                one = {name: values[number].astype(float) for name, values in outputs.items()}
                predictions.append(self._prediction(one, number % 2 == 1, crop_from_picture))
        return predictions

    def _prediction(
        self, one: dict[str, Annotated[Floats, "..."]], mirrored: bool, crop: Transform
    ) -> Prediction:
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
        in_crop = Prediction(points, deviations, guess, light, one["skin"], person, np.eye(2, 3))
        return in_crop.transformed(inverse(crop))

    def follow(self, view: Observations, identity: Vector) -> HeadFit:
        """The pose and expression of a head whose identity is known."""
        known = replace(view, guess=replace(view.guess, identity=identity))
        return fit_head(
            self.model.landmarks,
            [_heeding_the_lips(known)],
            identity_deviation=1e-5,
            expression_deviation=EXPRESSION_DEVIATION,
        )[0]

    def fit(self, views: Sequence[Observations]) -> list[HeadFit]:
        """One identity for all the views, and a pose and an expression for each."""
        return fit_head(
            self.model.landmarks,
            [_heeding_the_lips(view) for view in views],
            identity_deviation=IDENTITY_DEVIATION / len(views) ** 0.25,
            expression_deviation=EXPRESSION_DEVIATION,
        )


def _heeding_the_lips(view: Observations) -> Observations:
    """The parting of the lips counts for more: the predicted weights leave it 2 mm too narrow."""
    deviations = view.deviations.copy()
    deviations[_PARTING] *= 0.3
    return replace(view, deviations=deviations)


def box_framing(box: Box, roll: float = 0.0) -> Transform:
    """The encoder's crop around a box, which sets a face of that roll upright."""
    x, y, width, height = box
    zoom = ENCODER_SIZE / (ENCODER_PER_FACE * max(width, height))
    return framing((x + width / 2, y + height / 2), zoom, -roll, ENCODER_SIZE)


def blend(predictions: Sequence[Prediction]) -> Prediction:
    """One prediction from several of the same crop, each landmark weighted by its certainty."""

    def mean(values: list) -> Annotated[NDArray[np.float64], "..."]:
        return np.mean(values, axis=0)

    certainty = np.array([prediction.deviations**-2.0 for prediction in predictions])
    shares = certainty / certainty.sum(axis=0)
    guesses = [prediction.guess for prediction in predictions]
    return replace(
        predictions[0],
        points=np.einsum("rl,rlx->lx", shares, [prediction.points for prediction in predictions]),
        # They all come from one picture, so their blend is no surer than a typical one of them.
        deviations=certainty.mean(axis=0) ** -0.5,
        guess=HeadFit(
            mean([guess.identity for guess in guesses]),
            mean([guess.expression for guess in guesses]),
            nearest_rotation(mean([guess.view_from_head for guess in guesses])),
            float(mean([guess.scale for guess in guesses])),
            mean([guess.centre for guess in guesses]),
        ),
        light=mean([prediction.light for prediction in predictions]),
        skin=mean([prediction.skin for prediction in predictions]),
        person=mean([prediction.person for prediction in predictions]),
    )
