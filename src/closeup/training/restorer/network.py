"""The restorer's three U-Nets: one estimates, one blends a render in, one diffuses detail."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.training.augment.colour import luma
from closeup.training.reconstructor.network import PartFeatures

FEATURES = 48
_CELL = 4  # portrait pixels across one cell of the feature maps
_TYPICAL_ERROR = 0.04  # of the estimate, on a scale of 0 to 1


def _convolution(inputs: int, outputs: int, size: int = 3, gain: float = 1.0) -> nn.Conv2d:
    layer = nn.Conv2d(inputs, outputs, size, padding=size // 2)
    nn.init.normal_(layer.weight, std=gain / (inputs * size * size) ** 0.5)
    nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
    return layer


class _Block(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.first = _convolution(channels, channels, gain=1.4)
        self.second = _convolution(channels, channels, gain=0.1)

    def forward(self, features: Tensor) -> Tensor:
        return features + self.second(self.first(features).relu_())


class _UNet(nn.Module):
    """Each level is (channels, blocks on the way down, blocks on the way up)."""

    def __init__(self, levels: list[tuple[int, int, int]]) -> None:
        super().__init__()
        (channels, down, up), *deeper = levels
        self.before = nn.Sequential(*(_Block(channels) for _ in range(down)))
        self.after = nn.Sequential(*(_Block(channels) for _ in range(up)))
        self.deeper = deeper and nn.Sequential(
            nn.Conv2d(channels, deeper[0][0], 2, stride=2),
            _UNet(deeper),
            _convolution(deeper[0][0], 4 * channels, 1, gain=0.5),
            nn.PixelShuffle(2),
        )

    def forward(self, features: Tensor, *hints: Tensor) -> Tensor:
        """`hints` are added as each deeper level is entered."""
        features = self.before(features)
        if self.deeper:
            halve, inner, *double = self.deeper
            deep = (
                inner(halve(features) + hints[0], *hints[1:]) if hints else inner(halve(features))
            )
            features = features + double[1](double[0](deep))
        return self.after(features)


class Estimator(nn.Module):
    """The mean portrait, how far the truth may lie from it, and features for the denoiser."""

    def __init__(self) -> None:
        super().__init__()
        self.picture = nn.Conv2d(3, FEATURES, 8, stride=_CELL, padding=2)
        self.guide = _convolution(5, FEATURES, 1, gain=0.3)
        self.body = _UNet([(FEATURES, 1, 2), (96, 2, 2), (192, 3, 0)])
        self.parts = PartFeatures().requires_grad_(False).eval()
        self.hints = nn.ModuleList(
            _convolution(PartFeatures.channels, channels, 1, gain=0.02)
            for channels in (4 * FEATURES, 96, 192)
        )
        self.mean_head = _convolution(FEATURES, 3 * _CELL**2, gain=0.01)
        self.spread_head = _convolution(FEATURES, 1, gain=0.01)

    def find_parts(self, enlarged: Tensor) -> Tensor:
        """The frozen reconstructor's view of a whole portrait, at a stride of 8.

        It has already learned where eyes and lips lie in a blur, which the pixel loss alone would
        take very many examples to teach.
        """
        fine, middle, _ = self.parts.maps(functional.avg_pool2d(enlarged, 2))
        return torch.cat([fine, functional.interpolate(middle, scale_factor=2)], dim=1)

    def forward(
        self, enlarged: Tensor, guide: Tensor, parts: Tensor | None = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        """A window of a portrait needs the same window of the whole portrait's `parts`."""
        parts = self.find_parts(enlarged) if parts is None else parts
        top, middle, bottom = self.hints
        features = self.picture(4 * enlarged - 2) + self.guide(guide)
        features = features + functional.pixel_shuffle(top(parts), 2)
        features = self.body(features, middle(parts), bottom(functional.avg_pool2d(parts, 2)))
        mean = enlarged + 0.1 * functional.pixel_shuffle(self.mean_head(features), _CELL)
        log_spread = self.spread_head(features).float().clamp(-2.5, 2.5)
        spread = functional.interpolate(
            _TYPICAL_ERROR * log_spread.exp(), scale_factor=_CELL, mode="bilinear"
        )
        return mean, spread, features


class Blender(nn.Module):
    """The estimator's three outputs again, given that the face is the one in a render.

    `render` holds the appearance model's face in grey, and how far it covers each pixel. Under it
    the estimator's features are hidden: they are right on training faces, so the network would
    lean on them, and bring back the blobs that they hold on hard photos.
    """

    def __init__(self) -> None:
        super().__init__()
        self.picture = nn.Conv2d(4, FEATURES, 8, stride=_CELL, padding=2)
        self.body = _UNet([(FEATURES, 1, 1), (96, 2, 0)])
        self.mean_head = _convolution(FEATURES, 3 * _CELL**2, gain=0.01)
        self.spread_head = _convolution(FEATURES, 1, 1, gain=0.01)
        self.to_features = _convolution(FEATURES, FEATURES, 1, gain=0.3)

    def forward(
        self, mean: Tensor, spread: Tensor, features: Tensor, render: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        grey, cover = render.split(1, dim=1)
        brightness = luma(mean).clamp(min=0)
        mean = mean + cover * (grey - brightness) * (mean + 0.1) / (brightness + 0.1)
        covered = functional.avg_pool2d(cover, _CELL)
        features = features * (1 - covered)
        # Fine detail is faint beside the broad colour, so it goes in magnified.
        broad = functional.interpolate(
            functional.avg_pool2d(mean, 2 * _CELL), scale_factor=2 * _CELL, mode="bilinear"
        )
        seen = self.picture(torch.cat([12 * (mean - broad) + 2 * broad - 1, cover], dim=1))
        blended = self.body(features + seen) * functional.max_pool2d(covered, 3, 1, 1)
        log_spread = (covered * self.spread_head(blended)).float().clamp(-2.5, 2.5)
        log_spread = functional.interpolate(log_spread, scale_factor=_CELL, mode="bilinear")
        return (
            mean + 0.05 * cover * functional.pixel_shuffle(self.mean_head(blended), _CELL),
            (spread + cover * (0.6 * _TYPICAL_ERROR - spread)) * log_spread.exp(),
            features + covered * self.to_features(blended),
        )


class Denoiser(nn.Module):
    """The clean residual, (truth - mean) / spread, from a noisy one and its alpha-bar."""

    def __init__(self) -> None:
        super().__init__()
        self.noisy = nn.Conv2d(3, FEATURES, _CELL, stride=_CELL)
        self.level = nn.Sequential(nn.Linear(3, 32), nn.SiLU(), nn.Linear(32, 2 * FEATURES))
        self.body = _UNet([(FEATURES, 0, 1), (64, 2, 0)])
        self.widen = _convolution(FEATURES, 64, 1)
        self.fine_noisy = nn.Conv2d(3, 16, 2, stride=2)
        self.fine = _convolution(16, 16, gain=1.4)
        self.head = _convolution(16, 12, gain=0.05)

    def forward(self, noisy: Tensor, alpha_bar: Tensor, features: Tensor) -> Tensor:
        level = torch.stack([alpha_bar**0.25, alpha_bar, (1 - alpha_bar) ** 0.5], dim=1)
        gain, shift = self.level(2 * level - 1)[..., None, None].chunk(2, dim=1)
        coarse = self.body(features + self.noisy(noisy) * (1 + gain) + shift)
        fine = functional.pixel_shuffle(self.widen(coarse), 2) + self.fine_noisy(noisy) * (
            0.2 + gain[:, :16]
        )
        change = functional.pixel_shuffle(self.head(self.fine(fine.relu_()).relu_()), 2)
        # Nearly clean pictures pass straight through; noise never does, so samples have no grain.
        return change + noisy * alpha_bar[:, None, None, None] ** 8


class Restorer(nn.Module):
    """The estimator runs once a face, the blender once a candidate, the denoiser once a step."""

    def __init__(self) -> None:
        super().__init__()
        self.estimator = Estimator()
        self.blender = Blender()
        self.denoiser = Denoiser()
