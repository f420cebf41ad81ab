"""How well an atlas predicts a camera's picture."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from closeup.arrays import Mask, Plane, RgbFloat
from closeup.geometry.bake import View
from closeup.geometry.mesh import Mesh
from closeup.geometry.render import render
from closeup.imaging.filters import blur, grey
from closeup.imaging.flow import dense_flow, warp
from closeup.imaging.pictures import to_float

_FLOW_SIGMA = 3.0  # pixels
_EROSION = np.ones((5, 5), np.uint8)


@dataclass(frozen=True)
class Prediction:
    """A render into a camera, before that camera's own backdrop."""

    picture: RgbFloat
    truth: RgbFloat
    scored: Mask  # inside both the mesh's outline and the mask, and clear of their edges

    @staticmethod
    def of(mesh: Mesh, atlases: Sequence[RgbFloat], view: View) -> Prediction:
        return Prediction.over(*render(mesh, atlases, view.camera, supersample=2), view)

    @staticmethod
    def over(colour: RgbFloat, alpha: Plane, view: View) -> Prediction:
        truth = to_float(view.picture)
        inside = (alpha > 0.99) if view.mask is None else (alpha > 0.99) & view.mask
        scored = cv2.erode(inside.view(np.uint8), _EROSION).view(bool)
        return Prediction(colour.clip(0, 1) + (1 - alpha[..., None]) * truth, truth, scored)

    def aligned_psnr(self) -> float:
        """RGB PSNR in dB, after smooth flow and a gain a channel.

        No atlas can undo the mesh's parallax in a new camera, nor know that camera's exposure.
        """
        flow = blur(dense_flow(grey(self.truth), grey(self.picture), finest=1), _FLOW_SIGMA)
        ours, truth = (
            warp(self.picture, flow, cv2.INTER_LINEAR)[self.scored],
            self.truth[self.scored],
        )
        gain = np.sum(ours * truth, 0, float) / (np.sum(ours * ours, 0, float) + 1e-9)
        return float(-10 * np.log10(np.mean((ours * gain - truth) ** 2) + 1e-7))
