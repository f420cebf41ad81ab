"""`closeup match-colour`: pictures take on the colours of stills."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from closeup.arrays import Pixels
from closeup.capture.colour.match import Match, Subject, match_subjects, subject_of
from closeup.capture.colour.summary import CoupleSummary, summarise
from closeup.capture.colour.table import Table, apply_table
from closeup.capture.take.stills import (
    find_performer,
    is_side_file,
    read_still,
    require_stills,
    still_names,
)
from closeup.errors import CloseupError, UsageError
from closeup.formats.cube import encode_cube
from closeup.geometry.parallel import one_blas_thread
from closeup.imaging.pictures import PICTURE_SUFFIXES, Picture, as_picture, read_picture
from closeup.jobs.atomic import save_picture
from closeup.jobs.batch import Failure, run_batch
from closeup.jobs.drafts import run_drafts
from closeup.jobs.inputs import Inputs, Source, named_paths
from closeup.jobs.ledger import Ledger
from closeup.jobs.outputs import open_output
from closeup.jobs.placing import new_inputs, place_folder, place_sources
from closeup.jobs.progress import say
from closeup.options.capture import MatchOptions
from closeup.options.checks import checked
from closeup.options.presets import CAPTURE_PRESETS

_TABLE = "match-colour/table/"


@dataclass(frozen=True)
class MatchResult:
    """What `match_colour_files` wrote."""

    cube: Path
    couples: list[CoupleSummary]
    results: list[Path]
    failures: list[Failure]


@checked
def match_colour(
    pictures: Sequence[Picture | Pixels],
    stills: Sequence[Picture | Pixels],
    options: MatchOptions | None = None,
) -> Match:
    """The table that gives the pictures the stills' colours. Use it with `apply_table`."""
    if not len(pictures) or not len(stills):
        raise UsageError("Matching colours needs at least one picture and one still.")
    options = options or MatchOptions()
    options.refuse_for_arrays()
    pictures = pictures[:: _stride(len(pictures), options)]
    ours, theirs = (
        [subject_of(str(i), p.rgb, find_performer(p)) for i, p in enumerate(map(as_picture, side))]
        for side in (pictures, stills)
    )
    with one_blas_thread():
        return match_subjects(ours, theirs, options.method)


@checked
def match_colour_files(
    inputs: Inputs, stills: Path | str, out: Path | str, options: MatchOptions | None = None
) -> MatchResult:
    """Write `OUT/<stem>.png` for each picture, and `OUT/colour.cube`.

    If OUT has those of other pictures, they go into a subfolder.
    """
    options, out, named = options or MatchOptions(), Path(out), named_paths(inputs)
    targets = require_stills(Path(stills), out)
    with open_output(out, options.overwrite) as ledger, one_blas_thread():
        ledger.protect(targets)
        files = new_inputs(ledger, "match-colour", named, PICTURE_SUFFIXES)
        files = [file for file in files if file in named or not is_side_file(file)] or files
        origin = ledger.origin(*named, files=files)
        label = (named[0] if named[0].is_dir() else files[0].parent).resolve().name or "pictures"
        folder = place_folder(ledger, _TABLE, origin, label, "colour.cube")
        sources = _place(ledger, folder, files)
        names = dict(zip(targets, still_names(targets), strict=True))
        theirs = run_batch(targets, lambda path: _subject(path, names[path]), "Reading stills")
        if not theirs.results:
            raise CloseupError(f"{stills}: no still could be read; give others.")
        match = match_subjects(_some_subjects(sources, options), theirs.results, options.method)
        if match.whole_pictures:
            say("The same performer was not found on both sides, so whole pictures are matched.")
        cube = f"{folder}colour.cube"
        ledger.save(_TABLE + folder, {cube: encode_cube(match.table)}, origin=origin)

        def commit(source: Source, draft: Path, _: Path) -> None:
            ledger.commit(_key(folder) + source.name, draft, origin=source.origin)

        work = partial(_correct, match.table, out, folder)
        batch = run_drafts(ledger, sources, work, commit, "Correcting")
    couples = [summarise(couple, match.table) for couple in match.couples]
    return MatchResult(out / cube, couples, batch.results, theirs.failures + batch.failures)


def _key(folder: str) -> str:
    return f"match-colour/pictures/{folder or './'}"


def _place(ledger: Ledger, folder: str, files: list[Path]) -> list[Source]:
    """The pictures share one table, so if one cannot be written, none is."""
    origins = {file: ledger.origin(file) for file in files}
    sources = place_sources(ledger, _key(folder), origins, lambda _, name: [f"{folder}{name}.png"])
    ledger.check(_TABLE + folder, [f"{folder}colour.cube"])
    for source in sources:
        ledger.check(_key(folder) + source.name, [f"{folder}{source.name}.png"])
    return sources


def _subject(path: Path, name: str) -> Subject:
    picture, mask, _ = read_still(path)
    return subject_of(name, picture.rgb, mask)


def _stride(count: int, options: MatchOptions) -> int:
    return -(-count // CAPTURE_PRESETS[options.quality].pictures_to_match)


def _some_subjects(sources: list[Source], options: MatchOptions) -> list[Subject]:
    """Pictures spread over the inputs. One that cannot be read is reported later, in its turn."""
    step, subjects = _stride(len(sources), options), []
    for start in range(0, len(sources), step):
        for source in sources[start : start + step]:
            with suppress(CloseupError):
                subjects.append(_subject(source.path, source.name))
                break
    return subjects or [_subject(sources[0].path, sources[0].name)]


def _correct(table: Table, out: Path, folder: str, source: Source, draft: Path) -> Path:
    picture, name = read_picture(source.path), f"{folder}{source.name}.png"
    save_picture(draft / name, replace(picture, rgb=apply_table(table, picture.rgb)))
    return out / name
