"""The first three stages of ResNet-18, with ImageNet weights fetched when training asks.

torchvision and timm have it too, but training may count on neither.
"""

import os
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from closeup.errors import CloseupError
from closeup.networks.files import find_weights
from closeup.networks.tensor_files import read_tensors

REPOSITORY = "timm/resnet18.a1_in1k"
CREDIT = f"ResNet-18 ({REPOSITORY}; Wightman et al., Apache-2.0; trained on ImageNet-1k)"


class _Block(nn.Module):
    # The attributes carry the names that the published weights use.
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.extend(
                [nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)]
            )

    def forward(self, features: Tensor) -> Tensor:
        change = self.bn2(self.conv2(self.bn1(self.conv1(features)).relu_()))
        return (change + self.downsample(features)).relu_()


class Backbone(nn.Module):
    """RGB from 0 to 1 in; features at strides 2, 4, 8 and 16 out."""

    channels = (64, 64, 128, 256)

    def __init__(self, stages: int = 3) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layers = [f"layer{number + 1}" for number in range(stages)]
        for name, (inputs, outputs) in zip(self.layers, pairwise(self.channels), strict=False):
            self.add_module(name, nn.Sequential(_Block(inputs, outputs), _Block(outputs, outputs)))

    def forward(self, pictures: Tensor) -> list[Tensor]:
        levels = [self.bn1(self.conv1((pictures - 0.45) / 0.226)).relu_()]
        features = functional.max_pool2d(levels[0], 3, 2, 1)
        for name in self.layers:
            levels.append(features := self.get_submodule(name)(features))
        return levels

    def load_pretrained(self, models: Path | None) -> None:
        """Take the ImageNet weights."""
        weights = {name: torch.tensor(each) for name, each in pretrained_weights(models).items()}
        self.load_state_dict(weights, strict=False)

    def freeze(self) -> None:
        """Stop learning, and fold each normalisation into its convolution for speed."""
        self.eval()
        for part in [part for part in self.modules() if isinstance(part, Backbone | _Block)]:
            for number in "12":
                if hasattr(part, f"conv{number}"):
                    pair = getattr(part, f"conv{number}"), getattr(part, f"bn{number}")
                    setattr(part, f"conv{number}", nn.utils.fuse_conv_bn_eval(*pair))
                    setattr(part, f"bn{number}", nn.Identity())
        self.requires_grad_(False)


def pretrained_weights(
    models: Path | None, repository: str = REPOSITORY
) -> dict[str, Annotated[NDArray, "..."]]:
    """The published weights by name: from the folder of models, or the Hugging Face hub."""
    path = find_weights(file_name(repository), models)
    try:
        return read_tensors(path if path.exists() else _downloaded(repository))[0]
    except Exception as error:  # The hub's and its HTTP client's errors share no narrower base.
        raise CloseupError(
            f"{repository}: this training needs that backbone and could not download it; run it "
            f"once with a network connection, or put it in --models as {path.name}."
        ) from error


def file_name(repository: str) -> str:
    """What a backbone is called in a folder of models."""
    return f"{repository.rpartition('/')[2]}.safetensors"


def _downloaded(repository: str) -> Path:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, "model.safetensors")
    return Path(cached or hf_hub_download(repository, "model.safetensors"))
