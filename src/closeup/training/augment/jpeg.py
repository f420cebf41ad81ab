"""JPEG's loss (ITU-T T.81), without its entropy coding."""

from typing import Annotated

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from closeup.arrays import Matrix3
from closeup.training.augment.colour import LUMA, to_8_bits
from closeup.training.data.codec import BLOCK, DCT
from closeup.training.data.store import on_device

# The quantisation tables of Annex K, which are those of quality 50.
_LUMA_STEPS = np.array([
    16, 11, 10, 16, 24, 40, 51, 61, 12, 12, 14, 19, 26, 58, 60, 55,
    14, 13, 16, 24, 40, 57, 69, 56, 14, 17, 22, 29, 51, 87, 80, 62,
    18, 22, 37, 56, 68, 109, 103, 77, 24, 35, 55, 64, 81, 104, 113, 92,
    49, 64, 78, 87, 103, 121, 120, 101, 72, 92, 95, 98, 112, 100, 103, 99,
])  # fmt: skip
_CHROMA_STEPS = np.pad(
    [[17, 18, 24, 47], [18, 21, 26, 66], [24, 26, 56, 99], [47, 66, 99, 99]],
    (0, 4),
    constant_values=99,
).ravel()
_YCBCR = np.array([LUMA, (np.eye(3)[2] - LUMA) / 1.772, (np.eye(3)[0] - LUMA) / 1.402])


def jpeg(
    pictures: Tensor,
    qualities: Annotated[NDArray, "B"],
    halve_chroma: bool = True,
    phase: tuple[int, int] = (0, 0),
) -> Tensor:
    """Each picture through its own quality, on libjpeg's scale from 1 to 100.

    `phase` says how many pixels above and to the left of the picture the blocks begin.
    """
    (top, left), (height, width), device = phase, pictures.shape[2:], pictures.device
    margins = left, -(left + width) % (2 * BLOCK), top, -(top + height) % (2 * BLOCK)
    padded = functional.pad(pictures, margins, "replicate") - 128 / 255
    luma, chroma = _mixed(padded, 255 * _YCBCR).split([1, 2], dim=1)
    percent = np.where(qualities < 50, 5000 // qualities, 200 - 2 * qualities)[:, None]
    luma_steps, chroma_steps = (
        on_device(((table * percent + 50) // 100).clip(1, 255), device)
        for table in (_LUMA_STEPS, _CHROMA_STEPS)
    )
    if halve_chroma:
        halved = _quantised(functional.avg_pool2d(chroma, 2), chroma_steps)
        chroma = functional.interpolate(halved, scale_factor=2, mode="bilinear")
    else:
        chroma = _quantised(chroma, chroma_steps)
    planes = torch.cat([_quantised(luma, luma_steps), chroma], dim=1)
    rgb = _mixed(planes, np.linalg.inv(255 * _YCBCR))
    return to_8_bits(rgb[..., top : top + height, left : left + width] + 128 / 255)


def _mixed(planes: Tensor, matrix: Matrix3) -> Tensor:
    matrices = on_device(matrix, planes.device).expand(len(planes), 3, 3)
    return torch.bmm(matrices, planes.flatten(2)).view(planes.shape)


def _quantised(planes: Tensor, steps: Tensor) -> Tensor:
    dct, steps = on_device(DCT, planes.device), steps[:, None]
    blocks = planes.unfold(2, BLOCK, BLOCK).unfold(3, BLOCK, BLOCK)
    levels = (blocks.reshape(len(planes), -1, BLOCK**2) @ dct.T).div_(steps).round_()
    return (levels.mul_(steps) @ dct).view(blocks.shape).transpose(3, 4).reshape(planes.shape)
