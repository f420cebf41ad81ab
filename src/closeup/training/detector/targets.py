"""What each cell of the detector's maps should say of a batch of pictures."""

import numpy as np
import torch
from torch import Tensor

from closeup.arrays import Elementwise
from closeup.face.detection.boxes import STRIDES, cell_corners
from closeup.training.data.store import on_device
from closeup.training.detector.collage import SIZE, Faces

SMALLEST = 9  # pixels; a smaller face counts neither as face nor as background
_CONFIDENCES = 0.42, 0.8  # the labeller's, over which the wanted score rises from 0 to 1
_SIZES = ((0, 44), (32, 104), (76, 4 * SIZE))  # of the faces that each stride answers for

CELLS = np.concatenate(
    [
        np.pad(cell_corners((SIZE, SIZE), stride), ((0, 0), (0, 3)))
        + np.array([0, 0, stride, *sizes])
        for stride, sizes in zip(STRIDES, _SIZES, strict=True)
    ]
)
"""(cells, 5): the corner's x and y, the stride, and the smallest and largest face."""


def wanted_scores(confidences: Elementwise) -> Elementwise:
    """Where the labeller was in doubt, so should the detector be."""
    return np.interp(confidences, _CONFIDENCES, (0, 1))


def padded(faces: list[Faces], device: torch.device) -> Tensor:
    """The faces that are in view (B, N, 15), with wanted scores. The filling lies far away."""
    shown = [f[np.all(np.abs(f[:, :2] - SIZE / 2) < (SIZE + f[:, 2:4]) / 2, axis=1)] for f in faces]
    table = np.zeros((len(faces), max(1, *map(len, shown)), 15))
    table[..., :4] = -SIZE, -SIZE, 1, 1
    for rows, each in zip(table, shown, strict=True):
        rows[: len(each)] = each
    table[..., 14] = wanted_scores(table[..., 14])
    return on_device(table, device)


def _is_clear(faces: Tensor) -> Tensor:
    """Which of these faces (..., 15) are large enough, and far enough inside, to be learned."""
    size = faces[..., 2:4].amax(-1)
    return (size >= SMALLEST) & ((faces[..., :2] - SIZE / 2).abs().amax(-1) < SIZE / 2 - 0.1 * size)


def cell_targets(faces: Tensor, cells: Tensor) -> dict[str, Tensor]:
    """For each cell: its score, box and keypoints (B, cells, 15), and whether these count."""
    corners, (stride, smallest, largest) = cells[:, :2], cells[:, 2:].T
    size, score = faces[..., 2:4].amax(2, keepdim=True), faces[..., 14:]
    # A strided convolution's cell looks at its own top left corner.
    distance = (faces[:, :, None, :2] - corners).abs().amax(3)  # (B, N, cells)
    near = distance < (0.35 * size).maximum(1.1 * stride)
    near &= (size >= 0.7 * smallest) & (size <= 1.4 * largest)
    learned = near & _is_clear(faces)[..., None]
    hit = learned & (distance < (0.2 * size).maximum(0.62 * stride))
    hit &= (size >= smallest) & (size <= largest)
    owners = (learned + 2 * hit + 0.5 * score).argmax(1)
    face = faces.take_along_dim(owners[..., None], 1)
    stride = stride[:, None]
    wanted = [
        face[..., 14:] * hit.any(1)[..., None],
        (face[..., :2] - corners) / stride,
        (face[..., 2:4].clamp(min=1) / stride).log(),
        (face[..., 4:14] - corners.repeat(1, 5)) / stride,
    ]
    return {
        "wanted": torch.cat(wanted, dim=2),
        "score_counts": hit.any(1) | ~near.any(1),
        "box_counts": learned.any(1) & (face[..., 14] > 0.4),
    }
