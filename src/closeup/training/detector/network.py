"""The detector: a small feature pyramid with YuNet's signature proposes, and a verifier decides."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.face.network_inputs import VERIFIER_SIZE
from closeup.training.backbone import Backbone

_PYRAMID = 64
BOX, KEYPOINTS = slice(1, 5), slice(5, 15)
"""Where a cell's prediction keeps what. The score's logit comes first."""


def _layer(inputs: int, outputs: int, stride: int = 1, size: int = 3) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, size, stride, size // 2, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Stage(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.halve = _layer(inputs, outputs, 2)
        self.refine = nn.Sequential(_layer(outputs, outputs), _layer(outputs, outputs))
        self.lateral = nn.Conv2d(outputs, _PYRAMID, 1)
        self.mix = _layer(_PYRAMID, _PYRAMID)
        self.head = nn.Conv2d(_PYRAMID, 15, 1)
        with torch.no_grad():
            self.head.weight *= 0.1
            self.head.bias[0] = -4  # type: ignore[index]

    def forward(self, features: Tensor) -> Tensor:
        features = self.halve(features)
        return features + self.refine(features)


class Verifier(nn.Module):
    """Crops (B, 3, 48, 48) from 0 to 1 in. Out (B, 6), in the crop's axes: the logit of a face, the
    direction of its forehead, its shift in face sizes, and the log of its size's correction."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone(stages=2)
        self.summary = nn.Sequential(
            _layer(128, 128, 2),
            nn.Flatten(),
            nn.Linear(128 * (VERIFIER_SIZE // 16) ** 2, 128),
            nn.LayerNorm(128),
            nn.ReLU(),
        )
        self.head = nn.Linear(128, 6)
        nn.init.normal_(self.head.weight, std=0.01)

    def forward(self, crops: Tensor) -> Tensor:
        return self.head(self.summary(self.backbone(crops)[-1])).float()


class Detector(nn.Module):
    """BGR from 0 to 255 in, sides a multiple of 32; a map (B, 15, h, w) for each stride out."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(_layer(3, 32, 4, size=7), _layer(32, 32))
        self.stages = nn.ModuleList([_Stage(32, 64), _Stage(64, 96), _Stage(96, 128)])
        self.verifier = Verifier()

    def forward(self, pictures: Tensor) -> list[Tensor]:
        features = self.stem(pictures / 64 - 2)
        levels = []
        for stage in self.stages:
            features = stage(features)
            levels.append((stage, features))
        maps: list[Tensor] = []
        context = None
        for stage, features in reversed(levels):
            lateral = stage.lateral(features)
            if context is not None:
                # By size, since OpenCV cannot load the ONNX form of a scale factor.
                lateral = lateral + functional.interpolate(context, lateral.shape[2:])
            context = stage.mix(lateral)
            maps.insert(0, stage.head(context))
        return maps


def cells_of(maps: list[Tensor]) -> list[Tensor]:
    """Each map as (B, cells, 15), row by row."""
    return [each.permute(0, 2, 3, 1).reshape(each.shape[0], -1, 15) for each in maps]


class WithYuNetOutputs(Detector):
    """The same weights, giving cls, obj, bbox and kps for each stride."""

    def forward(self, pictures: Tensor) -> list[Tensor]:
        levels = cells_of(super().forward(pictures))
        # YuNet's score is the geometric mean of cls and obj; here the two are one.
        scores = [cells[..., :1].sigmoid() for _ in ("cls", "obj") for cells in levels]
        return scores + [cells[..., part] for part in (BOX, KEYPOINTS) for cells in levels]
