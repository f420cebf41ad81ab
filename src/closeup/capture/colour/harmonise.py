"""Bringing all cameras to one response, by the surface points that they see in common."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from closeup.capture.colour.response import Response, ResponseFit, unclipped
from closeup.capture.surface import SurfacePoints, sample
from closeup.geometry.visibility import Visibility
from closeup.imaging.filters import blur, grey, masked_blur

EVIDENCE = 400
_ROUNDS = 15
_LEAST_POINTS = 30
_PATCHES_ACROSS = 250  # the blur's sigma, as a share of the performer's size: about 7 mm


@dataclass(frozen=True)
class Observed:
    """What one camera, or the take's own atlas, says of each surface point."""

    colours: NDArray  # (N, 3)
    weight: NDArray  # (N,), 0 where it says nothing

    @staticmethod
    def join(parts: Sequence[Observed]) -> Observed:
        """The points of several frames, one after another."""
        return Observed(
            *(np.concatenate(c) for c in zip(*((p.colours, p.weight) for p in parts), strict=True))
        )


def observe(
    points: SurfacePoints, visibility: Visibility, picture: NDArray[np.float32]
) -> Observed:
    """The colour round each point. Flat patches count most: a slight misfit cannot change them."""
    sigma = max(1.0, max(visibility.weight.shape) / _PATCHES_ACROSS)
    luma = grey(picture)
    variance = np.maximum(blur(luma**2, sigma) - blur(luma, sigma) ** 2, 0)
    pixels, quality = points.seen_in(visibility)
    colours = sample(masked_blur(picture, visibility.weight > 0, sigma), pixels)
    flatness = 1 / (1 + sample(variance, pixels)[:, 0] / 0.04**2)
    return Observed(colours, quality**2 * flatness * unclipped(colours))


def harmonise(cameras: Sequence[Observed]) -> tuple[list[Response], Observed]:
    """A map for each camera into the cameras' mean response, and the points' colours in it."""
    weights = np.stack([camera.weight for camera in cameras])
    total = weights.sum(axis=0)
    # A pair is as good as the weaker of its two sides.
    paired = weights * (total - weights) / np.maximum(total, 1e-9)
    shared = {i: w > 0.01 for i, w in enumerate(paired) if (w > 0.01).sum() >= _LEAST_POINTS}
    fits = {i: ResponseFit(cameras[i].colours[used], EVIDENCE) for i, used in shared.items()}
    mapped = np.stack([camera.colours for camera in cameras]).astype(np.float64)

    def consensus() -> NDArray:
        return np.einsum("cn,cnk->nk", weights, mapped) / np.maximum(total, 1e-9)[:, None]

    raw = consensus()
    for _ in range(_ROUNDS if fits else 0):
        target = _anchor(consensus(), raw, total)
        for index, fit in fits.items():
            fit.step(target[shared[index]], paired[index, shared[index]])
            mapped[index, shared[index]] = fit.mapped
    responses = [fits[i].response if i in fits else Response() for i in range(len(cameras))]
    mapped = np.stack([r(camera.colours) for r, camera in zip(responses, cameras, strict=True)])
    return responses, Observed(consensus(), total)


def _anchor(consensus: NDArray, raw: NDArray, weight: NDArray) -> NDArray:
    """Cameras would agree best on a flat grey; hold the mean and spread of brightness and hue."""

    def moments(colours: NDArray) -> tuple[NDArray, NDArray]:
        covariance = np.cov(colours.T, aweights=weight) + 0.03**2 * np.eye(3)
        variances, axes = np.linalg.eigh(covariance)
        return np.average(colours, axis=0, weights=weight), axes * np.sqrt(variances) @ axes.T

    (mean, spread), (raw_mean, raw_spread) = moments(consensus), moments(raw)
    return (consensus - mean) @ np.linalg.solve(spread, raw_spread) + raw_mean
