"""Conversions that several calibration formats need."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np
from numpy.typing import ArrayLike

from closeup.arrays import Matrix3, Matrix4, Vector, Vector3
from closeup.geometry.camera import Camera
from closeup.imaging.pictures import PICTURE_SUFFIXES

_WORST_LENS_FIT = 0.1  # pixels
_WIDEST_RADIUS = 2.5  # tan(68 degrees)


def corner_based_intrinsics(fx: float, fy: float, cx: float, cy: float, skew: float = 0) -> Matrix3:
    """K from a tool that puts the first pixel's centre at (0.5, 0.5)."""
    return np.array([[fx, skew, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]], float)


def invert_pose(world_from_camera: Matrix4) -> tuple[Matrix3, Vector3]:
    """R and t from a 4 x 4 pose. A uniform scale in it changes no picture, so it is dropped."""
    axes, centre = world_from_camera[:3, :3], world_from_camera[:3, 3]
    R = axes.T / np.cbrt(abs(np.linalg.det(axes)))
    return R, -R @ centre


def with_polynomial_lens(camera: Camera, radial: ArrayLike, p1: float, p2: float) -> Camera:
    """Brown's model with four radial terms. OpenCV's fourth divides, so it needs a fit."""
    k1, k2, k3, k4 = np.asarray(radial, float)
    if k4 == 0:
        return replace(camera, distortion=np.array([k1, k2, p1, p2, k3]))
    return _fitted(camera, lambda r: np.polyval([k4, k3, k2, k1, 1], r**2), p1, p2)


def with_fisheye_lens(camera: Camera, radial: ArrayLike) -> Camera:
    """The equidistant model of OpenCV and COLMAP, as far as a pinhole camera can follow it."""
    terms = [*np.asarray(radial, float)[::-1], 1]
    return _fitted(camera, lambda r: np.arctan(r) * np.polyval(terms, np.arctan(r) ** 2) / r, 0, 0)


def name_by_pictures(cameras: list[Camera]) -> list[Camera]:
    """Cameras named by pictures' paths: `cam1/0000.jpg` and `images/cam1.jpg` both give `cam1`."""
    paths = [PurePosixPath(camera.name.replace("\\", "/")) for camera in cameras]
    if len({path.parent.name for path in paths}) > 1:
        firsts = dict(reversed([(p.parent.name, c) for p, c in zip(paths, cameras, strict=True)]))
        return [replace(firsts[name], name=name) for name in sorted(firsts)]
    names = [path.stem if path.suffix.lower() in PICTURE_SUFFIXES else path.name for path in paths]
    return [replace(camera, name=name) for camera, name in zip(cameras, names, strict=True)]


def _fitted(camera: Camera, gain_at: Callable[[Vector], Vector], p1: float, p2: float) -> Camera:
    """OpenCV's rational model, fitted to a radial gain out to the picture's corners."""
    corner = 1.05 * np.hypot(camera.width, camera.height) / 2 / camera.focal
    radii = np.linspace(0.005, _WIDEST_RADIUS, 500)
    drawn = radii * gain_at(radii)
    radii = radii[np.logical_and.accumulate((drawn < corner) & (np.gradient(drawn) > 0))]
    gain, powers = gain_at(radii), radii[:, None] ** [2, 4, 6]
    # gain = (1 + powers . above) / (1 + powers . below) is linear in the coefficients.
    solved = np.linalg.lstsq(np.hstack([powers, -gain[:, None] * powers]), gain - 1, rcond=1e-9)[0]
    above, below = solved[:3], solved[3:]
    misses = radii * np.abs((1 + powers @ above) / (1 + powers @ below) - gain) * camera.focal
    if not misses.max() < _WORST_LENS_FIT:
        raise ValueError(f"the lens of {camera.name} is too wide; undistort its pictures first")
    return replace(camera, distortion=np.array([*above[:2], p1, p2, above[2], *below]))
