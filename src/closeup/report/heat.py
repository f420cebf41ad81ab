"""Heat maps with their scale."""

from typing import Annotated

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from closeup.arrays import Floats, Mask, Rgb8
from closeup.geometry.camera import look_at
from closeup.geometry.mesh import Mesh
from closeup.geometry.orbit import find_up, orbit_camera
from closeup.geometry.rasterise import rasterise
from closeup.imaging.measure import heat_map

_BACKDROP = 245
_VIEW = 480  # pixels a side
_NARROWEST = 320  # pixels; the scale's labels need this much


def heat_with_scale(
    errors: Annotated[Floats, "H W"],
    shown: Mask | None,
    unit: str,
    shading: Annotated[Floats, "H W"] | None = None,
) -> Rgb8:
    """Errors in colour, over a scale whose top leaves out the worst hundredth."""
    values = errors if shown is None else errors[shown]
    highest = (float(np.quantile(values, 0.99)) or float(values.max())) if values.size else 0.0
    if highest < 1e-9:  # Rounding is all there is to see.
        highest = 1.0
    picture = heat_map(errors, highest)
    if shading is not None:
        picture = (picture * shading[..., None]).astype(np.uint8)
    if shown is not None:
        picture[~shown] = _BACKDROP
    extra = max(_NARROWEST - picture.shape[1], 0)
    picture = np.pad(picture, ((0, 0), (0, extra), (0, 0)), constant_values=_BACKDROP)
    return np.vstack([picture, _scale(picture.shape[1], highest, unit)])


def mesh_heat(mesh: Mesh, distances: Annotated[Floats, "V"]) -> Rgb8:
    """A mesh from four sides, coloured by a distance at each vertex."""
    used = mesh.vertices[np.unique(mesh.triangles)]
    middle = (used.min(axis=0) + used.max(axis=0)) / 2
    radius = np.linalg.norm(used - middle, axis=1).max() or 1.0
    up = find_up(mesh)
    right, _, back = orbit_camera(mesh, up, 0, _VIEW).R
    layers, masks = [], []
    for side in (-back, right, back, -right):
        eye = middle + 8 * radius * side
        camera = look_at(eye, middle, width=_VIEW, height=_VIEW, focal=3.8 * _VIEW, up=up)
        raster = rasterise(mesh, camera)
        light = 0.45 + 0.55 * np.abs(mesh.normals @ side)
        layers.append(raster.interpolate(np.column_stack([distances, light]), mesh.triangles))
        masks.append(raster.covered)
    errors, shading = np.hstack(layers).transpose(2, 0, 1)
    return heat_with_scale(errors, np.hstack(masks), "distance, in the mesh's units", shading)


def _scale(width: int, highest: float, unit: str) -> Rgb8:
    line = max(12, width // 90)
    strip = np.full((4 * line, width, 3), _BACKDROP, np.uint8)
    strip[line : 2 * line, line:-line] = heat_map(np.linspace(0, 1, width - 2 * line), 1)
    image = Image.fromarray(strip)
    draw, font = ImageDraw.Draw(image), ImageFont.load_default(line)
    labels = {"lm": (line, "0"), "mm": (width / 2, unit), "rm": (width - line, f"{highest:.3g}+")}
    for anchor, (x, text) in labels.items():
        draw.text((x, 3 * line), text, (30, 30, 30), font, anchor)
    return np.asarray(image)
