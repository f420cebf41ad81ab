"""Hands, microphones, sticks and shoulders before a face, drawn as shaded capsules."""

from __future__ import annotations

import math

import torch
from torch import Tensor

from closeup.face.regions import Region
from closeup.training.parser.canvas import Canvas

# Places are complex numbers: metres across and down from the middle of the crop.
_CROP_METRES = 0.3


def draw_hand(canvas: Canvas) -> None:
    """A forearm, a palm and five fingers in the face's own skin colour."""
    uniform, place = canvas.uniform, _places(canvas)
    skin = (canvas.labels == 17 * Region.SKIN).float()
    colour = (canvas.pictures * skin).sum((2, 3), True) / skin.sum((2, 3), True).clamp(min=1)
    colour = colour * uniform(0.85, 1.3) * (0.9 + 0.2 * canvas.pattern())
    heading = _direction(uniform(-1, 1) * uniform(0.5, 2.5) - math.pi / 2) * uniform(0.85, 1.2)
    palm = torch.complex(uniform(-0.05, 0.05), uniform(-0.01, 0.07)) - heading * uniform(0.02, 0.1)
    arm = -heading * _direction(uniform(-0.6, 0.6))
    bulges = [_capsule(place, palm + 0.03 * arm, 0.3 * arm, uniform(0.025, 0.035))]
    bulges.append(_capsule(place, palm - 0.02 * heading, 0.025 * heading, uniform(0.03, 0.04)))
    spread, length = uniform(0, 0.2), uniform(0.015, 0.075)
    for finger in (-1.5, -0.5, 0.5, 1.5):
        along = heading * _direction(finger * spread) * length * uniform(0.75, 1.1)
        bulges.append(_capsule(place, palm + heading * (0.028 + 0.018j * finger), along, 0.0098))
    thumb = heading * _direction(uniform(-1.2, 1.2))
    bulges.append(_capsule(place, palm + 0.02 * thumb, 0.05 * thumb, 0.011))
    _lay(canvas, torch.stack(bulges).amax(0), colour)


def draw_thing(canvas: Canvas) -> None:
    """A microphone, a ball, a stick, or something as broad as a shoulder."""
    uniform, place = canvas.uniform, _places(canvas)
    kind, outwards = uniform(0, 1), _direction(uniform(-1, 1) * uniform(1, 3) + math.pi / 2)
    radius = torch.where(kind < 0.4, uniform(0.018, 0.032), uniform(0.035, 0.13))
    tip = outwards * (uniform(0, 0.07) + radius * (kind > 0.4)) + 0.02j
    ball = _capsule(place, tip, outwards * uniform(0.001, 0.03), radius)
    handle = _capsule(
        place, tip, 0.3 * outwards, radius * torch.where(kind < 0.4, 0.6, uniform(0, 1))
    )
    stick = _capsule(place, tip - 0.3j * outwards, 0.6j * outwards, uniform(0.003, 0.018))
    stick = stick.maximum(
        _capsule(place, tip * uniform(0, 1), 0.3 * outwards, 0.005) * (kind < 0.05)
    )
    printed = canvas.pattern() > uniform(0.4, 1.2)
    colour = torch.where(printed, canvas.paint(), canvas.paint()) * (0.8 + 0.4 * canvas.pattern())
    _lay(canvas, torch.where(kind < 0.15, stick, ball.maximum(handle)), colour)


def _lay(canvas: Canvas, bulge: Tensor, colour: Tensor) -> None:
    shading = 1 + canvas.uniform(0.2, 0.7) * (bulge.clamp(min=0).sqrt() - 0.85)
    canvas.lay(bulge > 0, colour * shading, Region.OBJECT)


def _places(canvas: Canvas) -> Tensor:
    half, side = _CROP_METRES / 2, canvas.pictures.shape[-1]
    steps = torch.linspace(-half, half, side, device=canvas.pictures.device)
    return steps + 1j * steps[:, None]


def _direction(angle: Tensor) -> Tensor:
    return torch.exp(1j * angle)


def _capsule(place: Tensor, start: Tensor, along: Tensor, radius: Tensor | float) -> Tensor:
    """1 on its axis, 0 on its outline and negative beyond."""
    x, y = place.real[0] - start.real, place.imag[:, :1] - start.imag
    share = ((x * along.real + y * along.imag) / along.abs().square()).clamp(0, 1)
    return 1 - ((x - share * along.real).square() + (y - share * along.imag).square()) / radius**2
