"""One head as one picture shows it: shape weights, pose and camera."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from closeup.face.morphable.model import HeadModel
from closeup.geometry.camera import Camera

DISTANCE = 2.5
"""Metres from the camera to the head. A small face cannot tell, and beyond 2 m it hardly shows."""

_OPENCV_FROM_VIEW = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True)
class HeadFit:
    """View axes are the head's own when it faces the camera: X right, Y up, Z to the camera."""

    identity: NDArray[np.float64]  # (I,), in standard deviations
    expression: NDArray[np.float64]  # (E,), from 0 to 1
    view_from_head: NDArray[np.float64]  # (3, 3)
    scale: float  # pixels a metre
    centre: NDArray[np.float64]  # (2,), the pixel of the head's origin

    def camera(self, width: int, height: int) -> Camera:
        """The camera that looks straight at the head and draws it where the picture has it."""
        focal = self.scale * DISTANCE
        K = np.array([[focal, 0, self.centre[0]], [0, focal, self.centre[1]], [0, 0, 1]])
        R = _OPENCV_FROM_VIEW @ self.view_from_head
        return Camera(width, height, K, R, np.array([0, 0, DISTANCE]))

    def project(self, points: NDArray[np.floating]) -> NDArray[np.float64]:
        """Points of the head (N, 3) to pixels (N, 2)."""
        return self.camera(0, 0).project(points)

    def transformed(self, new_from_old: NDArray[np.floating]) -> HeadFit:
        """The fit in a picture that is zoomed, rolled and shifted by this transform (2, 3)."""
        linear = new_from_old[:2, :2]
        zoom = float(np.sqrt(np.linalg.det(linear)))
        roll = np.eye(3)
        roll[:2, :2] = (linear / zoom).T  # transposed, since Y runs down in a picture
        return replace(
            self,
            view_from_head=roll @ self.view_from_head,
            scale=self.scale * zoom,
            centre=linear @ self.centre + new_from_old[:2, 2],
        )

    def mirrored(self, model: HeadModel, width: int) -> HeadFit:
        """The fit in the mirror image of a picture of that width."""
        flip = np.diag([-1.0, 1.0, 1.0])
        return HeadFit(
            self.identity @ model.identity_mirror,
            self.expression[model.expression_mirror],
            flip @ self.view_from_head @ flip,
            self.scale,
            np.array([width - 1 - self.centre[0], self.centre[1]]),
        )

    @property
    def angles(self) -> tuple[float, float, float]:
        """Degrees of yaw (to the picture's right), pitch (down) and roll (anticlockwise)."""
        R = self.view_from_head  # = roll @ pitch @ yaw, which stays well defined for profiles
        yaw, pitch = np.arctan2(-R[2, 0], R[2, 2]), np.arcsin(np.clip(R[2, 1], -1, 1))
        first, second, third = np.degrees([yaw, pitch, np.arctan2(-R[0, 1], R[1, 1])]).tolist()
        return first, second, third


def rotation(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> NDArray[np.float64]:
    """The view_from_head that has these `HeadFit.angles`."""
    about_x, about_y, about_z = turn(np.diag(np.radians([pitch, yaw, roll])))
    return about_z @ about_x @ about_y


def turn(vectors: NDArray[np.floating]) -> NDArray[np.float64]:
    """Rotation vectors (..., 3) to matrices (..., 3, 3), by Rodrigues's formula."""
    angle = np.linalg.norm(vectors, axis=-1)[..., None, None]
    cross = np.cross(np.eye(3), vectors[..., None, :])
    half = np.sinc(angle / (2 * np.pi))
    return np.eye(3) + np.sinc(angle / np.pi) * cross + 0.5 * half**2 * cross @ cross


def nearest_rotation(matrices: NDArray[np.floating]) -> NDArray[np.float64]:
    """The rotations (..., 3, 3) closest to averages of rotations."""
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[..., None]
    return left @ right
