"""From folders of photos, or packs of them, to labelled training photos."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.errors import CloseupError
from closeup.face.detection.detector import detector_for
from closeup.face.morphable.encoder import Reconstructor
from closeup.face.morphable.model import load_head_model
from closeup.imaging.pictures import PICTURE_SUFFIXES, read_picture, to_uint8
from closeup.imaging.resample import resize, shrink_to_fit
from closeup.jobs.batch import run_batch
from closeup.jobs.inputs import files_under
from closeup.jobs.progress import progress
from closeup.options.common import CommonOptions
from closeup.training.head.mediapipe_fit import fit_points
from closeup.training.label import Labeller
from closeup.training.photos import HeadLabel, Photo, PhotoLabel, read_pack

PACK_SUFFIX = ".pack"
_LONGEST_SIDE = 1024
_SMALLEST_HEAD = 56  # pixels from forehead to chin; a smaller face is no example of a sharp one
_SURE = 0.035  # the reconstructor's uncertainty up to which its fit serves as a label
_PROFILE = 42  # degrees of yaw, beyond which MediaPipe turns heads too little
_AGREEING = 0.11  # of the box's height, between MediaPipe's and the detector's five points
_FIVE_POINTS = [468, 473, 4, 61, 291]


def load_photos(
    data: Sequence[Path], options: CommonOptions, out: Path | None = None
) -> list[Photo]:
    """The photos of packs as they are; other photos labelled by the detector in use."""
    photos: list[Photo] = []
    files: list[tuple[Path, str]] = []
    for path in data:
        if path.suffix == PACK_SUFFIX:
            photos += read_pack(path)
        elif path.is_dir():
            found = files_under(path, PICTURE_SUFFIXES, out)
            files += [(file, file.relative_to(path).as_posix()) for file in found]
        else:
            files.append((path, path.name))
    if files:
        labeller, names = Labeller(detector_for(options).path), dict(files)
        read = run_batch(list(names), lambda file: _read(file, names[file], labeller), "Labelling")
        photos += read.results
    if not photos:
        raise CloseupError(f"{data[0]}: holds no photo that can be read; name a folder of photos.")
    return photos


def _read(path: Path, name: str, labeller: Labeller) -> Photo:
    original = to_uint8(read_picture(path).rgb)
    rgb = shrink_to_fit(original, _LONGEST_SIDE)
    label = PhotoLabel(name=name, width=rgb.shape[1], height=rgb.shape[0], faces=labeller(rgb))
    # The file's own bytes are the smallest that lose nothing, if they give these very pixels.
    encoded = path.read_bytes()
    decoded = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR_RGB)
    same = decoded is not None and np.array_equal(decoded, rgb)
    return Photo(label, encoded if same else _webp(rgb, 96))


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


def _agrees(photo: Photo, points: NDArray) -> bool:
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
        return not label.head.own and abs(label.head.angles[0]) > _PROFILE
    return (
        bool(label.faces)
        and label.faces[0].box[3] >= _SMALLEST_HEAD
        and label.faces[0].confidence > 0.75
    )


def _own_head(photo: Photo, reconstructor: Reconstructor) -> HeadLabel | None:
    prediction = reconstructor.find(photo.pixels(), photo.label.faces[0].box)
    old = photo.label.head
    if prediction.uncertainty > _SURE or (old and abs(prediction.guess.angles[0]) < _PROFILE + 12):
        return None
    fit = reconstructor.fit([prediction])[0]
    width, height = photo.label.width, photo.label.height
    mask = 255 * prediction.person_mask(max(width, height))[:height, :width].astype(np.uint8)
    head = HeadLabel.of(fit, resize(mask, 64, 64))
    return head.model_copy(update={"own": True, "person": old.person if old else head.person})


def _with_head(photo: Photo, head: HeadLabel | None) -> Photo:
    return replace(photo, label=photo.label.model_copy(update={"head": head})) if head else photo


def within_budget(photos: list[Photo], budget: float, seed: int) -> list[Photo]:
    """Photos that pack into so many bytes: compressed harder, and then a random choice of them."""
    order = np.random.default_rng(seed).permutation(len(photos))
    if sum(map(_packed_size, photos)) > budget:
        sample = [photos[number] for number in order[:40]]
        for quality in (90, 82, 72):
            smaller = sum(_packed_size(_compressed(photo, quality)) for photo in sample)
            if smaller / sum(map(_packed_size, sample)) * sum(map(_packed_size, photos)) < budget:
                break
        photos = [_compressed(photo, quality) for photo in progress(photos, "Compressing")]
    fitting = np.cumsum([_packed_size(photos[number]) for number in order]) <= budget
    return [photos[number] for number in sorted(order[fitting])]


def _packed_size(photo: Photo) -> int:
    """An upper bound: the ZIP file's two headers, and the label as if it did not compress."""
    return len(photo.encoded) + 120 + len(photo.label.model_dump_json())


def _compressed(photo: Photo, quality: int) -> Photo:
    return replace(photo, encoded=min(photo.encoded, _webp(photo.pixels(), quality), key=len))


def _webp(rgb: NDArray[np.uint8], quality: int) -> bytes:
    return cv2.imencode(".webp", rgb[..., ::-1], [cv2.IMWRITE_WEBP_QUALITY, quality])[1].tobytes()
