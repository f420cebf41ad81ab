"""The upscaler's network, trained on photos as cameras and codecs leave them."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from closeup.options.train import TrainOptions
from closeup.training.augment.colour import recolour, to_8_bits
from closeup.training.augment.degrade import add_noise, compress
from closeup.training.augment.resample import BICUBIC, BILINEAR, BOX, LANCZOS, shrink
from closeup.training.data.photos import Photo
from closeup.training.upscaler.recipe import UpscalerRecipe

# Lenses are softer than bicubic, and pictures for the web are sharper.
_FILTERS = [BICUBIC, BICUBIC, BOX, BILINEAR, BILINEAR, LANCZOS]
_DEFOCUSED = 0.2  # of the patches
_NOISY = 0.6
_FLAWLESS = 0.06


class EnhancerRecipe(UpscalerRecipe):
    """Doubles a picture and takes out its noise and JPEG artefacts, but not its defocus."""

    name = "enhancer"

    def files(self) -> list[str]:
        return ["enhancer.onnx", "enhancer-fast.onnx"]

    def pair(self, large: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        count = len(large)
        # The truth is blurred too, so that the network learns to clean defocus and to keep it.
        sigmas = rng.uniform(1, 5, count) * (rng.random(count) < _DEFOCUSED)
        large = _gaussian(recolour(large, rng), self.tensor(sigmas))
        sizes = np.full(count, large.shape[-1] // 2)
        clean = to_8_bits(shrink(large, sizes, rng.choice(_FILTERS, count)))
        chance = self.tensor(rng.random((count, 1, 1, 1)))
        small = compress(torch.where(chance < _NOISY, add_noise(clean, rng), clean), rng)
        return torch.where(chance > 1 - _FLAWLESS, clean, small), large


def _gaussian(pictures: Tensor, sigmas: Tensor) -> Tensor:
    """Square pictures, each blurred by its own deviation in pixels."""
    steps = torch.arange(pictures.shape[-1], device=pictures.device)
    spans = (steps - steps[:, None]) / sigmas.clamp(min=0.01)[:, None, None, None]
    weights = torch.softmax(-0.5 * spans.square().clamp(max=100), dim=-1)
    return weights @ pictures @ weights.mT


def build(photos: Sequence[Photo], options: TrainOptions) -> EnhancerRecipe:
    """The recipe for any sharp pictures."""
    return EnhancerRecipe(options).learning_from(photos)
