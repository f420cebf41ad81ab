"""One frame's atlases, from corrected to finished: the order of the stages."""

from dataclasses import dataclass
from pathlib import Path

from closeup.capture.colour.table import Tables
from closeup.capture.scene import Scene
from closeup.capture.texture.srat import srat_order
from closeup.capture.texture.stages import Stages
from closeup.capture.texture.studio import studio_order
from closeup.imaging.pictures import Picture
from closeup.options.capture import CaptureOptions


@dataclass(frozen=True)
class Finished:
    """A frame's new atlases."""

    atlases: list[Picture]
    texels_seen: float  # the share that came from the camera frames
    seconds: dict[str, float]


def finish_scene(
    scene: Scene,
    tables: Tables,
    options: CaptureOptions | None = None,
    *,
    weights: Path | None = None,
    blank_size: int = 1024,
    islands: bool = True,
) -> Finished:
    """Correct, re-texture and enlarge. The network has the `weights` of a tuning, if any.

    A mesh without an atlas counts as having one of `blank_size`. Without `islands` the atlas is
    one picture, since other meshes use it too.
    """
    options = options or CaptureOptions()
    work = Stages(scene, tables, options, blank_size, islands)
    (studio_order if work.views and options.method == "studio" else srat_order)(work, weights)
    return Finished(work.pictures(), work.texels_seen, work.stopwatch.seconds)
