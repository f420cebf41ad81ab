"""Our restorer: diffusion super-resolution of one face, guided by the appearance model.

The estimator predicts the mean portrait and how far the truth may lie from it. The appearance
model says whose face that could be, and the blender puts that face in. Only the remainder is
diffused, which is why a few steps are enough.
"""

from dataclasses import dataclass
from functools import partial
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Rgb8, RgbFloat
from closeup.face.morphable.model import IBUG_LANDMARKS
from closeup.face.network_inputs import PORTRAIT_SIZE, render_strength
from closeup.face.restoration.colour import supported_irises
from closeup.face.restoration.diffusion import sample, sampling_levels
from closeup.face.restoration.estimate import estimate_portrait, unflipped
from closeup.face.restoration.guides import Render, draw_renders, legible_resolution
from closeup.face.restoration.protocol import FaceCrop
from closeup.geometry.parallel import ahead
from closeup.imaging.resample import resize
from closeup.networks.runner import Network, load_network, open_network
from closeup.options.face import PortraitOptions

type Planes = Annotated[Floats, "1 C H W"]


@dataclass(frozen=True)
class DiffusionRestorer:
    """Our own restorer. At a fidelity of 1 it has only one candidate."""

    options: PortraitOptions

    def __call__(self, crop: FaceCrop, count: int) -> list[Rgb8]:
        # Quarter turns keep the pixel grid, and the networks have learned what roll is left.
        turns = round(crop.prediction.guess.angles[2] / 90)
        portraits = self._draw(crop.turned(-turns), count)
        return [np.ascontiguousarray(np.rot90(portrait, turns)) for portrait in portraits]

    def _draw(self, crop: FaceCrop, count: int) -> list[Rgb8]:
        options = self.options
        estimate = estimate_portrait(crop.pixels, options)
        resolution, seen = len(estimate.small), crop.prediction_at(PORTRAIT_SIZE)

        def finish(portrait: RgbFloat) -> Rgb8:
            pupils, millimetre = seen.points[IBUG_LANDMARKS:][:2], seen.guess.scale / 1000
            return estimate.finish(supported_irises(portrait, pupils, millimetre, resolution))

        if options.fidelity == 1 or not estimate.need:
            return [finish(estimate.mean)]
        denoiser = load_network("restorer-denoiser", options)
        # A blender works only on the features of the estimator that it was trained with, and
        # weights of format 1 have none.
        path = denoiser.path.with_name("restorer-blender.onnx")
        guided = path.exists() and render_strength(resolution) > 0
        blender = open_network(path, options.device) if guided else None
        renders = draw_renders(crop, estimate, count, options) if blender else []

        legible = legible_resolution(crop, resolution) if blender else resolution
        # Half of the drawn face would leave half of the estimate's blobs, so it fades out last.
        face_share = min(1, 2 * (1 - options.fidelity))

        def draw(number: int) -> Rgb8:
            side = number % len(estimate.flips)
            flip = estimate.flips[side]
            given = {name: each[side : side + 1] for name, each in estimate.outputs.items()}
            if blender:
                given = _blended(blender, given, renders[number], flip)
            residual = sample(
                partial(_denoise, denoiser, given["features"]),
                given["mean"].shape,
                sampling_levels(options.steps),
                np.random.default_rng([options.seed, number]),
            )
            face = _finer_than(unflipped(given["mean"][0], flip) - estimate.mean, legible)
            detail = _finer_than(unflipped((given["spread"] * residual)[0], flip), resolution)
            return finish(estimate.mean + face_share * face + (1 - options.fidelity) * detail)

        return list(ahead(draw, range(count)))


def _blended(
    blender: Network, given: dict[str, Planes], render: Render, flip: int
) -> dict[str, Planes]:
    outputs = blender(**given, render=render[None, ..., ::flip])
    return {name: outputs[f"blended_{name}"] for name in given}


def _denoise(network: Network, features: Planes, noisy: Planes, alpha_bar: float) -> Planes:
    return network(noisy=noisy, alpha_bar=np.array([alpha_bar]), features=features)["clean"]


def _finer_than(detail: RgbFloat, resolution: int) -> RgbFloat:
    """Invented detail without the broad part of it, which would contradict the input."""
    size = min(resolution, PORTRAIT_SIZE // 2)
    seen = cv2.GaussianBlur(resize(detail, size, size), (0, 0), 0.7)
    return detail - resize(seen, PORTRAIT_SIZE, PORTRAIT_SIZE)
