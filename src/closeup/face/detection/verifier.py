"""A closer look at each box that the detector proposes: is it a face, and which way is up?"""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Points2, Rgb8, Vector
from closeup.face.crop import cut, framing
from closeup.face.detection.boxes import Rows
from closeup.face.morphable.encoder import Reconstructor, box_framing
from closeup.face.network_inputs import VERIFIER_PER_FACE, VERIFIER_SIZE
from closeup.networks.runner import load_network
from closeup.options.common import CommonOptions

_BATCH = 64
_UPRIGHT = 40  # degrees of roll, up to which the encoder needs no help
# The rest are log odds.
_WORTH_TURNING = -1.5
_RARITY = 1.0  # Far fewer faces are rolled in photos than in training.
_SHARE = 0.6  # of each network's say: they learned from the same photos, so they err together
_IN_DOUBT = -0.3, 1.5
_USUAL_UNCERTAINTY, _ENCODERS_SAY = 0.03, 1.15


def verify(rgb: Rgb8, boxes: Rows, options: CommonOptions) -> Annotated[NDArray[np.float64], "N 6"]:
    """For each box and its confidence: a better box, a better confidence, and the face's roll."""
    sizes: Points2 = boxes[:, 2:4]
    odds, centres, sizes, seen = _look(
        rgb, boxes[:, :2] + sizes / 2, sizes, 0 * boxes[:, 0], options
    )
    rolls, again = seen.copy(), (np.abs(seen) > _UPRIGHT) & (odds > _WORTH_TURNING)
    second, centres[again], sizes[again], rolls[again] = _look(
        rgb, centres[again], sizes[again], seen[again], options
    )
    # A true face is now upright, and the two looks agree. A ball or a knee has no way up.
    turn = _wrapped(rolls[again] - seen[again])
    odds[again] = (odds[again] + second) / 2 - _RARITY - (turn / _UPRIGHT) ** 2
    proposed = boxes[:, 4].clip(0.01, 0.99)
    odds = _SHARE * (odds + np.log(proposed / (1 - proposed)))
    better = (boxes[:, :4] + np.hstack([centres - sizes / 2, sizes])) / 2
    # The encoder can place no eyes or lips on a hand, but it costs as much as eight looks.
    for n in np.flatnonzero((odds > _IN_DOUBT[0]) & (odds < _IN_DOUBT[1])):
        crop = box_framing(tuple(better[n]), rolls[n])
        (prediction,) = Reconstructor(options).predict([rgb], crop)
        odds[n] -= _ENCODERS_SAY * np.log(prediction.uncertainty / _USUAL_UNCERTAINTY)
    return np.column_stack([better, 1 / (1 + np.exp(-odds)), rolls])


def notable(roll: float) -> float:
    """0 for a roughly upright face, so that the error of its roll changes nothing later."""
    return float(roll) if abs(roll) > _UPRIGHT else 0.0


def _look(
    rgb: Rgb8,
    centres: Points2,
    sizes: Points2,
    rolls: Vector,
    options: CommonOptions,
) -> tuple[Vector, Points2, Points2, Vector]:
    """Log odds, centres, sizes and rolls, from crops in which these rolls are undone."""
    network, sides = load_network("detector-verifier", options), sizes.max(axis=1)
    zooms = VERIFIER_SIZE / (VERIFIER_PER_FACE * sides)
    verdicts = np.empty((len(sides), 6))
    for first in range(0, len(sides), _BATCH):
        part = np.s_[first : first + _BATCH]
        crops = [
            cut(rgb, framing(*view, VERIFIER_SIZE), VERIFIER_SIZE)
            for view in zip(centres[part], zooms[part], -rolls[part], strict=True)
        ]
        planes = np.stack(crops).transpose(0, 3, 1, 2) / np.float32(255)
        verdicts[part] = network(crops=planes)["verdicts"]
    odds, up_x, up_y, shift_x, shift_y, growth = verdicts.T
    shifts = (shift_x + 1j * shift_y) * sides * np.exp(-1j * np.radians(rolls))
    return (
        odds,
        centres + np.column_stack([shifts.real, shifts.imag]),
        sizes * np.exp(growth.clip(-1, 1))[:, None],
        _wrapped(rolls + np.degrees(np.arctan2(-up_x, -up_y))),
    )


def _wrapped(degrees: Vector) -> Vector:
    return (degrees + 180) % 360 - 180
