"""Settings of `closeup capture` and `closeup match-colour`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from closeup.errors import UsageError
from closeup.options.checks import Options, Within
from closeup.options.common import CommonOptions, Quality

Method = Literal["studio", "srat"]
Tuning = Literal["off", "fast", "full"]


@dataclass(frozen=True, kw_only=True)
class CaptureOptions(CommonOptions):
    """How a take is corrected and enlarged."""

    stills: Path | None = None
    """A folder of sharp photos of the performer. By default the take's own `stills/`."""
    scale: Annotated[int, (1, 2, 4)] = 2
    """1, 2 or 4 times the size of the take's own atlases."""
    frames: str | None = None
    """Frame numbers, both ends included, such as `0-99` or `3,10-20`. By default all."""
    rebake: bool = False
    """Set the meshes' atlases aside, and bake afresh from the frames into the meshes' own UVs."""
    atlas_size: Annotated[int, Within(64, 8192)] | None = None
    """The side of each finished atlas, in place of --scale. A new one otherwise fits the frames."""
    calibration: Path | None = None
    """The calibration's file or folder, if it has an unusual name or place."""
    exclude_cameras: str | None = None
    """Cameras to leave out, such as `cam03,cam1*`."""
    method: Method = "studio"
    """`srat` is the paper's own method: one colour map for all cameras, bake, then enlarge."""
    tune: Tuning = "fast"
    """Fit the enlarging network to this performer. `full` needs the `train` extra."""
    restore_faces: bool = False
    """Pass each performer's face through the face restorer."""
    restorer: Path | None = None
    """With --restore-faces: an ONNX restorer of GFPGAN's or CodeFormer's signature, for ours."""
    glb: bool = False
    """Also write each frame as `OUT/glb/<name>.glb`."""
    turntable: bool = False
    """Also write `OUT/turntable.mp4`, with before beside after."""
    cluster: str | None = None
    """The address of a Dask scheduler, whose workers see the take and OUT at the same paths."""

    def __post_init__(self) -> None:
        super().__post_init__()
        choose_frames(self.frames, [])
        if not self.restore_faces:
            self.refuse("restorer", because="only --restore-faces runs it")


@dataclass(frozen=True, kw_only=True)
class MatchOptions(Options):
    """How pictures are matched to stills."""

    method: Method = "studio"
    """`srat` is the paper's own method: the mean of one spline for each couple."""
    quality: Quality = "standard"
    """Learn from up to 4, 12 or 32 of the pictures."""
    overwrite: bool = False
    """Replace Closeup's own outputs even if you have edited them. Other files never are."""


def choose_frames(frames: str | None, numbers: Sequence[int]) -> set[int]:
    """Those of a take's frame numbers, which are in order, that `--frames` asks for."""
    if frames is None:
        return set(numbers)
    spans = [_span(part) for part in frames.split(",")]
    chosen = {number for number in numbers if any(number in span for span in spans)}
    if numbers and not chosen:
        raise UsageError(
            f"--frames {frames}: the take has none; its frames are {numbers[0]} to {numbers[-1]}."
        )
    return chosen


def _span(text: str) -> range:
    match = re.fullmatch(r"\s*([0-9]{1,18})\s*(?:-\s*([0-9]{1,18})\s*)?", text)
    span = range(int(match[1]), int(match[2] or match[1]) + 1) if match else range(0)
    if not span:
        raise UsageError(f"--frames has '{text}'; give numbers or rising ranges, such as 3,10-20.")
    return span
