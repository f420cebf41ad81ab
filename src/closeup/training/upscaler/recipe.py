"""Training the atlas upscaler, and tuning it to one performer (SRAT, section 2)."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Literal

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.imaging.pictures import LUMA_WEIGHTS, to_float
from closeup.imaging.resample import bicubic
from closeup.networks.runner import open_network
from closeup.options.common import CommonOptions
from closeup.options.train import TrainOptions
from closeup.superres.tune import FEWEST_PATCHES, PATCH, Patches, Tuning, keep_if_better
from closeup.superres.upscale import upscaler_weights
from closeup.training.export import export_onnx
from closeup.training.loop import prepare_torch, train
from closeup.training.photos import Photo, split
from closeup.training.recipe import Recipe, Validation, contact_sheet
from closeup.training.upscaler_network import (
    COMPACT_SIZE,
    PAPER_SIZE,
    CompactRcan,
    PaperRcan,
    RcanSize,
)
from closeup.training.upscaler_patches import cut_patches

_MOST_PATCHES = 12_000  # about 750 MB
_PATCHES_A_PICTURE = 50
_PAPER_PATCH = 48
_PAPER_HALVING = 100_000  # steps
_TUNING_STEPS = 1000
_TUNING_RATE = 0.4  # of the usual learning rate


class UpscalerRecipe(Recipe):
    """The compact network, with its early exit for `--quality fast`."""

    name = "upscaler"
    preset = "compact"
    batch = 8
    learning_rate = 2e-3
    model: CompactRcan | PaperRcan

    def __init__(self, training: Patches, held_out: Patches, model: CompactRcan | PaperRcan):
        self.training, self.held_out, self.model = training, held_out, model

    def files(self) -> list[str]:
        return ["upscaler.onnx", "upscaler-fast.onnx"]

    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        small, large, counts = self._draw(rng)
        losses = {"error": _rms_error(self.model(small), large, counts).mean() * 30}
        if rng.random() < 0.25:
            fast = self.model(small[:4], fast=True)
            losses["fast"] = _rms_error(fast, large[:4], counts[:4]).mean() * 6
        return losses

    def _draw(self, rng: np.random.Generator) -> list[Tensor]:
        """A batch, turned and mirrored: small and large pictures, and the pixels that count."""
        chosen = self.training[rng.integers(len(self.training.small), size=self.batch)]
        turns, mirror = int(rng.integers(4)), int(rng.choice([-1, 1]))
        return [
            self.tensor(to_float(np.rot90(part, turns, (1, 2))[:, :, ::mirror]))
            for part in (chosen.small, chosen.large, chosen.counts[..., None])
        ]

    def validate(self, model: nn.Module) -> Validation:
        patches = self.held_out
        plain = np.stack([bicubic(patch, 2 * PATCH, 2 * PATCH) for patch in patches.small])
        small, large, enlarged, counts = (
            self.tensor(to_float(part))
            for part in (patches.small, patches.large, plain, patches.counts[..., None])
        )
        result = torch.cat([model(part) for part in small.split(self.batch)]).clamp(0, 1)
        ratios = _rms_error(enlarged, large, counts) / _rms_error(result, large, counts)
        shown = np.s_[:: max(1, len(small) // 10)]
        sheet = contact_sheet([enlarged[shown], result[shown], large[shown]])
        return Validation({"db_over_bicubic": 20 * ratios.log10().mean().item()}, sheet)

    def export(self, model: nn.Module, folder: Path) -> None:
        assert isinstance(model, CompactRcan | PaperRcan)
        metadata = {name: str(getattr(model, name)) for name in ("margin", "cell", "head_gain")}
        metadata |= {"preset": self.preset, "size": _spell(model.size)}
        axes = {0: "batch", 2: "height", 3: "width"}
        for name, variant in zip(self.files(), (model, _Fast(model)), strict=False):
            export_onnx(
                variant,
                {"small": (torch.zeros(1, 3, 16, 16), axes)},
                {"large": {0: "batch", 2: "twice_height", 3: "twice_width"}},
                folder / name,
                metadata,
            )


class PaperUpscalerRecipe(UpscalerRecipe):
    """The paper's protocol: 16 patches of 48 px, L1, and Adam at 1e-4, halved every 10^5 steps."""

    preset = "paper"
    batch = 16
    learning_rate = 1e-4

    def files(self) -> list[str]:
        return ["upscaler.onnx"]

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.model.parameters(), self.learning_rate, (0.9, 0.999), 1e-8)]

    def rate_at(self, step: int, spent: float) -> float:
        return 0.5 ** (step // _PAPER_HALVING)

    def losses(self, rng: np.random.Generator) -> dict[str, Tensor]:
        small, large, counts = self._draw(rng)
        window = np.s_[..., : 2 * _PAPER_PATCH, : 2 * _PAPER_PATCH]
        result = self.model(small[..., :_PAPER_PATCH, :_PAPER_PATCH])
        return {"l1": functional.l1_loss(result * counts[window], (large * counts)[window])}


def upscaler_recipe(
    photos: list[Photo],
    preset: Literal["compact", "paper"] = "compact",
    size: RcanSize | None = None,
) -> UpscalerRecipe:
    """The recipe for any pictures. `size` replaces the preset's own."""
    training, held_out = split(photos, "pictures")
    rng = np.random.default_rng(0)
    count = min(_MOST_PATCHES, _PATCHES_A_PICTURE * len(training))
    patches = cut_patches(training, count, rng), cut_patches(held_out, min(count, 96), rng)
    recipe = _recipe(*patches, preset, size)
    recipe.flags = "" if preset == "compact" else f" --preset {preset}"
    recipe.flags += "" if size is None else f" --size {_spell(size)}"
    return recipe


def tune_whole_network(
    patches: Patches, folder: Path, options: CommonOptions, steps: int = _TUNING_STEPS
) -> Tuning:
    """The paper's tuning: go on training every weight, on the performer's own patches."""
    if len(patches) < FEWEST_PATCHES:
        return Tuning(None, 0.0, len(patches))
    start = upscaler_weights(options)
    metadata = open_network(start, "cpu").metadata
    size = RcanSize(*map(int, metadata["size"].split(",")))
    training, held_out = patches.split()
    settings = TrainOptions(steps=steps, rate=_TUNING_RATE, models=options.models)
    prepare_torch(settings)
    with TemporaryDirectory() as scratch:
        recipe = _recipe(training, held_out, metadata["preset"], size)
        train(recipe, Path(scratch), settings, ["the performer's own pictures"])
        return keep_if_better(Path(scratch, start.name).read_bytes(), patches, folder, options)


def _recipe(
    training: Patches, held_out: Patches, preset: str, size: RcanSize | None
) -> UpscalerRecipe:
    if preset == "paper":
        return PaperUpscalerRecipe(training, held_out, PaperRcan(size or PAPER_SIZE))
    return UpscalerRecipe(training, held_out, CompactRcan(size or COMPACT_SIZE))


def _spell(size: RcanSize) -> str:
    return f"{size.groups},{size.blocks},{size.channels}"


class _Fast(nn.Module):
    """The early exit, with its weights named as they are in the whole."""

    def __init__(self, whole: nn.Module) -> None:
        super().__init__()
        self._modules, self._parameters = whole._modules, whole._parameters

    def forward(self, small: Tensor) -> Tensor:
        return CompactRcan.forward(self, small, fast=True)  # type: ignore[arg-type]


def _rms_error(result: Tensor, truth: Tensor, counts: Tensor) -> Tensor:
    """For each patch, mostly in luma. Like L1, it keeps bold patches from drowning faint ones."""
    error = (result - truth) * counts
    luma = (error * error.new_tensor(LUMA_WEIGHTS)[:, None, None]).sum(1)
    return (0.8 * luma.square().mean((1, 2)) + 0.2 * error.square().mean((1, 2, 3)) + 1e-6).sqrt()
