"""Guides for the restorer's training: each sharp face as the appearance model can render it.

In use, the guide is a draw from what a blurred face may be. In training it comes from the true
face, so the restorer learns to follow it, and the draw alone settles what the picture cannot.
"""

from dataclasses import replace

import cv2
import numpy as np

from closeup.face.appearance.inference import infer_appearance
from closeup.face.appearance.prior import AppearanceModel, load_appearance_model
from closeup.face.crop import Window, cut, inverse
from closeup.face.morphable.model import HeadModel, load_head_model
from closeup.face.network_inputs import PORTRAIT_SIZE
from closeup.imaging.filters import grey
from closeup.imaging.pictures import to_float, to_uint8
from closeup.jobs.progress import progress
from closeup.options.common import CommonOptions
from closeup.training.data import codec
from closeup.training.data.photos import SHARP_CROP, Photo
from closeup.training.labelling.heads import with_own_heads

_CELLS = 32, 64  # the range of how finely the model sees the true face
_NOISE = 0.03


def with_guides(photos: list[Photo], options: CommonOptions) -> list[Photo]:
    """The photos, with a guide and a fitted head for each sharp face that lacks them."""
    model, head = load_appearance_model(options.models), load_head_model(options.models)
    rng = np.random.default_rng(0)
    sharp = [photo for photo in photos if photo.crop_width >= SHARP_CROP and not photo.rendered]
    fitted = progress(with_own_heads(sharp, options), "Rendering guides")
    guided = dict(zip(sharp, (_with_guide(p, model, head, rng) for p in fitted), strict=True))
    return [guided.get(photo, photo) for photo in photos]


def _with_guide(
    photo: Photo, model: AppearanceModel, head: HeadModel, rng: np.random.Generator
) -> Photo:
    label = photo.label
    if not label.head or label.head.guide:
        return photo
    x, y, width, height = label.faces[0].box
    window = Window.around((x, y, width, height), (label.height, label.width))
    framing = window.from_photo(PORTRAIT_SIZE)
    picture = to_float(cut(photo.pixels(), framing, PORTRAIT_SIZE))
    visible = np.ones(picture.shape[:2], np.float32)
    fit, cells = label.head.fit().transformed(framing), int(rng.integers(*_CELLS))
    appearance = infer_appearance(model, head, picture, fit, visible, cells, _NOISE)
    guide = appearance.render(grey(appearance.maps(appearance.expected()[None])[0]))
    layers = [
        cv2.warpAffine(layer, inverse(framing), (label.width, label.height), flags=cv2.INTER_CUBIC)
        for layer in (guide, appearance.cover)
    ]
    encoded = codec.encode(to_uint8(np.hstack(layers)), 2 * codec.FINEST_STEP)
    return replace(photo, label=replace(label, head=replace(label.head, guide=encoded)))
