"""The colour that a camera gives to points on the surface."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from closeup.arrays import Points3, RgbFloat, Vector
from closeup.capture.colour.response import unclipped
from closeup.capture.surface import SurfacePoints, sample
from closeup.geometry.visibility import Visibility
from closeup.imaging.filters import blur, grey, masked_blur

_PATCHES_ACROSS = 250  # the blur's sigma, as a share of the performer's size: about 7 mm


@dataclass(frozen=True)
class Observed:
    """What one camera, or the take's own atlas, says of each surface point."""

    colours: Points3
    weight: Vector  # 0 where it says nothing

    @staticmethod
    def join(parts: Sequence[Observed]) -> Observed:
        """The points of several frames, one after another."""
        return Observed(
            *(np.concatenate(c) for c in zip(*((p.colours, p.weight) for p in parts), strict=True))
        )


def observe(points: SurfacePoints, visibility: Visibility, picture: RgbFloat) -> Observed:
    """The colour round each point. Flat patches count most: a slight misfit cannot change them."""
    sigma = max(1.0, max(visibility.weight.shape) / _PATCHES_ACROSS)
    luma = grey(picture)
    variance = np.maximum(blur(luma**2, sigma) - blur(luma, sigma) ** 2, 0)
    pixels, quality = points.seen_in(visibility)
    colours = sample(masked_blur(picture, visibility.weight > 0, sigma), pixels)
    flatness = 1 / (1 + sample(variance, pixels)[:, 0] / 0.04**2)
    return Observed(colours, quality**2 * flatness * unclipped(colours))
