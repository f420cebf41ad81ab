"""Enlarging pictures and atlases (SRAT's last stage), with the UV islands in mind."""

from pathlib import Path
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Mask, Rgb
from closeup.errors import CloseupError, UsageError
from closeup.geometry.fill import pad_gutters
from closeup.geometry.islands import continue_islands
from closeup.geometry.islands import island_mask as island_mask
from closeup.imaging.pictures import Picture, to_depth, to_float
from closeup.imaging.resample import resize
from closeup.imaging.sparse_tiles import grown, tiles_with_detail
from closeup.jobs.progress import progress
from closeup.networks.runner import Network, find_weights, open_network
from closeup.options.common import CommonOptions
from closeup.options.presets import CAPTURE_PRESETS

MAX_OUTPUT_PIXELS = 16_384**2

_RING = 8  # texels of the gutter that take their island's colour, for filtering and mipmaps
_LARGE_PICTURE = 2_000_000  # pixels; from here the last four flips are not worth their time
# Each bit is one of: mirror, flip, transpose. The first four are the rotations.
_FLIPS = (0, 3, 5, 6, 1, 2, 4, 7)
_FEW_TILES = 8  # not worth a progress bar


def upscale_picture(
    picture: Picture,
    scale: int = 2,
    options: CommonOptions | None = None,
    covered: Mask | None = None,
    weights: Path | None = None,
) -> Picture:
    """The picture at 1, 2 or 4 times its size, with its depth, alpha and greyness.

    `covered` marks an atlas's islands (see `island_mask`). No colour from outside them, or from
    under clear pixels, reaches them. `weights` is a tuned network to use.
    """
    if picture.alpha is None:
        rgb = upscale_pixels(picture.rgb, scale, options, covered, weights)
        return Picture(rgb, None, picture.grey)
    shown = picture.alpha > 0 if covered is None else covered & (picture.alpha > 0)
    rgb = upscale_pixels(picture.rgb, scale, options, shown, weights)
    alpha = picture.alpha if covered is None else pad_gutters(picture.alpha, covered, _RING)
    return Picture(rgb, resize(alpha, rgb.shape[1], rgb.shape[0]), picture.grey)


def upscale_pixels(
    rgb: Rgb,
    scale: int = 2,
    options: CommonOptions | None = None,
    covered: Mask | None = None,
    weights: Path | None = None,
) -> Rgb:
    """`upscale_picture` for an array of uint8, uint16, or float32 from 0 to 1."""
    options = options or CommonOptions()
    require_scale(rgb.shape[1], rgb.shape[0], scale)
    if scale == 1:
        return rgb
    covered = None if covered is None or covered.all() else covered
    filled = rgb if covered is None else continue_islands(rgb, covered)
    needed = np.ones(rgb.shape[:2], bool) if covered is None else grown(covered, 2)
    network = open_network(weights or upscaler_weights(options), options.device)
    preset = CAPTURE_PRESETS[options.quality]
    flips = preset.flips[needed.size > _LARGE_PICTURE]
    large = double(network, filled, needed, flips, rgb.dtype if scale == 2 else np.float32)
    if scale == 4:
        weights = upscaler_weights(
            CommonOptions(quality=preset.second_doubling, models=options.models)
        )
        large = double(
            open_network(weights, options.device), large, _blocks(needed, 2), 1, rgb.dtype
        )
    if covered is not None:
        # What lies further out may be another mesh's, or a note: it stays, plainly enlarged.
        far = _blocks(~grown(covered, _RING), scale)
        cv2.copyTo(resize(rgb, large.shape[1], large.shape[0]), far.view(np.uint8), large)
    return large


def upscaler_weights(options: CommonOptions) -> Path:
    """The file of the network that these options choose."""
    return find_weights(CAPTURE_PRESETS[options.quality].upscaler, options.models)


def require_scale(width: int, height: int, scale: int, label: str = "The picture") -> None:
    """Refuse a scale that is not offered, or a result over the stated limit."""
    if scale not in (1, 2, 4):
        raise UsageError(f"--scale is {scale}; give 1, 2 or 4.")
    if width * height * scale**2 > MAX_OUTPUT_PIXELS:
        raise CloseupError(
            f"{label}: at {scale} times it would pass {MAX_OUTPUT_PIXELS // 10**6} megapixels; "
            "use a smaller --scale."
        )


def double(network: Network, rgb: Rgb, needed: Mask, flips: int, dtype: type | np.dtype) -> Rgb:
    """Twice the size: by the network where `needed` and not flat, by interpolation elsewhere.

    The result is a self-ensemble (Lim et al. 2017) of `flips` of the eight flips and rotations.
    """
    if network.inputs.keys() != {"small"} or not {"margin", "cell"} <= network.metadata.keys():
        raise CloseupError(f"{network.path}: not an upscaler; use one from closeup train upscaler.")
    margin, cell = int(network.metadata["margin"]), int(network.metadata["cell"])
    height, width = rgb.shape[:2]
    # The border keeps the convolutions' zero padding away from the picture.
    after = [cell + -side % cell for side in (height, width)]
    padded = cv2.copyMakeBorder(rgb, cell, after[0], cell, after[1], cv2.BORDER_REFLECT)
    needed = np.pad(needed, ((cell, after[0]), (cell, after[1])))
    large = resize(_as_type(padded, dtype), 2 * padded.shape[1], 2 * padded.shape[0])

    tiles = tiles_with_detail(padded, needed, margin)
    for tile in progress(tiles, "Enlarging") if len(tiles) > _FEW_TILES else tiles:
        result = run_upscaler(network, padded[tile.padded], flips)
        large[tile.target(2)] = _as_type(result[tile.inner(2)], dtype)
    return large[2 * cell :, 2 * cell :][: 2 * height, : 2 * width]


def run_upscaler(
    network: Network, rgb: Rgb, flips: int = 1
) -> Annotated[NDArray[np.float32], "2H 2W 3"]:
    """One tile, doubled. Its sides are multiples of the network's cell."""
    planes = to_float(np.ascontiguousarray(rgb.transpose(2, 0, 1)))
    total = network(small=planes[None])["large"][0]
    for flip in _FLIPS[1:flips]:
        mirror = np.s_[:, :: -1 if flip & 2 else 1, :: -1 if flip & 1 else 1]
        axes = (0, 2, 1) if flip & 4 else (0, 1, 2)
        total += network(small=planes[mirror].transpose(axes)[None])["large"][0].transpose(axes)[
            mirror
        ]
    return np.asarray(cv2.merge(list(total / flips if flips > 1 else total)), np.float32)


def _blocks(mask: Mask, scale: int) -> Mask:
    return mask.repeat(scale, axis=1).repeat(scale, axis=0)


def _as_type(pixels: Rgb, dtype: type | np.dtype) -> Rgb:
    return to_float(pixels).clip(0, 1) if np.dtype(dtype).kind == "f" else to_depth(pixels, dtype)
