"""Pairing frames or renders with the stills that show the same side of the performer."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Mask, Plane, RgbFloat
from closeup.capture.matching.layout import densepose_map, layout_pixels, partial_map, similarity
from closeup.capture.matching.shots import Shot
from closeup.imaging.filters import blur, grey, masked_blur
from closeup.imaging.flow import dense_flow, warp
from closeup.imaging.resample import resize

_SHORTLIST = 4
_CLOSER_FRAMINGS = (0.2, 0.28, 0.38, 0.5, 0.63, 0.78)  # shares of the performer's height


@dataclass(frozen=True)
class Couple:
    """A frame or render, and a still laid over it by dense flow."""

    shot: Shot
    still: Shot
    ssim: float  # of their partial maps
    overlay: RgbFloat  # the still at the shot's pixels
    inside: Mask  # where both show the performer
    match: Plane  # their local correlation, near 1 where the flow holds

    @property
    def agreement(self) -> float:
        """The mean correlation over the shot: 0.3 by chance, and 0.5 or more for a true pair."""
        return float(np.sum(self.match * self.inside) / self.shot.core.sum())


def still_for_each_shot(shots: Sequence[Shot], stills: Sequence[Shot]) -> list[Couple]:
    """The paper's couples: each frame with the still whose partial map is most like its own."""
    scores = _similarities(shots, stills)
    return [
        _best([(shot, still, score) for still, score in zip(stills, row, strict=True)])
        for shot, row in zip(shots, scores, strict=True)
    ]


def shot_for_each_still(shots: Sequence[Shot], stills: Sequence[Shot]) -> list[Couple]:
    """Each still with its best shot, so that a side no still shows is in no couple."""
    closer = []
    if any(still.partial for still in stills):
        closer = [top for shot in shots for share in _CLOSER_FRAMINGS if (top := shot.top(share))]
    candidates = [*shots, *closer]
    couples = []
    for still, column in zip(stills, _similarities(candidates, stills).T, strict=True):
        allowed = candidates if still.partial else shots
        couples.append(_best([(shot, still, column[i]) for i, shot in enumerate(allowed)]))
    return couples


def overlay(shot: Shot, still: Shot, ssim: float) -> Couple:
    """Lay the still over the shot: row by row through the layout, then by dense flow."""
    height, width = shot.mask.shape
    size = max(1, round(still.mask.shape[1] * height / len(still.mask))), height
    layers = np.dstack([resize(still.rgb, *size), resize(still.core.astype(np.float32), *size)])
    ours, theirs = (
        layout_pixels(m) for m in (shot.mask, layers[..., 3] >= layers[..., 3].max() / 2)
    )
    start = np.zeros((height, width, 2), np.float32)
    for axis, shifts in enumerate(np.median(theirs - ours, axis=1).T):
        by_row = np.interp(np.arange(height), ours[:, 0, 1], shifts)
        start[..., axis] = blur(by_row[:, None], height / 16)
    fixed = _for_flow(shot.rgb, shot.core)
    moving = _for_flow(layers[..., :3], layers[..., 3] > 0.5)
    flow = dense_flow(*np.sqrt([fixed, warp(moving, start, cv2.INTER_LINEAR)]), quick=True)
    moved = warp(
        np.pad(layers, ((0, 1), (0, 1), (0, 0))), flow + warp(start, flow), cv2.INTER_LINEAR
    )
    rgb, inside = np.ascontiguousarray(moved[..., :3]), shot.core & (moved[..., 3] > 0.9)
    return Couple(shot, still, ssim, rgb, inside, _local_correlation(shot.rgb, rgb, inside))


def best_similarity(shots: Sequence[Shot], stills: Sequence[Shot]) -> float:
    """How well the stills are explained: the mean SSIM of each with its best shot."""
    return float(_similarities(shots, stills).max(axis=0).mean()) if shots else 0.0


def _similarities(
    shots: Sequence[Shot], stills: Sequence[Shot]
) -> Annotated[Floats, "shots stills"]:
    has_iuv = all(shot.iuv is not None for shot in (*shots, *stills))
    to_map = densepose_map if has_iuv else partial_map
    still_maps = [to_map(still) for still in stills]
    return np.array([[similarity(a, b) for b in still_maps] for a in map(to_map, shots)])


def _best(candidates: list[tuple[Shot, Shot, float]]) -> Couple:
    """SSIM makes the shortlist, and the flow settles near ties such as front against back."""
    shortlist = sorted(candidates, key=lambda candidate: -candidate[2])[:_SHORTLIST]
    couples = [overlay(shot, still, float(ssim)) for shot, still, ssim in shortlist]
    return max(couples, key=lambda couple: couple.ssim + couple.agreement)


def _for_flow(rgb: RgbFloat, mask: Mask) -> Plane:
    """Grey by rank, which no tone curve changes, on a black ground."""
    luma = masked_blur(grey(np.ascontiguousarray(rgb)), mask, 0.7)
    ranks = np.linspace(0, 1, 17)
    levels = np.quantile(luma[mask], ranks) if mask.any() else ranks
    return (mask * (0.25 + 0.75 * np.interp(luma, levels, ranks)) ** 2).astype(np.float32)


def _local_correlation(a: RgbFloat, b: RgbFloat, inside: Mask) -> Plane:
    x, y = (masked_blur(np.sqrt(np.maximum(grey(p), 0)), inside, 1.0) for p in (a, b))
    x, y = x - masked_blur(x, inside, 5), y - masked_blur(y, inside, 5)
    xy, xx, yy = (masked_blur(product, inside, 5) for product in (x * y, x * x, y * y))
    return xy / np.sqrt((xx + 0.002**2) * (yy + 0.002**2))
