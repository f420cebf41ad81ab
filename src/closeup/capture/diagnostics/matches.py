"""Matches between two views: patches of one, carried over the mesh and sought in the other."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Integers, Pixels, Plane, Points2, Vector
from closeup.geometry.bake import View
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.visibility import find_visibility
from closeup.imaging.filters import blur, grey, masked_blur
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import resize

REACH = 8  # pixels that a search goes each way
_HALF = 7  # pixels from a patch's middle to its edge
_CORNERS = 1500  # patches in all views together
_NEIGHBOURS = 3
_LEAST_FACING = 0.25
_LEAST_CORRELATION = 0.5
_FAINT = 0.004  # of white: contrast that is only noise


@dataclass(frozen=True)
class Matches:
    """The patches that were found, in the pixels of the view that was searched."""

    sought: int
    places: Annotated[Integers, "N 2"]  # where the cameras and the mesh put them
    shifts: Points2  # from there to where they are
    covariances: Annotated[Floats, "N 2 2"]


class Sample:
    """A view at a working size, with the mesh in it."""

    def __init__(self, mesh: Mesh, view: View, size: int, among: int = 10) -> None:
        """It is one `among` so many, which share the work."""
        self._patches = int(np.clip(_CORNERS / among, 80, 500))
        self.camera = view.camera.scaled(min(1, size / max(view.picture.shape[:2])))
        shape = self.camera.width, self.camera.height
        self.picture = to_float(resize(view.picture, *shape))
        self.mask = None if view.mask is None else resize(view.mask.astype(np.float32), *shape)
        inside = None if self.mask is None else self.mask > 0.5
        self.visibility = find_visibility(mesh, self.camera, inside, feather=1)
        self.mesh = mesh

    @cached_property
    def detail(self) -> Plane:
        """Brightness without its broad shading, and at an even contrast."""
        luma, counts = grey(self.picture), (self.visibility.weight > 0) + np.float32(0.01)
        band = blur(luma, 0.7) - masked_blur(luma, counts, 3)
        return band / np.sqrt(blur(band**2, 3) + np.float32(_FAINT**2))

    @cached_property
    def corners(self) -> Annotated[Integers, "N 2"]:
        """The middles of patches that can be placed both ways."""
        border = _HALF + REACH
        allowed = np.zeros(self.detail.shape, np.uint8)
        inner = np.s_[border:-border, border:-border]
        allowed[inner] = cv2.blur(self.visibility.weight, (2 * _HALF + 1,) * 2)[inner] > 0.8
        allowed &= self.visibility.weight > 0
        spacing = max(_HALF, np.sqrt(allowed.sum() / self._patches / 2))
        found = cv2.goodFeaturesToTrack(
            self.detail, self._patches, 0.05, spacing, mask=allowed, blockSize=_HALF
        )
        return np.reshape(() if found is None else found, (-1, 2)).astype(int)

    def at(self, values: Annotated[NDArray, "V C"], x: Integers, y: Integers) -> Floats:
        """Values of the vertices at covered pixels."""
        raster = self.visibility.raster
        corners = values[self.mesh.triangles[raster.triangle[y, x]]]
        steps = corners[..., 1:, :] - corners[..., :1, :]
        return corners[..., 0, :] + np.einsum("...k,...kc->...c", raster.barycentric[y, x], steps)


def neighbours(cameras: Sequence[Camera], mesh: Mesh) -> list[tuple[int, int]]:
    """Each camera with the few that see the mesh from the nearest directions."""
    rays = np.array([camera.centre for camera in cameras]) - mesh.vertices.mean(axis=0)
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    cosines = rays @ rays.T - 3 * np.eye(len(rays))
    pairs = {
        (min(one, other), max(one, other))
        for one, row in enumerate(cosines)
        for other in np.argsort(-row)[:_NEIGHBOURS].tolist()
        if row[other] > -0.5
    }
    return sorted(pairs)


def find_matches(own: Sample, other: Sample) -> Matches:
    """Seek the other view's patches in this one, at each corner that both see."""
    facing = np.column_stack([own.visibility.facing, other.visibility.facing])
    middles = own.corners[own.at(facing, *own.corners.T).min(axis=1) > _LEAST_FACING]
    sought, found = 0, []
    if len(middles):
        down, across = np.mgrid[-_HALF : _HALF + 1, -_HALF : _HALF + 1].reshape(2, -1)
        x, y = middles[:, :1] + across, middles[:, 1:] + down
        pixels, weight = other.visibility.sees(own.at(own.mesh.vertices, x, y).reshape(-1, 3))
        seen = (weight.reshape(x.shape) > 0) & (own.visibility.weight[y, x] > 0)
        patches = look_up(other.detail, pixels.reshape(*x.shape, 2)) * seen
        whole = seen.mean(axis=1) > 0.7
        sought = int(whole.sum())
        found = [
            (middle, *match)
            for middle, patch in zip(middles[whole], patches[whole], strict=True)
            if (match := _find_patch(own.detail, patch.reshape(2 * _HALF + 1, -1), middle))
        ]
    places, shifts, covariances = (np.array([each[n] for each in found]) for n in range(3))
    return Matches(sought, places, shifts, covariances)


def _find_patch(picture: Plane, patch: Plane, middle: Integers) -> tuple[Vector, Floats] | None:
    """The shift to the peak of the correlation, and its covariance from the peak's curvature."""
    (left, top), side = middle - _HALF - REACH, 2 * (_HALF + REACH) + 1
    window = picture[top : top + side, left : left + side]
    scores = cv2.matchTemplate(window, patch, cv2.TM_CCOEFF_NORMED)
    _, best, _, (x, y) = cv2.minMaxLoc(scores)
    if best < _LEAST_CORRELATION or not (0 < x < 2 * REACH and 0 < y < 2 * REACH):
        return None
    (a, b, c), (d, e, f), (g, h, i) = scores[y - 1 : y + 2, x - 1 : x + 2].tolist()
    xx, yy, xy = 2 * e - d - f, 2 * e - b - h, (c + g - a - i) / 4
    if (determinant := xx * yy - xy * xy) < 1e-4:
        return None
    inverse = np.array([[yy, -xy], [-xy, xx]]) / determinant
    shift = np.array([x, y]) - REACH + (inverse @ (f - d, h - b) / 2).clip(-1, 1)
    # A patch holds about twenty independent values.
    return shift, inverse * max(1 - best, 0.02) / (10 * best)


def look_up(picture: Pixels, places: Annotated[Floats, "N M 2"]) -> Annotated[NDArray, "N M ..."]:
    """A picture between its pixels."""
    places = places.astype(np.float32)
    return cv2.remap(picture, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
