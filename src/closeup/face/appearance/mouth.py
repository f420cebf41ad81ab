"""The inside of the mouth, painted: teeth, gums, tongue and lining.

Real-time renderers let light into a mouth as if it had no cheeks, so its dark is painted too.
"""

from typing import Annotated

import numpy as np

from closeup.arrays import Floats, Integers
from closeup.face.appearance.atlas import ramp
from closeup.face.morphable.model import Part

_LINING, _TONGUE = np.array([0.46, 0.19, 0.19]), np.array([0.62, 0.31, 0.32])
_GUM, _ENAMEL = np.array([0.62, 0.33, 0.33]), np.array([0.94, 0.91, 0.86])
# Metres along the arch from the midline to each gap: incisors, canine, premolars, molars.
_UPPER_GAPS = np.cumsum([0, 8.6, 6.6, 7.6, 7, 6.8, 10, 9.5, 9]) / 1000
_LOWER_GAPS = np.cumsum([0, 5.4, 5.9, 6.9, 7, 7.2, 11, 10.5, 10]) / 1000


def paint_mouth(
    places: Annotated[Floats, "N 3"], parts: Annotated[Integers, "N"]
) -> Annotated[Floats, "N 3"]:
    """The albedo at these mouth coordinates."""
    across, _, behind = places.T
    daylight = 0.07 + 0.93 * np.exp(-np.maximum(behind + 0.002, 0) / 0.013)
    paint = _LINING * daylight[:, None] ** 1.3
    teeth, tongue = parts == Part.TEETH, parts == Part.TONGUE
    paint[teeth] = _teeth(places[teeth])
    groove = 1 - 0.25 * np.exp(-np.square(across[tongue] / 0.0022))
    rounding = 1 - 0.65 * ramp(np.abs(across[tongue]), 0.006, 0.023)
    papillae = np.random.default_rng(0).normal(1, 0.05, len(groove))
    depth = 0.08 + 0.8 * ramp(behind[tongue], 0.042, 0.004) ** 1.7
    paint[tongue] = _TONGUE * (groove * rounding * papillae * depth)[:, None]
    return paint


def _teeth(places: Annotated[Floats, "N 3"]) -> Annotated[Floats, "N 3"]:
    across, above, behind = places.T
    along, upper = np.hypot(across, np.maximum(behind, 0)), above > 0
    number = np.where(
        upper, *(np.interp(along, gaps, range(len(gaps))) for gaps in (_UPPER_GAPS, _LOWER_GAPS))
    )
    middle = np.abs(np.sin(np.pi * number))  # 0 between two teeth
    height = np.abs(above)
    gum_line = np.where(upper, 0.0085, 0.007) + 0.0035 * np.sqrt(middle)
    enamel = _ENAMEL * (1 - np.outer(ramp(height, 0.003, 0.012), (0.03, 0.06, 0.13)))
    enamel *= (0.78 + 0.22 * ramp(middle, 0, 0.45) ** 0.7)[:, None]
    paint = _GUM + ramp(height - gum_line, 0.0004, -0.0004)[:, None] * (enamel - _GUM)
    # The corners of the biting edges are round, with the dark of the mouth between them.
    paint *= 0.25 + 0.75 * ramp(height - 0.0012 * (1 - middle) ** 3, -0.0001, 0.0006)[:, None]
    return paint * (np.where(upper, 1, 0.85) * (1 - 0.8 * ramp(along, 0.016, 0.048)))[:, None]
