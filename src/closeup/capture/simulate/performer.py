"""The built-in performer: a jointed figure made of lofted tubes. Metres, Y up, facing +Z."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from scipy.interpolate import PchipInterpolator

from closeup.arrays import Floats, Integers, Points3, Rgb8, Triangles
from closeup.capture.simulate import wardrobe
from closeup.geometry.camera import look_at
from closeup.geometry.fill import pad_gutters
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise_uvs
from closeup.geometry.visibility import find_visibility
from closeup.imaging.pictures import to_uint8

_AROUND, _ALONG = 28, 30  # quads in each tube
_GUTTER = 0.008

# Each part's rings from the top down: x, y, z, half width and half depth, in millimetres.
_Rings = list[tuple[int, ...]]
# fmt: off
_HEAD: _Rings = [
    (0, 1800, 0, 0, 0), (0, 1788, 0, 45, 50), (0, 1750, 0, 88, 97), (0, 1680, 0, 105, 115),
    (0, 1600, 6, 97, 108), (0, 1545, 16, 70, 85), (0, 1510, 5, 48, 55), (0, 1480, -8, 48, 50),
    (0, 1420, -8, 56, 55),
]
_NOSE: _Rings = [
    (0, 1665, 104, 0, 0), (0, 1645, 111, 8, 9), (0, 1622, 114, 16, 17), (0, 1610, 114, 0, 0),
]
_EAR: _Rings = [
    (102, 1670, 0, 0, 0), (106, 1660, 0, 10, 17), (102, 1630, 3, 10, 15), (98, 1615, 4, 0, 0),
]
_TRUNK: _Rings = [
    (0, 1485, -8, 54, 56), (0, 1460, -8, 85, 70), (0, 1420, -4, 175, 90), (0, 1340, 4, 190, 118),
    (0, 1220, 6, 175, 122), (0, 1080, 0, 160, 110), (0, 970, 0, 178, 120), (0, 900, 0, 186, 124),
    (0, 893, 0, 0, 0),
]
_LEG: _Rings = [
    (70, 970, 0, 70, 80), (82, 850, 0, 90, 100), (105, 680, 8, 80, 88), (118, 500, 16, 62, 66),
    (128, 340, -5, 60, 66), (140, 160, -12, 49, 52), (143, 90, -12, 52, 56), (143, 85, -12, 0, 0),
]
_SHOE: _Rings = [
    (143, 120, -14, 40, 45), (145, 85, 5, 46, 75), (150, 60, 40, 54, 122), (152, 30, 48, 59, 136),
    (152, 3, 48, 59, 136), (152, 0, 48, 0, 0),
]
# fmt: on


@dataclass(frozen=True)
class _Part:
    rings: Annotated[Floats, "N 5"]  # rows of x, y, z, half width and half depth, from the top down
    island: tuple[float, float, float, float]  # left, top, right and bottom in the atlas
    paint: wardrobe.Paint


def performer_mesh(phase: float = 0.0) -> Mesh:
    """The figure at one moment of a wave; `phase` 0 has both arms down and 1 has one raised."""
    grid = np.arange((_ALONG + 1) * (_AROUND + 1)).reshape(_ALONG + 1, -1)
    welded = np.column_stack([grid[:, :-1], grid[:, 0]])
    down, across = (np.indices(grid.shape).reshape(2, -1).T / (_ALONG, _AROUND)).T
    vertices, uvs, triangles, uv_triangles = [], [], [], []
    for index, part in enumerate(_parts(phase)):
        left, top, right, bottom = np.add(part.island, (_GUTTER, _GUTTER, -_GUTTER, -_GUTTER))
        vertices.append(_loft(part.rings))
        uvs.append(np.c_[left + across * (right - left), 1 - top - down * (bottom - top)])
        triangles.append(_triangulate(welded) + index * grid.size)
        uv_triangles.append(_triangulate(grid) + index * grid.size)
    return Mesh(np.vstack(vertices), np.vstack(triangles), np.vstack(uvs), np.vstack(uv_triangles))


def performer_atlas(size: int) -> Rgb8:
    """The figure's true atlas, with soft studio light in it, as in a scan."""
    mesh, parts = performer_mesh(0.3), list(_parts(0.3))
    raster = rasterise_uvs(mesh, size, size)
    positions = raster.interpolate(mesh.vertices, mesh.triangles)
    atlas = np.zeros((size, size, 3), np.float32)
    for part in parts:
        left, top, right, bottom = np.rint(np.multiply(part.island, size)).astype(int)
        island = slice(top, bottom), slice(left, right)
        atlas[island] = part.paint(wardrobe.Cloth.of(positions[island], raster.covered[island]))
    atlas *= raster.interpolate(_soft_light(mesh)[:, None], mesh.triangles)
    return pad_gutters(to_uint8(atlas), raster.covered)


def _parts(phase: float) -> Iterator[_Part]:
    yield _Part(_rings(_HEAD), (0.56, 0, 1, 0.3), wardrobe.head)
    yield _Part(_rings(_NOSE), (0.96, 0.3, 1, 0.34), wardrobe.skin)
    yield _Part(_rings(_TRUNK), (0, 0, 0.56, 0.44), wardrobe.jersey)
    arms = _arm(0.25 + 0.55 * phase, 1.75 * phase), _arm(0.25 + 0.1 * phase, 0)
    for n, mirror in enumerate(np.array([(-1, 1, 1, 1, 1), (1, 1, 1, 1, 1)])):
        yield _Part(_rings(_LEG) * mirror, (0.25 * n, 0.44, 0.25 + 0.25 * n, 1), wardrobe.jeans)
        yield _Part(arms[n] * mirror, (0.5 + 0.25 * n, 0.5, 0.75 + 0.25 * n, 1), wardrobe.arm)
        yield _Part(
            _rings(_SHOE) * mirror, (0.56 + 0.2 * n, 0.3, 0.76 + 0.2 * n, 0.5), wardrobe.sneaker
        )
        yield _Part(
            _rings(_EAR) * mirror, (0.96, 0.34 + 0.04 * n, 1, 0.38 + 0.04 * n), wardrobe.skin
        )


def _rings(millimetres: _Rings) -> Annotated[Floats, "N 5"]:
    return np.array(millimetres) / 1000


def _arm(raised: float, bent: float) -> Annotated[Floats, "N 5"]:
    """Angles in radians from hanging down, at the shoulder and then at the elbow."""
    shoulder = np.array([0.185, 1.385, 0])
    upper = np.array([np.sin(raised), -np.cos(raised), 0])
    lower = np.array([np.sin(raised + bent), -np.cos(raised + bent), 0.15])
    elbow = shoulder + 0.28 * upper
    rings = [(shoulder - (0.07, -0.02, 0), 0.03, 0.04), (shoulder - (0.005, 0, 0), 0.056, 0.066),
             (shoulder + 0.12 * upper, 0.054, 0.058), (shoulder + 0.22 * upper, 0.045, 0.048),
             (elbow + 0.06 * lower, 0.042, 0.044), (elbow + 0.23 * lower, 0.027, 0.027),
             (elbow + 0.3 * lower, 0.043, 0.021), (elbow + 0.375 * lower, 0.036, 0.016),
             (elbow + 0.4 * lower, 0, 0)]  # fmt: skip
    return np.array([(*centre, width, depth) for centre, width, depth in rings])


def _loft(rings: Annotated[Floats, "N 5"]) -> Points3:
    """Ellipses along a smooth path. Each starts and ends at the back, and faces +Z halfway."""
    stations = np.r_[
        0, np.cumsum(np.linalg.norm(np.diff(rings, axis=0) * (1, 1, 1, 0.4, 0.4), axis=1))
    ]
    curve = PchipInterpolator(stations, rings)
    path = curve(np.linspace(0, stations[-1], _ALONG + 1))
    # Only limbs turn far from the vertical; the rings of the other parts stay level.
    heading = (
        np.gradient(path[:, :3], axis=0) if np.ptp(rings[:, 0]) > 0.1 else np.array([[0, -1, 0]])
    )
    sideways = np.cross((0, 0, 1.0), heading)
    sideways /= np.linalg.norm(sideways, axis=1, keepdims=True)
    angle = np.linspace(-np.pi, np.pi, _AROUND + 1)[:, None]
    across = np.sin(angle) * (sideways * path[:, 3:4])[:, None]
    forward = np.cos(angle) * (np.array([0, 0, 1]) * path[:, 4:5])[:, None]
    return (path[:, None, :3] + across + forward).reshape(-1, 3)


def _triangulate(grid: Annotated[Integers, "rows columns"]) -> Triangles:
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 3).astype(np.int32)


def _soft_light(mesh: Mesh) -> Annotated[Floats, "V"]:
    """At each vertex, the light of a dome of lamps that is brightest above and in front."""
    light = np.zeros(len(mesh.vertices))
    for step in range(48):
        rise, turn = 0.97 - 1.5 * step / 48, 2.4 * step  # a golden-angle spiral
        toward = np.array([np.sin(turn), 0, np.cos(turn)]) * np.sqrt(1 - rise**2) + (0, rise, 0)
        lamp = look_at(6 * toward + (0, 0.9, 0), (0, 0.9, 0), width=200, height=200, focal=600)
        visibility = find_visibility(mesh, lamp)
        x, y, depth = visibility.points.T
        lit = depth < visibility.raster.depth[np.rint(y).astype(int), np.rint(x).astype(int)] + 0.03
        light += lit * visibility.facing * (1 + 0.5 * toward @ (-0.6, 0.6, 0.7))
    return (0.12 + 0.88 * light / np.quantile(light, 0.97)).clip(0, 1.03) ** 0.5
