"""A finished face: its portrait, and a textured head placed in the photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.face.appearance.texture import HeadTexture, HeadView, texture_head
from closeup.face.candidates import Candidate, Pairs, draw_pairs
from closeup.face.crop import Box, Window, inverse, resizing
from closeup.face.detection.locate import Target
from closeup.face.morphable.encoder import Reconstructor
from closeup.face.morphable.model import IBUG_LANDMARKS, HeadModel
from closeup.face.morphable.pose import HeadFit
from closeup.face.restoration.sampler import PORTRAIT_SIZE
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import resize
from closeup.options.face import FaceOptions

TRUSTED_HEIGHT = 20  # pixels; below it the eyes are under two pixels wide
TRUSTED_UNCERTAINTY = 0.035  # of the face's height
_HOPELESS_UNCERTAINTY = 0.12
_EYES_NOSE_AND_MOUTH = slice(27, IBUG_LANDMARKS)
# Even the smallest has more texels on the face than a usual portrait has pixels.
_ATLAS_SIZES = {"fast": 512, "standard": 1024, "best": 2048}
_BAKED_SIZE = 512  # portraits are enlarged to this first, since the baker samples linearly


@dataclass(frozen=True)
class Sighting:
    """One face in one photo, with its candidates."""

    target: Target
    crop: NDArray  # the photo's pixels in the target's window
    photo_size: tuple[int, int]  # width and height
    pairs: Pairs


@dataclass(frozen=True)
class Face:
    """Everything that the face job makes of one face."""

    number: int
    box: Box
    confidence: float
    uncertainty: float
    """The expected error of the landmarks, as a share of the face's height."""
    doubts: list[str]
    """Why this face should not be trusted; empty for most."""
    candidates: list[Candidate]
    best: int
    window: Window
    input: NDArray = field(repr=False)
    """The pixels of the photo in `window`."""
    restored: NDArray[np.uint8] = field(repr=False)
    mesh: Mesh = field(repr=False)
    """In metres, Y up and facing +Z, with the expression and without the pose."""
    texture: HeadTexture = field(repr=False)
    camera: Camera = field(repr=False)
    """Projects `mesh` onto the photo."""
    fit: HeadFit = field(repr=False)
    """The weights of `model`, and the pose in the pixels of `restored`."""
    model: HeadModel = field(repr=False)

    @property
    def landmarks_head(self) -> NDArray[np.floating]:
        """The 68 iBUG points (68, 3) on the mesh."""
        return self.mesh.vertices[self.model.landmark_vertices[:IBUG_LANDMARKS]]

    @property
    def landmarks(self) -> NDArray[np.float64]:
        """The 68 iBUG points (68, 2) in the photo."""
        return self.camera.project(self.landmarks_head)


def sight(photo: NDArray, target: Target, options: FaceOptions) -> Sighting:
    """Draw and score the candidates of one face of a photo."""
    return sight_crop(target.window.crop(photo), (photo.shape[1], photo.shape[0]), target, options)


def sight_crop(
    crop: NDArray, photo_size: tuple[int, int], target: Target, options: FaceOptions
) -> Sighting:
    """The same, where only the pixels in the target's window were kept."""
    pairs = draw_pairs(crop, target, options, restore=not options.no_sr)
    return Sighting(target, crop, photo_size, pairs)


def finish_faces(sightings: Sequence[Sighting], options: FaceOptions) -> list[Face]:
    """A face for each sighting of one person. They share one identity and one texture."""
    reconstructor = Reconstructor(options)
    winners = [sighting.pairs.winner for sighting in sightings]
    fits = (
        [winners[0].fit] if len(winners) == 1 else reconstructor.fit([w.reading for w in winners])
    )
    views = [_view(sighting, fit) for sighting, fit in zip(sightings, fits, strict=True)]
    # Several photos' lights average out, and no one light describes the blend.
    light = winners[0].reading.light * (len(winners) == 1)
    size = _ATLAS_SIZES[options.quality]
    if any(len(winner.portrait) > PORTRAIT_SIZE for winner in winners):
        size = max(size, _ATLAS_SIZES["standard"])
    texture = texture_head(reconstructor.model, views, light, size)
    return [
        _face(sighting, fit, texture, reconstructor, options)
        for sighting, fit in zip(sightings, fits, strict=True)
    ]


def _view(sighting: Sighting, fit: HeadFit) -> HeadView:
    pairs, window = sighting.pairs, sighting.target.window
    portrait = pairs.winner.portrait
    size = max(len(portrait), _BAKED_SIZE)
    mask = pairs.winner.reading.person_mask(len(portrait)).view(np.uint8)
    person = cv2.resize(255 * mask, (size, size)) > 127
    # What lies beyond the photo's edges is only padding.
    for axis, (start, length) in enumerate(
        zip((window.left, window.top), sighting.photo_size, strict=True)
    ):
        place = start + (np.arange(size) + 0.5) * window.side / size
        person &= np.expand_dims((place >= 0) & (place < length), axis)
    picture = resize(to_float(portrait), size, size)
    return HeadView(
        picture, fit.transformed(resizing(size / len(portrait))), person, min(1, window.side / size)
    )


def _face(
    sighting: Sighting,
    fit: HeadFit,
    texture: HeadTexture,
    reconstructor: Reconstructor,
    options: FaceOptions,
) -> Face:
    target, pairs, model = sighting.target, sighting.pairs, reconstructor.model
    in_photo = fit.transformed(inverse(pairs.portrait_from_photo))
    box = reconstructor.box(in_photo) if options.aligned else target.box
    uncertainty = pairs.input_reading.uncertainty
    doubts = []
    if box[3] < TRUSTED_HEIGHT:
        doubts.append(f"too small: under {TRUSTED_HEIGHT} px from forehead to chin")
    if uncertainty > TRUSTED_UNCERTAINTY:
        doubts.append("too hidden or blurred: its features cannot be placed")
    mesh = model.mesh(model.points(fit.identity, fit.expression))
    features = in_photo.project(mesh.vertices[model.landmark_vertices[_EYES_NOSE_AND_MOUTH]])
    outside = (features < -0.5) | (features > np.subtract(sighting.photo_size, 0.5))
    if outside.any(axis=1).mean() > 0.1:
        doubts.append("cut off: some of its features lie outside the photo")
    return Face(
        target.number,
        box,
        target.confidence or max(0.0, 1 - uncertainty / _HOPELESS_UNCERTAINTY),
        uncertainty,
        doubts,
        pairs.candidates,
        pairs.best,
        target.window,
        sighting.crop,
        pairs.winner.portrait,
        mesh,
        texture,
        in_photo.camera(*sighting.photo_size),
        fit,
        model,
    )
