"""RCAN (Zhang et al. 2018), at the paper's size and in the compact form that ships.

Both double a picture (B, 3, H, W) of values from 0 to 1, and end in a 3 x 3 convolution called
`head`, which `closeup.superres.tune` solves for.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

_DETAIL_GAIN = 8.0  # Brings differences between neighbours to about unit size.
_POOL = 4  # pixels a side, of the compact network's attention


@dataclass(frozen=True)
class RcanSize:
    """Residual groups, blocks in each, and channels. The compact form has one group."""

    groups: int
    blocks: int
    channels: int


PAPER_SIZE = RcanSize(groups=10, blocks=20, channels=64)
COMPACT_SIZE = RcanSize(groups=1, blocks=4, channels=32)


class ChannelAttention(nn.Module):
    """Scales each channel by what it pools: over the whole picture, or over cells of `pool`."""

    def __init__(self, channels: int, squeezed: int, pool: int | None) -> None:
        super().__init__()
        self.pool = pool
        self.gate = nn.Sequential(
            nn.Conv2d(channels, squeezed, 1),
            nn.ReLU(),
            nn.Conv2d(squeezed, channels, 1),
            nn.Sigmoid(),
        )

    def forward(self, features: Tensor) -> Tensor:
        if self.pool is None:
            return features * self.gate(features.mean((2, 3), keepdim=True))
        gate = self.gate(functional.avg_pool2d(features, self.pool))
        return features * functional.interpolate(gate, scale_factor=self.pool)


class Residual(nn.Sequential):
    """Layers whose output is added to their input."""

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features) + features


class PaperRcan(nn.Module):
    """The published network. Its attention sees the whole input, so tiles differ a little."""

    margin = 24  # pixels; far less than it can see, but what lies beyond hardly counts
    cell = 1
    head_gain = 1.0

    def __init__(self, size: RcanSize = PAPER_SIZE) -> None:
        super().__init__()
        self.size, width = size, size.channels

        def block() -> Residual:
            attention = ChannelAttention(width, max(width // 16, 1), pool=None)
            return Residual(_conv(width, width), nn.ReLU(), _conv(width, width), attention)

        def group() -> Residual:
            return Residual(*(block() for _ in range(size.blocks)), _conv(width, width))

        self.stem = _conv(3, width)
        self.body = Residual(*(group() for _ in range(size.groups)), _conv(width, width))
        self.enlarge = nn.Sequential(_conv(width, 4 * width), nn.PixelShuffle(2))
        self.head = _conv(width, 3)

    def forward(self, small: Tensor) -> Tensor:
        return self.head(self.enlarge(self.body(self.stem(small - 0.5)))).float() + 0.5


class CompactRcan(nn.Module):
    """One group that works at the input's size, and whose attention pools locally.

    It sees only differences between pixels and has no biases outside its attention. So a flat
    area comes out exactly as it went in, and what it learns on bold edges holds for faint ones.
    """

    cell = _POOL  # An input's sides are multiples of this.
    head_gain = 1 / (4 * _DETAIL_GAIN)

    def __init__(self, size: RcanSize = COMPACT_SIZE) -> None:
        super().__init__()
        self.size, width = size, size.channels

        def block(attends: bool) -> Residual:
            layers = [_conv(width, width, False), nn.ReLU(), _conv(width, width, False)]
            return Residual(*layers, *([ChannelAttention(width, 16, _POOL)] if attends else []))

        self.stem = nn.Parameter(torch.randn(width, 3, 3, 3) * 0.25)
        # With attention in every other block, its cells end where the convolutions' reach does.
        self.body = nn.Sequential(*(block(index % 2 == 0) for index in range(size.blocks)))
        self.head = _conv(width, 12, False)
        self.fast_head = _conv(width, 12, False)
        self.margin = _POOL * (size.blocks // 2 + 1)  # all that an output pixel depends on
        for head in (self.head, self.fast_head):
            nn.init.zeros_(head.weight)

    def forward(self, small: Tensor, fast: bool = False) -> Tensor:
        """With `fast`, it stops after the first block."""
        # bfloat16 could not tell neighbouring grey levels apart.
        with torch.autocast(small.device.type, enabled=False):
            kernel = (self.stem - self.stem.mean((2, 3), keepdim=True)) * _DETAIL_GAIN
            features = functional.conv2d(functional.pad(small, (1, 1, 1, 1), "replicate"), kernel)
        if torch.is_autocast_enabled(small.device.type):
            features = features.bfloat16()
        detail = self.fast_head(self.body[0](features)) if fast else self.head(self.body(features))
        blocky = functional.interpolate(small, scale_factor=2)
        return blocky + functional.pixel_shuffle(detail, 2).float() * CompactRcan.head_gain


def _conv(inputs: int, outputs: int, bias: bool = True) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, bias=bias)
