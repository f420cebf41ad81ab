"""The verifier's examples: labelled faces and mined false alarms, all framed and degraded alike."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray

from closeup.face.detection.boxes import Rows
from closeup.face.network_inputs import VERIFIER_PER_FACE, VERIFIER_SIZE
from closeup.training.augment.colour import recolour
from closeup.training.augment.degrade import degrade
from closeup.training.augment.framing import framings, log_uniform
from closeup.training.augment.occlude import occlude
from closeup.training.augment.resample import enlarge
from closeup.training.data.photos import FaceLabel, Photo
from closeup.training.data.store import PictureStore, on_device
from closeup.training.detector.targets import SMALLEST, wanted_scores
from closeup.training.recipe import Batch

_SHARES = 0.27, 0.18, 0.55  # of faces in scenes, portraits, and false alarms
_ANY_ROLL = 0.2


class VerifierExamples:
    """A false alarm is drawn the more often, the surer the detector was of it."""

    def __init__(
        self,
        scenes: Sequence[Photo],
        portraits: Sequence[Photo],
        alarms: dict[Photo, Rows],
        store: PictureStore,
    ) -> None:
        kinds = [
            [(photo, *_of_face(face), 1) for photo in scenes for face in photo.label.faces],
            [(photo, *_of_face(photo.label.faces[0]), 1) for photo in portraits],
            [(photo, *row[:4], 0, 0, 0, row[4] ** 2) for photo in alarms for row in alarms[photo]],
        ]
        self._store, self._photos = store, [entry[0] for kind in kinds for entry in kind]
        # A box, the labeller's confidence, the direction of the forehead, and a weight.
        self._table = np.array([entry[1:] for kind in kinds for entry in kind], float)
        self._kinds = np.repeat(range(len(kinds)), [len(kind) for kind in kinds])
        weights = self._table[:, 7] * (self._table[:, 2:4].max(axis=1) >= SMALLEST) + 1e-9
        weights *= np.take(_SHARES, self._kinds) / np.bincount(self._kinds, weights)[self._kinds]
        self._chances = weights / weights.sum()

    def __call__(self, count: int, rng: np.random.Generator) -> Batch:
        """`crops`, and the `verdicts` that are wanted of them, as the Verifier lays them out."""
        chosen = rng.choice(len(self._table), count, p=self._chances)
        table, middle = self._table[chosen], (VERIFIER_SIZE - 1) / 2
        centres, sides = table[:, :2] + table[:, 2:4] / 2, table[:, 2:4].max(axis=1)
        # The detector's boxes are about this far off.
        growth, shifts = rng.normal(0, 0.13, count), rng.normal(0, 0.08, (count, 2))
        face_size = VERIFIER_SIZE / VERIFIER_PER_FACE * np.exp(growth)
        anyhow = rng.random(count) < _ANY_ROLL
        rolls = np.where(anyhow, rng.uniform(-180, 180, count), rng.normal(0, 9, count))
        transforms = framings(
            centres + shifts * sides[:, None],
            face_size / sides,
            rolls,
            VERIFIER_SIZE,
            rng.random(count) < 0.5,
        )
        crops = self._store.cut([self._photos[n] for n in chosen], transforms, VERIFIER_SIZE)
        linear = transforms[:, :, :2]
        places = (linear @ centres[..., None])[..., 0] + transforms[:, :, 2]
        up = (linear @ table[:, 5:7, None])[..., 0] * (sides / face_size)[:, None]
        # Only portraits lack real helmets. A few false alarms get one too, so it proves nothing.
        chances = np.take([0, 0.25, 0.04], self._kinds[chosen])
        occlude(
            crops, places, face_size, rng, chances, np.degrees(np.arctan2(-up[:, 0], -up[:, 1]))
        )
        offsets = (places - middle) * VERIFIER_PER_FACE / VERIFIER_SIZE
        verdicts = np.column_stack([wanted_scores(table[:, 4]), up, offsets, growth])
        crops = _farther(recolour(crops, rng), VERIFIER_PER_FACE * sides, rng)
        return {
            "crops": crops.contiguous(memory_format=torch.channels_last),
            "verdicts": on_device(verdicts, crops.device),
        }


def _of_face(face: FaceLabel) -> tuple[float, ...]:
    points = np.array(face.keypoints)
    up = points[:2].sum(axis=0) - points[3:].sum(axis=0)
    return *face.box, face.confidence, *up / max(np.hypot(*up), 1e-6)


def _farther(
    crops: torch.Tensor, own_sizes: Annotated[NDArray, "B"], rng: np.random.Generator
) -> torch.Tensor:
    """In place: about half of the crops, as if from fewer pixels than their photos have."""
    sizes = log_uniform(rng, 20, 110, len(crops))
    if far := np.flatnonzero((sizes < own_sizes) & (sizes < 1.2 * VERIFIER_SIZE)).tolist():
        sizes = sizes[far].round().clip(max=VERIFIER_SIZE)
        crops[far] = enlarge(degrade(crops[far], sizes, rng), sizes, VERIFIER_SIZE).clamp(0, 1)
    return crops
