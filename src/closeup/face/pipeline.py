"""One face, from a crop to a portrait and a textured head placed in the photo."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

from closeup.arrays import Floats, Rgb, Rgb8
from closeup.face.appearance.albedo_prior import load_albedo_prior
from closeup.face.appearance.atlas import COARSE
from closeup.face.appearance.texture import HeadTexture, texture_head
from closeup.face.appearance.views import HeadView
from closeup.face.candidates import Candidate, Pairs, draw_pairs
from closeup.face.crop import Box, Window, inverse, resizing
from closeup.face.detection.locate import Target
from closeup.face.doubts import doubts_about
from closeup.face.morphable.encoder import Reconstructor
from closeup.face.morphable.model import IBUG_LANDMARKS, HeadModel
from closeup.face.morphable.pose import HeadFit
from closeup.face.restoration.guides import appearance_in
from closeup.face.restoration.protocol import PORTRAIT_SIZE, FaceCrop
from closeup.face.sharpness import face_blur
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import resize
from closeup.options.face import FaceOptions
from closeup.options.face_presets import FACE_PRESETS

_HOPELESS_UNCERTAINTY = 0.12
_CRISP = 0.7  # pixels; the most blur that a face in focus has
_BAKED_SIZE = 512  # portraits are enlarged to this first, since the baker samples linearly


@dataclass(frozen=True)
class RestoredFace:
    """One face in one photo, with its candidates."""

    target: Target
    pixels: Rgb  # the photo's own, in the target's window
    crop: FaceCrop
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
    input: Rgb = field(repr=False)
    """The pixels of the photo in `window`."""
    restored: Rgb8 = field(repr=False)
    mesh: Mesh = field(repr=False)
    """In metres, Y up and facing +Z, with the expression and without the pose."""
    texture: HeadTexture = field(repr=False)
    camera: Camera = field(repr=False)
    """Projects `mesh` onto the photo."""
    fit: HeadFit = field(repr=False)
    """The weights of `model`, and the pose in the pixels of `restored`."""
    model: HeadModel = field(repr=False)

    @property
    def landmarks_head(self) -> Annotated[Floats, "68 3"]:
        """The iBUG points on the mesh."""
        return self.mesh.vertices[self.model.landmark_vertices[:IBUG_LANDMARKS]]

    @property
    def landmarks(self) -> Annotated[Floats, "68 2"]:
        """The iBUG points in the photo."""
        return self.camera.project(self.landmarks_head)


def make_face(photo: Rgb, target: Target, options: FaceOptions) -> Face:
    """The portrait and the head of one face of a photo."""
    return finish_faces([restore_face(photo, target, options)], options)[0]


def restore_face(photo: Rgb, target: Target, options: FaceOptions) -> RestoredFace:
    """Draw and score the candidates of one face of a photo."""
    size = photo.shape[1], photo.shape[0]
    return restore_window(target.window.crop(photo), size, target, options)


def restore_window(
    pixels: Rgb, photo_size: tuple[int, int], target: Target, options: FaceOptions
) -> RestoredFace:
    """The same, where only the pixels in the target's window were kept."""
    crop = FaceCrop.around(pixels, target.window, target.box, photo_size, options, target.roll)
    pairs = draw_pairs(crop, options, restore=not options.no_sr)
    return RestoredFace(target, pixels, crop, photo_size, pairs)


def finish_faces(restored: Sequence[RestoredFace], options: FaceOptions) -> list[Face]:
    """A face for each photo of one person. They share one identity and one texture."""
    reconstructor = Reconstructor(options)
    winners = [face.pairs.winner for face in restored]
    fits = (
        [winners[0].fit]
        if len(winners) == 1
        else reconstructor.fit([w.prediction for w in winners])
    )
    views = [_view(face, fit) for face, fit in zip(restored, fits, strict=True)]
    size = FACE_PRESETS[options.quality].atlas_size
    if any(len(winner.portrait) > PORTRAIT_SIZE for winner in winners):
        size = max(size, FACE_PRESETS["standard"].atlas_size)
    model, inferred = reconstructor.model, None
    if len(views) == 1 and FACE_PRESETS[options.quality].extras:
        portrait = resize(to_float(winners[0].portrait), PORTRAIT_SIZE, PORTRAIT_SIZE)
        fit = fits[0].transformed(resizing(PORTRAIT_SIZE / len(winners[0].portrait)))
        crop = restored[0].crop
        inferred = appearance_in(portrait, crop, fit, crop.side, options).in_atlas(model, COARSE)
    texture = texture_head(model, load_albedo_prior(options.models), views, size, inferred)
    return [
        _face(face, fit, texture, reconstructor, options)
        for face, fit in zip(restored, fits, strict=True)
    ]


def _view(face: RestoredFace, fit: HeadFit) -> HeadView:
    portrait, window, box = face.pairs.winner.portrait, face.target.window, face.target.box
    size = max(len(portrait), _BAKED_SIZE)
    picture = resize(to_float(portrait), size, size)
    blur = face_blur(face.pixels, (box[0] - window.left, box[1] - window.top, *box[2:]))
    sharpness = min(1, window.side / size * _CRISP / max(blur, _CRISP))
    fit = fit.transformed(resizing(size / len(portrait)))
    return HeadView(picture, fit, face.crop.parsing, sharpness)


def _face(
    face: RestoredFace,
    fit: HeadFit,
    texture: HeadTexture,
    reconstructor: Reconstructor,
    options: FaceOptions,
) -> Face:
    target, pairs, model = face.target, face.pairs, reconstructor.model
    in_photo = fit.transformed(inverse(target.window.from_photo(len(pairs.winner.portrait))))
    box = reconstructor.box(in_photo) if options.aligned else target.box
    uncertainty = face.crop.prediction.uncertainty
    mesh = model.mesh(model.points(fit.identity, fit.expression))
    return Face(
        target.number,
        box,
        target.confidence or max(0.0, 1 - uncertainty / _HOPELESS_UNCERTAINTY),
        uncertainty,
        doubts_about(face.crop, box),
        pairs.candidates,
        pairs.best,
        target.window,
        face.pixels,
        pairs.winner.portrait,
        mesh,
        texture,
        in_photo.camera(*face.photo_size),
        fit,
        model,
    )
