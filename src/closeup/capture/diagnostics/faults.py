"""Which parts of which cameras are wrong, from the normal equations of their corrections.

Each part is either negligible or large, a spike-and-slab prior, and the parts that the evidence
needs to be large are the faults. A unit of any value moves the performer by their own size.
"""

from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np

from closeup.arrays import Floats, Vector
from closeup.capture.diagnostics.correction import PARTS, UNKNOWNS

LARGE = 0.04  # the deviation of a faulty part
_NEGLIGIBLE = 0.0008  # and of a sound one
_NEGLIGIBLE_PIXELS = 0.4  # if that is more
# Nats of evidence that each fault must bring. Where two look alike, the commoner is named.
_COSTS = {"focal": 1.5, "roll": 1.5, "aim": 3, "principal_point": 4, "position": 5}
_SHIFTS = ((), ("aim",), ("principal_point",), ("position",), ("aim", "position"))
_FAULTS = [sum(each, ()) for each in product(_SHIFTS, ((), ("roll",)), ((), ("focal",)))]
_IS_LARGE = np.array(
    [[any(n in PARTS[part] for part in fault) for n in range(UNKNOWNS)] for fault in _FAULTS]
)
_TESTED = [*PARTS["aim"], *PARTS["roll"], *PARTS["focal"]]


@dataclass(frozen=True)
class Faults:
    """A row for each camera."""

    parts: list[tuple[str, ...]]
    likeliest: Annotated[Floats, "N 9"]
    repairs: Annotated[Floats, "N 9"]  # with every sound part of the rig held at zero
    deviations: Vector  # the greatest of aim, roll and zoom


def choose_faults(information: Floats, pull: Vector, sizes: Vector) -> Faults:
    """Change one camera's faults at a time, for as long as the evidence rises.

    `information` and `pull` are the normal equations, and `sizes` the performer's in pixels.
    """
    negligible = np.maximum(_NEGLIGIBLE, _NEGLIGIBLE_PIXELS / sizes)
    count = len(pull) // UNKNOWNS
    precisions = np.where(_IS_LARGE, LARGE, negligible[:, None, None]) ** -2.0
    costs = np.array([sum(_COSTS[part] for part in fault) for fault in _FAULTS])
    chosen, each = np.zeros(count, int), np.arange(count)
    covariance = np.linalg.inv(information + np.diag(precisions[:, 0].ravel()))
    # Each value's deviation if it alone were set free.
    freed = 1 / covariance.diagonal().reshape(count, UNKNOWNS) - precisions[:, 0]
    deviations = freed[:, _TESTED].min(axis=1).clip(LARGE**-2) ** -0.5
    for _ in range(4 * count + 1):
        mean = (covariance @ pull).reshape(count, UNKNOWNS)
        blocks = covariance.reshape(count, UNKNOWNS, count, UNKNOWNS)[each, :, each]
        # For each camera and choice, the change of the prior's precision, and by Woodbury's
        # identity that of the log evidence.
        change = precisions - precisions[each, chosen, None]
        system = np.eye(UNKNOWNS) + change[..., None] * blocks[:, None]
        update = np.linalg.solve(system, change[..., None] * np.eye(UNKNOWNS))
        gains = -np.einsum("ci,cfij,cj->cf", mean, update, mean) - np.linalg.slogdet(system)[1]
        gains += np.log(precisions / precisions[each, chosen, None]).sum(axis=2)
        gains = gains / 2 - costs + costs[chosen, None]
        camera, fault = np.unravel_index(gains.argmax(), gains.shape)
        if gains[camera, fault] < 1e-3:
            break
        columns = covariance[:, UNKNOWNS * camera : UNKNOWNS * (camera + 1)]
        covariance = covariance - columns @ update[camera, fault] @ columns.T
        chosen[camera] = fault
    free, repairs = _IS_LARGE[chosen].ravel(), np.zeros(mean.shape)
    normal = information[free][:, free] + np.eye(free.sum()) / LARGE**2
    repairs.flat[free] = np.linalg.solve(normal, pull[free])
    return Faults([_FAULTS[index] for index in chosen], mean, repairs, deviations)
