"""From a detector's maps to boxes, and comparing boxes. Training shares this: NumPy alone."""

from typing import Annotated

import numpy as np
from numpy.typing import NDArray

STRIDES = (8, 16, 32)
OUTPUTS = [f"{kind}_{stride}" for kind in ("cls", "obj", "bbox", "kps") for stride in STRIDES]
CONFIRM = "confirm"
"""In the metadata of our own detectors, whose finds the verifier looks at again."""

type Rows = Annotated[NDArray[np.float64], "N 5"]
"""x, y, width, height, confidence."""


def cell_corners(shape: tuple[int, ...], stride: int) -> Annotated[NDArray[np.float64], "N 2"]:
    """The top left corner (x, y) of each cell of a picture, row by row."""
    y, x = np.mgrid[0 : shape[0] : stride, 0 : shape[1] : stride]
    return np.stack([x.ravel(), y.ravel()], axis=1).astype(float)


def decode(
    outputs: dict[str, Annotated[NDArray[np.float32], "1 N C"]],
    shape: tuple[int, ...],
    min_confidence: float,
) -> Rows:
    """The boxes of the confident cells, duplicates and all."""
    found = []
    for stride in STRIDES:
        both = outputs[f"cls_{stride}"].clip(0, 1) * outputs[f"obj_{stride}"].clip(0, 1)
        confidence = np.sqrt(both.ravel())
        kept = confidence >= min_confidence
        boxes = outputs[f"bbox_{stride}"][0, kept]
        centres = cell_corners(shape, stride)[kept] + stride * boxes[:, :2]
        sizes = stride * np.exp(boxes[:, 2:].clip(-4, 6))
        found.append(np.column_stack([centres - sizes / 2, sizes, confidence[kept]]))
    return np.concatenate(found)


def merge(rows: Rows) -> Rows:
    """One box a face: the most confident, averaged with those that agree with it."""
    rows = rows[np.argsort(-rows[:, 4], kind="stable")]
    faces = []
    while len(rows):
        shared = shared_areas(rows[:1], rows)[0]
        areas = rows[:, 2] * rows[:, 3]
        overlap = shared / (areas + areas[0] - shared)
        agreeing = rows[overlap > 0.5]
        faces.append([*np.average(agreeing[:, :4], 0, agreeing[:, 4] ** 2), *rows[0, 4:]])
        rows = rows[(overlap < 0.3) & (shared < 0.65 * np.minimum(areas, areas[0]))]
    return np.array(faces).reshape(-1, rows.shape[1])


def match_boxes(
    first: Annotated[NDArray[np.float64], "N C"],
    second: Annotated[NDArray[np.float64], "M C"],
    min_overlap: float = 0.4,
) -> list[tuple[int, int]]:
    """One-to-one pairs of indices, by intersection over union, the best pair first."""
    shared = shared_areas(first, second)
    areas = [boxes[:, 2] * boxes[:, 3] for boxes in (first, second)]
    overlap = shared / (areas[0][:, None] + areas[1] - shared)
    pairs = []
    while overlap.size and overlap.max() >= min_overlap:
        row, column = np.unravel_index(overlap.argmax(), overlap.shape)
        pairs.append((int(row), int(column)))
        overlap[row] = overlap[:, column] = -1
    return pairs


def shared_areas(
    first: Annotated[NDArray[np.float64], "N C"], second: Annotated[NDArray[np.float64], "M C"]
) -> Annotated[NDArray[np.float64], "N M"]:
    """The area that each box of the first has in common with each of the second."""
    starts = np.maximum(first[:, None, :2], second[:, :2])
    ends = np.minimum(first[:, None, :2] + first[:, None, 2:4], second[:, :2] + second[:, 2:4])
    return np.asarray(np.maximum(ends - starts, 0).prod(axis=2))
