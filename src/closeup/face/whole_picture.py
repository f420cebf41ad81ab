"""Restoring a whole picture: all of it enlarged, and the faces that are in focus drawn anew."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from closeup.face.candidates import best_portrait
from closeup.face.detection.locate import Target, locate_faces, require_few, visible_pixels
from closeup.face.restoration.focus import focused_blur, in_focus, own_blur
from closeup.face.restoration.paste import Insert, paste_portrait
from closeup.face.restoration.protocol import FaceCrop
from closeup.geometry.parallel import ahead
from closeup.imaging.filters import grey
from closeup.imaging.pictures import Picture
from closeup.jobs.progress import progress
from closeup.options.face import RestoreOptions
from closeup.options.face_presets import FACE_PRESETS
from closeup.superres.enhance import enhance_picture


def restore_photo(
    photo: Picture, size: tuple[int, int], options: RestoreOptions, label: str
) -> tuple[Picture, int, int]:
    """The photo at that width and height; how many faces were restored, and left out of focus."""
    targets = require_few(locate_faces(photo, options))
    pixels, photo_size = visible_pixels(photo), (photo.rgb.shape[1], len(photo.rgb))
    focused = focused_blur(pixels) if chooses_faces(options) else np.inf

    def insert_of(target: Target) -> Insert | None:
        blur, window = own_blur(pixels, target.box), target.window
        if not (strength := in_focus(blur, target.box[3], focused)):
            return None
        crop = FaceCrop.around(
            window.crop(pixels), window, target.box, photo_size, options, target.roll
        )
        return Insert(target, best_portrait(crop, options), blur, strength)

    inserts = list(filter(None, progress(ahead(insert_of, targets), label, len(targets))))
    most = FACE_PRESETS[options.quality].thorough_pixels[0]
    return compose(photo, size, inserts, options, most), len(inserts), len(targets) - len(inserts)


def chooses_faces(options: RestoreOptions) -> bool:
    """False if the user has pointed at faces, which are then restored however blurred."""
    return not options.aligned and options.box is None and options.faces is None


def compose(
    photo: Picture,
    size: tuple[int, int],
    inserts: Sequence[Insert],
    options: RestoreOptions,
    thorough_pixels: float,
) -> Picture:
    """The enlarged picture with its portraits in it, the first one on top."""
    canvas = enhance_picture(photo, size, options, photo.rgb[..., 0].size <= thorough_pixels)
    for insert in reversed(inserts):
        paste_portrait(canvas, photo.rgb, insert, whole=options.aligned)
    return replace(canvas, rgb=np.dstack([grey(canvas.rgb)] * 3)) if photo.grey else canvas
