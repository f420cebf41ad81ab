"""The picture record, and reading and writing it."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import cv2
import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from closeup.arrays import Elementwise, Grey, Mask, Pixels, Rgb
from closeup.errors import CloseupError, UsageError, writing
from closeup.imaging import decode
from closeup.options.checks import checked

PICTURE_SUFFIXES = decode.SUFFIXES
LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)  # ITU-R BT.601
_OVERSHOOT = 0.5  # Filters ring past 0 and 1, but floats further out are on another scale.

# Each lossy format at a setting where its loss cannot be seen.
_SAVE_SETTINGS: dict[str, dict] = {
    "JPEG": {"quality": 95, "subsampling": 0},
    "WEBP": {"lossless": True, "exact": True, "method": 0},
    "AVIF": {"quality": 95, "subsampling": "4:4:4"},
}


@dataclass(frozen=True)
class Picture:
    """Upright sRGB pixels, at the file's own bit depth."""

    rgb: Rgb  # uint8 or uint16
    alpha: Grey | None = None  # the same type, not premultiplied; None means opaque
    grey: bool = False  # The three channels are equal, and are written as one.


@checked
def read_picture(path: Path | str) -> Picture:
    """The picture in a file, whatever its name, colour space and orientation."""
    return decode_picture(Path(path), str(path))


def decode_picture(source: Path | bytes, label: str) -> Picture:
    """The picture in a file or in a file's bytes. Messages call it `label`."""
    rgb, alpha = decode.decode(source, label)
    if alpha is not None and alpha.min() == np.iinfo(alpha.dtype).max:
        alpha = None
    # The sparse look settles nearly every colour picture at no cost.
    return Picture(rgb, alpha, grey=_is_grey(rgb[::16, ::16]) and _is_grey(rgb))


def picture_size(path: Path | str) -> tuple[int, int]:
    """Upright width and height, from the header alone where the format allows."""
    return decode.upright_size(Path(path))


@checked
def write_picture(path: Path | str, picture: Picture | Pixels) -> None:
    """Write in the format that the name's extension says. PNG and TIFF keep 16 bits."""
    content = encode_picture(picture, Path(path).suffix)
    with writing(path):
        Path(path).write_bytes(content)


def encode_picture(picture: Picture | Pixels, suffix: str = ".png") -> bytes:
    """A file's bytes. An array is grey, RGB or RGBA; floats run from 0 to 1 and become 8 bits."""
    pixels = _interleave(picture)
    if suffix.lower() == ".png":
        # Paeth with run-length coding: the size of zlib's level 1, in under half the time.
        png = imagecodecs.PNG
        return bytes(
            imagecodecs.png_encode(pixels, strategy=png.STRATEGY.RLE, filter=png.FILTER.PAETH)
        )
    kind = Image.registered_extensions().get(suffix.lower())
    if kind not in Image.SAVE or kind not in decode.FORMATS:
        raise CloseupError(f"'{suffix}' pictures cannot be written; use .png, .jpg or .tif.")
    file = io.BytesIO()
    if kind == "TIFF":
        _write_tiff(file, pixels)
    else:
        image = Image.fromarray(to_uint8(pixels))
        if kind == "JPEG":
            image = image.convert(image.mode.removesuffix("A"))
        image.save(file, kind, **_SAVE_SETTINGS.get(kind, {}))
    return file.getvalue()


def as_picture(pixels: Picture | Pixels) -> Picture:
    """The record for a grey, RGB or RGBA array. Floats run from 0 to 1 and become 8 bits.

    A record is checked in the same way, since its maker may have put any array into it.
    """
    if isinstance(pixels, Picture):
        colour = as_picture(pixels.rgb)
        alpha = colour.alpha if pixels.alpha is None else require_pixels(pixels.alpha)
        if alpha is not None and alpha.shape != colour.rgb.shape[:2]:
            raise CloseupError(f"Alpha has the shape {alpha.shape}; give {colour.rgb.shape[:2]}.")
        alpha = None if alpha is None else to_depth(alpha, colour.rgb.dtype)
        return Picture(colour.rgb, alpha, pixels.grey or colour.grey)
    pixels = require_pixels(pixels)
    if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] > 4 or not pixels.size:
        raise CloseupError(f"An array of shape {pixels.shape} is no picture; give (H, W, 3).")
    layers = np.atleast_3d(pixels if pixels.dtype == np.uint16 else to_uint8(pixels))
    alpha = np.ascontiguousarray(layers[..., -1]) if layers.shape[2] in (2, 4) else None
    if layers.shape[2] < 3:
        return Picture(np.repeat(layers[..., :1], 3, axis=2), alpha, grey=True)
    return Picture(np.ascontiguousarray(layers[..., :3]), alpha)


def as_mask(mask: Pixels, shape: tuple[int, ...]) -> Mask:
    """A caller's mask of any type, for a picture: true where over half its largest value."""
    layers = np.atleast_3d(mask)
    fits = layers.shape in ((*shape, 1), (*shape, 3)) and layers.dtype.kind in "buif"
    if not fits or not np.isfinite(highest := layers.max()):
        raise CloseupError(f"The mask has the shape {mask.shape}; give {shape} finite numbers.")
    return np.asarray((layers > highest / 2).any(axis=2))


def require_pixels(pixels: Elementwise) -> Elementwise:
    """A caller's array, in this machine's byte order, once it is known where its white lies."""
    if not isinstance(pixels, np.ndarray):
        raise UsageError(f"A {type(pixels).__name__} is no picture; give a NumPy array.")
    pixels = np.asarray(pixels, pixels.dtype.newbyteorder("="))
    to_float(np.empty(0, pixels.dtype))
    if pixels.dtype.kind == "f" and pixels.size:
        low, high = pixels.min(), pixels.max()
        if not -_OVERSHOOT <= low <= high <= 1 + _OVERSHOOT:
            raise CloseupError(
                f"The pixels run from {low:.3g} to {high:.3g}; give floats from 0 to 1, or uint8."
            )
    return pixels


def to_float(pixels: Elementwise) -> Annotated[NDArray[np.float32], "..."]:
    """Values from 0 to 1, scaled by the array's type and never by its contents."""
    if pixels.dtype.kind in "fb":
        return pixels.astype(np.float32, copy=False)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise CloseupError(f"{pixels.dtype} pixels have no known range; give uint8 or uint16.")
    return np.divide(pixels, np.iinfo(pixels.dtype).max, dtype=np.float32)


def to_depth(pixels: Elementwise, dtype: type | np.dtype) -> Elementwise:
    """Pixels of any type as another. Whole numbers are rounded and clipped."""
    if pixels.dtype == dtype:
        return pixels
    if np.dtype(dtype).kind == "f":
        return to_float(pixels).astype(dtype, copy=False)
    if not pixels.size:
        return pixels.astype(dtype)
    # OpenCV scales, rounds and clips in one pass, with no copy in between.
    rows = to_float(pixels).reshape(len(pixels), -1)
    depth = cv2.CV_8U if dtype == np.uint8 else cv2.CV_16U
    return cv2.addWeighted(rows, np.iinfo(dtype).max, rows, 0, 0, dtype=depth).reshape(pixels.shape)


def to_uint8(pixels: Elementwise) -> Annotated[NDArray[np.uint8], "..."]:
    """Pixels of any type as 8 bits, rounded and clipped."""
    return to_depth(pixels, np.uint8)


def _is_grey(rgb: Rgb) -> bool:
    return np.array_equal(rgb[..., 0], rgb[..., 1]) and np.array_equal(rgb[..., 1], rgb[..., 2])


def _interleave(source: Picture | Pixels) -> Pixels:
    picture = as_picture(source)
    pixels = picture.rgb
    if picture.grey:
        pixels = np.rint(pixels @ LUMA_WEIGHTS).astype(pixels.dtype)
    if picture.alpha is not None:
        pixels = np.dstack([pixels, picture.alpha])
    return np.ascontiguousarray(pixels)


def _write_tiff(file: io.BytesIO, pixels: Pixels) -> None:
    import tifffile

    channels = np.atleast_3d(pixels).shape[2]
    tifffile.imwrite(
        file,
        pixels,
        photometric="rgb" if channels >= 3 else "minisblack",
        extrasamples=["unassalpha"] if channels in (2, 4) else None,
        compression="zlib",
        metadata=None,
    )
