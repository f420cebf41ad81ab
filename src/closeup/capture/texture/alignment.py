"""Warping each view until it agrees with the others, after Zhou and Koltun (2014).

They fit a lattice of control points by Gauss-Newton. Smoothed dense flow needs only two rounds.
"""

from dataclasses import replace

import cv2
import numpy as np

from closeup.arrays import RgbFloat
from closeup.capture.texture.consensus import Consensus, Draft
from closeup.geometry.parallel import ahead
from closeup.geometry.render import look_up
from closeup.imaging.filters import grey, masked_blur
from closeup.imaging.flow import dense_flow, warp
from closeup.imaging.pictures import to_float

_ROUNDS = 2
_SMOOTHNESS = 1 / 170  # the flow's sigma, as a share of the performer's size: about 1 cm
_FARTHEST = 0.02  # of the performer's size, in one round


def align(consensus: Consensus) -> Consensus:
    """The first round goes to the take's own atlases, if any, whose finest detail is kept."""
    mesh = consensus.retexturer.mesh
    for step in range(_ROUNDS):
        if consensus.atlases and not step:
            rasters = (draft.visibility.raster for draft in consensus.drafts)
            targets = [look_up(mesh, consensus.atlases, raster) for raster in rasters]
        else:
            targets = [render[..., :3] for render in consensus.renders(power=2)]
        pairs = zip(consensus.drafts, targets, strict=True)
        consensus = replace(consensus, drafts=list(ahead(lambda pair: _moved(*pair), pairs)))
    return consensus


def _moved(draft: Draft, target: RgbFloat) -> Draft:
    weight = draft.visibility.weight * draft.weight
    moving = grey(draft.picture)
    # Near outlines the view is its own target, or the backdrop would drag the flow.
    fixed = moving + np.minimum(8 * weight, 1) * (grey(target) - moving)
    flow = dense_flow(fixed, moving, finest=int(draft.size > 480), quick=True)
    near = cv2.magnitude(*cv2.split(flow)) < max(2, _FARTHEST * draft.size)
    sigma = max(2, _SMOOTHNESS * draft.size)
    flow = masked_blur(flow * near[..., None], weight * near + 1e-3, sigma, shrink=2)
    flow = flow if draft.flow is None else flow + draft.flow
    return replace(draft, flow=flow, picture=warp(to_float(draft.view.picture), flow))
