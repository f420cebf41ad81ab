"""The inputs of `face` and `restore`: photos and videos."""

from pathlib import Path

from closeup.face.restoration.outside import require_restorer
from closeup.formats.video import VIDEO_SUFFIXES
from closeup.imaging.pictures import PICTURE_SUFFIXES
from closeup.jobs.inputs import Inputs
from closeup.jobs.ledger import Ledger
from closeup.jobs.placing import new_inputs
from closeup.options.face import PortraitOptions

NO_FACE = "no face found; point at one with --box, or use --aligned for a crop of one."


def is_video(path: Path) -> bool:
    """By its extension."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def list_files(
    ledger: Ledger, command: str, inputs: Inputs, options: PortraitOptions
) -> list[Path]:
    """The photos and videos to work on. A cluster's workers get absolute paths."""
    files = new_inputs(ledger, command, inputs, VIDEO_SUFFIXES | set(PICTURE_SUFFIXES))
    return [file.absolute() for file in files] if options.cluster else files


def portable[Options: PortraitOptions](options: Options) -> Options:
    """The options with paths that mean the same in any working folder."""
    require_restorer(options)
    return options.with_absolute_paths()


def require_for_arrays(options: PortraitOptions, *also: str) -> None:
    """Refuse what a function that only returns its result cannot use."""
    options.refuse_for_arrays(*also)
    require_restorer(options)
