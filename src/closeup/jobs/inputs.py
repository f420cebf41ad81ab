"""From INPUT, any mix of files and folders, to files that each have a name for their output."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from closeup.errors import UsageError
from closeup.formats.links import folded
from closeup.jobs.ledger import Origin

Inputs = Path | str | Iterable[Path | str]

_LITTER_FOLDERS = ("__MACOSX", "@eaDir")  # Left by macOS's zip and by Synology's thumbnailer.


@dataclass(frozen=True)
class Source:
    """An input file, and the stem of its output, which no other input of the batch has."""

    path: Path
    name: str
    origin: Origin = field(default_factory=Origin)  # once `place_sources` has looked

    def __str__(self) -> str:
        return str(self.path)


def named_paths(inputs: Inputs) -> list[Path]:
    """The files and folders as they were given."""
    named = [Path(inputs)] if isinstance(inputs, Path | str) else [Path(one) for one in inputs]
    if not named:
        raise UsageError("No input; name at least one file or folder.")
    return named


def list_inputs(inputs: Inputs, suffixes: Collection[str], out: Path | None = None) -> list[Source]:
    """The files named, and those with one of `suffixes` anywhere under the folders named.

    A missing file or a folder with nothing to use stays in the list, so that it fails in its turn
    and the others are still done.
    """
    unique: dict[str, Path] = {}
    for path in named_paths(inputs):
        for file in list(files_under(path, suffixes, out)) or [path]:
            unique.setdefault(os.path.abspath(file), file)  # noqa: PTH100 (links keep their names)
    return name_sources(list(unique.values()))


def name_sources(
    paths: list[Path], is_free: Callable[[Path, str], bool] = lambda _path, _name: True
) -> list[Source]:
    """Files with distinct names for their outputs."""
    return [Source(*pair) for pair in zip(paths, _distinct_names(paths, is_free), strict=True)]


def files_under(folder: Path, suffixes: Collection[str], out: Path | None = None) -> Iterator[Path]:
    """Matching files at any depth, sorted, but none that is hidden or inside `out`."""
    skipped = None if out is None else out.resolve()
    for parent, folders, files in os.walk(folder):
        folders[:] = sorted(
            name
            for name in folders
            if not name.startswith((".", *_LITTER_FOLDERS))
            and Path(parent, name).resolve() != skipped
        )
        for name in sorted(files):
            if not name.startswith(".") and Path(name).suffix.lower() in suffixes:
                yield Path(parent, name)


def _distinct_names(paths: list[Path], is_free: Callable[[Path, str], bool]) -> list[str]:
    """The stem; where that is shared, stem-extension; then folder-stem; then stem-1, stem-2."""
    names: dict[int, str] = {}
    taken = {"index.html", ".", "..", ""}
    for spell in (
        lambda path: path.stem,
        lambda path: f"{path.stem}-{path.suffix[1:].lower()}",
        lambda path: f"{path.resolve().parent.name}-{path.stem}",
    ):
        wanted = {index: spell(path) for index, path in enumerate(paths) if index not in names}
        counts = Counter(map(folded, wanted.values()))
        for index, name in wanted.items():
            if (
                counts[folded(name)] == 1
                and folded(name) not in taken
                and is_free(paths[index], name)
            ):
                names[index] = name
                taken.add(folded(name))
    numbers: Counter[str] = Counter()
    for index, path in enumerate(paths):
        while index not in names:
            numbers[path.stem] += 1
            name = f"{path.stem}-{numbers[path.stem]}"
            if folded(name) not in taken and is_free(path, name):
                names[index] = name
                taken.add(folded(name))
    return [names[index] for index in range(len(paths))]
