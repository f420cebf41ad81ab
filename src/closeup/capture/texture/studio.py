"""Our order: enlarge the atlas, then back-project the corrected frames."""

from pathlib import Path

from closeup.capture.texture.stages import Stages
from closeup.options.presets import CAPTURE_PRESETS

_COARSE_FRAMES = 1.4  # texels in a pixel: from here up, the take's own atlas size holds the frames


def studio_order(work: Stages, weights: Path | None) -> None:
    """The network has the `weights` of a tuning, if any."""
    preset, scale = CAPTURE_PRESETS[work.options.quality], work.options.scale
    if not work.trusts_own_atlases:
        work.bake()
    if preset.despeckle:
        work.remove_speckle()
    if scale == 1:
        work.refine()
    elif not preset.full_size_baking and work.texels_in_a_pixel > _COARSE_FRAMES:
        work.enlarge_beside_refining(weights)
    else:
        work.enlarge(2, weights)
        work.refine()
    # Frames seldom hold more than a doubled atlas can, and the baker's memory goes with size.
    work.enlarge(max(1, scale // 2), None, last=True)
