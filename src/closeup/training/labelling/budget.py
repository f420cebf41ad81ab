"""Fitting photos into a pack of a given size."""

from collections.abc import Sequence

import numpy as np

from closeup.jobs.progress import progress
from closeup.training.data.codec import FINEST_STEP
from closeup.training.data.pack import packed_size, recoded
from closeup.training.data.photos import Photo

# Each is about 3 dB worse, down to 39 dB. Blurrier truth would teach more harm than more faces.
_STEPS = FINEST_STEP, 7, 11, 16, 22
_SAMPLE = 40


def within_budget(photos: Sequence[Photo], budget: float, seed: int) -> list[Photo]:
    """Photos that pack into so many bytes: compressed harder, and then a random choice of them."""
    order = np.random.default_rng(seed).permutation(len(photos)).tolist()
    sample = [photos[number] for number in order[:_SAMPLE]]
    for step in _STEPS:
        if len(photos) * np.mean([packed_size(recoded(p, step)) for p in sample]) < 0.97 * budget:
            break
    kept = {}
    for number in progress(order, "Compressing"):
        photo = recoded(photos[number], step)
        if (budget := budget - packed_size(photo)) < 0:
            break
        kept[number] = photo
    return [kept[number] for number in sorted(kept)]
