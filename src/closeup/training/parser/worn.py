"""Caps, helmets, glasses and masks, ray-cast onto fitted heads, so that their outlines are true.

Lengths are metres along the head model's axes: X to its left, Y up and Z forwards. The eyes are
at a height of 0.034, the brows at 0.06 and the chin at -0.075.
"""

from __future__ import annotations

import numpy as np
import torch
from torch import Tensor

from closeup.face.regions import Region
from closeup.training.parser.canvas import Canvas


def draw_cap(canvas: Canvas) -> None:
    """A cap with a peak, a hat with a brim all round, a beanie, a sun visor or a headband."""
    uniform, kind = canvas.uniform, canvas.uniform(0, 1)
    rim, paint = uniform(0.058, 0.09), canvas.paint()
    crown = canvas.ellipsoid(
        (0, 0.06, 0.012), (uniform(0.083, 0.094), uniform(0.09, 0.115), uniform(0.102, 0.112))
    )
    above = crown.y - rim - uniform(0.1, 0.25) * (crown.z - 0.11)
    band = torch.where((kind < 0.1) | (kind > 0.88), uniform(0.025, 0.045), 1)
    shadow = (1 + above / uniform(0.02, 0.09)).clamp(0, 1) * (above < 0) * crown.hit
    canvas.darken(shadow * uniform(0, 0.9) * (kind < 0.7))
    cover = crown.hit & (above > 0) & (above < band)
    badge = torch.hypot(crown.x / 1.3, above - 0.035) < uniform(-0.01, 0.03)
    colour = torch.where(badge & (canvas.pattern() > 0.5), canvas.paint(), paint)
    canvas.lay(cover, colour * canvas.shading(crown, gloss=0.1), Region.HEADWEAR)

    droop, curl, all_round = uniform(-0.1, 0.4), uniform(0, 4), (kind > 0.55) & (kind < 0.7)
    middle = torch.where(all_round, 0.012, 0.09)
    length = torch.where(all_round, uniform(0.13, 0.18), uniform(0.07, 0.1))
    width, peak = torch.where(all_round, length - 0.02, 0.088), torch.zeros_like(cover)
    # Seen edge on, a curved peak is more than a plane, so it is marched through.
    for depth in np.linspace(-0.06, 0.2, 9):
        x, y, z = canvas.at_depth(depth)
        surface = rim - droop * (z - 0.11).clamp(min=0) - curl * x * x * ~all_round
        within = torch.hypot(x / width, (z - middle) / length) < 1
        peak |= within & ((y - surface).abs() < canvas.tolerance(0.0325)) & crown.behind(depth)
    colour = torch.where(uniform(0, 1) < 0.7, paint, canvas.paint()) * uniform(0.45, 1.1)
    canvas.lay(peak & (kind < 0.7), colour * (0.85 + 0.3 * canvas.pattern()), Region.HEADWEAR)


def draw_helmet(canvas: Canvas) -> None:
    """A shell with vents and a strap; some have cheek guards, a grille or a visor."""
    uniform, kind = canvas.uniform, canvas.uniform(0, 1)
    jaw = canvas.ellipsoid((0, 0, 0.025), (0.078, 0.1, 0.095))
    strap = (jaw.z - 0.045 + uniform(0.1, 0.45) * jaw.y).abs() < uniform(0.002, 0.007)
    canvas.lay(jaw.hit & strap & (jaw.y < 0.04), canvas.paint(), Region.HEADWEAR)

    size, rim = uniform(0.098, 0.118), uniform(0.052, 0.085)
    shell = canvas.ellipsoid((0, 0.04, 0.008), (size, size + 0.022, size + 0.02))
    around = torch.atan2(shell.x.abs(), shell.z)
    bottom = torch.where(kind < 0.6, uniform(-0.07, 0.01), uniform(0.01, 0.05))
    edge = rim + (bottom - rim) * ((around - uniform(0.5, 0.85)) / uniform(0.15, 0.5)).clamp(0, 1)
    canvas.darken((1 + (shell.y - edge) / 0.04).clamp(0, 1) * shell.hit * uniform(0, 0.7))
    vents = (around * uniform(6, 16)).cos() * (shell.y * uniform(40, 120)).sin() > uniform(0.5, 1.1)
    badge = (around < 0.4) & ((shell.y - rim - 0.025).abs() < uniform(-0.01, 0.015))
    colour = torch.where(badge & (canvas.pattern() > 0.5), canvas.paint(), canvas.paint())
    colour = torch.where(vents, 0.15 * colour, colour) * canvas.shading(shell, gloss=0.9)
    canvas.lay(shell.hit & (shell.y > edge), colour, Region.HEADWEAR)

    guard = canvas.ellipsoid((0, 0, 0.03), (0.1, 0.2, 0.118))
    front = guard.hit & (guard.z > 0.04) & (guard.y < rim)
    gap, bar = uniform(0.022, 0.045), uniform(0.0015, 0.004)
    bars = (guard.y - uniform(0, 0.04)) % gap < 2 * bar
    bars |= (guard.x.abs() + 0.01) % uniform(0.025, 0.07) < 1.5 * bar
    grille = front & bars & (guard.y > -0.095) & (guard.y < uniform(0.0, 0.08)) & (kind < 0.3)
    canvas.lay(grille, canvas.paint() * canvas.shading(guard, gloss=0.5), Region.HEADWEAR)
    visor = front & (guard.y > uniform(-0.005, 0.02) + 2 * guard.x**2) & (kind > 0.5) & (kind < 0.8)
    _lay_lenses(canvas, visor, canvas.shading(guard, gloss=1), dark=kind > 0.7)


def draw_glasses(canvas: Canvas) -> None:
    """Clear glasses, sunglasses, or the one wide lens that athletes wear."""
    uniform, kind = canvas.uniform, canvas.uniform(0, 1)
    dark, wraps = kind < 0.65, kind < 0.25
    curve = canvas.ellipsoid((0, 0.03, 0.05), (uniform(0.08, 0.088), 0.4, 0.064))
    x, y = curve.x.abs(), curve.y - uniform(0.028, 0.036)
    half_width = torch.where(wraps, uniform(0.034, 0.044), uniform(0.024, 0.03))
    half_height, power = uniform(0.012, 0.021) + 0.005 * dark, uniform(2, 4)
    across = (x - 0.034 - 0.003 * wraps) / half_width
    radius = across.abs() ** power + (y / half_height - uniform(0, 0.25) * across).abs() ** power
    outside = (radius ** (1 / power) - 1) * half_height
    front, thickness = curve.hit & (curve.z > 0.06), uniform(0.001, 0.005)
    temples = curve.hit & (curve.z > 0) & ((y - 0.007).abs() < thickness) & (outside > 0)
    frame = temples | (front & (outside > 0) & (outside < thickness))
    colour = torch.where(uniform(0, 1) < 0.5, 0.08, canvas.paint())
    canvas.lay(frame, colour, torch.where(dark, Region.SUNGLASSES, Region.GLASSES))
    _lay_lenses(canvas, front & (outside <= 0), canvas.shading(curve, gloss=1), dark)


def draw_mask(canvas: Canvas) -> None:
    """A cloth over the mouth, and often over the nose."""
    cloth = canvas.ellipsoid((0, -0.018, 0.05), (0.072, 0.075, 0.082))
    top = canvas.uniform(-0.02, 0.024) - canvas.uniform(0.1, 0.4) * (0.13 - cloth.z)
    cover = cloth.hit & (cloth.y < top) & (cloth.z > canvas.uniform(0.02, 0.07))
    canvas.lay(cover, canvas.paint() * canvas.shading(cloth, gloss=0), Region.OBJECT)


def _lay_lenses(canvas: Canvas, cover: Tensor, shading: Tensor, dark: Tensor) -> None:
    uniform, pattern = canvas.uniform, canvas.pattern()
    mirrored = (uniform(0, 1) < 0.4) * uniform(0.3, 1.2) * canvas.paint(vivid=True) * pattern
    tint = uniform(0.02, 0.14) + mirrored + (shading - 1).clamp(min=0)
    colour = torch.where(dark, tint, 0.4 + 0.6 * pattern)
    opacity = torch.where(dark, uniform(0.75, 1.2).clamp(max=1), uniform(0, 0.3) * pattern)
    canvas.lay(cover, colour, torch.where(dark, Region.SUNGLASSES, Region.GLASSES), opacity)
