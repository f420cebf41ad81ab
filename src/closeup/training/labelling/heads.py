"""Labelling the main face of a training photo with a fitted head and a person mask."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np

from closeup.arrays import Floats
from closeup.errors import CloseupError
from closeup.face.morphable.encoder import Reconstructor
from closeup.face.morphable.model import load_head_model
from closeup.imaging.resample import resize
from closeup.jobs.progress import progress
from closeup.options.common import CommonOptions
from closeup.training.data.photos import HeadLabel, Photo
from closeup.training.head.mediapipe_fit import fit_points

_SMALLEST_HEAD = 56  # pixels from forehead to chin; a smaller face is no example of a sharp one
_SURE = 0.035  # the reconstructor's uncertainty up to which its fit serves as a label
_PROFILE = 42  # degrees of yaw, beyond which MediaPipe turns heads too little
_AGREEING = 0.11  # of the box's height, between MediaPipe's and the detector's five points
_FIVE_POINTS = [468, 473, 4, 61, 291]


def with_mediapipe_heads(
    photos: list[Photo], points_file: Path, options: CommonOptions
) -> list[Photo]:
    """Head labels from the output of `tools/label_with_mediapipe.py`."""
    try:
        with np.load(points_file) as file:
            found = dict(
                zip(file["names"], zip(file["points"], file["masks"], strict=True), strict=True)
            )
    except (OSError, ValueError, KeyError, TypeError, EOFError) as error:
        raise CloseupError(f"{points_file}: not from tools/label_with_mediapipe.py.") from error
    usable = [p for p in photos if p.label.name in found and _agrees(p, found[p.label.name][0])]
    if not usable:
        raise CloseupError(f"{points_file}: labels none of these photos; make it from their pack.")
    points = np.stack([found[photo.label.name][0] for photo in usable])
    fits = fit_points(load_head_model(options.models), points, [photo.person for photo in usable])
    heads = {
        p: HeadLabel.of(fit, found[p.label.name][1]) for p, fit in zip(usable, fits, strict=True)
    }
    return [_with_head(photo, heads.get(photo)) for photo in photos]


def _agrees(photo: Photo, points: Annotated[Floats, "478 3"]) -> bool:
    if not photo.label.faces:
        return False
    face = photo.label.faces[0]
    gaps = np.linalg.norm(points[_FIVE_POINTS, :2] - face.keypoints, axis=1)
    return bool(gaps.mean() < _AGREEING * face.box[3])


def with_own_heads(photos: list[Photo], options: CommonOptions) -> list[Photo]:
    """The reconstructor labels the sharp faces that have no label, or MediaPipe's in profile.

    It has learned profiles from renders, so this carries them over to real photos.
    """
    reconstructor = Reconstructor(options)
    return [
        _with_head(photo, _own_head(photo, reconstructor) if _wants_head(photo) else None)
        for photo in progress(photos, "Fitting heads")
    ]


def _wants_head(photo: Photo) -> bool:
    label = photo.label
    if label.head:
        return not (label.head.own or photo.rendered) and abs(label.head.angles[0]) > _PROFILE
    return (
        bool(label.faces)
        and label.faces[0].box[3] >= _SMALLEST_HEAD
        and label.faces[0].confidence > 0.75
    )


def _own_head(photo: Photo, reconstructor: Reconstructor) -> HeadLabel | None:
    x, y, *size = photo.label.faces[0].box
    prediction = reconstructor.find(photo.pixels(), (x, y, size[0], size[1]))
    old = photo.label.head
    if prediction.uncertainty > _SURE or (old and abs(prediction.guess.angles[0]) < _PROFILE + 12):
        return None
    fit = reconstructor.fit([prediction])[0]
    width, height = photo.label.width, photo.label.height
    mask = 255 * prediction.person_mask(max(width, height))[:height, :width].astype(np.uint8)
    head = HeadLabel.of(fit, resize(mask, 64, 64))
    return replace(head, own=True, person=old.person if old else head.person)


def _with_head(photo: Photo, head: HeadLabel | None) -> Photo:
    return replace(photo, label=replace(photo.label, head=head)) if head else photo
