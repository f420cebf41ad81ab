"""One head as one picture shows it: shape weights, pose and camera."""

from dataclasses import dataclass, replace
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Matrix3, Points2, Points3, Vector, Vector3
from closeup.face.morphable.model import HeadModel
from closeup.face.network_inputs import DISTANCE
from closeup.geometry.camera import Camera

_OPENCV_FROM_VIEW = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True)
class HeadFit:
    """View axes are the head's own when it faces the camera: X right, Y up, Z to the camera."""

    identity: Vector  # in standard deviations
    expression: Vector  # from 0 to 1
    view_from_head: Matrix3
    scale: float  # pixels a metre
    centre: Annotated[Floats, "2"]  # the pixel of the head's origin

    def camera(self, width: int, height: int) -> Camera:
        """The camera that looks straight at the head and draws it where the picture has it."""
        focal = self.scale * DISTANCE
        K = np.array([[focal, 0, self.centre[0]], [0, focal, self.centre[1]], [0, 0, 1]])
        R = np.asarray(_OPENCV_FROM_VIEW @ self.view_from_head, float)
        return Camera(width, height, K, R, np.array([0, 0, DISTANCE]))

    def project(self, points: Points3) -> Points2:
        """Points of the head to pixels."""
        return self.camera(0, 0).project(points)

    def transformed(self, new_from_old: Annotated[Floats, "2 3"]) -> HeadFit:
        """The fit in a picture that is zoomed, rolled and shifted by this transform."""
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


def rotation(yaw: float, pitch: float = 0.0, roll: float = 0.0) -> Matrix3:
    """The view_from_head that has these `HeadFit.angles`."""
    about_x, about_y, about_z = map(turn, np.diag(np.radians([pitch, yaw, roll])))
    return about_z @ about_x @ about_y


def turn(vector: Vector3) -> Matrix3:
    """A rotation vector as a matrix."""
    return cv2.Rodrigues(np.asarray(vector, float))[0]


def nearest_rotation(matrix: Matrix3) -> Matrix3:
    """The rotation closest to an average of rotations."""
    return turn(cv2.Rodrigues(matrix)[0])  # OpenCV orthogonalises first, by an SVD.
