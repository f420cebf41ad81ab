"""Tuning the enlarging network to a take: on its stills, or as in the paper on its atlases."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from closeup.capture.colour.grade import Grade
from closeup.capture.pipeline import finish_scene
from closeup.capture.scene import Scene
from closeup.capture.texture.examples import Masked, at_height, matching_blur, still_examples
from closeup.capture.texture.retexture import texel_size
from closeup.geometry.islands import island_mask
from closeup.options.capture import CaptureOptions
from closeup.options.presets import CAPTURE_PRESETS
from closeup.superres.tune import Example, Tuning, halved

type Tuner = Callable[[Iterable[Example]], Tuning]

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
    stills: Mapping[str, Callable[[], Masked | None]],
    grade: Grade,
    options: CaptureOptions,
    tuner: Tuner,
) -> Tuned | None:
    """None if there is nothing to tune, or to tune on. `stills` reads each at its full size."""
    first = scenes[0]
    # Only a whole figure shows how large the still's pixels are on the performer.
    matched = {couple.still.name for couple in grade.couples if not couple.still.partial}
    readers = [read for name, read in stills.items() if name in matched]
    sigma, on_stills = 0.0, bool(readers) and options.method == "studio"
    by_default = CAPTURE_PRESETS[options.quality].tunes_by_default
    if options.tune == "off" or (options.tune == "fast" and not by_default) or options.scale == 1:
        return None
    # A fresh bake is made at its full size, and never meets the network.
    if not (first.atlases and grade.tables.atlas_is_true):
        return None
    if on_stills:
        own = finish_scene(first, grade.tables, replace(options, scale=1, restore_faces=False))
        finished = replace(first, atlases=own.atlases)
        texels = np.ptp(first.mesh.vertices @ grade.up) / texel_size(first.mesh, finished.pages)
        whole = (read() for read in readers[:: -(-len(readers) // _MOST_STILLS)])
        sharp = [at_height(still, 2 * texels) for still in whole if still]
        sigma = matching_blur(sharp, _masked_pages(finished))
        examples: Iterator[Example] = still_examples(sharp, sigma)
    else:
        examples = (halved(*page) for scene in scenes for page in _masked_pages(scene))
    tuning = tuner(examples)
    weights = "/".join(tuning.weights.parts[-2:]) if tuning.weights else None
    source = "stills" if on_stills else "atlases"
    return Tuned(source, sigma, tuning.patches, tuning.gain_db, weights)


def _masked_pages(scene: Scene) -> list[Masked]:
    pages = [(page, rgb) for page, rgb in enumerate(scene.pages) if min(rgb.shape[:2]) > 1]
    return [(rgb, island_mask(scene.mesh, rgb.shape[1], len(rgb), page)) for page, rgb in pages]
