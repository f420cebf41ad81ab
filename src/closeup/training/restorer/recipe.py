"""Training the restorer on faces that are degraded afresh for every step."""

from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from closeup.face.crop import cut
from closeup.face.restoration.diffusion import draw_alpha_bars, sample, sampling_levels
from closeup.face.restoration.protocol import PORTRAIT_SIZE
from closeup.face.restoration.sampler import GUIDE_SIZE, restorer_inputs
from closeup.imaging.pictures import to_float
from closeup.options.face import PortraitOptions
from closeup.training import backbone
from closeup.training.crops import crop_width, random_framing
from closeup.training.degrade import degrade, recolour
from closeup.training.export import export_onnx, load_onnx_weights
from closeup.training.photos import Photo, split
from closeup.training.realism import Realism
from closeup.training.recipe import Recipe, Validation, contact_sheet
from closeup.training.restorer_network import FEATURES, Restorer

_SHARP_CROP = 230  # pixels across; a smaller crop is a true picture only at half the size
_SOFT_CROP = 110
_FAITHFULNESS = 2.5  # against the detail's losses, which pull on the same features
_STRIDE = 8  # of the parts, in portrait pixels
# Mostly windows on the face: more faces for the same work. Whole portraits teach the borders.
_WINDOWS = (128, 128, 128, 160, 160, 160, 192, 256)


class RestorerRecipe(Recipe):
    """The estimate learns by squared error; the detail by diffusion, perception and a critic."""

    name = "restorer"
    batch = 8
    learning_rate = 1.2e-3
    backbones = f"{backbone.CREDIT}: in the losses, and by way of the reconstructor's features."
    model: Restorer

    def __init__(self, photos: list[Photo], reconstructor: Path, detail: bool = True) -> None:
        self.model, self.reconstructor = Restorer(), reconstructor
        self.realism = Realism() if detail else None
        self.flags = "" if detail else " --no-detail"
        sharp = [photo for photo in photos if crop_width(photo) >= _SHARP_CROP]
        self.sharp, self.held_out = split(sharp, f"faces in crops of {_SHARP_CROP} px or more")
        self.soft = [
            photo
            for photo in photos
            if _SOFT_CROP <= crop_width(photo) < _SHARP_CROP and not photo.held_out
        ]
        # Ten views of one sitter count for less than ten people.
        _, person, views = np.unique(
            [photo.person for photo in self.sharp], return_inverse=True, return_counts=True
        )
        self.chances = views[person] ** -0.4 / (views[person] ** -0.4).sum()

    def start_afresh(self) -> None:
        load_onnx_weights(self.model.estimator.parts, [self.reconstructor])

    def aids(self) -> nn.Module:
        return self.realism or super().aids()

    def files(self) -> list[str]:
        return ["restorer.onnx", "restorer-denoiser.onnx"]

    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        if self.soft and rng.random() < (0.15 if self.realism else 0.35):
            return self._soft_losses(rng)
        photos = [self.sharp[i] for i in rng.choice(len(self.sharp), self.batch, p=self.chances)]
        sizes = [_draw_size(rng) for _ in photos]
        truth, *inputs = self._examples(photos, sizes, rng, int(rng.choice(_WINDOWS)))
        mean, spread, features = self.model.estimator(*inputs)
        error = truth - mean.detach()
        power = error.square().mean(1, keepdim=True)
        losses = {
            "estimate": _FAITHFULNESS * _log_error(mean, truth),
            # The likelihood of a heavy-tailed error, so that a few outliers do not set the spread.
            "spread": 0.1 * (spread.log() + 3 * torch.log1p(power / (4 * spread**2))).mean(),
        }
        if self.realism:
            losses |= self._detail_losses(truth, mean.detach(), spread.detach(), features, rng)
        return losses

    def _soft_losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        photos = [self.soft[i] for i in rng.integers(len(self.soft), size=self.batch)]
        sizes = [int(rng.integers(16, 45)) for _ in photos]
        truth, *inputs = self._examples(photos, sizes, rng, int(rng.choice(_WINDOWS)))
        mean, *_ = self.model.estimator(*inputs)
        return {
            "soft": _FAITHFULNESS
            * _log_error(*(functional.avg_pool2d(each, 2) for each in (mean, truth)))
        }

    def _detail_losses(
        self,
        truth: Tensor,
        mean: Tensor,
        spread: Tensor,
        features: Tensor,
        rng: np.random.Generator,
    ) -> dict[str, Tensor]:
        assert self.realism
        residual = ((truth - mean) / spread).clamp(-6, 6)
        alpha_bar = torch.from_numpy(draw_alpha_bars(len(truth), rng)).float().to(self.device)
        signal = alpha_bar[:, None, None, None]
        noisy = signal.sqrt() * residual + (1 - signal).sqrt() * torch.randn_like(residual)  # 3.3
        clean = self.model.denoiser(noisy, alpha_bar, features)
        # A shifted window hides the backbone's stride, which would otherwise print a grid.
        side = min(truth.shape[-1] - 16, 144)
        top, left = (truth.shape[-1] - side) // 2 + rng.integers(-8, 9, 2)
        window = np.s_[..., top : top + side, left : left + side]
        perceptual, fooling, judging = self.realism((mean + spread * clean)[window], truth[window])
        return {
            # Equation 3.10, on the clean picture rather than on the noise.
            "diffusion": 0.25 * functional.mse_loss(clean, residual),
            "perceptual": 2.0 * perceptual,
            "adversarial": 0.035 * fooling,
            "critic": judging,
        }

    def _examples(
        self, photos: list[Photo], sizes: list[int], rng: np.random.Generator, window: int
    ) -> list[Tensor]:
        """The true portraits, the enlarged inputs, their guides and their parts, in windows."""
        examples = [_example(photo, size, rng) for photo, size in zip(photos, sizes, strict=True)]
        layers = [self.tensor(list(layer)) for layer in zip(*examples, strict=True)]
        layers.append(self.model.estimator.find_parts(layers[1]))
        corners = _STRIDE * np.round(
            rng.beta(2, 2, (len(photos), 2)) * (PORTRAIT_SIZE - window) / _STRIDE
        )
        return [_windows(layer, corners, window) for layer in layers]

    def validate(self, model: nn.Module) -> Validation:
        assert isinstance(model, Restorer)
        photos = self.held_out[:: max(1, len(self.held_out) // 24)][:24]
        scores, rows = {}, []
        for size in (32, 64):
            rng = np.random.default_rng(size)
            truth, enlarged, *hints = self._examples(photos, [size] * len(photos), rng, 256)
            mean, spread, features = model.estimator(enlarged, *hints)
            gain = _log_error(enlarged, truth) - _log_error(mean, truth)
            scores[f"db_over_bicubic_{size}px"] = 20 / np.log(10) * gain.item()
            shown = np.s_[:: max(1, len(photos) // 8)]
            detailed = mean[shown] + spread[shown] * self._sample(model, features[shown])
            rows += [enlarged[shown], mean[shown], detailed]
        return Validation(scores, contact_sheet(rows))

    def _sample(self, model: Restorer, features: Tensor) -> Tensor:
        def denoise(noisy: NDArray[np.float32], level: float) -> NDArray[np.float32]:
            pictures = torch.from_numpy(noisy).to(self.device)
            levels = torch.full((len(noisy),), level, device=self.device)
            return model.denoiser(pictures, levels, features).cpu().numpy()

        shape = (len(features), 3, PORTRAIT_SIZE, PORTRAIT_SIZE)
        levels = sampling_levels(PortraitOptions.steps)
        residual = sample(denoise, shape, levels, np.random.default_rng(0))
        return torch.from_numpy(residual).to(self.device)

    def export(self, model: nn.Module, folder: Path) -> None:
        assert isinstance(model, Restorer)
        portrait = torch.zeros(1, 3, PORTRAIT_SIZE, PORTRAIT_SIZE)
        cells = (GUIDE_SIZE, GUIDE_SIZE)
        batch = {0: "batch"}
        export_onnx(
            _Half("estimator", model.estimator),
            {"enlarged": (portrait, batch), "guide": (torch.zeros(1, 5, *cells), batch)},
            {"mean": batch, "spread": batch, "features": batch},
            folder / self.files()[0],
        )
        export_onnx(
            _Half("denoiser", model.denoiser),
            {
                "noisy": (portrait, batch),
                "alpha_bar": (torch.full((1,), 0.5), {}),
                "features": (torch.zeros(1, FEATURES, *cells), {}),
            },
            {"clean": batch},
            folder / self.files()[1],
        )


class _Half(nn.Module):
    """One half of the restorer, with its weights named as they are in the whole."""

    def __init__(self, name: str, half: nn.Module) -> None:
        super().__init__()
        self.add_module(name, half)

    def forward(self, *inputs: Tensor) -> Tensor:
        return next(self.children())(*inputs)


def _log_error(estimate: Tensor, truth: Tensor) -> Tensor:
    """The mean log RMS error: PSNR itself, so that easy and hard pictures count alike."""
    error = estimate - truth
    luma = 0.299 * error[:, 0] + 0.587 * error[:, 1] + 0.114 * error[:, 2]
    power = 0.6 * luma.square().mean((1, 2)) + 0.4 * error.square().mean((1, 2, 3))
    return 0.5 * (power + 4e-5).log().mean()


def _draw_size(rng: np.random.Generator) -> int:
    """An input's width: from 16 to 256 px, and mostly from 24 to 80."""
    low, high = [(24, 80), (16, 128), (128, 300)][rng.choice(3, p=[0.58, 0.35, 0.07])]
    return min(PORTRAIT_SIZE, round(np.exp(rng.uniform(np.log(low), np.log(high)))))


def _example(photo: Photo, size: int, rng: np.random.Generator) -> tuple[NDArray[np.float32], ...]:
    """The true portrait, the enlarged input and the guide."""
    framing = random_framing(photo.label.faces[0].box, PORTRAIT_SIZE, rng)
    truth = cut(photo.pixels(), framing, PORTRAIT_SIZE)
    truth = recolour(truth if rng.random() < 0.5 else cv2.flip(truth, 1), rng)
    return to_float(truth), *restorer_inputs(to_float(degrade(truth, size, rng)))


def _windows(layer: Tensor, corners: NDArray, window: int) -> Tensor:
    """A window of each picture in a batch. Corners and size are in portrait pixels."""
    step = PORTRAIT_SIZE // layer.shape[-1]
    side, pictures = window // step, layer.permute(0, 2, 3, 1)
    cuts = [
        picture[top : top + side, left : left + side]
        for picture, (top, left) in zip(pictures, corners.astype(int) // step, strict=True)
    ]
    return torch.stack(cuts).permute(0, 3, 1, 2)
