"""Textured renders."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from closeup.arrays import Layers, LayersFloat, Mask, Plane
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import Raster, rasterise

Atlases = Layers | Sequence[Layers]  # one picture, or one for each page


def render(
    mesh: Mesh,
    atlases: Atlases,
    camera: Camera,
    *,
    supersample: int = 1,
    background: ArrayLike = 0,
) -> tuple[LayersFloat, Plane]:
    """The unlit picture, on the scale of the atlases' values, and its alpha."""
    raster = rasterise(mesh, camera.scaled(supersample))
    colour: LayersFloat = look_up(mesh, atlases, raster).astype(np.float32, copy=False)
    alpha: Plane = raster.covered.astype(np.float32)
    if supersample > 1:
        size = camera.width, camera.height
        colour, alpha = (cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in (colour, alpha))
    colour = colour.reshape(*alpha.shape, -1)
    if np.any(background):
        colour += (1 - alpha[..., None]) * np.asarray(background, np.float32)
    return colour, alpha


def look_up(mesh: Mesh, atlases: Atlases, raster: Raster) -> Layers:
    """The atlases' colour at each pixel of a raster, in their type; zero where it is empty."""
    pages = [atlases] if isinstance(atlases, np.ndarray) else atlases
    corners = mesh.uv_corners()
    # Repeating textures wrap. Others clamp, or an island on the border would take in the far side.
    repeats = corners.size and (corners.min() < -0.01 or corners.max() > 1.01)
    border = cv2.BORDER_WRAP if repeats else cv2.BORDER_REPLICATE
    picture = np.zeros((*raster.triangle.shape, *pages[0].shape[2:]), pages[0].dtype)
    for page, atlas in enumerate(pages):
        height, width = atlas.shape[:2]
        places = raster.interpolate_corners(corners * (width, -height) + (-0.5, height - 0.5))
        colour = cv2.remap(atlas, places, None, cv2.INTER_LINEAR, borderMode=border)  # type: ignore
        shown = raster.covered
        if mesh.pages is not None:
            shown &= mesh.on_page(page)[raster.triangle]
        cv2.copyTo(colour, shown.view(np.uint8), picture)
    return picture


def render_shaded(mesh: Mesh, camera: Camera) -> tuple[Plane, Mask]:
    """The bare shape lit from the camera, in 0..1, and where it lies."""
    raster = rasterise(mesh, camera)
    facing = np.abs(mesh.normals @ camera.R[2])[:, None]
    return raster.interpolate(0.15 + 0.85 * facing, mesh.triangles)[..., 0], raster.covered
