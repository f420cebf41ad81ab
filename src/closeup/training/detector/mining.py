"""Finding the false alarms that the verifier must learn to reject: hands, knees, balls, logos."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from closeup.face.detection.boxes import OUTPUTS, Rows, decode, merge, shared_areas
from closeup.jobs.progress import progress
from closeup.training.data.photos import Photo
from closeup.training.detector.network import WithYuNetOutputs

_FAINTEST = 0.2
_PADDING = 64  # pixels; coarse, since a GPU tunes itself afresh to each shape
_ELSEWHERE = 0.12  # intersection over union, with any labelled face


@torch.no_grad()
def false_alarms(
    detector: WithYuNetOutputs, photos: Sequence[Photo], device: torch.device
) -> list[Rows]:
    """For each photo, what the detector proposes where the labeller saw no face."""
    detector.to(device, memory_format=torch.channels_last).eval()  # type: ignore[call-overload]
    found = []
    for photo in progress(photos, "Mining false alarms"):
        bgr = torch.tensor(photo.pixels(), device=device).flip(2)
        margins = 0, 0, 0, -bgr.shape[1] % _PADDING, 0, -bgr.shape[0] % _PADDING
        padded = functional.pad(bgr, margins)[None].permute(0, 3, 1, 2).float()
        maps = (each.float().numpy(force=True) for each in detector(padded))
        rows = merge(decode(dict(zip(OUTPUTS, maps, strict=True)), padded.shape[2:], _FAINTEST))
        faces = np.reshape([face.box for face in photo.label.faces], (-1, 4))
        shared = shared_areas(rows, faces)
        union = rows[:, 2:3] * rows[:, 3:4] + faces[:, 2] * faces[:, 3] - shared
        found.append(rows[np.all(shared < _ELSEWHERE * union, axis=1)])
    return found
