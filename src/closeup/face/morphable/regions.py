"""What lies where on the head: the regions and coordinates that the model's file holds.

This is the one place that knows the mean head's measurements. All are in metres.
"""

from dataclasses import dataclass
from enum import IntEnum
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Integers, Points3, Triangles

type PerVertex = Annotated[Floats, "V"]

_LID_MARGIN, _LIP_CONTACT = 3, 2  # edge loops, counted outwards from the lining
_UPPER_LIP_BORDER, _LOWER_LIP_BORDER = 5.2, 6.1
_LEFT_PUPIL = 69  # among the landmarks


class Part(IntEnum):
    """What a triangle belongs to."""

    SKIN = 0
    EYE = 1
    TEETH = 2
    LINING = 3  # the inside of the mouth and of the eye sockets
    TONGUE = 4


@dataclass(frozen=True)
class Regions:
    """A value at each vertex. A region is 1 inside, and fades to 0 around it."""

    outline: Annotated[NDArray[np.bool_], "V"]
    """Enough of the face's vertices to bound it from any side."""
    feature_distance: PerVertex
    """From the middle of the face, without unit: under 1 on the eyes, nose and mouth."""
    neck: PerVertex
    ears: PerVertex
    brows: PerVertex
    """Wherever a brow may lie."""
    beard: PerVertex
    """Wherever a beard may grow."""
    lips: PerVertex
    upper_lids: PerVertex
    """The skin that a blink draws over the eye."""
    lid_distance: PerVertex
    """Along the skin from the lids' margins, with the eyes shut; negative towards the eyeball."""
    lip_distance: PerVertex
    """Along the skin from where the lips meet; negative inside the mouth."""
    eye_coordinates: Points3
    """Outwards, up and forwards from the nearer pupil."""
    mouth_coordinates: Points3
    """To the left of the midline, above the teeth's bite, and behind the front teeth."""


def derive_regions(
    mean: Points3,
    blink: Points3,
    triangles: Triangles,
    parts: Annotated[Integers, "T"],
    landmarks: Annotated[Integers, "L"],
    face: PerVertex,
    scalp: PerVertex,
) -> Regions:
    """The regions of a mean head. `blink` is how its vertices move as both eyes shut."""
    x, y, z = mean.T
    skin = triangles[parts == Part.SKIN]
    rim = np.intersect1d(skin, triangles[parts == Part.LINING])
    loop = _along(skin, mean, rim, count_edges=True)
    by_eyes = y > 0

    def distance_from(
        number: int, where: Annotated[NDArray[np.bool_], "V"], points: Points3
    ) -> PerVertex:
        distance = _along(skin, points, np.flatnonzero((loop == number) & where))
        return np.where(where & (loop < number), -distance, distance)

    lip_distance = distance_from(_LIP_CONTACT, ~by_eyes, mean)
    upper_lip = _along(skin, mean, landmarks[61:64]) < _along(skin, mean, landmarks[65:68])
    border = np.where(upper_lip, _UPPER_LIP_BORDER, _LOWER_LIP_BORDER)
    under_ears = _ramp(y, -0.015, -0.035) * _ramp(face, 0.5, 0)
    throat = _ramp(y, -0.066, -0.074) * _ramp(z, 0.082, 0.067)
    across = np.abs(x)
    brow_line = np.interp(across, (0.008, 0.028, 0.045, 0.06), (0.0555, 0.0585, 0.058, 0.05))
    beard_line = np.interp(across, (0.018, 0.03, 0.055, 0.07), (-0.011, -0.014, -0.004, 0.02))
    lips = ~by_eyes * _ramp(loop - border, 0.6, -0.6)
    teeth = mean[triangles[parts == Part.TEETH].ravel()]
    behind = teeth[:, 2].max() - 0.004 - z
    bite = np.median(teeth[np.abs(teeth[:, 0]) < 0.001, 1]) + 0.2 * behind
    helix = np.flatnonzero((across > 0.082) & (y < 0.035))
    regions = {
        "feature_distance": np.linalg.norm(
            (mean - (0, -0.005, 0.11)) / (0.055, 0.065, 0.05), axis=1
        ),
        "neck": np.maximum(under_ears, throat),
        "ears": _ramp(_along(skin, mean, helix), 0.028, 0.018) * (1 - scalp) * (1 - face),
        "brows": _ramp(np.abs(y - brow_line), 0.014, 0.009)
        * _ramp(across, 0.068, 0.06)
        * _ramp(across, 0, 0.006)
        * face,
        "beard": _ramp(y - beard_line, 0.008, -0.004)
        * _ramp(y, -0.105, -0.085)
        * _ramp(z, 0.015, 0.035)
        * (1 - lips),
        "lips": lips,
        "upper_lids": _ramp(-blink[:, 1], 0.0005, 0.004) * by_eyes,
        "lid_distance": distance_from(_LID_MARGIN, by_eyes, mean + blink),
        "lip_distance": lip_distance,
        "eye_coordinates": np.column_stack([across, y, z]) - mean[landmarks[_LEFT_PUPIL]],
        "mouth_coordinates": np.column_stack([x, y - bite, behind]),
    }
    return Regions(
        outline=(face > 0.5) & ((face < 1) | (z > 0.12)),
        **{name: values.astype(np.float32) for name, values in regions.items()},
    )


def _ramp(values: PerVertex, zero: float, one: float) -> PerVertex:
    return np.clip((values - zero) / (one - zero), 0, 1)


def _along(
    triangles: Triangles, points: Points3, sources: Integers, count_edges: bool = False
) -> PerVertex:
    """The distance along the triangles' edges to the nearest source. Loose parts are far."""
    from scipy.sparse import coo_array, csgraph  # slow to import, and a model's file spares it

    first, second = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    lengths = np.linalg.norm(points[first] - points[second], axis=1)
    graph = coo_array((lengths, (first, second)), shape=(len(points),) * 2).tocsr()
    distance = csgraph.dijkstra(graph, False, sources, unweighted=count_edges, min_only=True)
    return np.minimum(distance, 1 + len(points) * count_edges)
