"""What the training loop needs to know about one network.

The recipe for NAME is made by `build(photos, options)` in `closeup.training.NAME.recipe`.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from closeup.arrays import Rgb8
from closeup.errors import UsageError
from closeup.options.train import TrainOptions
from closeup.training.data.store import on_device
from closeup.training.optimise import muon_and_adam

_GPU_BATCHES = 16  # times the batch that suits a CPU

type Batch = dict[str, Tensor]


@dataclass(frozen=True)
class Validation:
    """Scores on held-out examples, and a sheet of them to look at."""

    scores: dict[str, float]
    sheet: Rgb8


class Recipe(ABC):
    """A network with its data, loss, validation and export."""

    name: str
    model: nn.Module
    batch: int
    """Examples a step. The class gives the number that suits a CPU."""
    learning_rate: float
    backbones: str = "None."
    """Other people's pretrained networks that the weights start from or learn from."""
    flags: str = ""
    """Further flags of the command that this recipe was built from, for the card."""

    def __init__(self, options: TrainOptions) -> None:
        """Call this before building the network, since it seeds PyTorch."""
        self.options, self.device = options, _device(options)
        usual = self.batch * (_GPU_BATCHES if self.device.type == "cuda" else 1)
        self.batch = options.batch or usual
        torch.manual_seed(options.seed)
        torch.backends.cudnn.benchmark = True
        if options.threads:
            torch.set_num_threads(options.threads)

    @abstractmethod
    def draw(self, rng: np.random.Generator) -> Batch:
        """One fresh batch, on the device. It runs in float32, without gradients."""

    @abstractmethod
    def losses(self, batch: Batch, rng: np.random.Generator) -> dict[str, Tensor]:
        """The weighted loss terms, whose sum is minimised. It runs in mixed precision."""

    @abstractmethod
    def validate(self, model: nn.Module) -> Validation:
        """Measure `model`, the running average of the weights."""

    @abstractmethod
    def export(self, model: nn.Module, folder: Path) -> None:
        """Write the files of `files`."""

    def files(self) -> list[str]:
        """The ONNX files that together hold every weight of `model`."""
        return [f"{self.name}.onnx"]

    def start_afresh(self) -> None:  # noqa: B027
        """Prepare `model` when some or all of `files` are not there to go on from."""

    def aids(self) -> nn.Module:
        """Parts that learn beside `model` and do not ship, such as a discriminator."""
        return nn.Module()

    def optimisers(self) -> list[torch.optim.Optimizer]:
        """Optimisers for `model` and the aids. The loop scales their learning rates."""
        return muon_and_adam([self.model, self.aids()], self.learning_rate)

    def rate_at(self, step: int, spent: float) -> float:
        """The learning rate's factor, given the share of the budget that is spent."""
        return min((step + 1) / 60, 1.0, 0.02 + max(0, 1 - spent) / 0.6)

    def mixed_precision(self) -> torch.autocast:
        """Native bfloat16 doubles the speed; emulated, it is slower than float32."""
        if self.device.type == "cuda":
            native = torch.cuda.is_bf16_supported(including_emulation=False)
        else:
            native = torch.cpu._is_avx512_bf16_supported()
        return torch.autocast(self.device.type, torch.bfloat16, native)

    def tensor(self, values: Annotated[NDArray, "..."] | Sequence) -> Tensor:
        """Numbers as float32 on the device."""
        return on_device(values, self.device)


def contact_sheet(rows: Sequence[Tensor]) -> Rgb8:
    """Batches (B, 3, H, W) of pictures from 0 to 1, one batch a row."""
    sheet = torch.cat([torch.cat(list(row.float()), dim=2) for row in rows], dim=1)
    return (sheet.clamp(0, 1) * 255).round().byte().permute(1, 2, 0).cpu().numpy()


def mark(pictures: Tensor, points: Tensor) -> None:
    """Draw points (B, N, 2) on pictures (B, 3, H, W) in green, for a sheet."""
    x, y = points.round().long().clamp(0, pictures.shape[-1] - 1).unbind(2)
    numbers = torch.arange(len(pictures), device=pictures.device)[:, None]
    pictures[numbers, :, y, x] = pictures.new_tensor([0, 1, 0])


def _device(options: TrainOptions) -> torch.device:
    if options.device == "cuda" and not torch.cuda.is_available():
        raise UsageError("--device cuda: PyTorch finds no CUDA device; use --device cpu.")
    return torch.device("cuda" if options.device != "cpu" and torch.cuda.is_available() else "cpu")
