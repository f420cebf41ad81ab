"""Training the atlas upscaler (SRAT, section 2)."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.options.train import TrainOptions
from closeup.training.augment.colour import luma, to_8_bits
from closeup.training.data.photos import Photo, split
from closeup.training.data.store import PictureStore
from closeup.training.export import export_onnx
from closeup.training.recipe import Batch, Recipe, Validation, contact_sheet
from closeup.training.upscaler.network import CompactRcan, PaperRcan, RcanSize
from closeup.training.upscaler.patches import SharpPatches

_HELD_OUT_PATCHES = 96
_PAPER_PATCH = 48
_PAPER_HALVING = 100_000  # steps

type Pairs = Callable[[int, np.random.Generator], Batch]
"""Draws so many patches: `small`, `large`, and the pixels of `large` that `counts`."""


class UpscalerRecipe(Recipe):
    """The compact network, with its early exit for `--quality fast`."""

    name = "upscaler"
    preset = "compact"
    batch = 8
    learning_rate = 2e-3
    network: type[CompactRcan | PaperRcan] = CompactRcan
    model: CompactRcan | PaperRcan
    training: Pairs
    held_out: Pairs

    def __init__(self, options: TrainOptions) -> None:
        super().__init__(options)
        self.model = self.network(RcanSize(*options.size)) if options.size else self.network()
        self.flags = "" if self.preset == "compact" else f" --preset {self.preset}"
        self.flags += f" --size {_spell(self.model.size)}" if options.size else ""

    def learning_from(self, photos: Sequence[Photo]) -> Self:
        """This recipe, with pairs that are cut from any sharp pictures."""
        store = PictureStore(self.device)
        self.training, self.held_out = (
            partial(self._cut_pairs, SharpPatches(part, store))
            for part in split(photos, "pictures")
        )
        return self

    def pair(self, large: Tensor, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Input and truth for sharp patches: antialiased bicubic, as in the literature."""
        return to_8_bits(functional.interpolate(large, None, 0.5, "bicubic", antialias=True)), large

    def _cut_pairs(self, patches: SharpPatches, count: int, rng: np.random.Generator) -> Batch:
        small, large = self.pair(patches(count, rng), rng)
        return {"small": small, "large": large, "counts": torch.ones_like(large[:, :1])}

    def files(self) -> list[str]:
        return ["upscaler.onnx", "upscaler-fast.onnx"]

    def draw(self, rng: np.random.Generator) -> Batch:
        turns, mirror = int(rng.integers(4)), [3] if rng.random() < 0.5 else []
        return {
            name: part.rot90(turns, (2, 3))
            .flip(mirror)
            .contiguous(memory_format=torch.channels_last)
            for name, part in self.training(self.batch, rng).items()
        }

    def losses(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        small, large, counts = batch.values()
        losses = {"error": _rms_error(self.model(small), large, counts).mean() * 30}
        if rng.random() < 0.25:
            half = (len(small) + 1) // 2
            fast = self.model(small[:half], fast=True)
            losses["fast"] = _rms_error(fast, large[:half], counts[:half]).mean() * 6
        return losses

    def validate(self, model: nn.Module) -> Validation:
        count = min(_HELD_OUT_PATCHES, 12 * self.batch)
        small, large, counts = self.held_out(count, np.random.default_rng(0)).values()
        enlarged = to_8_bits(functional.interpolate(small, None, 2, "bicubic", antialias=True))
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
    network = PaperRcan

    def files(self) -> list[str]:
        return ["upscaler.onnx"]

    def optimisers(self) -> list[torch.optim.Optimizer]:
        return [torch.optim.Adam(self.model.parameters(), self.learning_rate, (0.9, 0.999), 1e-8)]

    def rate_at(self, step: int, spent: float) -> float:
        return 0.5 ** (step // _PAPER_HALVING)

    def losses(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        small, large, counts = batch.values()
        window = np.s_[..., : 2 * _PAPER_PATCH, : 2 * _PAPER_PATCH]
        result = self.model(small[..., :_PAPER_PATCH, :_PAPER_PATCH])
        return {"l1": functional.l1_loss(result * counts[window], (large * counts)[window])}


def recipe_class(preset: str) -> type[UpscalerRecipe]:
    """The recipe of a `--preset`."""
    return PaperUpscalerRecipe if preset == "paper" else UpscalerRecipe


def build(photos: Sequence[Photo], options: TrainOptions) -> UpscalerRecipe:
    """The recipe for any sharp pictures."""
    return recipe_class(options.preset)(options).learning_from(photos)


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
    power = 0.8 * luma(error).square().mean((1, 2, 3)) + 0.2 * error.square().mean((1, 2, 3))
    return (power + 1e-6).sqrt()
