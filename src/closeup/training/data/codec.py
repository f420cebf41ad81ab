"""Pictures as bytes that NumPy alone can decode, since a bare GPU host has no image library.

It is JPEG's method with other parts: an orthonormal colour transform and 8 x 8 DCT, one
quantisation step for all frequencies, and Deflate. The files are as small as JPEG's.
"""

import struct
import zlib
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Rgb8

MAGIC = b"DCT1"
BLOCK = 8
FINEST_STEP = 4  # about 49 dB

_HEADER = struct.Struct("<4sIIBf")  # the magic, height, width, channels and step
_ESCAPE = 255
_ROUNDING = 0.38  # under a half, so that a coefficient on the verge is stored as the smaller
_COLOURS: dict[int, Annotated[NDArray[np.float32], "C C"]] = {
    1: np.ones((1, 1), np.float32),
    3: ([[1, 1, 1], [1, 0, -1], [1, -2, 1]] / np.sqrt([[3], [2], [6]])).astype(np.float32),
}
_STEPS = np.arange(BLOCK)
_COSINES = np.cos(np.pi * _STEPS[:, None] * (_STEPS + 0.5) / BLOCK)
_COSINES /= np.linalg.norm(_COSINES, axis=1, keepdims=True)
DCT = np.kron(_COSINES, _COSINES).astype(np.float32)
"""(64, 64): from a block's pixels to its frequencies, both row by row."""
_RISING_DCT = DCT[np.argsort(np.add.outer(_STEPS, _STEPS).ravel(), kind="stable")]


def encode(pixels: Annotated[NDArray[np.uint8], "H W ..."], step: float = FINEST_STEP) -> bytes:
    """An RGB or grey picture. A larger step gives fewer bytes."""
    height, width, channels = np.atleast_3d(pixels).shape
    margins = (0, -height % BLOCK), (0, -width % BLOCK), (0, 0)
    padded = np.pad(np.atleast_3d(pixels), margins, "edge")
    blocks = padded.reshape(len(padded) // BLOCK, BLOCK, -1, BLOCK, channels)
    planes = _COLOURS[channels] @ blocks.transpose(4, 1, 3, 0, 2).reshape(channels, -1)
    exact = _RISING_DCT @ planes.reshape(channels, BLOCK**2, -1) / step
    levels = (exact + np.copysign(_ROUNDING, exact)).astype(np.int16)
    levels[:, 0] = np.diff(levels[:, 0], prepend=0)
    folded = ((levels << 1) ^ (levels >> 15)).ravel()  # 0, -1, 1, -2 ... as 0, 1, 2, 3 ...
    small, large = np.minimum(folded, _ESCAPE).astype(np.uint8), folded[folded >= _ESCAPE]
    deflate = zlib.compressobj(memLevel=6, strategy=zlib.Z_RLE)
    body = deflate.compress(small.tobytes() + large.astype("<i2").tobytes()) + deflate.flush()
    return _HEADER.pack(MAGIC, height, width, channels, step) + body


def decode(content: bytes) -> Annotated[NDArray[np.uint8], "H W ..."]:
    """The picture, with no axis of channels if grey. Damage raises a ValueError."""
    try:
        _, height, width, channels, step = _HEADER.unpack_from(content)
        rows, columns = -(-height // BLOCK), -(-width // BLOCK)
        count, colours = channels * rows * columns * BLOCK**2, _COLOURS[channels]
        body = zlib.decompressobj().decompress(content[_HEADER.size :], 3 * count + 1)
    except (struct.error, zlib.error, KeyError, OverflowError) as error:
        raise ValueError("not a whole picture") from error
    folded = np.frombuffer(body, np.uint8, count).astype(np.int16)
    folded[folded == _ESCAPE] = np.frombuffer(body, "<i2", offset=count)
    levels = ((folded >> 1) ^ -(folded & 1)).astype(np.float32).reshape(channels, BLOCK**2, -1)
    levels[:, 0] = levels[:, 0].cumsum(axis=1)
    planes = (step * _RISING_DCT.T @ levels).reshape(channels, -1)
    values = (planes.T @ colours + 0.5).clip(0, 255).astype(np.uint8)
    blocks = values.reshape(BLOCK, BLOCK, rows, columns, channels).transpose(2, 0, 3, 1, 4)
    pixels = blocks.reshape(rows * BLOCK, -1, channels)[:height, :width]
    return np.ascontiguousarray(pixels if channels == 3 else pixels[..., 0])


def encode_png(rgb: Rgb8) -> bytes:
    """The plainest PNG, for sheets that people look at."""

    def chunk(kind: bytes, body: bytes) -> bytes:
        return len(body).to_bytes(4) + kind + body + zlib.crc32(kind + body).to_bytes(4)

    height, width, _ = rgb.shape
    rows = np.pad(rgb.reshape(height, -1), ((0, 0), (1, 0)))  # each starts with "no filter"
    header = chunk(b"IHDR", struct.pack(">II5B", width, height, 8, 2, 0, 0, 0))
    body = chunk(b"IDAT", zlib.compress(rows.tobytes(), 1))
    return b"\x89PNG\r\n\x1a\n" + header + body + chunk(b"IEND", b"")
