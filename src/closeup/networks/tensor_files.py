"""The safetensors format, by NumPy alone: a length, a JSON header, and the raw arrays."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

_TYPES = {"BOOL": "?"} | {
    f"{kind}{8 * size}": f"<{kind.lower()}{size}" for kind in "FIU" for size in (2, 4, 8)
}
_TYPES |= {"I8": "i1", "U8": "u1"}
_NAMES = {np.dtype(code): name for name, code in _TYPES.items()}


def read_tensors(path: Path) -> tuple[dict[str, Annotated[NDArray, "..."]], dict[str, str]]:
    """The arrays and the metadata. Damage raises a ValueError, a KeyError or a TypeError."""
    content = memoryview(bytearray(path.read_bytes()))
    start = 8 + int.from_bytes(content[:8], "little")
    header = dict(json.loads(bytes(content[8:start])))
    metadata, arrays = header.pop("__metadata__", {}), {}
    for name, entry in header.items():
        first, last = entry["data_offsets"]
        values = np.frombuffer(content[start + first : start + last], _TYPES[entry["dtype"]])
        arrays[name] = values.reshape(entry["shape"])
    return arrays, metadata


def tensor_bytes(
    arrays: Mapping[str, Annotated[NDArray, "..."]], metadata: dict[str, str]
) -> bytes:
    """What `read_tensors`, or the safetensors library, reads."""
    header: dict[str, dict] = {"__metadata__": metadata}
    end = 0
    for name, array in arrays.items():
        span = [end, end := end + array.nbytes]
        header[name] = {"dtype": _NAMES[array.dtype], "shape": array.shape, "data_offsets": span}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    parts = (array.tobytes() for array in arrays.values())
    return b"".join([len(text).to_bytes(8, "little"), text, *parts])
