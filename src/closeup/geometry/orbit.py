"""Which way is up, since files do not say, and cameras that circle a mesh."""

from collections.abc import Sequence

import numpy as np

from closeup.arrays import Vector3
from closeup.geometry.camera import Camera, look_at
from closeup.geometry.mesh import Mesh


def find_up(mesh: Mesh, cameras: Sequence[Camera] = ()) -> Vector3:
    """The performer's up, as far as the mesh and the cameras show it."""
    tops = np.mean([-camera.R[1] for camera in cameras], axis=0) if cameras else np.zeros(3)
    low, high = mesh.vertices.min(axis=0), mesh.vertices.max(axis=0)
    if np.linalg.norm(tops) > 0.6:
        up = tops / np.linalg.norm(tops)
        # A ring of cameras finds a world axis nearly; one that is tilted by design stays so.
        return np.rint(up) if np.abs(up).max() > 0.95 else up
    # X is seldom up, and is the longest side when performers stand abreast. Floors lie near 0.
    on_floor = np.minimum(abs(low), abs(high)) < 0.05 * (high - low)
    axis = np.argmax((high - low) * (0.45, 1.0, 0.9) * np.where(on_floor, 2, 1))
    return np.eye(3)[axis] * (-1 if on_floor[axis] and abs(high[axis]) < abs(low[axis]) else 1)


def orbit_camera(mesh: Mesh, up: Vector3, degrees: float, size: int) -> Camera:
    """A square camera on a level circle round the mesh. 0 degrees is +Z, or -Y if Z is up."""
    front = np.array([0.0, -1, 0]) if abs(up[2]) > 0.7 else np.array([0.0, 0, 1])
    front = front - up * (front @ up)
    front /= np.linalg.norm(front)
    middle = (mesh.vertices.min(axis=0) + mesh.vertices.max(axis=0)) / 2
    radius = float(np.linalg.norm(mesh.vertices - middle, axis=1).max())
    angle = np.radians(degrees)
    eye = middle + 4.5 * radius * (np.cos(angle) * front + np.sin(angle) * np.cross(up, front))
    name = f"{degrees:.0f} degrees"
    return look_at(eye, middle, up=up, width=size, height=size, focal=2.15 * size, name=name)
