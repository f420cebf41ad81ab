"""Fitting a run's inputs in beside the results that OUT already holds."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path

from closeup.formats.links import folded
from closeup.jobs.inputs import Inputs, Source, list_inputs, name_sources, named_paths
from closeup.jobs.ledger import Ledger, Origin
from closeup.jobs.progress import say


def new_inputs(
    ledger: Ledger, command: str, inputs: Inputs, suffixes: Collection[str]
) -> list[Path]:
    """The files to work on. Where OUT is also an input, what Closeup wrote there is left out.

    Results of other commands do count if there is nothing else, and so does a result that is
    named by itself, without the input that it was made from.
    """
    named, out = named_paths(inputs), ledger.out.resolve()
    files = [source.path for source in list_inputs(named, suffixes, ledger.out)]
    places, pointed_at = {str(file.resolve()) for file in files}, set(named)
    new, of_others = [], []
    for file in files:
        place = file.parent.resolve() / file.name
        keys = ledger.owners(place.relative_to(out).as_posix()) if out in place.parents else set()
        own = [
            entry for key in keys if key.startswith(f"{command}/") and (entry := ledger.get(key))
        ]
        if not keys or (file in pointed_at and not any(e.origin.path in places for e in own)):
            new.append(file)
        elif not own:
            of_others.append(file)
    ledger.protect(chosen := new or of_others or named)
    return chosen


def place_sources(
    ledger: Ledger,
    prefix: str,
    origins: Mapping[Path, Origin],
    outputs: Callable[[Path, str], Iterable[str]],
) -> list[Source]:
    """Each input under the name that its result has had before, or else one that no result has.

    A result's key is `prefix` and its name. `outputs` gives an input's files under a name.
    """
    earlier = ledger.under(prefix)
    names: dict[Path, str] = {}
    for aspect in ("path", "digest"):  # A copy takes over only what its original has not claimed.
        claimed, waiting = set(names.values()), defaultdict(list)
        for name, entry in earlier.items():
            if name not in claimed:
                waiting[getattr(entry.origin, aspect)].append(name)
        for path, origin in origins.items():
            if path not in names and (found := waiting[getattr(origin, aspect)]):
                names[path] = found.pop(0)
    taken = set(map(folded, earlier))

    def is_free(path: Path, name: str) -> bool:
        return folded(name) not in taken and not any(map(ledger.owners, outputs(path, name)))

    unplaced = [path for path in origins if path not in names]
    for source, alone in zip(name_sources(unplaced, is_free), name_sources(unplaced), strict=True):
        names[source.path] = source.name
        if source.name != alone.name:
            say(f"{source}: another result is called {alone.name}, so this is {source.name}")
    return [Source(path, names[path], origins[path]) for path in origins]


def numbered(name: str) -> Iterator[str]:
    """`a.png`, `a-2.png`, `a-3.png` and so on."""
    yield name
    yield from (f"{Path(name).stem}-{number}{Path(name).suffix}" for number in count(2))


def place_folder(ledger: Ledger, prefix: str, origin: Origin, label: str, file: str) -> str:
    """Where a result with fixed file names goes: "" for OUT itself, or else a subfolder and "/".

    Its key is `prefix` and that folder. OUT itself is for the first input, and `file` is one name.
    """
    earlier = ledger.under(prefix)
    for folder, entry in earlier.items():
        if entry.origin.is_same_input(origin):
            return folder
    if "" not in earlier and not ledger.owners(file):
        return ""
    folder = next(name for name in numbered(label) if not (ledger.out / name).exists())
    say(f"{ledger.out} holds the result of another input, so this one goes into {folder}")
    return f"{folder}/"
