"""Training the restorer on faces that are degraded afresh for every step."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from closeup.errors import CloseupError, UsageError
from closeup.face.network_inputs import GUIDE_SIZE, PORTRAIT_SIZE, render_strength, restorer_guide
from closeup.face.restoration.diffusion import draw_alpha_bars, sample, sampling_levels
from closeup.networks.files import find_weights
from closeup.options.train import TrainOptions
from closeup.training import backbone
from closeup.training.augment.colour import luma, recolour
from closeup.training.augment.degrade import degrade
from closeup.training.augment.framing import log_uniform, main_boxes, random_framings
from closeup.training.augment.resample import enlarge, windows
from closeup.training.data.photos import SHARP_CROP, Photo, pick, split
from closeup.training.data.store import PictureStore
from closeup.training.export import export_onnx, load_onnx_weights, under_name
from closeup.training.optimise import muon_and_adam
from closeup.training.perceptual import PerceptualAndAdversarial
from closeup.training.recipe import Batch, Recipe, Validation, contact_sheet
from closeup.training.restorer.network import FEATURES, Restorer

_SOFT_CROP = 110
_FAITHFULNESS = 2.5  # against the detail's losses, which pull on the same features
_SAMPLING_STEPS = 1  # for the sheet
_GENERATED = 0.4  # what a generated face counts for: its contrast is harsher than a photo's
_STRIDE = 8  # of the parts, in portrait pixels
# Mostly windows on the face: more faces for the same work. Whole portraits teach the borders.
_WINDOWS = (128,) * 7 + (160,) * 4 + (256,)


class RestorerRecipe(Recipe):
    """The estimate learns by squared error; the detail by diffusion, perception and a critic."""

    name = "restorer"
    batch = 8
    learning_rate = 1.2e-3
    backbones = f"{backbone.CREDIT}: in the losses, and by way of the reconstructor's features."
    model: Restorer

    def __init__(self, photos: Sequence[Photo], options: TrainOptions) -> None:
        super().__init__(options)
        self.model, self.store = Restorer(), PictureStore(self.device)
        self.guides = PictureStore(self.device, Photo.guide, channels=2)
        self.perceptual = None if options.no_detail else PerceptualAndAdversarial(options.models)
        self.flags = " --no-detail" if options.no_detail else ""
        self.flags += f" --generated {options.generated}" if options.generated else ""
        sharp = [photo for photo in photos if photo.crop_width >= SHARP_CROP]
        self.sharp, self.held_out = split(sharp, f"faces in crops of {SHARP_CROP} px or more")
        self.soft = [
            photo
            for photo in photos
            if _SOFT_CROP <= photo.crop_width < SHARP_CROP and not photo.held_out
        ]
        # Ten views of one sitter count for less than ten people.
        _, person, views = np.unique(
            [photo.person for photo in self.sharp], return_inverse=True, return_counts=True
        )
        chances = views[person] ** -0.4 * _generated(self.sharp, options.generated)
        self.chances = chances / chances.sum()
        if self.perceptual and not any(p.label.head and p.label.head.guide for p in self.sharp):
            raise CloseupError("The data has no guides; make its pack with closeup pack --guides.")

    def start_afresh(self) -> None:
        load_onnx_weights(
            self.model.estimator.parts, [find_weights("reconstructor.onnx", self.options.models)]
        )

    def aids(self) -> nn.Module:
        return self.perceptual or super().aids()

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """The estimator has trained for longest, and forgets at a rate that suits the others."""
        rest = [self.model.blender, self.model.denoiser, self.aids()]
        rate = self.learning_rate * (1 if self.options.scratch else 0.3)
        return muon_and_adam([self.model.estimator], rate) + muon_and_adam(rest, self.learning_rate)

    def files(self) -> list[str]:
        return ["restorer.onnx", "restorer-denoiser.onnx", "restorer-blender.onnx"]

    def draw(self, rng: np.random.Generator) -> Batch:
        soft = bool(self.soft) and rng.random() < (0.22 if self.perceptual else 0.35)
        if soft:
            photos, sizes = pick(self.soft, self.batch, rng), rng.integers(16, 45, self.batch)
        else:
            photos = pick(self.sharp, self.batch, rng, self.chances)
            sizes = _draw_sizes(self.batch, rng)
        return self._examples(photos, sizes, rng) | {"soft": torch.tensor(soft)}

    def losses(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        parts = self.model.estimator.find_parts(batch["enlarged"])
        layers = [batch[name] for name in ("truth", "render", "enlarged", "guide")]
        truth, render, *inputs = _windows([*layers, parts], rng)
        mean, spread, features = self.model.estimator(*inputs)
        if batch["soft"]:
            halved = (functional.avg_pool2d(each, 2) for each in (mean, truth))
            return {"soft": _FAITHFULNESS * _log_error(*halved)}
        losses = {
            "estimate": _FAITHFULNESS * _log_error(mean, truth),
            "spread": _spread_loss(spread, truth - mean.detach()),
        }
        if self.perceptual:
            mean, spread, features = self.model.blender(
                mean.detach(), spread.detach(), features, render
            )
            losses["blend"] = _FAITHFULNESS * _log_error(mean, truth)
            losses["spread"] = losses["spread"] + _spread_loss(spread, truth - mean.detach())
            losses |= self._detail_losses(truth, mean, spread.detach(), features, rng)
        return losses

    def _detail_losses(
        self,
        truth: Tensor,
        mean: Tensor,
        spread: Tensor,
        features: Tensor,
        rng: np.random.Generator,
    ) -> dict[str, Tensor]:
        assert self.perceptual
        residual = ((truth - mean.detach()) / spread).clamp(-6, 6)
        alpha_bar = self.tensor(draw_alpha_bars(len(truth), rng))
        signal = alpha_bar[:, None, None, None]
        noisy = signal.sqrt() * residual + (1 - signal).sqrt() * torch.randn_like(residual)  # 3.3
        clean = self.model.denoiser(noisy, alpha_bar, features)
        # A shifted window hides the backbone's stride, which would otherwise print a grid.
        side = min(truth.shape[-1] - 16, 144)
        top, left = (truth.shape[-1] - side) // 2 + rng.integers(-8, 9, 2)
        window = np.s_[..., top : top + side, left : left + side]
        perceptual, adversarial, critic = self.perceptual(
            (mean + spread * clean)[window], truth[window]
        )
        return {
            # Equation 3.10, on the clean picture rather than on the noise.
            "diffusion": 0.25 * functional.mse_loss(clean, residual),
            "perceptual": 2.0 * perceptual,
            "adversarial": 0.035 * adversarial,
            "critic": critic,
        }

    def _examples(
        self, photos: Sequence[Photo], sizes: Annotated[NDArray, "B"], rng: np.random.Generator
    ) -> Batch:
        """The true portraits, their renders, their degraded and enlarged inputs, and the guides."""
        transforms = random_framings(main_boxes(photos), PORTRAIT_SIZE, rng)
        truth = self.store.cut(photos, transforms, PORTRAIT_SIZE)
        render, cover = self.guides.cut(photos, transforms, PORTRAIT_SIZE, "bilinear").split(1, 1)
        # Side by side, so that both get the same exposure.
        truth, render = recolour(torch.cat([truth, render.expand_as(truth)], 3), rng).chunk(2, 3)
        return {
            "truth": truth,
            "render": torch.cat([luma(render), cover * self._gaps(sizes, rng)], dim=1),
            "enlarged": enlarge(degrade(truth, sizes, rng), sizes, PORTRAIT_SIZE),
            "guide": self.tensor([restorer_guide(size) for size in sizes]).permute(0, 3, 1, 2),
        }

    def _gaps(self, sizes: Annotated[NDArray, "B"], rng: np.random.Generator) -> Tensor:
        """Mostly 1, with the holes and the doubt that things before a face leave in a cover."""
        count = len(sizes)
        levels = np.where(rng.random((count, 1, 1, 1)) < 0.2, 0.3, 9) + rng.normal(
            0, 1, (count, 1, 6, 6)
        )
        blobs = functional.interpolate(self.tensor(levels), PORTRAIT_SIZE, mode="bilinear")
        strengths = self.tensor([render_strength(size) for size in sizes])
        return (2 * blobs).clamp_(0, 1) * strengths[:, None, None, None]

    def validate(self, model: nn.Module) -> Validation:
        assert isinstance(model, Restorer)
        photos = self.held_out[:: max(1, len(self.held_out) // 24)][:24]
        scores, rows = {}, []
        for size in (32, 64):
            rng = np.random.default_rng(size)
            truth, render, enlarged, guide = self._examples(
                photos, np.full(len(photos), size), rng
            ).values()
            mean, spread, features = model.estimator(enlarged, guide)
            gain = _log_error(enlarged, truth) - _log_error(mean, truth)
            scores[f"db_over_bicubic_{size}px"] = 20 / np.log(10) * gain.item()
            shown = np.s_[:: max(1, len(photos) // 8)]
            blended, spread, features = model.blender(
                *(each[shown] for each in (mean, spread, features, render))
            )
            rows += [enlarged[shown], mean[shown], blended + spread * self._sample(model, features)]
        return Validation(scores, contact_sheet(rows))

    def _sample(self, model: Restorer, features: Tensor) -> Tensor:
        def denoise(
            noisy: Annotated[NDArray[np.float32], "B 3 H W"], level: float
        ) -> Annotated[NDArray[np.float32], "B 3 H W"]:
            pictures = torch.from_numpy(noisy).to(self.device)
            levels = torch.full((len(noisy),), level, device=self.device)
            return model.denoiser(pictures, levels, features).cpu().numpy()

        shape = (len(features), 3, PORTRAIT_SIZE, PORTRAIT_SIZE)
        levels = sampling_levels(_SAMPLING_STEPS)
        residual = sample(denoise, shape, levels, np.random.default_rng(0))
        return torch.from_numpy(residual).to(self.device)

    def export(self, model: nn.Module, folder: Path) -> None:
        assert isinstance(model, Restorer)
        portrait = torch.zeros(1, 3, PORTRAIT_SIZE, PORTRAIT_SIZE)
        cells = (GUIDE_SIZE, GUIDE_SIZE)
        batch = {0: "batch"}
        export_onnx(
            under_name("estimator", model.estimator),
            {"enlarged": (portrait, batch), "guide": (torch.zeros(1, 5, *cells), batch)},
            {"mean": batch, "spread": batch, "features": batch},
            folder / self.files()[0],
        )
        export_onnx(
            under_name("denoiser", model.denoiser),
            {
                "noisy": (portrait, batch),
                "alpha_bar": (torch.full((1,), 0.5), {}),
                "features": (torch.zeros(1, FEATURES, *cells), {}),
            },
            {"clean": batch},
            folder / self.files()[1],
        )
        export_onnx(
            under_name("blender", model.blender),
            {
                "mean": (portrait, {}),
                "spread": (torch.ones_like(portrait[:, :1]), {}),
                "features": (torch.zeros(1, FEATURES, *cells), {}),
                "render": (portrait[:, :2], {}),
            },
            {f"blended_{name}": {} for name in ("mean", "spread", "features")},
            folder / self.files()[2],
        )


build = RestorerRecipe


def _log_error(estimate: Tensor, truth: Tensor) -> Tensor:
    """The mean log RMS error: PSNR itself, so that easy and hard pictures count alike."""
    error = estimate - truth
    power = 0.6 * luma(error).square().mean((1, 2, 3)) + 0.4 * error.square().mean((1, 2, 3))
    return 0.5 * (power + 4e-5).log().mean()


def _spread_loss(spread: Tensor, error: Tensor) -> Tensor:
    """The likelihood of a heavy-tailed error, so that a few outliers do not set the spread."""
    power = error.square().mean(1, keepdim=True)
    return 0.1 * (spread.log() + 3 * torch.log1p(power / (4 * spread**2))).mean()


def _generated(photos: Sequence[Photo], folders: str | None) -> Annotated[NDArray[np.float64], "N"]:
    """What each photo counts for, given the folders of `--generated`."""
    weights = np.ones(len(photos))
    for folder in folders.split(",") if folders else []:
        inside = np.array([folder in photo.label.name.split("/")[:-1] for photo in photos])
        if not inside.any():
            raise UsageError(f"--generated: no sharp face lies in a folder {folder} inside DATA.")
        weights[inside] = _GENERATED
    return weights


def _draw_sizes(count: int, rng: np.random.Generator) -> Annotated[NDArray[np.int64], "B"]:
    """Inputs' widths: from 16 to 256 px, and mostly from 20 to 72."""
    low, high = rng.choice([(20, 72), (16, 128), (128, 300)], count, p=[0.64, 0.3, 0.06]).T
    return log_uniform(rng, low, high, count).round().clip(max=PORTRAIT_SIZE).astype(np.int64)


def _windows(layers: list[Tensor], rng: np.random.Generator) -> list[Tensor]:
    """The same window of each portrait from every layer, whatever that layer's stride."""
    side = int(rng.choice(_WINDOWS))
    cells = np.round(rng.beta(2, 2, (len(layers[0]), 2)) * (PORTRAIT_SIZE - side) / _STRIDE)
    strides = [PORTRAIT_SIZE // layer.shape[-1] for layer in layers]
    return [
        windows(layer, cells.astype(np.int64) * _STRIDE // stride, side // stride).contiguous(
            memory_format=torch.channels_last
        )
        for layer, stride in zip(layers, strides, strict=True)
    ]
