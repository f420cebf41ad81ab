"""A small change to a camera's pose and lens."""

from dataclasses import dataclass, field, replace
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import ArrayLike

from closeup.arrays import Floats, Points3
from closeup.geometry.camera import Camera

# The parts of a correction. Turns are in radians and moves in the mesh's units, both in the
# camera's axes. The focal length's is a logarithm, and the principal point's is in focal lengths.
PARTS = {
    "aim": [0, 1],
    "roll": [2],
    "position": [3, 4, 5],
    "focal": [6],
    "principal_point": [7, 8],
}
UNKNOWNS = 9
_STEP = 1e-6


@dataclass(frozen=True)
class Correction:
    """It means the same for a camera whose picture has been cut or resized."""

    values: Annotated[Floats, "9"] = field(default_factory=lambda: np.zeros(UNKNOWNS))

    @staticmethod
    def of(**parts: ArrayLike) -> Correction:
        """From values for some of `PARTS`."""
        values = np.zeros(UNKNOWNS)
        for part, given in parts.items():
            values[PARTS[part]] = given
        return Correction(values)

    def apply(self, camera: Camera) -> Camera:
        turn, move, (log_zoom, x, y) = self.values.reshape(3, 3)
        rotation, zoom = cv2.Rodrigues(turn)[0], np.exp(log_zoom)
        K = camera.K @ np.array([[zoom, 0, x], [0, zoom, y], [0, 0, 1]])
        return replace(camera, K=K, R=rotation @ camera.R, t=rotation @ camera.t + move)


def jacobian(camera: Camera, points: Points3) -> Annotated[Floats, "N 2 9"]:
    """How each value of a correction moves the points' pixels. Numerical, to suit any lens."""
    steps = np.full(UNKNOWNS, _STEP)
    steps[PARTS["position"]] *= np.linalg.norm(points[0] - camera.centre)
    moved = [Correction(step).apply(camera).project(points) for step in np.diag(steps)]
    return (np.stack(moved, axis=2) - camera.project(points)[..., None]) / steps


def pixels_apart(first: Camera, second: Camera, points: Points3) -> float:
    """The RMS distance between two cameras' pixels of the same points."""
    gaps = first.project(points) - second.project(points)
    seen = np.isfinite(gaps)
    return float(np.sqrt(2 * np.mean(gaps[seen] ** 2))) if seen.any() else np.inf
