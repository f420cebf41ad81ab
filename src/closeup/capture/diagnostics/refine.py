"""Refining a take's cameras against its pictures, from coarse to fine."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from closeup.arrays import Points3, Vector
from closeup.capture.diagnostics.adjust import Estimate, Measured, adjust
from closeup.capture.diagnostics.correction import Correction, jacobian, pixels_apart
from closeup.capture.diagnostics.offsets import measure_offsets
from closeup.capture.matching.shots import around
from closeup.capture.scene import Scene, shrink_view
from closeup.capture.surface import scatter
from closeup.geometry.bake import View
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh

_SIZES = (128, 256, 512, 1024)  # pixels across each view, round by round
_MARGIN = 0.08  # of the performer's size
_TOLERANCE = 0.003  # of that size. A focal length 2% off moves the performer by about 0.6%.
_TOLERANCE_PIXELS = 1.5  # if that is more
_KNOTS = 96
_SMALLEST = 24  # pixels: a performer any smaller tells nothing


def refine_cameras(scenes: Sequence[Scene], cameras: Sequence[Camera]) -> list[Camera]:
    """The cameras with small errors of pose and lens taken out, by the scenes' views of them."""
    found = find_corrections(scenes)
    return [found[c.name].apply(c) if c.name in found else c for c in cameras]


def find_corrections(scenes: Sequence[Scene]) -> dict[str, Correction]:
    """By name, for only those cameras that the scenes' views show to be off."""
    estimates = estimate_cameras(scenes, hurry=True)
    return {
        name: estimates[name].repair
        for scene in scenes
        for view in scene.views
        if (name := view.camera.name) in estimates
        and matters(scene.mesh, view.camera, estimates[name].repair)
    }


def matters(mesh: Mesh, camera: Camera, repair: Correction) -> bool:
    """Whether a repair moves the performer by more than a good calibration is out."""
    mended = repair.apply(camera)
    points, size = points_in_view(mesh, mended)
    limit = max(_TOLERANCE * size, _TOLERANCE_PIXELS)
    return size >= _SMALLEST and pixels_apart(camera, mended, points) > limit


def estimate_cameras(
    scenes: Sequence[Scene], start: Mapping[str, Correction] = {}, hurry: bool = False
) -> dict[str, Estimate]:
    """All that the views say of their cameras.

    With `start` applied, a camera may be off by about 5% of the performer's size. In a `hurry`,
    the fine rounds are left out if the coarse ones find no fault.
    """
    frames, units, sizes = [], dict[str, Vector](), dict[str, float]()
    for scene in scenes:
        mesh, views = scene.mesh, []
        for view in scene.views:
            near = start.get(view.camera.name, Correction()).apply(view.camera)
            points, size = points_in_view(mesh, near)
            if size >= _SMALLEST:
                moves = np.sqrt(2 * np.mean(jacobian(near, points) ** 2, axis=(0, 1)))
                units[view.camera.name], sizes[view.camera.name] = size / moves, size
                cut = _cut(view, *around(mesh, near, round(_MARGIN * size))[1])
                views.append(shrink_view(cut, _SIZES[-1] / max(cut.picture.shape[:2])))
        if views:
            frames.append((mesh, views))
    corrections, estimates = {name: start.get(name, Correction()) for name in units}, {}
    for size in _SIZES if frames else ():
        measured = [_measure(mesh, views, corrections, size) for mesh, views in frames]
        estimates = adjust(measured, corrections, units, sizes)
        corrections = {name: estimate.correction for name, estimate in estimates.items()}
        if hurry and size == _SIZES[1] and not any(each.faults for each in estimates.values()):
            break
    return estimates


def points_in_view(mesh: Mesh, camera: Camera) -> tuple[Points3, float]:
    """Points spread over the part of a mesh that is in the picture, and its size in pixels."""
    points = scatter(mesh, 500).blend(mesh.vertices)
    pixels = camera.project(points)
    inside = ((pixels >= 0) & (pixels < (camera.width, camera.height))).all(axis=1)
    return points[inside], float(np.ptp(pixels[inside], axis=0).max()) if inside.any() else 0.0


def _cut(view: View, rows: slice, columns: slice) -> View:
    picture = view.picture[rows, columns]
    camera = view.camera.cropped(columns.start, rows.start, picture.shape[1], len(picture))
    return View(picture, camera, None if view.mask is None else view.mask[rows, columns])


def _measure(
    mesh: Mesh, views: list[View], corrections: dict[str, Correction], size: int
) -> Measured:
    moved = [replace(v, camera=corrections[v.camera.name].apply(v.camera)) for v in views]
    offsets = measure_offsets(mesh, moved, size)
    knots = scatter(mesh, _KNOTS).blend(mesh.vertices)
    return Measured(offsets, knots, float(np.ptp(knots, axis=0).max()))
