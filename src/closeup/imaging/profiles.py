"""From a file's own colour space to sRGB."""

from functools import lru_cache

import imagecodecs
import numpy as np

from closeup.arrays import Layers, Rgb

_SPACES = {1: "gray", 3: "rgb", 4: "cmyk"}
_RELATIVE_COLORIMETRIC = 1
_BLACK_POINT_COMPENSATION = 0x2000


def to_srgb(colour: Layers, profile: bytes | None) -> Rgb:
    """Grey, RGB or CMYK, in an ICC profile's space, as sRGB at the same depth."""
    channels = colour.shape[2]
    if profile and _changes_colours(profile, channels):
        converted = _transform(colour, profile)
        return np.repeat(converted[..., 1:2], 3, axis=2) if channels == 1 else converted
    if channels == 4:
        top = np.iinfo(colour.dtype).max
        paper = top - colour
        return (paper[..., :3].astype(np.uint32) * paper[..., 3:] // top).astype(colour.dtype)
    return np.repeat(colour, 3, axis=2) if channels == 1 else colour


@lru_cache(maxsize=16)
def _changes_colours(profile: bytes, channels: int) -> bool:
    """Told by trial, since sRGB comes in many profiles and their names cannot be trusted."""
    probe = np.random.default_rng(0).integers(0, 256, (16, 32, channels), dtype=np.uint8)
    try:
        converted = _transform(probe, profile)
    except imagecodecs.CmsError:
        return False  # Viewers, too, ignore a profile that is damaged or is for another space.
    return channels == 4 or bool(np.abs(converted.astype(int) - probe).max() > 1)


def _transform(colour: Layers, profile: bytes) -> Rgb:
    channels = colour.shape[2]
    return imagecodecs.cms_transform(
        colour[..., 0] if channels == 1 else colour,
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=_SPACES[channels],
        outcolorspace="rgb",
        intent=_RELATIVE_COLORIMETRIC,
        flags=_BLACK_POINT_COMPENSATION,
    )
