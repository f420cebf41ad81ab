"""`closeup capture`, `check` and `match-colour`."""

from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from closeup.cli.output import print_text
from closeup.cli.parameters import FLAGS, InputPaths, OutFolder, Overwrite
from closeup.jobs.progress import say
from closeup.options.capture import CaptureOptions, MatchOptions

TakeFolder = Annotated[Path, Parameter(name="TAKE", help="A take, or a bare folder of meshes.")]


def capture(
    take: TakeFolder, /, *, out: OutFolder, options: Annotated[CaptureOptions | None, FLAGS] = None
) -> Any:
    """Give a volumetric video the colours and detail of a few stills."""
    from closeup.workflows.capture.run import capture_take

    return capture_take(take, out, options)


def check(
    take: TakeFolder,
    /,
    *,
    out: Annotated[
        Path, Parameter(name=("--out", "-o"), help="Where to draw the meshes over the frames.")
    ] = Path("closeup-check"),
    frames: Annotated[
        str | None, Parameter(help="Frame numbers, such as `0-99`. By default three, spread out.")
    ] = None,
    calibration: Annotated[
        Path | None, Parameter(help="The calibration, if it has an unusual name or place.")
    ] = None,
    exclude_cameras: Annotated[
        str | None, Parameter(help="Cameras to leave out, such as `cam03,cam1*`.")
    ] = None,
    overwrite: Overwrite = False,
) -> Any:
    """Say whether a take's files and calibration are right, and if not, how."""
    from closeup.workflows.capture.check import check_take

    result = check_take(take, out, frames, overwrite, calibration, exclude_cameras)
    for view in result.views:
        print_text(f"frame {view.frame}, {view.camera}: {view.verdict}")
    return result


def match_colour(
    inputs: InputPaths,
    /,
    *,
    to: Annotated[Path, Parameter(help="A still, or a folder of them, with the colours wanted.")],
    out: OutFolder,
    options: Annotated[MatchOptions | None, FLAGS] = None,
) -> Any:
    """Give pictures the colours of stills, through one .cube table."""
    from closeup.workflows.capture.match_colour import match_colour_files

    result = match_colour_files(inputs, to, out, options)
    say(f"{len(result.results)} picture(s) corrected, with {result.cube}")
    return result
