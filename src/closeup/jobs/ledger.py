"""What Closeup wrote in an output folder, and from which input. Every command writes through it.

A result is made in a hidden draft folder, and `commit` puts it in the place of the earlier result
with the same key. Training uses this on a bare GPU host, so it and all that it imports need only
the standard library of Python 3.12.
"""

from __future__ import annotations

import errno
import hashlib
import json
import secrets
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any

from closeup.errors import CloseupError
from closeup.jobs.atomic import (
    PARTIAL_PREFIX,
    atomic_file,
    remove,
    save_bytes,
    save_json,
    to_json,
    writing,
)
from closeup.jobs.digests import Digests, digest_file

RECORD = ".closeup"
_LINKING = (".obj", ".ply", ".json", ".html")  # These appear after the files that they name.


@dataclass(frozen=True)
class Origin:
    """An input: where it was, and a digest of what it held."""

    path: str = ""
    digest: str = ""

    def is_same_input(self, other: Origin) -> bool:
        """One that was changed in its place is the same input, and so is a copy elsewhere."""
        return self.path == other.path or self.digest == other.digest


@dataclass(frozen=True)
class Entry:
    """One result, such as a frame or a photo's heads."""

    key: str  # The command, a slash, and the result's name.
    files: dict[str, str]  # The digest of each as it was written, by its path inside OUT.
    origin: Origin = field(default_factory=Origin)
    recipe: str = ""  # A fingerprint of all that it depends on, if it is ever to count as current.
    summary: Any = None  # Plain JSON values, for listing it in later runs.


class Ledger:
    """One small file for each result, in `OUT/.closeup/results/`. Reading it changes nothing.

    `overwrite` lets outputs that the user has edited be replaced. Nothing lets others' files be.
    """

    def __init__(self, out: Path, overwrite: bool = False) -> None:
        self.out, self.overwrite = out, overwrite
        self.digests = Digests(out / RECORD / ".digests")
        self._folder = out / RECORD / "results"
        self._entries: dict[str, Entry] = {}
        self._owners: dict[str, set[str]] = defaultdict(set)
        self._adopted: dict[str, Entry] = {}
        self._inputs: set[tuple[int, int]] = set()
        for path in sorted(self._folder.glob(".result-*")):
            # An entry that is damaged claims nothing, which leaves its files safe.
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                self._note(_parse_entry(json.loads(path.read_bytes())["entry"]))

    @property
    def is_new(self) -> bool:
        """Whether nothing was ever recorded here."""
        return not self._folder.is_dir()

    def get(self, key: str) -> Entry | None:
        """A result, unless the user has deleted all its files."""
        entry = self._entries.get(key)
        return entry if entry and any((self.out / name).exists() for name in entry.files) else None

    def under(self, prefix: str) -> dict[str, Entry]:
        """The results whose keys start so, by the rest of their keys."""
        found = (self.get(key) for key in sorted(self._entries) if key.startswith(prefix))
        return {entry.key.removeprefix(prefix): entry for entry in found if entry}

    def owners(self, name: str) -> set[str]:
        """The keys of the results that have this file."""
        return {key for key in self._owners.get(name, ()) if self.get(key)}

    def origin(self, *paths: Path, files: Iterable[Path] = ()) -> Origin:
        """The input at these paths. `files` are what it consists of, if not just those."""
        place = ", ".join(str(path.resolve()) for path in paths)
        return Origin(place, self.digests.fingerprint(None, list(files) or paths))

    def protect(self, inputs: Iterable[Path]) -> None:
        """Never replace or remove these, even if an earlier run wrote them."""
        self._inputs.update(_identity(file) for file in inputs if file.is_file())

    def adopt(self, entry: Entry) -> None:
        """Take on a result from before there was a ledger. The first commit records it."""
        if all(map(_is_inside, entry.files)):
            self._note(entry)
            self._adopted[entry.key] = entry

    def edited(self, key: str) -> list[str]:
        """The files of a result that are no longer as they were written."""
        files = self._entries[key].files if key in self._entries else {}
        return [name for name in files if self._content(name) not in (None, files[name])]

    def is_current(self, key: str, recipe: str) -> bool:
        """Whether a result is all there and made so. Edits are kept, unless `overwrite` is set."""
        entry = self._entries.get(key)
        if entry is None or entry.recipe != recipe or (self.overwrite and self.edited(key)):
            return False
        return not any(_is_gone(self.out / name) for name in entry.files)

    def can_write(self, key: str, names: Iterable[str]) -> bool:
        """Whether these files could be written for a result."""
        return not any(self._refusal(key, name, ()) for name in names)

    def check(
        self,
        key: str,
        names: Iterable[str] = (),
        *,
        keep: Collection[str] = (),
        shares: Collection[str] = (),
    ) -> None:
        """Before the long work: raise if a result with these files could not replace the old one.

        `keep` and `shares` are as for `commit`.
        """
        edited = (name for name in self.edited(key) if name not in keep)
        self._require(key, [*names, *edited], shares)

    def commit(
        self,
        key: str,
        draft: Path,
        *,
        origin: Origin | None = None,
        recipe: str = "",
        summary: Any = None,
        keep: Collection[str] = (),
        shares: Collection[str] = (),
    ) -> Entry:
        """Move a draft's files into OUT, all or none, and remove the rest of the earlier result.

        `keep` names files of the earlier result that stay part of this one. `shares` has the keys
        of results that may have the same files, as frames do that share an atlas.
        """
        fresh = {
            file.relative_to(draft).as_posix(): digest_file(file)
            for file in sorted(draft.rglob("*"), key=lambda file: (file.suffix in _LINKING, file))
            if file.is_file() and not file.name.startswith(PARTIAL_PREFIX)
        }
        self._require(key, fresh, shares)
        old = self._entries[key].files if key in self._entries else {}
        files = {name: old[name] for name in old if name in keep} | fresh
        entry = Entry(key, files, origin or Origin(), recipe, json.loads(to_json(summary)))
        dropped = [name for name in old if name not in files and self._owners[name] == {key}]
        journal = {
            "entry": asdict(entry),
            "move": {name: self._content(name) for name in fresh},
            "remove": {name: old[name] for name in dropped if not self._is_input(name)},
        }
        self._save_adopted()
        for other in {one for name in fresh for one in self._owners[name] if not self.get(one)}:
            self._forget(other)  # The user deleted it, and the new files must not revive it.
        # From here on the commit is certain: if this run dies, the next one completes it.
        save_json(draft.with_suffix(".json"), journal)
        self._apply(draft, journal)
        return entry

    def save(self, key: str, files: Mapping[str, bytes], **details: Any) -> Entry:
        """Commit a result that is held in memory."""
        with drafting(self.out) as draft:
            for name, content in files.items():
                save_bytes(draft / name, content)
            return self.commit(key, draft, **details)

    def require_same_input(self, key: str, origin: Origin) -> None:
        """Where the user names the output file itself: keep another input's, unless `overwrite`."""
        if (old := self.get(key)) and not (self.overwrite or old.origin.is_same_input(origin)):
            raise CloseupError(
                f"{self.out / min(old.files)}: was made from {old.origin.path}; "
                "give -o another name, or add --overwrite to replace it."
            )

    def recover(self) -> None:
        """Complete a dead run's commits, and clear away its drafts. Hold the folder's lock."""
        drafts = self.out / RECORD / "drafts"
        for journal in drafts.glob("[!.]*.json"):
            with suppress(ValueError, TypeError, KeyError, AttributeError):
                self._apply(journal.with_suffix(""), json.loads(journal.read_bytes()))
        with suppress(OSError):  # A cluster's worker may still be writing there.
            remove(drafts)
            drafts.parent.rmdir()

    def _require(self, key: str, names: Iterable[str], shares: Collection[str]) -> None:
        for name in names:
            if refusal := self._refusal(key, name, shares):
                raise CloseupError(f"{self.out / name}: {refusal}, or give -o another folder.")

    def _refusal(self, key: str, name: str, shares: Collection[str]) -> str | None:
        path, owners = self.out / name, self._owners.get(name, set())
        if self._is_input(name):
            return "the output would overwrite this input; move it"
        if others := [one for one in owners if one != key and one not in shares and self.get(one)]:
            other = self._entries[min(others)]
            return f"belongs to the result of {other.origin.path or other.key}; move that away"
        for folder in (self.out / parent for parent in Path(name).parents):
            if folder.exists(follow_symlinks=False) and not folder.is_dir():
                return f"{folder} is no folder; move it"
        if (path.exists(follow_symlinks=False) and not owners) or path.is_dir():
            return "Closeup has no record of writing this, and will not overwrite it; move it"
        written = [None, *(self._entries[owner].files[name] for owner in owners)]
        if self.overwrite or self._content(name) in written:
            return None
        return "edited since Closeup wrote it; add --overwrite to replace it"

    def _content(self, name: str) -> str | None:
        """A file's digest, or None if there is nothing to lose. A link is the user's doing."""
        path = self.out / name
        if path.is_symlink():
            return "link"
        return None if _is_gone(path) else self.digests.of(path) or "unreadable"

    def _is_input(self, name: str) -> bool:
        return (self.out / name).is_file() and _identity(self.out / name) in self._inputs

    def _apply(self, draft: Path, journal: dict[str, Any]) -> None:
        """Each step checks again, since the user may have been here after a run died."""
        entry = _parse_entry(journal["entry"])
        for name, replaced in journal["move"].items():
            waiting = name in entry.files and (draft / name).exists()
            if waiting and self._content(name) in (None, replaced):
                _move(draft / name, self.out / name)
        for name, written in journal["remove"].items():
            if _is_inside(name) and self._content(name) in (None, written):
                _remove_with_empty_folders(self.out, name)
        for name in journal["move"]:
            for key in self._owners[name] - {entry.key}:
                other = self._entries[key]
                if other.files[name] != entry.files[name]:
                    self._record(replace(other, files=other.files | {name: entry.files[name]}))
        self._record(entry)
        remove(draft.with_suffix(".json"))
        remove(draft)

    def _save_adopted(self) -> None:
        while self._adopted:
            self._record(self._adopted.popitem()[1])

    def _record(self, entry: Entry) -> None:
        save_json(self._entry_path(entry.key), {"entry": entry})
        self._note(entry)

    def _forget(self, key: str) -> None:
        self._note(Entry(key, {}))
        remove(self._entry_path(key))

    def _note(self, entry: Entry) -> None:
        for name in self._entries[entry.key].files if entry.key in self._entries else ():
            self._owners[name].discard(entry.key)
        self._entries[entry.key] = entry
        for name in entry.files:
            self._owners[name].add(entry.key)

    def _entry_path(self, key: str) -> Path:
        return self._folder / f".result-{hashlib.sha256(ascii(key).encode()).hexdigest()[:16]}"


def new_draft(out: Path) -> Path:
    """An empty hidden folder, in which to write a result's files as they are to lie in `out`."""
    draft = out / RECORD / "drafts" / secrets.token_hex(8)
    with writing(out):
        draft.mkdir(parents=True)
    return draft


def discard_draft(draft: Path) -> None:
    """Remove a draft, unless its commit has begun."""
    if not draft.with_suffix(".json").exists():
        remove(draft)


@contextmanager
def drafting(out: Path) -> Iterator[Path]:
    """A new draft, which is discarded if the block does not commit it."""
    draft = new_draft(out)
    try:
        yield draft
    finally:
        discard_draft(draft)


def _parse_entry(fields: dict[str, Any]) -> Entry:
    entry = replace(Entry(**fields), origin=Origin(**fields["origin"]))
    if not all(map(_is_inside, entry.files)):
        raise ValueError(entry.key)
    return entry


def _is_inside(name: str) -> bool:
    return not Path(name).anchor and ".." not in Path(name).parts


def _is_gone(path: Path) -> bool:
    """A power failure can leave a file empty."""
    return not path.exists() or (path.is_file() and path.stat().st_size == 0)


def _identity(file: Path) -> tuple[int, int]:
    status = file.stat()
    return status.st_dev, status.st_ino


def _move(file: Path, target: Path) -> None:
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        try:
            file.replace(target)
        except OSError as error:
            if error.errno != errno.EXDEV:  # A folder of OUT may be a link to another disk.
                raise
            with atomic_file(target) as partial:
                shutil.copyfile(file, partial)


def _remove_with_empty_folders(out: Path, name: str) -> None:
    with suppress(OSError):
        (out / name).unlink(missing_ok=True)
        for parent in Path(name).parents[:-1]:
            (out / parent).rmdir()
