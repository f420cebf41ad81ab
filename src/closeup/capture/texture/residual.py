"""What a camera frame shows that the atlas does not yet."""

from collections.abc import Sequence

import cv2
import numpy as np

from closeup.arrays import Grey, Rgb, RgbFloat
from closeup.geometry.render import look_up, render
from closeup.geometry.visibility import Visibility
from closeup.imaging.filters import blur, grey, masked_blur
from closeup.imaging.resample import resize

_LENS_BLURS = (0.55, 0.8, 1.15, 1.6, 2.3, 3.3)  # sigmas in pixels, the pixel's own area included
_FINE = 1.2  # pixels: finer than this a frame has noise, and no colour of its own (4:2:0)
_BOOST = 1.5  # Baking and filming both soften the fine residual on its way round.
_NOISE_PER_QUARTILE = 1.5
_COLOUR_STEP = 2 / 255  # Compression moves colour by this much, even where the frame is quiet.


def frame_residual(
    visibility: Visibility,
    frame: RgbFloat,
    atlases: Sequence[Rgb],
    supersample: int,
    blend_weight: float,
) -> RgbFloat:
    """The frame minus the atlases as this camera would film them, with its noise left out.

    As `blend_weight` falls from 1 to 0, only the detail in brightness is left.
    """
    model = _film(visibility, frame, atlases, supersample)
    sigma = _lens_blur(frame, model, visibility.weight)
    residual = frame - blur(model, np.sqrt(sigma**2 - (1 - supersample**-2) / 12))
    smooth = blur(residual, _FINE)
    fine = grey(residual) - grey(smooth)
    fine *= _BOOST * _signal_share(fine * fine, visibility.weight)
    return smooth - _unwanted(smooth, visibility.weight, blend_weight) + cv2.merge([fine] * 3)


def _unwanted(smooth: Rgb, weight: Grey, blend_weight: float) -> Rgb:
    """The middle band's noise and JPEG blocks, and the colour that the atlas has no need of."""
    height, width = weight.shape
    half, weight = (resize(layer, width // 2, height // 2) for layer in (smooth, weight))
    band = half - masked_blur(half, weight, 3)
    luma = grey(band)[..., None]
    colour = band - luma
    detail = luma * _signal_share(luma[..., 0] ** 2, weight)[..., None]
    tint = colour * _signal_share(grey(colour**2), weight, _COLOUR_STEP)[..., None]
    unwanted = half - detail - np.float32(blend_weight) * (half - band + tint)
    return cv2.resize(unwanted, (width, height), interpolation=cv2.INTER_LINEAR)


def _film(visibility: Visibility, frame: Rgb, atlases: Sequence[Rgb], supersample: int) -> Rgb:
    """The mesh before the frame's own backdrop."""
    if supersample == 1:
        colour = look_up(visibility.mesh, atlases, visibility.raster)
        return cv2.copyTo(frame, (~visibility.raster.covered).view(np.uint8), colour)
    colour, alpha = render(visibility.mesh, atlases, visibility.camera, supersample=supersample)
    return colour + (1 - alpha[..., None]) * frame


def _lens_blur(frame: Rgb, model: Rgb, weight: Grey) -> float:
    """The blur that explains the frame best, so that a soft frame never softens a sharp atlas."""
    middle = slice(max(0, len(frame) // 3 - 200), len(frame) // 3 + 200)
    theirs, ours = grey(frame[middle]), grey(model[middle])
    theirs, ours = theirs - blur(theirs, 4), ours - blur(ours, 4)
    misfits = [np.sum(weight[middle] * (theirs - blur(ours, s)) ** 2) for s in _LENS_BLURS]
    return _LENS_BLURS[int(np.argmin(misfits))]


def _signal_share(squares: Grey, weight: Grey, least_noise: float = 0.0) -> Grey:
    """Wiener's gain at each pixel. The quietest quarter of the performer shows the noise."""
    energy = blur(squares, 2)
    trusted = energy[::3, ::3][weight[::3, ::3] > 0.5]
    noise = _NOISE_PER_QUARTILE * float(np.quantile(trusted, 0.25)) if trusted.size else np.inf
    return np.maximum(1 - max(noise, least_noise**2) / (energy + np.float32(1e-12)), 0)
