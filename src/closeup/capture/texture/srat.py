"""SRAT's order: project the corrected frames, then enlarge the atlas."""

from pathlib import Path

from closeup.capture.texture.stages import Stages


def srat_order(work: Stages, weights: Path | None) -> None:
    """Without frames, only the enlarging is left, whatever the method."""
    if work.views:
        work.project()
    work.enlarge(work.options.scale, weights, last=True)
