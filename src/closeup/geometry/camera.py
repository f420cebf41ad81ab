"""The camera record."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np
from numpy.typing import ArrayLike, NDArray

from closeup.arrays import Matrix3, Points3, Vector, Vector3


@dataclass(frozen=True)
class Camera:
    """A pinhole camera in OpenCV's axes, with pixel centres at whole numbers."""

    width: int
    height: int
    K: Matrix3
    R: Matrix3  # camera from world
    t: Vector3
    distortion: Vector | None = None  # OpenCV's order: k1, k2, p1, p2, k3, ...
    name: str = ""

    @property
    def centre(self) -> Vector3:
        """Where the camera stands, in the world."""
        return -self.R.T @ self.t

    @property
    def focal(self) -> float:
        """The focal length in pixels."""
        return float(np.sqrt(abs(self.K[0, 0] * self.K[1, 1])))

    def project(self, points: Points3) -> Annotated[NDArray[np.float64], "N 2"]:
        """World points to pixels. Points that the lens cannot see give NaN."""
        return self.project_with_depth(points)[:, :2]

    def project_with_depth(self, points: Points3) -> Annotated[NDArray[np.float64], "N 3"]:
        """World points to rows of pixel x, pixel y and depth along the optical axis."""
        x, y, depth = self.R @ np.asarray(points, np.float64).T + self.t[:, None]
        in_front = np.where(depth > 0, depth, np.nan)
        x, y = x / in_front, y / in_front
        if self.distortion is not None and np.any(self.distortion):
            x, y = _distort(x, y, self.distortion)
        (fx, skew, cx), (_, fy, cy) = self.K[:2]
        return np.stack([fx * x + skew * y + cx, fy * y + cy, depth], axis=1)

    def resized(self, width: int, height: int) -> Camera:
        """The camera of the same picture resampled to another size."""
        sx, sy = width / self.width, height / self.height
        new_from_old = np.array([[sx, 0, (sx - 1) / 2], [0, sy, (sy - 1) / 2], [0, 0, 1]])
        return replace(self, width=width, height=height, K=new_from_old @ self.K)

    def scaled(self, factor: float) -> Camera:
        """The camera of the picture enlarged by `factor`, to the nearest whole size."""
        return self.resized(max(1, round(self.width * factor)), max(1, round(self.height * factor)))

    def cropped(self, x: float, y: float, width: int, height: int) -> Camera:
        """The camera of the window whose first pixel is (x, y)."""
        new_from_old = np.array([[1, 0, -x], [0, 1, -y], [0, 0, 1]])
        return replace(self, width=width, height=height, K=new_from_old @ self.K)


def look_at(
    eye: ArrayLike,
    target: ArrayLike,
    *,
    width: int,
    height: int,
    focal: float,
    up: ArrayLike = (0, 1, 0),
    name: str = "",
) -> Camera:
    """A camera at `eye` with `target` in the middle of its picture; `focal` is in pixels."""
    position = np.asarray(eye, np.float64)
    forward = np.asarray(target, np.float64) - position
    right = np.cross(forward, np.asarray(up, np.float64))
    axes = np.stack([right, np.cross(forward, right), forward])
    R = axes / np.linalg.norm(axes, axis=1, keepdims=True)
    K = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    return Camera(width, height, K, R, -R @ position, name=name)


def _distort(x: Vector, y: Vector, coefficients: Vector) -> tuple[Vector, Vector]:
    """OpenCV's rational and thin-prism model."""
    padded = np.concatenate([np.ravel(coefficients), np.zeros(12)])
    k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = padded[:12]

    def radial(r2: Vector) -> Vector:
        return (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))

    # Past its first maximum the polynomial folds points from outside the view back into it.
    radii = np.linspace(0, 4, 201)
    falling = np.diff(radii * radial(radii**2)) <= 0
    limit = radii[falling.argmax()] if falling.any() else np.inf
    r2 = x * x + y * y
    r2 = np.where(r2 <= limit**2, r2, np.nan)
    gain = radial(r2)
    return (
        x * gain + 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + s2 * r2),
        y * gain + p1 * (r2 + 2 * y * y) + 2 * p2 * x * y + r2 * (s3 + s4 * r2),
    )
