"""Pictures of a finished head, and of where the faces of a photo are."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Matrix3, Points3, Rgb, Rgb8
from closeup.face.crop import resizing
from closeup.face.morphable.pose import rotation
from closeup.face.pipeline import Face
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import Raster, rasterise
from closeup.geometry.render import look_up
from closeup.imaging.pictures import to_uint8
from closeup.imaging.resample import resize, shrink_to_fit

_SIZE = 384
_DRAWN = 576  # and then shrunk, for smooth edges
_BACKDROP = 46, 47, 51
_CLAY = np.array([226, 220, 212], np.float32)
_LAMP = np.array([-0.3, 0.4, 0.866])
_ACCENT = 251, 146, 60
_NEW_ANGLES = {"front": 0, "left": -45, "right": 45, "profile": 90}
RENDERS = ("overlay", "shaded", "textured", *_NEW_ANGLES)
DEPTH_UNIT = 1e-4  # metres for one level of the depth map


def render_head(face: Face, detailed: Mesh) -> dict[str, Rgb8]:
    """By name: over the portrait, shaded, textured, and softly lit from new angles."""
    posed = face.fit.transformed(resizing(_DRAWN / len(face.restored)))
    raster = rasterise(detailed, posed.camera(_DRAWN, _DRAWN))
    clay = _clay(detailed, raster, posed.view_from_head)
    portrait = resize(face.restored, _DRAWN, _DRAWN)
    texture, albedo = to_uint8(face.texture.colour), to_uint8(face.texture.albedo)
    renders = {
        "overlay": _over(cv2.addWeighted(clay, 0.7, portrait, 0.3, 0), raster, portrait),
        "shaded": _over(clay, raster),
        "textured": _over(look_up(detailed, texture, raster), raster),
    }
    for name, yaw in _NEW_ANGLES.items():
        view = rotation(yaw)
        centre = _DRAWN * (0.5 - np.array([0.06 * view[0, 2], 0.0]))
        turned = replace(posed, view_from_head=view, scale=_DRAWN / 0.33, centre=centre)
        raster = rasterise(face.mesh, turned.camera(_DRAWN, _DRAWN))
        light = raster.interpolate(_soft_light(face.mesh.normals @ view.T), face.mesh.triangles)
        colour = look_up(face.mesh, albedo, raster)
        renders[name] = _over(cv2.multiply(colour, cv2.merge([light] * 3), dtype=cv2.CV_8U), raster)
    return renders


def depth_map(face: Face, mesh: Mesh) -> Annotated[NDArray[np.uint16], "H W"]:
    """The distance along the camera's axis at each pixel of the portrait; 0 off the head."""
    size = len(face.restored)
    raster = rasterise(mesh, face.fit.camera(size, size))
    return np.where(raster.covered, raster.depth / DEPTH_UNIT, 0).round().astype(np.uint16)


def number_faces(rgb: Rgb, entries: Sequence[dict], longest: int = 1600) -> Rgb8:
    """The photo at a screen's size, with the `box` and `number` of each entry."""
    picture = to_uint8(shrink_to_fit(rgb, longest))
    if max(picture.shape) < 800:
        factor = 800 / max(picture.shape)
        picture = resize(
            picture, round(picture.shape[1] * factor), round(picture.shape[0] * factor)
        )
    picture, zoom = picture.copy(), picture.shape[1] / rgb.shape[1]
    for entry in reversed(entries):
        number = entry["number"]
        x, y, width, height = (round(value * zoom) for value in entry["box"])
        cv2.rectangle(picture, (x, y, width, height), _ACCENT, 2)
        corner = max(x - 1, 0), max(y - 20, 0)
        cv2.rectangle(picture, (*corner, 8 + 12 * len(str(number)), 20), _ACCENT, -1)
        place = corner[0] + 4, corner[1] + 16
        cv2.putText(
            picture, str(number), place, cv2.FONT_HERSHEY_SIMPLEX, 0.55, (0, 0, 0), 1, cv2.LINE_AA
        )
    return picture


def _clay(mesh: Mesh, raster: Raster, view_from_head: Matrix3) -> Rgb8:
    """A raking lamp, which shows relief that a lamp at the camera would flatten."""
    normals = mesh.normals @ view_from_head.T
    lamp = np.maximum(normals @ (-0.45, 0.55, 0.7), 0)
    light = 0.16 + 0.6 * lamp + 0.26 * np.abs(normals[:, 2])
    return cv2.convertScaleAbs(raster.interpolate(light[:, None] * _CLAY, mesh.triangles))


def _soft_light(normals: Points3) -> Annotated[Floats, "V 1"]:
    """A lamp above the camera's left and an even fill, as a factor on sRGB values."""
    return (0.35 + 0.7 * np.maximum(normals @ _LAMP, 0))[:, None] ** (1 / 2.2)


def _over(picture: Rgb8, raster: Raster, backdrop: Rgb8 | None = None) -> Rgb8:
    if backdrop is None:
        backdrop = cv2.merge(
            [np.full(raster.triangle.shape, level, np.uint8) for level in _BACKDROP]
        )
    return resize(cv2.copyTo(picture, raster.covered.view(np.uint8), backdrop.copy()), _SIZE, _SIZE)
