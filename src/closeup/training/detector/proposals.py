"""The verifier's examples: what the detector proposes in a batch, true or false.

So each step mines fresh false alarms, and true faces come framed as they will be in use.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from closeup.face.network_inputs import VERIFIER_PER_FACE, VERIFIER_SIZE
from closeup.training.data.store import on_device
from closeup.training.detector.collage import SIZE
from closeup.training.detector.network import cells_of
from closeup.training.detector.targets import is_clear
from closeup.training.recipe import Batch

_LEVELS = 4  # of the pyramid that crops are cut from
_SAME_FACE, _OTHER_PLACE = 0.35, 0.15  # intersection over union


def proposals(
    maps: list[Tensor], cells: Tensor, batch: Batch, count: int, rng: np.random.Generator
) -> Batch:
    """Crops of so many of the highest peaks, what is `wanted` for each, and whether it `counts`."""
    said = torch.cat(cells_of(maps), dim=1).float()
    around = [functional.max_pool2d(each[:, :1], 3, 1, 1).flatten(1) for each in maps]
    peaks = said[..., 0].where(said[..., 0] == torch.cat(around, dim=1), -99)
    chosen = peaks.flatten().topk(count).indices
    owners, said, cells = (
        chosen // len(cells),
        said.flatten(0, 1)[chosen],
        cells[chosen % len(cells)],
    )
    jitter = on_device(rng.normal(0, 0.05, (count, 3)), said.device)
    sizes = cells[:, 2:3] * (said[:, 3:5] + jitter[:, 2:]).clamp(-1, 3).exp()
    centres = cells[:, :2] + cells[:, 2:3] * said[:, 1:3] + jitter[:, :2] * sizes

    faces = batch["faces"][owners]
    overlap, nearest = _overlaps(centres[:, None], sizes[:, None], faces).max(1)
    face = faces.take_along_dim(nearest[:, None, None], 1)[:, 0]
    matched = (overlap > _SAME_FACE) & is_clear(face)
    # Points are complex numbers from here on, so that a product turns them.
    points = torch.view_as_complex(face[:, 4:14].reshape(-1, 5, 2).contiguous())
    up = (points[:, :2].sum(1) - points[:, 3:].sum(1)).sgn()
    chance, error, anyhow = on_device(rng.random((3, count)), said.device)
    # A rolled face gets a second look, nearly upright. So does whatever seems to be one.
    upright = matched & (up.imag > -0.8) & (chance < 0.4)
    angle = torch.where(upright, (1j * up).angle() + 0.7 * (error - 0.5), 0)
    angle = torch.where(~matched & (chance < 0.1), 2 * torch.pi * anyhow, angle)
    turn, size = torch.polar(torch.ones_like(angle), angle), sizes.amax(1)
    centre = torch.complex(*centres.T)
    shift = (torch.complex(face[:, 0], face[:, 1]) - centre) / (size * turn)
    wanted = [
        face[:, 14:] * matched[:, None],
        torch.view_as_real(up / turn),
        torch.view_as_real(shift),
        (face[:, 2:4].amax(1) / size).log()[:, None],
    ]
    steps = turn * size * (VERIFIER_PER_FACE / VERIFIER_SIZE)
    return {
        "crops": _cut(batch["pictures"], owners, centre, steps),
        "wanted": torch.cat(wanted, dim=1),
        "counts": matched | (overlap < _OTHER_PLACE),
    }


def _overlaps(centres: Tensor, sizes: Tensor, faces: Tensor) -> Tensor:
    gaps, others = (faces[..., :2] - centres).abs(), faces[..., 2:4]
    shared = ((sizes + others) / 2 - gaps).minimum(sizes.minimum(others)).clamp(min=0).prod(-1)
    return shared / (sizes.prod(-1) + others.prod(-1) - shared)


def _cut(pictures: Tensor, owners: Tensor, centres: Tensor, steps: Tensor) -> Tensor:
    """Crops, each from the level of its picture's pyramid that suits its step between pixels.

    All levels of all pictures make one sheet, so that a single call samples every crop.
    """
    levels = [functional.avg_pool2d(pictures, 2**level) for level in range(1, _LEVELS)]
    levels = [functional.pad(each, (0, 0, 0, SIZE - each.shape[2])) for each in levels]
    sheet = torch.cat([pictures, *levels], dim=3).transpose(0, 1).flatten(1, 2)[None]
    scale = 2 ** -(1.4 * steps.abs()).log2().floor().clamp(0, _LEVELS - 1)
    offsets = torch.arange(VERIFIER_SIZE, device=steps.device) - (VERIFIER_SIZE - 1) / 2
    places = centres[:, None, None] + steps[:, None, None] * (offsets + 1j * offsets[:, None])
    folded = SIZE - (SIZE - (torch.view_as_real(places) + 0.5).abs()).abs()  # mirrored at the edges
    scale = scale[:, None, None, None]
    inside = (folded * scale).clamp(min=0.5).minimum(SIZE * scale - 0.5)
    x = (inside[..., 0] + 2 * SIZE * (1 - scale[..., 0])) / sheet.shape[3]
    y = (inside[..., 1] + SIZE * owners[:, None, None]) / sheet.shape[2]
    grid = 2 * torch.stack([x, y], dim=3).flatten(0, 1)[None] - 1
    crops = functional.grid_sample(sheet, grid, align_corners=False)[0]
    crops = crops.unflatten(1, (len(steps), -1)).transpose(0, 1)
    return crops.contiguous(memory_format=torch.channels_last)
