"""Picture files, as cameras and editors save them, to upright sRGB arrays."""

import io
import struct
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, BinaryIO

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, UnidentifiedImageError

from closeup.arrays import Grey, Layers, Pixels, Rgb
from closeup.errors import CloseupError, naming
from closeup.imaging.files import require_file
from closeup.imaging.profiles import to_srgb

MAX_PIXELS = 150_000_000

# Pillow knows more, but some of those start other programs, such as Ghostscript for EPS.
FORMATS = ("JPEG", "PNG", "TIFF", "WEBP", "BMP", "GIF", "PPM", "AVIF", "JPEG2000", "TGA")
RAW_SUFFIXES = frozenset(
    {".3fr", ".arw", ".cr2", ".cr3", ".dng", ".iiq", ".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2"}
)
SUFFIXES = RAW_SUFFIXES | {
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".tif", ".tiff", ".webp", ".bmp", ".gif"),
    *(".ppm", ".pgm", ".avif", ".heic", ".heif", ".hif", ".jp2", ".tga"),
}

# MAX_PIXELS takes the place of Pillow's warning, and damaged metadata does no harm to pixels.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.\w+ImagePlugin")


def decode(source: Path | bytes, label: str) -> tuple[Rgb, Grey | None]:
    """RGB and any alpha, both uint8 or both uint16."""
    with _reading(source, label) as file:
        if _is_raw(source):
            return _develop_raw(file, label), None
        if _is_heic(file):
            from closeup.imaging import heif  # Only now, since most runs never meet one.

            item = heif.open_heif(file.read(), MAX_PIXELS)
            with naming(label):
                return _split(heif.decode_item(item), heif.icc_profile(item))
        image = _open(file, label)
        layers: Pixels
        if _is_deep(image):
            orientation = _orientation(image)
            layers = _deep_layers(image, file, label)
        else:
            layers = _shallow_layers(image)
            orientation = _orientation(image)  # Loading a TIFF turns it and drops the tag.
        layers = _turn_upright(np.atleast_3d(layers), orientation)
        return _split(layers, image.info.get("icc_profile"), cmyk=image.mode == "CMYK")


def _split(layers: Layers, profile: bytes | None, cmyk: bool = False) -> tuple[Rgb, Grey | None]:
    has_alpha = layers.shape[2] in (2, 4) and not cmyk
    alpha = np.ascontiguousarray(layers[..., -1]) if has_alpha else None
    return to_srgb(np.ascontiguousarray(layers[..., :-1] if has_alpha else layers), profile), alpha


def upright_size(path: Path) -> tuple[int, int]:
    """Width and height after the file's orientation tag."""
    if _is_raw(path):
        height, width = decode(path, str(path))[0].shape[:2]
        return width, height
    with _reading(path, str(path)) as file:
        if _is_heic(file):
            from closeup.imaging import heif

            return heif.upright_size(heif.open_heif(file.read(), MAX_PIXELS))
        image = _open(file, str(path))
        # Pillow gives a TIFF's size upright already, and decodes a whole PNG to look for EXIF.
        tagged = image.format != "TIFF" and (image.format != "PNG" or "exif" in image.info)
        sideways = tagged and _orientation(image) >= 5
        return (image.height, image.width) if sideways else image.size


@contextmanager
def _reading(source: Path | bytes, label: str) -> Iterator[BinaryIO]:
    with (
        io.BytesIO(source) if isinstance(source, bytes) else require_file(source).open("rb") as file
    ):
        try:
            yield file
        except CloseupError, MemoryError:
            raise
        except Image.DecompressionBombError as error:
            raise _too_large(label) from error
        except UnidentifiedImageError as error:
            raise CloseupError(
                f"{label}: not a picture, or its start is damaged; save it as JPEG or PNG."
            ) from error
        except Exception as error:  # The codecs' errors share no narrower base.
            raise CloseupError(
                f"{label}: the picture is truncated or damaged; copy or export it again."
            ) from error


def _open(file: BinaryIO, label: str) -> Image.Image:
    image = Image.open(file, formats=FORMATS)
    if image.width * image.height > MAX_PIXELS:
        raise _too_large(label)
    return image


def _too_large(label: str) -> CloseupError:
    return CloseupError(f"{label}: over {MAX_PIXELS // 10**6} megapixels; crop or shrink it.")


def _is_heic(file: BinaryIO) -> bool:
    start = file.read(64)
    file.seek(0)
    brands = {start[at : at + 4] for at in range(8, min(int.from_bytes(start[:4]), 64), 4)}
    is_avif = not brands.isdisjoint({b"avif", b"avis"})  # HEIF too, but Pillow reads it.
    return (
        start[4:8] == b"ftyp" and not is_avif and not brands.isdisjoint({b"mif1", b"heic", b"heix"})
    )


def _is_raw(source: Path | bytes) -> bool:
    # Most RAW files are TIFFs outside, and Pillow would return their thumbnail.
    return isinstance(source, Path) and source.suffix.lower() in RAW_SUFFIXES


def _develop_raw(file: BinaryIO, label: str) -> Rgb:
    import rawpy

    with rawpy.imread(file) as raw:
        if raw.sizes.width * raw.sizes.height > MAX_PIXELS:
            raise _too_large(label)
        # No automatic brightening: stills of one session must keep their common exposure.
        return raw.postprocess(
            use_camera_wb=True, no_auto_bright=True, output_bps=16, gamma=(2.4, 12.92)
        )


def _is_deep(image: Image.Image) -> bool:
    """Whether the file holds over 8 bits a channel, which Pillow would cut or clip."""
    if image.format == "TIFF":
        return np.max(image.getexif().get(ExifTags.Base.BitsPerSample, 1)) > 8
    if image.format == "PNG":
        return ";16" in str(image.tile[0].args)  # type: ignore[attr-defined]
    return image.mode[0] in "IF"


def _deep_layers(
    image: Image.Image, file: BinaryIO, label: str
) -> Annotated[NDArray[np.uint16], "H W ..."]:
    file.seek(0)
    if image.format == "PNG":
        layers = imagecodecs.png_decode(file.read())
    elif image.format == "TIFF":
        import tifffile

        with tifffile.TiffFile(file) as tiff:
            page = tiff.pages.first
            layers = page.asarray()
            layers = np.moveaxis(layers, 0, -1) if page.axes == "SYX" else layers
    else:
        layers = np.array(image, None if image.mode == "F" else np.uint16)
    if layers.dtype != np.uint16:
        raise CloseupError(f"{label}: {layers.dtype} pixels have no known range; save as 16-bit.")
    return layers


def _shallow_layers(image: Image.Image) -> Annotated[NDArray[np.uint8], "H W ..."]:
    if image.mode == "CMYK":
        return np.array(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    mode += "A" if image.has_transparency_data else ""
    return np.array(image if image.mode == mode else image.convert(mode))


def _orientation(image: Image.Image) -> int:
    try:
        value = image.getexif().get(ExifTags.Base.Orientation, 1)
    except SyntaxError, ValueError, struct.error:  # Damaged metadata around sound pixels.
        return 1
    return value if value in range(1, 9) else 1


def _turn_upright(layers: Layers, orientation: int) -> Layers:
    if orientation >= 5:
        layers = layers.swapaxes(0, 1)
    if orientation in (2, 3, 6, 7):
        layers = layers[:, ::-1]
    return layers[::-1] if orientation in (3, 4, 7, 8) else layers
