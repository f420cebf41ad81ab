"""Tiles for only those parts of a picture that are wanted and are not flat."""

from collections.abc import Iterator
from itertools import pairwise

import cv2
import numpy as np

from closeup.arrays import Mask, Rgb
from closeup.imaging.tiles import Tile, tile_around

TILE = 256  # pixels; a tile is this tall, and up to twice as wide
_CELL = 16  # pixels; work is done or skipped a cell at a time


def tiles_with_detail(rgb: Rgb, wanted: Mask, margin: int) -> list[Tile]:
    """Tiles that hold each wanted pixel with any change of colour within `margin` of it."""
    return list(_tiles(_cells(wanted) & _uneven_cells(rgb, margin), margin, *wanted.shape))


def _tiles(wanted: Mask, margin: int, height: int, width: int) -> Iterator[Tile]:
    """Tiles that hold every wanted cell, each shrunk to fit those that it has."""
    step = TILE // _CELL
    for top in range(0, len(wanted), step):
        band = wanted[top : top + step]
        used = np.flatnonzero(band.any(axis=0))
        # A gap narrower than two margins costs more to skip than to do.
        for run in np.split(used, np.flatnonzero(np.diff(used) > 1 + 2 * margin / _CELL) + 1):
            if not len(run):
                continue
            pieces = (run[-1] - run[0]) // (2 * step) + 1
            for left, right in pairwise(np.linspace(run[0], run[-1] + 1, pieces + 1).astype(int)):
                rows = top + np.flatnonzero(band[:, left:right].any(axis=1))
                if len(rows):
                    core = (
                        slice(rows[0] * _CELL, min((rows[-1] + 1) * _CELL, height)),
                        slice(left * _CELL, min(right * _CELL, width)),
                    )
                    yield tile_around(core, margin, height, width)


def _uneven_cells(rgb: Rgb, margin: int) -> Mask:
    """The cells with any change of colour within the network's visibility."""
    spread = cv2.morphologyEx(rgb, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8))
    changes = (spread > 0).reshape(len(rgb), -1)
    return grown(_cells(changes, channels=3), -(-margin // _CELL))


def _cells(mask: Mask, channels: int = 1) -> Mask:
    step = _CELL * channels
    whole = np.pad(mask, ((0, -mask.shape[0] % _CELL), (0, -mask.shape[1] % step)))
    bands = np.asarray(whole.reshape(-1, _CELL, whole.shape[1]).any(axis=1))
    return np.asarray(bands.reshape(len(bands), -1, step).any(axis=2))


def grown(mask: Mask, reach: int) -> Mask:
    """A mask with everything within `reach` of it, along either axis."""
    return cv2.dilate(mask.astype(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool)
