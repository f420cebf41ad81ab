"""HEIC photos, decoded by the FFmpeg that reads our video.

The maintained wheels of libheif bundle a GPL encoder, and PyAV does not tell how a photo's tiles
lie. So the container is read here, and only the HEVC inside it goes to FFmpeg.
"""

import math
import struct

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange
from PIL.Image import DecompressionBombError

from closeup.arrays import Layers, Rgb
from closeup.errors import CloseupError
from closeup.imaging.heif_boxes import Item, primary_item

_ALPHA = (
    b"\0\0\0\0urn:mpeg:hevc:2015:auxid:1",
    b"\0\0\0\0urn:mpeg:mpegB:cicp:systems:auxiliary:alpha",
)
# The shares of red and blue in luma, by the numbers of ITU-T H.273. The default is BT.601.
_LUMA_SHARES = {1: (0.2126, 0.0722), 9: (0.2627, 0.0593)}


def open_heif(content: bytes, most_pixels: int) -> Item:
    """The file's main picture, none of whose parts is larger than `most_pixels`."""
    item = primary_item(content)
    pictures = [item, *item.parts, *item.auxiliaries]
    if any(math.prod(coded_size(each)) > most_pixels for each in pictures if each.find(b"ispe")):
        raise DecompressionBombError
    return item


def coded_size(item: Item) -> tuple[int, int]:
    """Width and height before any turn or crop."""
    return struct.unpack(">4xII", item.find(b"ispe"))


def upright_size(item: Item) -> tuple[int, int]:
    """Width and height as the picture is shown."""
    return _transformed(np.broadcast_to(0, coded_size(item)[::-1]), item).shape[::-1]


def icc_profile(item: Item) -> bytes | None:
    """The picture's profile, or else that of its first tile."""
    profiles = (each.find(b"colr", (b"prof", b"rICC"))[4:] for each in [item, *item.parts[:1]])
    return next(filter(None, profiles), None)


def decode_item(item: Item) -> Layers:
    """Upright RGB or RGBA: uint16 if the file has over 8 bits, or else uint8."""
    return _with_alpha(_transformed(_pixels(item), item), item)


def _pixels(item: Item, nclx: bytes = b"") -> Layers:
    """An item before its own turns and crops."""
    nclx = item.find(b"colr", b"nclx") or nclx
    width, height = coded_size(item)
    if item.kind == b"hvc1":
        pixels = _decode_hevc(item, nclx)
    elif item.kind == b"grid" and all(part.kind == b"hvc1" for part in item.parts):
        pixels = _mosaic(item, nclx)
    elif item.kind == b"iden":
        (source,) = item.parts
        return decode_item(source)
    else:
        raise CloseupError("this kind of HEIF is not read; save it as HEIC, JPEG or PNG.")
    if len(pixels) < height or pixels.shape[1] < width:
        raise EOFError
    return pixels[:height, :width]


def _mosaic(grid: Item, nclx: bytes) -> Layers:
    rows, columns = (count + 1 for count in b"".join(grid.extents)[2:4])
    (width, height), (across, down) = coded_size(grid), coded_size(grid.parts[0])
    fits = (columns - 1) * across < width <= columns * across
    if not (
        fits and (rows - 1) * down < height <= rows * down and len(grid.parts) == rows * columns
    ):
        raise EOFError
    whole = np.empty(0)
    for number, part in enumerate(grid.parts):
        tile = _with_alpha(_pixels(part, nclx), part)
        if not number:
            whole = np.empty((height, width, tile.shape[2]), tile.dtype)
        place = whole[number // columns * down :, number % columns * across :][:down, :across]
        place[:] = tile[: len(place), : place.shape[1]]
    return whole


def _decode_hevc(item: Item, nclx: bytes) -> Rgb:
    codec = av.CodecContext.create("hevc", "r")
    codec.extradata = item.find(b"hvcC")
    width, height = coded_size(item)
    # FFmpeg would hide damage under grey, and would trust any size that the stream states.
    codec.options = {"err_detect": "explode", "max_pixels": str((width + 256) * (height + 256))}
    frame = [*codec.decode(av.Packet(b"".join(item.extents))), *codec.decode()][0]
    matrix, full = frame.colorspace, frame.color_range == ColorRange.JPEG
    if nclx:  # It overrules the stream, which in Sony's files states the wrong range.
        matrix, full = int.from_bytes(nclx[8:10]), nclx[10] >= 128
    return _to_rgb(frame, matrix, full)


def _to_rgb(frame: av.VideoFrame, matrix: int, full: bool) -> Rgb:
    """H.273's equations. FFmpeg's own conversion to 16 bits is coarse in chroma, or else wrong."""
    bits = frame.format.components[0].bits
    depth, size = np.dtype("<u2" if bits > 8 else "u1"), (frame.width, frame.height)
    planes = [
        cv2.resize(np.frombuffer(plane, depth).reshape(plane.height, -1)[:, : plane.width], size)
        for plane in frame.planes
    ]
    step, top = 2 ** (bits - 8), 2**bits - 1
    black, luma_span, chroma_span = (0, top, top) if full else (16 * step, 219 * step, 224 * step)
    zero = np.full(len(planes), black)
    if len(planes) == 1:
        mix = np.ones((3, 1)) / luma_span
    elif matrix == 0:  # The planes are green, blue and red.
        mix = np.eye(3)[[2, 0, 1]] / luma_span
    else:
        red, blue = _LUMA_SHARES.get(matrix, (0.299, 0.114))
        luma = np.array([red, 1 - red - blue, blue])
        from_rgb = [luma, ((0, 0, 1) - luma) / (2 - 2 * blue), ((1, 0, 0) - luma) / (2 - 2 * red)]
        mix = np.linalg.inv(from_rgb) / (luma_span, chroma_span, chroma_span)
        zero[1:] = 128 * step
    return cv2.transform(cv2.merge(planes), np.c_[mix, -mix @ zero] * np.iinfo(depth).max)


def _with_alpha(colour: Layers, item: Item) -> Layers:
    source = next((each for each in item.auxiliaries if each.find(b"auxC", _ALPHA)), None)
    if source is None or colour.shape[2] == 4:
        return colour
    if math.prod(coded_size(source)) > 4 * math.prod(coded_size(item)):
        raise EOFError
    plane, top = _transformed(_pixels(source), source)[..., 1], np.iinfo(colour.dtype).max
    alpha = cv2.resize(plane / np.float32(np.iinfo(plane.dtype).max), colour.shape[1::-1])
    straight = colour / np.maximum(alpha, 1 / top)[..., None] if item.premultiplied else colour
    return np.rint(np.dstack([straight, alpha * top]).clip(0, top)).astype(colour.dtype)


def _transformed(pixels: Layers, item: Item) -> Layers:
    """These properties alone turn a HEIF picture. Its EXIF only repeats them."""
    for name, body in item.properties:
        if name == b"irot":
            pixels = np.rot90(pixels, body[0] & 3)
        elif name == b"imir":
            pixels = np.flip(pixels, body[0] & 1)
        elif name == b"clap":
            # Width, height and the centre's offset, each as a fraction.
            fractions = struct.unpack(">IIIIiIiI", body)
            width, height, right, down = (fractions[n] / fractions[n + 1] for n in (0, 2, 4, 6))
            top = max(int((len(pixels) - height) / 2 + down), 0)
            left = max(int((pixels.shape[1] - width) / 2 + right), 0)
            pixels = pixels[top : top + round(height), left : left + round(width)]
    return pixels
