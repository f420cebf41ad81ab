"""The capture job's functions on arrays: a caller's pictures are checked, then passed on."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Mask, Pixels, Rgb
from closeup.capture import pipeline
from closeup.capture.colour import grade
from closeup.capture.colour.table import apply_table as through_table
from closeup.capture.matching import shots
from closeup.capture.plan import with_helpful_steps
from closeup.capture.scene import Scene
from closeup.errors import CloseupError, UsageError
from closeup.geometry.bake import View
from closeup.imaging.pictures import Picture, as_mask, as_picture, require_pixels, to_depth
from closeup.options.capture import CaptureOptions, Method
from closeup.options.checks import Within, checked
from closeup.options.common import CommonOptions
from closeup.superres import upscale

_NETWORK_OPTIONS = ("quality", "models", "device")


@checked
def upscale_picture(
    picture: Picture | Pixels,
    scale: Annotated[int, (1, 2, 4)] | None = None,
    options: CommonOptions | None = None,
    covered: Pixels | None = None,
    weights: Path | None = None,
) -> Picture:
    """The picture at 1, 2 or 4 times its size, with its depth, alpha and greyness.

    The scale is this one, or else that of the options, or else 2. `covered` marks an atlas's
    islands, which no colour from outside them reaches. `weights` is a tuned network to use.
    """
    picture, options = as_picture(picture), options or CommonOptions()
    options.refuse_all_but(*_NETWORK_OPTIONS, "scale", because="only `upscale` has files")
    if scale is None:
        scale = getattr(options, "scale", 2)
    elif getattr(options, "scale", scale) != scale:
        options.refuse("scale", because=f"the call gives the scale {scale}")
    covered = None if covered is None else as_mask(covered, picture.rgb.shape[:2])
    return upscale.upscale_picture(picture, scale, options, covered, weights)


@checked
def apply_table(
    table: Annotated[NDArray, "N N N 3"],
    pixels: Picture | Annotated[NDArray, "..."],
    dtype: Any = None,
) -> Picture | Annotated[NDArray, "..."]:
    """A picture, or an array of RGB colours, through a table, as `dtype` or else their own type.

    Alpha is kept. Grey comes back as RGB, since a table may tint it.
    """
    if table.shape != (*table.shape[:1] * 3, 3) or len(table) < 2 or not np.isfinite(table).all():
        raise UsageError(f"The table has the shape {table.shape}; give (N, N, N, 3), all finite.")
    if dtype is not None and dtype not in (np.uint8, np.uint16, np.float32, np.float64):
        raise UsageError(f"apply_table: dtype is {dtype}; give np.uint8, np.uint16 or np.float32.")
    if isinstance(pixels, Picture):
        picture = as_picture(pixels)
        return as_picture(Picture(through_table(table, picture.rgb, dtype), picture.alpha))
    pixels = require_pixels(pixels)
    pixels = pixels.astype(np.float32) if pixels.dtype == bool else pixels
    if pixels.shape[-1:] == (3,):
        return through_table(table, pixels, dtype)
    as_picture(pixels)
    layers = np.atleast_3d(pixels)
    colours = layers[..., :3] if layers.shape[2] == 4 else layers[..., [0, 0, 0]]
    graded = through_table(table, colours, dtype)
    if layers.shape[2] == 1:
        return graded
    return np.dstack([graded, to_depth(layers[..., -1], graded.dtype)])


@checked
def make_shot(
    name: str, rgb: Picture | Pixels, mask: Pixels, iuv: Rgb | None = None
) -> shots.Shot | None:
    """A still for `fit_grade`, cut to its mask; None if next to nothing is there."""
    picture = as_picture(rgb)
    if iuv is not None and (iuv.shape != picture.rgb.shape or iuv.dtype != np.uint8):
        raise CloseupError(f"{name}: give DensePose's picture as uint8, {picture.rgb.shape}.")
    return shots.make_shot(name, picture.rgb, _shown(picture, mask), iuv)


@checked
def fit_grade(
    scenes: Sequence[Scene], stills: Sequence[shots.Shot], method: Method = "studio"
) -> grade.Grade:
    """The tables that bring a take's cameras and atlases to the stills' colours."""
    if not scenes:
        raise UsageError("No scene; give at least one.")
    scenes = [_checked_scene(scene) for scene in scenes]
    return with_helpful_steps(scenes, grade.fit_grade(scenes, stills, method), method)[0]


@checked
def finish_scene(
    scene: Scene,
    tables: grade.Luts,
    options: CaptureOptions | None = None,
    *,
    weights: Path | None = None,
    blank_size: Annotated[int, Within(1, 8192)] = 1024,
    islands: bool = True,
) -> pipeline.Finished:
    """Correct, re-texture and enlarge one frame. `weights` is a tuned network to use.

    A mesh without an atlas counts as having one of `blank_size`. Without `islands` the atlas is
    one picture, since other meshes use it too.
    """
    options = options or CaptureOptions()
    untuned = ["tune"] if options.tune == "off" else []
    options.refuse_all_but(
        *_NETWORK_OPTIONS, "scale", "method", *untuned, because="it is capture_take's"
    )
    scene = _checked_scene(scene)
    return pipeline.finish_scene(
        scene, tables, options, weights=weights, blank_size=blank_size, islands=islands
    )


def _checked_scene(scene: Scene) -> Scene:
    if len({view.camera.name for view in scene.views}) < len(scene.views):
        raise UsageError("Two of a scene's cameras share a name; give each its own.")
    atlases = [as_picture(atlas) for atlas in scene.atlases]
    return replace(scene, atlases=atlases, views=[_checked_view(view) for view in scene.views])


def _checked_view(view: View) -> View:
    picture, camera = as_picture(view.picture), view.camera
    if picture.rgb.shape[:2] != (camera.height, camera.width):
        raise CloseupError(f"{camera.name}: give a picture of {camera.width} x {camera.height} px.")
    whole = view.mask is None and picture.alpha is None
    return replace(view, picture=picture.rgb, mask=None if whole else _shown(picture, view.mask))


def _shown(picture: Picture, mask: Pixels | None) -> Mask:
    shape = picture.rgb.shape[:2]
    shown = np.ones(shape, bool) if mask is None else as_mask(mask, shape)
    return shown if picture.alpha is None else shown & (picture.alpha > 0)
