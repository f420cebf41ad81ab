"""Training pictures for the detector: scenes with more faces pasted in."""

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.face.crop import framing
from closeup.training.crops import crop_width
from closeup.training.degrade import recolour, spoil
from closeup.training.occlude import occlude
from closeup.training.photos import Photo

Faces = NDArray[np.float64]
"""(N, 15): centre x and y, width, height, five keypoints, confidence."""

_MIRRORED_KEYPOINTS = [1, 0, 2, 4, 3]


def collage(
    scenes: list[Photo], portraits: list[Photo], size: int, rng: np.random.Generator
) -> tuple[NDArray[np.uint8], Faces]:
    """A degraded square picture and the faces in it."""
    if rng.random() < 0.14:
        photo = portraits[rng.integers(len(portraits))]
        picture, faces = _around_face(photo, size, _log_uniform(rng, 45, 1.1 * size), 0.15, rng)
    else:
        picture, faces = _scene(scenes[rng.integers(len(scenes))], size, rng)
        for _ in range(rng.choice([0, 0, 0, 2, 3, 4])):
            faces = _paste(picture, faces, scenes, portraits, rng)
    if rng.random() < 0.5:
        picture = spoil(picture, rng)
    return recolour(picture, rng), faces


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _scene(photo: Photo, size: int, rng: np.random.Generator) -> tuple[NDArray[np.uint8], Faces]:
    label = photo.label
    centre = rng.uniform(0.15, 0.85, 2) * (label.width, label.height)
    zoom = _log_uniform(rng, 0.4, 2.0)
    if label.faces and rng.random() < 0.55:
        x, y, width, height = label.faces[rng.integers(len(label.faces))].box
        zoom = max(zoom, min(3.0, 12 / max(height, 1)))
        centre = (x + width / 2, y + height / 2) + rng.uniform(-0.4, 0.4, 2) * size / zoom
    return _view(photo, centre, zoom, size, rng)


def _around_face(
    photo: Photo, size: int, face_height: float, shift: float, rng: np.random.Generator
) -> tuple[NDArray[np.uint8], Faces]:
    x, y, width, height = photo.label.faces[0].box
    zoom = face_height / max(width, height)
    centre = (x + width / 2, y + height / 2) + rng.uniform(-shift, shift, 2) * size / zoom
    picture, faces = _view(photo, centre, zoom, size, rng)
    if rng.random() < 0.25:
        occlude(picture, faces[0, :2], faces[0, 3], rng)
    return picture, faces


def _view(
    photo: Photo, centre: NDArray[np.float64], zoom: float, size: int, rng: np.random.Generator
) -> tuple[NDArray[np.uint8], Faces]:
    """The photo zoomed, rolled and perhaps mirrored about `centre`."""
    roll = rng.normal(0, 22 if rng.random() < 0.3 else 5)
    view_from_photo = framing(centre, zoom, roll, size)
    mirrored = rng.random() < 0.5
    if mirrored:
        view_from_photo[0] = [0, 0, size - 1] - view_from_photo[0]
    is_large = photo.label.width * photo.label.height > 320**2
    pixels, warp = photo.remembered_pixels() if is_large else photo.pixels(), view_from_photo.copy()
    if zoom < 0.75:
        pixels = np.asarray(cv2.resize(pixels, None, None, zoom, zoom, cv2.INTER_AREA))
        warp[:, 2] += warp[:, :2].sum(1) * (0.5 / zoom - 0.5)
        warp[:, :2] /= zoom
    border = [0] * 3 if rng.random() < 0.5 else rng.integers(256, size=3).tolist()
    picture = np.asarray(cv2.warpAffine(pixels, warp, (size, size), borderValue=border))
    faces = np.zeros((len(photo.label.faces), 15))
    for row, face in zip(faces, photo.label.faces, strict=True):
        x, y, width, height = face.box
        keypoints = np.array(face.keypoints)[_MIRRORED_KEYPOINTS if mirrored else slice(None)]
        points = np.vstack([(x + width / 2, y + height / 2), keypoints])
        points = points @ view_from_photo[:, :2].T + view_from_photo[:, 2]
        row[:] = [*points[0], zoom * width, zoom * height, *points[1:].ravel(), face.confidence]
    return picture, faces


def _paste(
    picture: NDArray[np.uint8],
    faces: Faces,
    scenes: list[Photo],
    portraits: list[Photo],
    rng: np.random.Generator,
) -> Faces:
    """Blend in a head, or a piece of scenery, so that a soft patch alone does not mean a face."""
    height = _log_uniform(rng, 10, 30 if rng.random() < 0.6 else 70)
    side = min(round(height * rng.uniform(1.5, 2.0)), len(picture))
    corner = rng.integers(len(picture) - side + 1, size=2)
    gaps = np.abs(faces[:, :2] - corner - side / 2) - faces[:, 2:4] / 2
    if np.any(gaps.max(axis=1) < 0.42 * side):
        return faces
    photo = portraits[rng.integers(len(portraits))]
    if rng.random() < 0.6 and crop_width(photo):
        patch, added = _around_face(photo, side, height, 0.06, rng)
    else:
        photo = scenes[rng.integers(len(scenes))]
        centre = rng.uniform(0.2, 0.8, 2) * (photo.label.width, photo.label.height)
        patch, added = _view(photo, centre, _log_uniform(rng, 0.2, 1.2), side, rng)
    ramp = np.linspace(-1, 1, side) ** 2
    cover = np.clip((1 - np.sqrt(ramp + ramp[:, None])) * 5, 0, 1)[..., None]
    under = picture[corner[1] : corner[1] + side, corner[0] : corner[0] + side]
    under[:] = cover * recolour(patch, rng) + (1 - cover) * under
    off_centre = np.hypot(*(added[:, :2] - side / 2).T) / side
    added[off_centre > 0.25, -1] *= 0.75  # half faded out, so less certain
    added[:, [0, 1, *range(4, 14)]] += np.tile(corner, 6)
    return np.concatenate([faces, added[off_centre < 0.6]])
