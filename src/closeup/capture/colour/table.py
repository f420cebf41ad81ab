"""Colour maps as 3D look-up tables, (N, N, N, 3), indexed by red, green and blue."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import DTypeLike, NDArray

from closeup.arrays import Colours, Floats, Integers
from closeup.geometry.parallel import in_bands, kernel

Table = Annotated[NDArray[np.float32], "N N N 3"]
ColourMap = Callable[[Colours], Colours]  # sRGB from 0 to 1

TABLE_SIZE = 33
_RUN = 256  # pixels that are placed in the table at once


@dataclass(frozen=True)
class Memory:
    """Small atlases of all that the key frames saw, in the corrected colours."""

    layout: int  # a checksum of the triangles and UVs that they are for
    pages: Annotated[NDArray[np.uint8], "P H W 3"]


@dataclass(frozen=True)
class Luts:
    """All the colour correction of a take, and how its frames and atlases are to be weighed."""

    cameras: dict[str, Table]
    atlas: Table  # for the take's own atlases
    atlas_is_true: bool = True  # False if those are absent, or do not show what the cameras saw
    blend_weight: float = 1.0  # of the frames' colours: 0 if the atlases' are already as good
    monochrome: frozenset[str] = frozenset()  # cameras
    skipped: frozenset[str] = frozenset()  # steps of the baking that do not help this take
    memory: Memory | None = None


def tabulate(colour_map: ColourMap = np.asarray) -> Table:
    """The table of a colour map; by default, of the one that changes nothing."""
    grid = np.indices((TABLE_SIZE,) * 3).reshape(3, -1).T / (TABLE_SIZE - 1)
    values = np.clip(colour_map(grid), 0, 1)
    return np.ascontiguousarray(values.reshape(*(TABLE_SIZE,) * 3, 3), np.float32)


def apply_table(
    table: Table, pixels: Annotated[NDArray, "... 3"], dtype: DTypeLike | None = None
) -> Annotated[NDArray, "... 3"]:
    """Pixels through a table, as `dtype` or else their own type.

    The interpolation is tetrahedral, like that of ffmpeg's `lut3d` and of grading software.
    """
    source = np.ascontiguousarray(pixels, np.float32 if pixels.dtype.kind == "f" else None)
    result = np.empty(source.shape, dtype or source.dtype)
    # Four floats a node keep each one within a cache line; the half rounds whole-number results.
    nodes = np.zeros((len(table) ** 3, 4), np.float32)
    nodes[:, :3] = table.reshape(-1, 3) * _top(result) + (0.5 if result.dtype.kind == "u" else 0)
    count, step = source.size // 3, np.float32((len(table) - 1) / _top(source))
    arguments = source.reshape(-1), step, len(table), nodes.reshape(-1), result.reshape(-1)
    in_bands(_interpolate, count, *arguments, work=count)
    return result


def _top(pixels: Annotated[NDArray, "... 3"]) -> int:
    return np.iinfo(pixels.dtype).max if pixels.dtype.kind == "u" else 1


@kernel
def _interpolate(
    first: int,
    end: int,
    source: Annotated[NDArray, "N*3"],
    step: float,
    size: int,
    nodes: Annotated[Floats, "nodes*4"],
    out: Annotated[NDArray, "N*3"],
) -> None:
    corners, shares = np.empty(3 * _RUN, np.uint32), np.empty(3 * _RUN, np.float32)
    # Unsigned indices spare Numba's check for negative ones, which doubles the speed.
    index = np.uint64
    diagonal = index(4 * (size * size + size + 1))
    for start in range(first, end, _RUN):
        run = slice(3 * start, 3 * min(start + _RUN, end))
        _tetrahedra(source[run], step, size, corners, shares)
        results = out[run]
        for pixel in range(index(len(results) // 3)):
            middle, last, at = pixel + index(_RUN), pixel + index(2 * _RUN), index(3) * pixel
            a, b, c = index(corners[pixel]), index(corners[middle]), index(corners[last])
            to_b, to_c, to_d = shares[pixel], shares[middle], shares[last]
            to_a = np.float32(1) - to_b - to_c - to_d
            for channel in range(index(3)):
                results[at + channel] = (
                    to_a * nodes[a + channel]
                    + to_b * nodes[b + channel]
                    + to_c * nodes[c + channel]
                    + to_d * nodes[a + diagonal + channel]
                )


@kernel
def _tetrahedra(
    source: Annotated[NDArray, "N*3"],
    step: float,
    size: int,
    corners: Annotated[Integers, "3*RUN"],
    shares: Annotated[Floats, "3*RUN"],
) -> None:
    """Each pixel's first three nodes and last three weights, as rows of `_RUN`.

    Apart from the look-ups, and without branches, this compiles to vector instructions.
    """
    node, zero, last = np.int32, np.float32(0), np.float32(size - 1.00001)
    along_b, along_g, along_r = node(4), node(4 * size), node(4 * size * size)
    for pixel in range(len(source) // 3):
        r = min(max(zero, np.float32(source[3 * pixel]) * step), last)
        g = min(max(zero, np.float32(source[3 * pixel + 1]) * step), last)
        b = min(max(zero, np.float32(source[3 * pixel + 2]) * step), last)
        i, j, k = node(r), node(g), node(b)
        r, g, b = r - np.float32(i), g - np.float32(j), b - np.float32(k)
        # The tetrahedron runs from the cell's origin along the axes, largest fraction first.
        high, low = max(r, max(g, b)), min(r, min(g, b))
        middle = r + g + b - high - low
        origin = node(i * along_r + j * along_g + k * along_b)
        # On a tie, the node in doubt has no weight.
        first_step = along_r if r == high else along_g if g == high else along_b
        last_step = along_r if r == low else along_g if g == low else along_b
        corners[pixel] = origin
        corners[pixel + _RUN] = origin + first_step
        corners[pixel + 2 * _RUN] = origin + along_r + along_g + along_b - last_step
        shares[pixel] = high - middle
        shares[pixel + _RUN] = middle - low
        shares[pixel + 2 * _RUN] = low
