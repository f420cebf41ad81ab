"""Enlarging a real photo or frame to any size, without its noise and JPEG artefacts."""

import cv2
import numpy as np

from closeup.geometry.islands import continue_islands
from closeup.imaging.pictures import Picture
from closeup.imaging.resample import resize
from closeup.networks.runner import load_network
from closeup.options.common import CommonOptions
from closeup.superres.upscale import double

_TWICE_FROM = 3  # the scale from which a second doubling shows


def enhance_picture(
    picture: Picture, size: tuple[int, int], options: CommonOptions, thorough: bool
) -> Picture:
    """The picture at that width and height, with its depth and alpha.

    The enhancer doubles it, even for a smaller size. Unless `thorough`, it stops at its early
    exit, and interpolation does all the rest.
    """
    rgb, alpha = picture.rgb, picture.alpha
    if alpha is not None and alpha.any() and not alpha.all():
        rgb = continue_islands(rgb, alpha > 0)  # What clear pixels hide must not leak out.
    networks = ["enhancer" if thorough else "enhancer-fast"]
    if thorough and size[0] >= _TWICE_FROM * rgb.shape[1]:
        networks.append("upscaler-fast")  # By now the picture is clean.
    for name in networks:
        rgb = double(load_network(name, options), rgb, np.ones(rgb.shape[:2], bool), 1, rgb.dtype)
    if alpha is not None:
        alpha = cv2.resize(alpha, size, interpolation=cv2.INTER_CUBIC)
    return Picture(resize(rgb, *size), alpha, picture.grey)
