"""Diffusion super-resolution of one face crop.

The estimator predicts the mean portrait and how far the truth may lie from it. Only that
remainder is diffused, which is why a few steps are enough.
"""

from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Rgb8
from closeup.face.network_inputs import PORTRAIT_SIZE, restorer_guide
from closeup.face.restoration.diffusion import sample, sampling_levels
from closeup.face.restoration.protocol import FaceCrop, portrait_size
from closeup.geometry.parallel import ahead
from closeup.imaging.pictures import to_uint8
from closeup.imaging.resample import resize
from closeup.networks.runner import Network, load_network
from closeup.options.face import PortraitOptions
from closeup.options.face_presets import FACE_PRESETS


@dataclass(frozen=True)
class DiffusionRestorer:
    """Our own restorer."""

    options: PortraitOptions

    def __call__(self, crop: FaceCrop, count: int) -> list[Rgb8]:
        return draw_portraits(crop.pixels, self.options, count)


def draw_portraits(
    small: NDArray[np.float32], options: PortraitOptions, count: int
) -> list[NDArray[np.uint8]]:
    """So many restorations of a square crop. At a fidelity of 1 there is only one."""
    enlarged, guide = resize(small, PORTRAIT_SIZE, PORTRAIT_SIZE), restorer_guide(len(small))
    # The face and its mirror image are restored apart, since their errors partly cancel.
    flips = [1, -1] if FACE_PRESETS[options.quality].self_ensemble else [1]
    estimates = load_network("restorer", options)(
        enlarged=np.stack([enlarged[:, ::flip].transpose(2, 0, 1) for flip in flips]),
        guide=np.stack([guide.transpose(2, 0, 1)] * len(flips)),
    )
    means = [_upright(mean, flip) for mean, flip in zip(estimates["mean"], flips, strict=True)]
    mean = np.mean(means, axis=0)
    finish = partial(_finish, small, enlarged, _need(len(small), mean - enlarged))
    if options.fidelity == 1:
        return [finish(mean)]

    denoiser = load_network("restorer-denoiser", options)

    def draw(number: int) -> NDArray[np.uint8]:
        side = number % len(flips)
        (residual,) = sample(
            partial(_denoise, denoiser, estimates["features"][side : side + 1]),
            (1, 3, PORTRAIT_SIZE, PORTRAIT_SIZE),
            sampling_levels(options.steps),
            np.random.default_rng([options.seed, number]),
        )
        drawn = means[side] + _upright(estimates["spread"][side] * residual, flips[side])
        detail = _unseen_by_the_camera(drawn - mean, len(small))
        return finish(mean + (1 - options.fidelity) * detail)

    return list(ahead(draw, range(count)))


def _denoise(network: Network, features: NDArray, noisy: NDArray, alpha_bar: float) -> NDArray:
    return network(noisy=noisy, alpha_bar=np.array([alpha_bar]), features=features)["clean"]


def _upright(planes: NDArray[np.float32], flip: int) -> NDArray[np.float32]:
    picture = cv2.merge(list(planes))
    return np.asarray(picture if flip == 1 else cv2.flip(picture, 1))


def _unseen_by_the_camera(detail: NDArray[np.float32], size: int) -> NDArray[np.float32]:
    """Invented detail without the broad part of it, which would contradict the input."""
    size = min(size, PORTRAIT_SIZE // 2)
    seen = cv2.GaussianBlur(resize(detail, size, size), (0, 0), 0.7)
    return detail - resize(seen, PORTRAIT_SIZE, PORTRAIT_SIZE)


def _need(size: int, correction: NDArray[np.float32]) -> float:
    """1, falling to 0 for a large crop in which the estimator finds next to nothing to correct."""
    levels = 255 * float(np.sqrt(np.mean(correction**2)))
    return float(np.clip(max((224 - size) / 64, (levels - 1.5) / 1.5), 0, 1))


def _finish(small: NDArray, enlarged: NDArray, need: float, portrait: NDArray) -> NDArray[np.uint8]:
    """The portrait as a change to the crop, so that whatever finer detail that has is kept."""
    size = portrait_size(len(small))
    base = enlarged if size == PORTRAIT_SIZE else resize(small, size, size)
    change = need * resize(portrait - enlarged, size, size)
    if not np.ptp(small[::4, ::4], axis=2).any():  # black and white stays so
        change = cv2.cvtColor(change, cv2.COLOR_RGB2GRAY)[..., None]
    return to_uint8(base + change)
