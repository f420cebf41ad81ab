"""One frame of a take in, its finished atlases out."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from closeup.capture.colour.table import Luts
from closeup.capture.faces import restore_performers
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
    faces_restored: int = 0


def finish_scene(
    scene: Scene,
    tables: Luts,
    options: CaptureOptions | None = None,
    *,
    weights: Path | None = None,
    blank_size: int = 1024,
    islands: bool = True,
    up: Sequence[float] = (0, 1, 0),
) -> Finished:
    """Correct, re-texture and enlarge. The network has the `weights` of a tuning, if any.

    A mesh without an atlas counts as having one of `blank_size`. Without `islands` the atlas is
    one picture, since other meshes use it too. `up` is for `options.restore_faces`.
    """
    options = options or CaptureOptions()
    work = Stages(scene, tables, options, blank_size, islands)
    (studio_order if work.views and options.method == "studio" else srat_order)(work, weights)
    finished, faces = replace(scene, atlases=work.pictures()), 0
    if options.restore_faces and islands:
        with work.stopwatch("faces"):
            finished, faces = restore_performers(finished, up, options)
    return Finished(finished.atlases, work.texels_seen, work.stopwatch.seconds, faces)
