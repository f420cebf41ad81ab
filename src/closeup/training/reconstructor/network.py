"""The reconstructor: DECA's encoder, with a second look at each landmark."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from closeup.face.morphable.harmonics import LIGHT_TERMS
from closeup.face.morphable.model import HeadModel
from closeup.face.network_inputs import DISTANCE, ENCODER_SIZE
from closeup.training.backbone import Backbone

_POSE = 9  # two columns of the rotation, the log of the scale, and the centre
_USUAL_SCALE = 400.0  # pixels a metre
_WIDTH = 64


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )


class _Head(nn.Linear):
    """Starts near zero, and works in float32, since bfloat16 cannot tell quarter pixels apart."""

    def reset_parameters(self) -> None:
        nn.init.normal_(self.weight, std=1e-3)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        with torch.autocast(features.device.type, enabled=False):
            return super().forward(features.float())


class PartFeatures(nn.Module):
    """Feature maps that say which part of a face lies where. The restorer borrows them."""

    channels = 2 * _WIDTH

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Backbone()
        self.laterals = nn.ModuleList(nn.Conv2d(c, _WIDTH, 1) for c in Backbone.channels[1:])
        self.mixes = nn.ModuleList(_layer(_WIDTH, _WIDTH) for _ in range(2))

    def maps(self, pictures: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The maps at strides 4 and 8, and the backbone's own at 16."""
        _, *levels = self.backbone(pictures)
        fine, middle, coarse = (f(level) for f, level in zip(self.laterals, levels, strict=True))
        middle = self.mixes[0](middle + functional.interpolate(coarse, scale_factor=2))
        fine = self.mixes[1](fine + functional.interpolate(middle, scale_factor=2))
        return fine, middle, levels[-1]


class Reconstructor(PartFeatures):
    """A first guess from the whole crop; then features under its landmarks correct it."""

    basis: Tensor
    mean: Tensor

    def __init__(self, model: HeadModel) -> None:
        super().__init__()
        shape = model.landmarks
        self.sizes = [_POSE, len(shape.identity), len(shape.expression)]
        basis = torch.cat([torch.from_numpy(shape.identity), torch.from_numpy(shape.expression)])
        self.register_buffer("basis", basis.flatten(1), persistent=False)
        self.register_buffer("mean", torch.from_numpy(shape.mean), persistent=False)
        count = len(shape.mean)
        self.summary = nn.Sequential(
            _layer(256, 96, 2), nn.Flatten(), nn.Linear(96 * 16, 256), nn.LayerNorm(256), nn.GELU()
        )
        self.guess_head = _Head(256, sum(self.sizes))
        self.person_head = nn.Conv2d(_WIDTH, 4, 3, padding=1)
        self.which = nn.Parameter(0.3 * torch.randn(count * 2 * _WIDTH))
        self.context = nn.Linear(256, 2 * _WIDTH)
        self.local = nn.Linear(2 * _WIDTH + 3, 2 * _WIDTH)
        self.deeper = nn.Sequential(nn.GELU(), nn.Linear(2 * _WIDTH, 2 * _WIDTH), nn.GELU())
        self.landmark_head = _Head(2 * _WIDTH, 3)
        self.narrow = nn.Linear(2 * _WIDTH, 10)
        self.joint = nn.Sequential(nn.Linear(12 * count + 256, 256), nn.LayerNorm(256), nn.GELU())
        self.final_head = _Head(256, sum(self.sizes) + LIGHT_TERMS + 3)

    def forward(self, pictures: Tensor) -> dict[str, Tensor]:
        fine, middle, deepest = self.maps(pictures)
        summary = self.summary(deepest)
        guess = self.guess_head(summary)
        guessed = self._decode(guess)
        places = guessed["projected"].detach()
        grid = (places[:, :, None] + 0.5) * (2 / ENCODER_SIZE) - 1
        under = [
            functional.grid_sample(level.float(), grid, align_corners=False)[..., 0].transpose(1, 2)
            for level in (fine, middle)
        ]
        local = self.local(torch.cat([*under, 10 * guessed["turned"].detach()], dim=2))
        local = local + self.which.view(len(self.mean), -1) + self.context(summary)[:, None]
        local = self.deeper(local)
        correction = self.landmark_head(local)
        offsets = correction[..., :2]
        gathered = torch.cat([self.narrow(local), offsets.detach()], dim=2).flatten(1)
        final = self.final_head(self.joint(torch.cat([gathered, summary], dim=1)))
        change, light, skin = final.split([sum(self.sizes), LIGHT_TERMS, 3], dim=1)
        return self._decode(guess + change) | {
            "guessed": guessed["projected"],
            "landmarks": places + 3 * offsets,
            "deviations": 0.3 + 2 * correction[..., 2].clamp(-4, 3).exp(),
            "light": 0.5 * light,
            "skin": skin.sigmoid(),
            "person": functional.pixel_shuffle(self.person_head(fine), 2)[:, 0].float(),
        }

    def _decode(self, code: Tensor) -> dict[str, Tensor]:
        with torch.autocast(code.device.type, enabled=False):
            pose, identity, expression = code.split(self.sizes, dim=1)
            expression = 0.2 * expression
            rotation = _rotation(0.5 * pose[:, :6])
            scale = _USUAL_SCALE * (0.2 * pose[:, 6]).exp()
            centre = ENCODER_SIZE * (0.5 + 0.15 * pose[:, 7:])
            moved = torch.cat([identity, expression], dim=1) @ self.basis
            turned = (self.mean + moved.view(-1, *self.mean.shape)) @ rotation.transpose(1, 2)
            # The same projection as HeadFit's.
            gain = scale[:, None, None] / (1 - turned[..., 2:] / DISTANCE)
            projected = centre[:, None] + gain * turned[..., :2] * code.new_tensor([1, -1])
        return {
            "identity": identity,
            "expression": expression,
            "rotation": rotation,
            "scale": scale,
            "centre": centre,
            "turned": turned,
            "projected": projected,
        }


def _rotation(code: Tensor) -> Tensor:
    """Two vectors made orthonormal, which has no jumps (Zhou et al. 2019). Zero is no turn."""
    up = functional.normalize(code[:, :3] + code.new_tensor([0, 1, 0]), dim=1)
    forward = code[:, 3:] + code.new_tensor([0, 0, 0.7])
    forward = functional.normalize(forward - (forward * up).sum(1, keepdim=True) * up, dim=1)
    return torch.stack([torch.cross(up, forward, dim=1), up, forward], dim=2)
