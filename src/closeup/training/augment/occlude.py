"""Drawn helmets, grilles and other things that hide parts of a face."""

import cv2
import numpy as np
from numpy.typing import NDArray


def occlude(
    picture: NDArray[np.uint8], centre: NDArray[np.float64], height: float, rng: np.random.Generator
) -> None:
    """Draw over the face of that centre and height, in place."""
    colour = (rng.uniform(0, 255) * rng.uniform(0.3, 1, 3) ** rng.choice([0, 1])).tolist()

    def at(x: float, y: float) -> tuple[int, int]:
        return round(centre[0] + x * height), round(centre[1] + y * height)

    def pixels(share: float) -> int:
        return max(1, round(share * height))

    kind = rng.random()
    if kind < 0.65:
        brim, half_width = rng.uniform(-0.34, -0.17), rng.uniform(0.5, 0.62)
        shell = pixels(half_width), pixels(0.55)
        cv2.ellipse(
            picture, at(0, brim), shell, rng.normal(0, 6), 180, 360, colour, -1, cv2.LINE_AA
        )
        if kind < 0.35:
            for side in (-half_width, half_width):
                ends = at(0.9 * side, brim), at(0.75 * side, 0.3)
                cv2.line(picture, *ends, colour, pixels(0.15), cv2.LINE_AA)
        if kind < 0.25:
            metal = [rng.uniform(20, 240)] * 3
            for level in rng.uniform(-0.02, 0.12) + 0.17 * np.arange(3):
                ends = at(-0.5, level), at(0.5, level + rng.normal(0, 0.04))
                cv2.line(picture, *ends, metal, pixels(0.025), cv2.LINE_AA)
    else:
        angle = rng.uniform(0, 2 * np.pi)
        place = at(0.45 * np.cos(angle), 0.5 * np.sin(angle))
        axes = pixels(rng.uniform(0.1, 0.45)), pixels(rng.uniform(0.05, 0.22))
        cv2.ellipse(picture, place, axes, rng.uniform(0, 180), 0, 360, colour, -1, cv2.LINE_AA)
