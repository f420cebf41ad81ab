"""Colour tables in the .cube form that Resolve, Adobe and ffmpeg's `lut3d` read.

A table is (N, N, N, 3), indexed [red, green, blue], with values from 0 to 1.
"""

import re
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.errors import CloseupError
from closeup.formats.links import read_text
from closeup.imaging.files import require_file

_UNIT_DOMAIN = {"DOMAIN_MIN": [0, 0, 0], "DOMAIN_MAX": [1, 1, 1], "LUT_3D_INPUT_RANGE": [0, 1]}


def encode_cube(table: Annotated[NDArray[np.floating], "N N N 3"], title: str = "Closeup") -> bytes:
    """A .cube file. In it, red changes fastest."""
    plain_title = re.sub(r'[^ -~]|"', "_", title)[:200]
    values = table.transpose(2, 1, 0, 3).ravel().tolist()
    rows = ("%.6f %.6f %.6f\n" * len(table) ** 3) % tuple(values)
    return f'TITLE "{plain_title}"\nLUT_3D_SIZE {len(table)}\n{rows}'.encode()


def read_cube(path: Path) -> Annotated[NDArray[np.float32], "N N N 3"]:
    """The table in a .cube file."""
    lines = [line.strip() for line in read_text(require_file(path, 500_000_000)).split("\n")]
    header = {line.split()[0]: line.split()[1:] for line in lines if line[:1].isupper()}
    rows = [line for line in lines if line and not line[0].isupper() and line[0] != "#"]
    try:
        size = int(header["LUT_3D_SIZE"][0])
        if size < 2 or len(rows) != size**3:
            raise ValueError
        table = np.loadtxt(rows, np.float32).reshape(size, size, size, 3)
        domain = {
            key: list(map(float, header.get(key, unit))) for key, unit in _UNIT_DOMAIN.items()
        }
    except (KeyError, IndexError, ValueError) as error:
        raise CloseupError(f"{path}: not a whole 3D .cube table; export it again.") from error
    if domain != _UNIT_DOMAIN or not np.isfinite(table).all():
        raise CloseupError(f"{path}: holds NaN, or inputs beyond 0 to 1; export it again.")
    return np.ascontiguousarray(table.transpose(2, 1, 0, 3))
