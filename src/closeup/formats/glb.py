"""The GLB container: a JSON document and one binary buffer."""

import json
import struct
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Indices

COMPONENT_TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
_COMPONENT_OF = {np.dtype(name): code for code, name in COMPONENT_TYPES.items()}
_TYPE_OF = {width: name for name, width in WIDTHS.items()}
_MEDIA_TYPES = {".png": "image/png", ".jpg": "image/jpeg"}

Json = dict[str, Any]


class GlbBuilder:
    """Collects a document's entries and its buffer. Each `add` returns the new entry's index."""

    def __init__(self, document: Json | None = None) -> None:
        self.document = document or {"asset": {"version": "2.0", "generator": "Closeup"}}
        self._buffer = bytearray()

    def add(self, kind: str, entry: Json) -> int:
        self.document.setdefault(kind, []).append(entry)
        return len(self.document[kind]) - 1

    def store(self, content: bytes) -> Json:
        """Append to the buffer, and say where as a buffer view does."""
        place = {"buffer": 0, "byteOffset": len(self._buffer), "byteLength": len(content)}
        self._buffer += content + bytes(-len(content) % 4)
        return place

    def add_view(self, content: bytes, target: int | None = None) -> int:
        return self.add("bufferViews", self.store(content) | ({"target": target} if target else {}))

    def image(self, content: bytes, suffix: str) -> Json:
        """An entry for `images`, with the file's bytes stored."""
        return {"bufferView": self.add_view(content), "mimeType": _MEDIA_TYPES[suffix]}

    def add_accessor(
        self, values: Annotated[NDArray, "N ..."], target: int | None = None, bounds: bool = False
    ) -> int:
        rows = values.reshape(len(values), -1)
        entry = _accessor(rows) | {"bufferView": self.add_view(rows.tobytes(), target)}
        return self.add("accessors", entry | (_bounds(rows) if bounds else {}))

    def add_sparse_accessor(
        self, count: int, places: Indices, rows: Annotated[NDArray, "N C"]
    ) -> int:
        """An accessor of `count` rows, all zero but those at `places`."""
        with_zero = rows if len(rows) == count else np.vstack([rows, np.zeros((1, 3), rows.dtype)])
        entry = _accessor(rows) | {"count": count} | _bounds(with_zero)
        if len(places):
            indices = places.astype(index_type(count))
            entry["sparse"] = {
                "count": len(places),
                "indices": {
                    "bufferView": self.add_view(indices.tobytes()),
                    "componentType": _COMPONENT_OF[indices.dtype],
                },
                "values": {"bufferView": self.add_view(rows.tobytes())},
            }
        return self.add("accessors", entry)

    def to_bytes(self) -> bytes:
        self.document["buffers"] = [{"byteLength": len(self._buffer)}]
        return join_glb(self.document, bytes(self._buffer))


def join_glb(document: Json, buffer: bytes) -> bytes:
    """A .glb file. The buffer's length is a multiple of four."""
    text = json.dumps(document, separators=(",", ":"), allow_nan=False).encode()
    text += b" " * (-len(text) % 4)
    header = struct.pack("<4sII", b"glTF", 2, 28 + len(text) + len(buffer))
    chunks = [_chunk_header(text, b"JSON"), text, _chunk_header(buffer, b"BIN\0"), buffer]
    return b"".join([header, *chunks])


def split_glb(content: bytes) -> tuple[Json, bytes]:
    """The document and the buffer of a .glb file. A .gltf file is all document."""
    if not content.startswith(b"glTF"):
        return json.loads(content), b""
    (length,) = struct.unpack_from("<I", content, 12)
    return json.loads(content[20 : 20 + length]), content[28 + length :]


def index_type(count: int) -> str:
    """The narrowest type that indexes so many vertices; glTF reserves each type's top value."""
    return "<u2" if count < 0xFFFF else "<u4"


def _accessor(rows: Annotated[NDArray, "N C"]) -> Json:
    kind = _TYPE_OF[rows.shape[1]]
    return {"componentType": _COMPONENT_OF[rows.dtype], "type": kind, "count": len(rows)}


def _bounds(rows: Annotated[NDArray, "N C"]) -> Json:
    columns = np.ascontiguousarray(rows.T)  # NumPy reduces along a long axis far more quickly.
    return {"min": columns.min(axis=1).tolist(), "max": columns.max(axis=1).tolist()}


def _chunk_header(content: bytes, kind: bytes) -> bytes:
    return struct.pack("<I4s", len(content), kind)
