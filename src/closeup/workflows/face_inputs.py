"""The inputs of `face` and `restore`: photos and videos."""

from dataclasses import replace
from pathlib import Path

from closeup.formats.video import VIDEO_SUFFIXES
from closeup.imaging.pictures import PICTURE_SUFFIXES
from closeup.jobs.inputs import Inputs, Source, list_inputs
from closeup.options.face import PortraitOptions

NO_FACE = "no face found; point at one with --box, or use --aligned for a crop of one."


def is_video(path: Path) -> bool:
    """By its extension."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def list_sources(inputs: Inputs, out: Path, options: PortraitOptions) -> list[Source]:
    """The photos and videos to work on. A cluster's workers get absolute paths."""
    sources = list_inputs(inputs, VIDEO_SUFFIXES | set(PICTURE_SUFFIXES), out)
    # Where OUT is the input folder itself, an earlier run's pictures are not new photos.
    earlier = {report.parent for report in out.resolve().glob("*/faces.json")}
    sources = [s for s in sources if earlier.isdisjoint(s.path.resolve().parents)] or sources
    return [replace(s, path=s.path.absolute()) for s in sources] if options.cluster else sources


def portable[Options: PortraitOptions](options: Options) -> Options:
    """The options with paths that mean the same in any working folder."""
    models, restorer = (
        path and Path(path).absolute() for path in (options.models, options.restorer)
    )
    return replace(options, models=models, restorer=restorer)
