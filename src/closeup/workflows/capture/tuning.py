"""Tuning the enlarging network to a take: on its stills, or as in the paper on its atlases."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from closeup.capture.colour.grade import Grade
from closeup.capture.scene import Scene
from closeup.capture.take.stills import read_still, still_names
from closeup.capture.texture.examples import Masked, at_height, matching_blur, still_examples
from closeup.capture.texture.finish import finish_scene
from closeup.capture.texture.retexture import texel_size
from closeup.geometry.islands import island_mask
from closeup.options.capture import CaptureOptions
from closeup.superres.tune import Example, halved
from closeup.workflows.tuning import tune_upscaler

_MOST_STILLS = 6


@dataclass(frozen=True)
class Tuned:
    """What came of tuning the enlarging network."""

    on: str  # "stills" or "atlases"
    blur: float  # the sigma that made the stills as soft as the take, in enlarged texels
    patches: int
    gain_db: float  # on held-out patches
    weights: str | None  # inside OUT; None if the tuned network did not win


def tune_to_take(
    scenes: Sequence[Scene],
    stills: Sequence[Path],
    grade: Grade,
    models: Path,
    options: CaptureOptions,
    blank_size: int,
) -> Tuned | None:
    """Weights that win go into `models`. None if there is nothing to tune, or to tune on."""
    first = scenes[0]
    # Only a whole figure shows how large the still's pixels are on the performer.
    matched = {couple.still.name for couple in grade.couples if not couple.still.partial}
    paths = [
        path for path, name in zip(stills, still_names(stills), strict=True) if name in matched
    ]
    sigma, on_stills = 0.0, bool(paths) and options.method == "studio"
    unwanted = options.tune == "off" or (options.quality, options.tune) == ("fast", "fast")
    if unwanted or options.scale == 1 or not (on_stills or first.atlases):
        return None
    if on_stills:
        own = finish_scene(first, grade.tables, replace(options, scale=1), blank_size=blank_size)
        finished = replace(first, atlases=own.atlases)
        texels = np.ptp(first.mesh.vertices @ grade.up) / texel_size(first.mesh, finished.pages)
        sharp = list(_sharp_stills(paths[:: -(-len(paths) // _MOST_STILLS)], 2 * texels))
        sigma = matching_blur(sharp, _masked_pages(finished))
        examples: Iterator[Example] = still_examples(sharp, sigma)
    else:
        examples = (halved(*page) for scene in scenes for page in _masked_pages(scene))
    tuning = tune_upscaler(examples, options.tune, models, options)
    weights = f"{models.name}/{tuning.weights.name}" if tuning.weights else None
    source = "stills" if on_stills else "atlases"
    return Tuned(source, sigma, tuning.patches, tuning.gain_db, weights)


def _masked_pages(scene: Scene) -> list[Masked]:
    pages = [(page, rgb) for page, rgb in enumerate(scene.pages) if min(rgb.shape[:2]) > 1]
    return [(rgb, island_mask(scene.mesh, rgb.shape[1], len(rgb), page)) for page, rgb in pages]


def _sharp_stills(paths: Sequence[Path], height: float) -> Iterator[Masked]:
    for picture, mask, _ in map(read_still, paths):
        if mask is not None:
            yield at_height((picture.rgb, mask), height)
