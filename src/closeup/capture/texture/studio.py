"""Our order: reconcile the corrected frames, enlarge the atlas, then back-project the frames."""

from pathlib import Path

from closeup.capture.texture.stages import Stages
from closeup.capture.texture.steps import Step
from closeup.options.presets import CAPTURE_PRESETS

_COARSE_FRAMES = 1.4  # texels in a pixel: from here up, the take's own atlas size holds the frames


def studio_order(work: Stages, weights: Path | None) -> None:
    """The network has the `weights` of a tuning, if any."""
    # Frames seldom hold more than a doubled atlas can, and the baker's memory goes with size.
    scale = min(work.options.scale, 2)
    work.reconcile_views()
    if work.trusts_own_atlases:
        _from_own_atlases(work, scale, weights)
    else:
        work.bake_afresh(scale)
        if Step.BACK_PROJECTION not in work.skipped:
            work.back_project(rounds=1, blend_weight=0)  # The colours are the frames' already.
        if CAPTURE_PRESETS[work.options.quality].despeckle:
            work.remove_speckle(1)
    work.enlarge(work.options.scale // scale, None, last=True)


def _from_own_atlases(work: Stages, scale: int, weights: Path | None) -> None:
    preset = CAPTURE_PRESETS[work.options.quality]
    rounds = preset.back_projections[work.frames_are_large]
    if preset.despeckle:
        work.remove_speckle(work.blend_weight)
    if scale == 2 and not preset.full_size_baking and work.texels_in_a_pixel > _COARSE_FRAMES:
        work.enlarge_beside_back_projecting(rounds, weights)
    else:
        work.enlarge(scale, weights)
        work.back_project(rounds, work.blend_weight)
