"""The parser: MobileNetV4-Conv-S (Qin et al. 2024) under a small feature pyramid."""

from __future__ import annotations

import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.face.regions import Region

BACKBONE = "timm/mobilenetv4_conv_small.e2400_r224_in1k"

# Each inverted bottleneck: its depthwise kernels before and after widening (0 for none), and width.
_STRIDE_16 = [(5, 5, 192), *[(0, 3, 192)] * 4, (3, 0, 384)]
_STRIDE_32 = [(3, 3, 576), (5, 5, 512), (0, 5, 512), (0, 5, 384), (0, 3, 512), (0, 3, 512)]


class _Layer(nn.Module):
    """A convolution whose normalisation keeps its ImageNet statistics, so that faces and figures
    can come in batches of their own. It is folded into the kernel, which saves a pass."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int, stride: int = 1, groups: int = 1
    ) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, 1, groups, bias=False)
        self.bn = nn.BatchNorm2d(outputs)
        # On a CPU the depthwise kernels' gradients cost as much as all the others together.
        self.conv.requires_grad_(groups == 1)
        self.bn.weight.requires_grad_(groups == 1)
        self.bn.bias.requires_grad_(groups == 1)

    def forward(self, features: Tensor) -> Tensor:
        conv, bn = self.conv, self.bn
        assert bn.running_mean is not None and bn.running_var is not None
        gain = bn.weight / (bn.running_var + bn.eps).sqrt()
        weight, bias = conv.weight * gain[:, None, None, None], bn.bias - gain * bn.running_mean
        settings = conv.stride, weight.shape[-1] // 2, 1, conv.groups
        if conv.groups > 1 and conv.stride[0] > 1:
            # In bfloat16, oneDNN takes fifty times as long over this kind's gradient.
            with torch.autocast(features.device.type, enabled=False):
                return functional.conv2d(features.float(), weight, bias, *settings)
        return functional.conv2d(features, weight, bias, *settings)


class _Bottleneck(nn.Module):
    # The attributes carry the names that the published weights use.
    def __init__(self, inputs: int, outputs: int, first: int, middle: int, width: int) -> None:
        super().__init__()
        self.residual = inputs == outputs
        stride = 1 if self.residual else 2
        self.dw_start = _Layer(inputs, inputs, first, 1, inputs) if first else nn.Identity()
        self.pw_exp = _Layer(inputs, width, 1)
        self.dw_mid = _Layer(width, width, middle, stride, width) if middle else None
        self.pw_proj = _Layer(width, outputs, 1)

    def forward(self, features: Tensor) -> Tensor:
        wide = self.pw_exp(self.dw_start(features)).relu_()
        change = self.pw_proj(self.dw_mid(wide).relu_() if self.dw_mid else wide)
        return change + features if self.residual else change


class Parser(nn.Module):
    """RGB from 0 to 1, with sides that are multiples of 32, to logits at half that size."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = _Layer(3, 32, 3, 2)
        self.blocks = nn.ModuleList(
            nn.ModuleList(stage)
            for stage in (
                [_Layer(32, 32, 3, 2), _Layer(32, 32, 1)],
                [_Layer(32, 96, 3, 2), _Layer(96, 64, 1)],
                [_Bottleneck(96 if n else 64, 96, *row) for n, row in enumerate(_STRIDE_16)],
                [_Bottleneck(128 if n else 96, 128, *row) for n, row in enumerate(_STRIDE_32)],
            )
        )
        self.coarsest = nn.Conv2d(128, 64, 3, padding=1)
        self.laterals = nn.ModuleList(
            nn.Conv2d(inputs, width, 1)
            for inputs, width in ((96, 64), (64, 64), (32, 32), (32, 16))
        )
        self.mixes = nn.ModuleList(
            nn.Conv2d(width, outputs, 3, padding=1)
            for width, outputs in ((64, 64), (64, 32), (32, 16), (16, 16))
        )
        self.head = nn.Conv2d(16, len(Region) + 1, 1)
        self.coarse_head = nn.Conv2d(32, len(Region) + 1, 1)

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        """The logits of a face's regions (B, 9, H/2, W/2) and of the person (B, 1, H/2, W/2)."""
        features = self.stem((pictures - 0.45) / 0.226).relu_()
        levels = [features]
        for stage in self.blocks:
            for block in stage.children():
                features = block(features)
                if isinstance(block, _Layer):
                    features = features.relu_()
            levels.append(features)
        merged = [self.coarsest(0.3 * levels.pop())]
        for lateral, mix in zip(self.laterals, self.mixes, strict=True):
            merged.append(mix((_enlarged(merged[-1], 2) + lateral(0.3 * levels.pop())).relu_()))
        # The fine levels only have to move the edges of what stride 8 has found.
        logits = 4 * (self.head(merged[-1].relu()) + _enlarged(self.coarse_head(merged[2]), 4))
        regions, person = logits.float().split([len(Region), 1], dim=1)
        return regions, person

    def load_backbone(self, published: dict[str, Tensor]) -> None:
        """Take the weights of `BACKBONE`, whose plain layers name their normalisation bn1."""
        named = {}
        for name, weight in published.items():
            ours = name.replace("conv_stem", "conv").replace("bn1", "bn")
            named[ours if ours.startswith("blocks") else f"stem.{ours}"] = weight
        self.load_state_dict(named, strict=False)


def _enlarged(features: Tensor, factor: int) -> Tensor:
    return functional.interpolate(features, scale_factor=factor, mode="bilinear")
