"""From photos and renders with head labels to a degraded batch, with its targets."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from closeup.arrays import Floats
from closeup.face.morphable.harmonics import light_basis
from closeup.face.morphable.model import IBUG_LANDMARKS, HeadModel
from closeup.face.network_inputs import DISTANCE, ENCODER_PER_FACE, ENCODER_SIZE
from closeup.training.augment.colour import recolour
from closeup.training.augment.degrade import blur, degrade
from closeup.training.augment.framing import (
    head_rotations,
    log_uniform,
    main_boxes,
    random_framings,
)
from closeup.training.augment.occlude import occlude
from closeup.training.augment.resample import enlarge
from closeup.training.data.photos import Photo
from closeup.training.data.store import PictureStore, on_device
from closeup.training.recipe import Batch


class ExampleMaker:
    """Knows which landmarks lie on bare skin, and which way each one faces."""

    def __init__(self, model: HeadModel, device: torch.device) -> None:
        self._model, self._store = model, PictureStore(device, _with_person_mask, channels=4)
        self._normals = model.mesh(model.mean).normals[model.landmark_vertices]
        x, y, _ = model.landmarks.mean.T
        dense = np.arange(len(x)) >= IBUG_LANDMARKS + 2
        self._on_skin = dense & (model.face[model.landmark_vertices] > 0.9) & (y > -0.065)
        self._on_skin[27:31] = True  # the ridge of the nose
        self._weights = np.where(dense, 0.6, 1.0)
        self._weights[[30, 33, 36, 39, 42, 45, 48, 54, 68, 69]] = 3
        self._off_face = model.face[model.landmark_vertices] < 0.6

    def __call__(
        self,
        photos: Sequence[Photo],
        mirror: Annotated[NDArray[np.bool_], "B"],
        rng: np.random.Generator,
    ) -> Batch:
        """An example of each photo, framed for the encoder, and mirrored where `mirror` says."""
        # A second pass is framed well; a first, on a box of the user's, may be far off.
        looseness = np.where(rng.random(len(photos)) < 0.3, 2.2, 0.9)
        transforms = random_framings(
            main_boxes(photos), ENCODER_SIZE, rng, looseness, ENCODER_PER_FACE, mirror
        )
        crops, person = self._store.cut(photos, transforms, ENCODER_SIZE).split([3, 1], dim=1)
        sharp, targets = recolour(crops, rng), self._targets(photos, transforms, mirror)
        batch = {name: on_device(values, sharp.device) for name, values in targets.items()}
        grid = (batch["landmarks"][:, None] + 0.5) * (2 / ENCODER_SIZE) - 1
        smooth = functional.avg_pool2d(sharp, 3, 1, 1, count_include_pad=False)
        colours = functional.grid_sample(smooth, grid, "nearest", "border", align_corners=False)
        occlude(sharp, targets["landmarks"][:, 29], 0.175 * targets["scale"], rng, chance=0.2)
        return batch | {
            "picture": _degraded(sharp, rng),
            "colours": colours[:, :, 0].mT,
            "person": functional.avg_pool2d(person, 2)[:, 0],
        }

    def _targets(
        self,
        photos: Sequence[Photo],
        transforms: Annotated[Floats, "B 2 3"],
        mirror: Annotated[NDArray[np.bool_], "B"],
    ) -> dict[str, Annotated[NDArray, "..."]]:
        model = self._model
        identity, expression, angles, scale, centre, own, exact = (
            np.array([getattr(photo.label.head, name) for photo in photos])
            for name in ("identity", "expression", "angles", "scale", "centre", "own", "rendered")
        )
        rotation = head_rotations(angles)
        turned = model.landmarks.points(identity, expression) @ rotation.mT
        gain = scale[:, None, None] / (1 - turned[..., 2:] / DISTANCE)
        in_photo = centre[:, None] + gain * turned[..., :2] * (1, -1)
        linear = transforms[:, :, :2]
        landmarks = in_photo @ linear.mT + transforms[:, None, :, 2]
        zoom = np.sqrt(np.abs(np.linalg.det(linear)))
        # The crop turns the view too, but Y runs down in a picture.
        rotation[:, :2] = linear / zoom[:, None, None] * [[1, -1], [-1, 1]] @ rotation[:, :2]
        rotation[mirror, :, 0] *= -1
        landmarks[mirror] = landmarks[mirror][:, model.landmark_mirror]
        identity[mirror] = identity[mirror] @ model.identity_mirror
        expression[mirror] = expression[mirror][:, model.expression_mirror]

        normals = self._normals @ rotation.mT
        facing = normals[..., 2]
        # A photo's labeller has no points off the face, and MediaPipe turns profiles too little.
        doubt = np.clip((np.abs(angles[:, :1]) - 35) / 25, 0, np.where(own, 0.2, 1)[:, None])
        trust = np.where(self._off_face, 0.4, 1) * (1 - doubt * np.where(facing < 0.2, 0.9, 0.5))
        weights = np.where(facing < -0.2, 0.6, 1) * np.where(exact[:, None], 1, trust)
        return {
            "landmarks": landmarks,
            "weights": weights * self._weights / self._weights.mean(),
            "identity": identity,
            "expression": expression,
            "rotation": rotation,
            "scale": scale * zoom,
            "exact": exact,
            "harmonics": light_basis(normals.reshape(-1, 3)).reshape(*facing.shape, -1),
            "lit": self._on_skin & (facing > 0.25),
        }


def _with_person_mask(photo: Photo) -> Annotated[NDArray[np.uint8], "H W 4"]:
    return np.dstack([photo.pixels(), photo.person_mask()])


def _degraded(pictures: Tensor, rng: np.random.Generator) -> Tensor:
    """In place: sharp, smooth as the restorer leaves it, or raw from a far camera."""
    kind = rng.random(len(pictures))
    if smooth := np.flatnonzero(kind < 0.15).tolist():
        pictures[smooth] = blur(functional.avg_pool2d(pictures[smooth], 3, 1, 1, False, False), rng)
    if far := np.flatnonzero(kind > 0.35).tolist():
        sizes = log_uniform(rng, 17, 90, len(far)).round()
        pictures[far] = enlarge(degrade(pictures[far], sizes, rng), sizes, ENCODER_SIZE)
    return pictures.clamp_(0, 1)
