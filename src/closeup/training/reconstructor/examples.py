"""From a photo or a render to one degraded example for the reconstructor, with its targets."""

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.face.appearance.lighting import light_basis
from closeup.face.crop import cut, resizing
from closeup.face.morphable.encoder import ENCODER_PER_FACE, ENCODER_SIZE
from closeup.face.morphable.model import IBUG_LANDMARKS, HeadModel
from closeup.imaging.resample import resize
from closeup.training.crops import random_framing
from closeup.training.degrade import degrade, recolour
from closeup.training.occlude import occlude
from closeup.training.photos import Photo
from closeup.training.rendered_heads import Shot

Example = dict[str, NDArray]


def shot_of(photo: Photo, model: HeadModel, rng: np.random.Generator, looseness: float) -> Shot:
    """A labelled photo, framed for the encoder and mirrored half the time."""
    assert photo.label.head
    box = photo.label.faces[0].box
    framing = random_framing(box, ENCODER_SIZE, rng, looseness, ENCODER_PER_FACE)
    picture, person = (cut(p, framing, ENCODER_SIZE) for p in (photo.pixels(), photo.person_mask()))
    fit = photo.label.head.fit().transformed(framing)
    if rng.random() < 0.5:
        picture, person = cv2.flip(picture, 1), cv2.flip(person, 1)
        fit = fit.mirrored(model, ENCODER_SIZE)
    return Shot(picture, fit, person, photo.label.head.own)


class ExampleMaker:
    """Knows which landmarks lie on bare skin, and which way each one faces."""

    def __init__(self, model: HeadModel) -> None:
        self._model = model
        self._normals = model.mesh(model.mean).normals[model.landmark_vertices]
        x, y, _ = model.landmarks.mean.T
        dense = np.arange(len(x)) >= IBUG_LANDMARKS + 2
        self._on_skin = dense & (model.face[model.landmark_vertices] > 0.9) & (y > -0.065)
        self._on_skin[27:31] = True  # the ridge of the nose
        self._weights = np.where(dense, 0.6, 1.0)
        self._weights[[30, 33, 36, 39, 42, 45, 48, 54, 68, 69]] = 3
        self._off_face = model.face[model.landmark_vertices] < 0.6

    def __call__(self, shot: Shot, exact: bool, rng: np.random.Generator) -> Example:
        """`exact` is for renders. A photo's label is only as good as its labeller."""
        fit = shot.fit.transformed(resizing(ENCODER_SIZE / len(shot.picture)))
        sharp = recolour(resize(shot.picture, ENCODER_SIZE, ENCODER_SIZE), rng)
        landmarks = fit.project(self._model.landmarks.points(fit.identity, fit.expression))
        normals = self._normals @ fit.view_from_head.T
        column, row = landmarks.round().clip(0, ENCODER_SIZE - 1).astype(int).T
        colours = cv2.blur(sharp, (3, 3))[row, column] / 255
        weights = self._weights * np.where(normals[:, 2] < -0.2, 0.6, 1)
        if not exact:
            # The labeller has no points off the face.
            doubt = np.clip((abs(fit.angles[0]) - 35) / 25, 0, 0.2 if shot.true_in_profile else 1)
            weights *= np.where(self._off_face, 0.4, 1) * (
                1 - doubt * np.where(normals[:, 2] < 0.2, 0.9, 0.5)
            )
        if rng.random() < 0.2:
            occlude(sharp, landmarks[29], 0.175 * fit.scale, rng)
        return {
            "picture": _degraded(sharp, rng) / np.float32(255),
            "landmarks": landmarks,
            "weights": weights / self._weights.mean(),
            "identity": fit.identity,
            "expression": fit.expression,
            "rotation": fit.view_from_head,
            "exact": np.array(exact),
            "harmonics": light_basis(normals),
            "colours": colours,
            "lit": self._on_skin & (normals[:, 2] > 0.25),
            "person": resize(shot.person, ENCODER_SIZE // 2, ENCODER_SIZE // 2) / 255,
        }


def _degraded(sharp: NDArray[np.uint8], rng: np.random.Generator) -> NDArray[np.uint8]:
    """Sharp, smooth as the restorer leaves it, or raw from a far camera."""
    kind = rng.random()
    if kind < 0.2:
        return sharp
    if kind < 0.35:
        return np.asarray(cv2.GaussianBlur(cv2.medianBlur(sharp, 3), (0, 0), rng.uniform(0.3, 1.5)))
    size = round(np.exp(rng.uniform(np.log(17), np.log(90))))
    return resize(degrade(sharp, size, rng), ENCODER_SIZE, ENCODER_SIZE)
