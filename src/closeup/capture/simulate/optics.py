"""How a simulated camera spoils what it sees."""

from dataclasses import dataclass, replace
from typing import Annotated

import numpy as np

from closeup.arrays import Floats, Mask, Matrix3, Plane, Rgb, Rgb8
from closeup.capture.colour.table import apply_table, tabulate
from closeup.capture.matching.shots import around
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.geometry.render import render
from closeup.imaging.filters import blur
from closeup.imaging.pictures import to_float, to_uint8

_GAMMA = 2.2
_LAMPS = np.array([[1, 1, 1], [1, -1, -1], [-1, 1, -1], [-1, -1, 1]]) / np.sqrt(3)
_SHININESS = 120


@dataclass(frozen=True)
class Sensor:
    """A colour response: crosstalk and white balance on light, then a tone curve."""

    matrix: Matrix3
    gamma: float
    contrast: float  # the depth of an S-curve
    black: float

    @staticmethod
    def draw(random: np.random.Generator) -> Sensor:
        """What the cameras of one studio have in common: dull, dim and a little green."""
        crosstalk = np.eye(3) + random.uniform(0.04, 0.13, (3, 3)) * (1 - np.eye(3))
        balance = np.array([0.76, 0.84, 0.72]) * np.exp(random.normal(0, 0.04, 3))
        matrix = crosstalk * (balance / crosstalk.sum(axis=1))[:, None]
        return Sensor(matrix, random.uniform(0.9, 1.1), random.uniform(-0.3, 0.1), 0.02)

    def sibling(self, random: np.random.Generator) -> Sensor:
        """Another camera of the studio, with its own white balance, exposure and curve."""
        gains = np.exp(random.normal(0, 0.07, 3) + random.normal(0, 0.08))
        matrix = gains[:, None] * (self.matrix + random.normal(0, 0.01, (3, 3)))
        return replace(self, matrix=matrix, gamma=self.gamma * np.exp(random.normal(0, 0.05)))

    def __call__(self, colours: Annotated[Floats, "... 3"]) -> Annotated[Floats, "... 3"]:
        light = np.clip(colours**_GAMMA @ self.matrix.T, 0, 1)
        value = light ** (self.gamma / _GAMMA)
        value -= self.contrast * np.sin(2 * np.pi * value) / (2 * np.pi)
        return self.black + (1 - self.black) * value


def film(
    mesh: Mesh,
    atlas: Rgb,
    camera: Camera,
    backdrop: Rgb8,
    random: np.random.Generator,
    *,
    sensor: Sensor | None = None,
    softness: float = 0.3,
    noise: float = 0.5,
    gloss: float = 0.0,
) -> tuple[Rgb8, Mask]:
    """A picture and its mask. `softness` is the lens's sigma in pixels; `noise` is in levels."""
    window, box = around(mesh, camera, margin=24)
    supersample = int(np.clip(2600 // max(window.height, 1), 2, 4))
    rgb, alpha = render(mesh, to_float(atlas), window, supersample=supersample)
    if gloss:
        rgb += (gloss * alpha * _highlights(mesh, window))[..., None]
    rgb = blur(rgb + (1 - alpha[..., None]) * to_float(backdrop[box]), softness)
    picture, mask = backdrop.copy(), np.zeros(backdrop.shape[:2], bool)
    if sensor is not None:
        table = tabulate(sensor)
        picture, rgb = apply_table(table, picture), apply_table(table, rgb)
    picture[box] = to_uint8(rgb + random.standard_normal(rgb.shape, np.float32) * (noise / 255))
    mask[box] = alpha > 0.5
    return picture, mask


def _highlights(mesh: Mesh, camera: Camera) -> Plane:
    """Blinn and Phong's, of four distant lamps."""
    halfway = _LAMPS - camera.R[2]
    halfway /= np.linalg.norm(halfway, axis=1, keepdims=True) + 1e-9
    cosines = rasterise(mesh, camera).interpolate(mesh.normals @ halfway.T, mesh.triangles)
    return np.max(cosines.clip(0, 1), axis=2) ** _SHININESS
