"""What every table that Closeup writes must keep to, whatever it was fitted to."""

import numpy as np

from closeup.arrays import Colours
from closeup.capture.colour.table import ColourMap, Table, tabulate

LIGHTEST_BLACK, DARKEST_WHITE = 0.1, 0.75
_SLACK = 1e-5  # a `.cube` file's rounding


def is_sound(table: Table) -> bool:
    """Each channel rises with itself and along the greys; black stays dark, and white bright."""
    rises = [np.diff(table[..., channel], axis=channel) for channel in range(3)]
    rises.append(np.diff(_greys(table), axis=0))
    ends = LIGHTEST_BLACK - table[0, 0, 0], table[-1, -1, -1] - DARKEST_WHITE
    return all(values.min() >= -_SLACK for values in (*rises, *ends))


def sound_table(colour_map: ColourMap) -> Table:
    """The map's table, with as little changed as makes it sound.

    Where it is not, it gives way to the three curves that it applies to grey.
    """
    table = tabulate(colour_map)
    if is_sound(table):
        return table
    curves = np.stack(np.meshgrid(*np.maximum.accumulate(_greys(table)).T, indexing="ij"), axis=-1)
    for share in (1, 0.75, 0.5, 0.25, 0):
        mended = _with_sound_ends(_rising(curves + share * (table - curves)))
        if is_sound(mended):
            break
    return np.ascontiguousarray(mended, np.float32)


def _greys(table: Table) -> Colours:
    return np.einsum("iiic->ic", table)


def _rising(table: Table) -> Table:
    return np.stack([np.maximum.accumulate(table[..., c], axis=c) for c in range(3)], axis=-1)


def _with_sound_ends(table: Table) -> Table:
    """A clipped pixel was at least that bright, so only the last few steps rise to white."""
    own = tabulate()
    raised = np.maximum(DARKEST_WHITE - table[-1, -1, -1], 0) * own**32
    lowered = np.maximum(table[0, 0, 0] - LIGHTEST_BLACK, 0) * (1 - own) ** 8
    return np.clip(table + raised - lowered, 0, 1)
