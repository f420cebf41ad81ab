"""Weighing down the parts of a view that do not show the performer's own colour."""

from dataclasses import replace
from typing import Annotated

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter

from closeup.arrays import Floats, Mask, Plane, RgbFloat
from closeup.capture.texture.consensus import Consensus, Draft
from closeup.geometry.parallel import ahead
from closeup.imaging.filters import blur

_ROUNDS = 3
_TOLERANCE = 0.08, 0.25  # the least and the most, in sRGB, whatever the views' usual disagreement
_HIGHLIGHT = 4.0  # A highlight adds white, so what all three channels have gained counts more.
_WHITEST = 0.06  # Any more would side with dark things that stand before a bright performer.
_REACH = 0.05  # of the performer's size
_FEW_VIEWS = 4  # With no more than these, most of the surface is in only two.
_BINS = 20  # for each channel of a colour histogram
_FRINGE = 0.03  # of the performer's size: how far inside its outline the backdrop may reach


def reject_outliers(consensus: Consensus) -> Consensus:
    """Highlights, and things before the performer in one view, lose to the other views.

    This is the photo-consistency check of Waechter et al. (2014), as reweighted least squares with
    Geman and McClure's loss.
    """
    start, inliers = consensus.drafts, list[Plane]()
    # Two views cannot outvote each other. The one that is nearer an edge is likelier to be wrong.
    few = len(start) <= _FEW_VIEWS
    clear = list(ahead(_clearance, start)) if few else [np.ones_like(d.weight) for d in start]
    voters = _weighted(consensus, clear)
    renders = voters.renders(power=1)
    totals = [render[..., 3].copy() for render in renders]
    tolerance = None
    for _ in range(_ROUNDS):
        misfits = list(ahead(lambda pair: _misfit(*pair), zip(start, renders, strict=True)))
        if tolerance is None:
            seen = [m[d.visibility.weight > 0.5][::7] for m, d in zip(misfits, start, strict=True)]
            usual = np.sqrt(np.median(np.concatenate([*seen, [0]])))
            tolerance = float(np.clip(7 * usual, *_TOLERANCE))
        inliers = [
            1 / (1 + m / (c * tolerance**2)) ** 2 for m, c in zip(misfits, clear, strict=True)
        ]
        renders = _weighted(voters, inliers).renders(power=1)
    # Where every view disagrees with the rest, the least wrong is still better than no view.
    left = [blur((r[..., 3] + 1e-3) / (t + 1e-3), 2) for r, t in zip(renders, totals, strict=True)]
    return _weighted(consensus, [np.minimum(a / b, 1) for a, b in zip(inliers, left, strict=True)])


def reject_backdrop(consensus: Consensus) -> Consensus:
    """Where the mesh or the mask is too fat, its fringe has the backdrop's colours."""
    return _weighted(consensus, list(ahead(_not_backdrop, consensus.drafts)))


def _weighted(consensus: Consensus, weights: list[Plane]) -> Consensus:
    pairs = zip(consensus.drafts, weights, strict=True)
    return replace(consensus, drafts=[replace(d, weight=d.weight * w) for d, w in pairs])


def _clearance(draft: Draft) -> Plane:
    """Near 0 where a mesh that is a little off shows something else, and 1 well away from there.

    That is just behind an occluding edge, and just inside the outline.
    """
    raster, reach = draft.visibility.raster, _REACH * draft.size
    nearest = cv2.erode(raster.depth, np.ones((2 * round(reach) + 1,) * 2, np.uint8))
    behind = raster.depth / np.float32(1 + 2 * reach / draft.view.camera.focal) > nearest
    edge, outline = (
        cv2.distanceTransform(clear.view(np.uint8), cv2.DIST_L2, 3) / np.float32(reach)
        for clear in (draft.visibility.weight > 0, raster.covered)
    )
    return blur(np.clip(np.minimum(np.where(behind, edge, 1), 2 * outline), 0.25, 1) ** 2, 1)


def _misfit(draft: Draft, render: RgbFloat) -> Plane:
    """The squared difference from the consensus, blurred so that a slight shift counts little."""
    height, width = draft.weight.shape
    seen = (draft.visibility.weight > 0) & (render[..., 3] > 0)
    difference = cv2.subtract(draft.picture, cv2.cvtColor(render, cv2.COLOR_RGBA2RGB))
    difference = cv2.copyTo(difference, seen.view(np.uint8))
    half = max(1, width // 2), max(1, height // 2)
    difference = blur(cv2.resize(difference, half, interpolation=cv2.INTER_AREA), draft.size / 700)
    squares = cv2.transform(difference * difference, np.full((1, 3), 1 / 3))
    squares += _HIGHLIGHT * np.minimum.reduce(cv2.split(difference)).clip(0, _WHITEST) ** 2
    return cv2.resize(blur(squares, max(0.7, draft.size / 600)), (width, height))


def _not_backdrop(draft: Draft) -> Plane:
    """Bayes's rule on two colour histograms, with a prior that fades away from the outline."""
    covered, mask = draft.visibility.raster.covered, draft.view.mask
    inside = covered if mask is None else covered & mask
    outside = ~covered if mask is None else ~mask
    reach = _FRINGE * draft.size
    depth, away = (
        cv2.distanceTransform(part.view(np.uint8), cv2.DIST_L2, 3) for part in (inside, ~inside)
    )
    ring, core = outside & (away > 1) & (away < 2 * reach), depth > 0.6 * reach
    if min(ring.sum(), core.sum()) < 50:
        return np.ones_like(depth)
    levels = (np.sqrt(np.clip(draft.picture, 0, 0.999)) * _BINS).astype(np.int32)
    cells = (levels[..., 0] * _BINS + levels[..., 1]) * _BINS + levels[..., 2]

    def histogram(part: Mask) -> Annotated[Floats, "bins"]:
        counts = np.bincount(cells[part], minlength=_BINS**3) / part.sum()
        return gaussian_filter(counts.reshape((_BINS,) * 3), 0.5).ravel()

    odds = (histogram(ring) / (histogram(core) + 1e-4)).astype(np.float32)[cells]
    odds *= 0.5 * np.clip(1 - depth / (2 * reach), 0, 1) ** 2
    return blur(cv2.erode(1 / (1 + odds * odds), np.ones((3, 3), np.uint8)), 1)
