"""Which pieces of a long job are finished, so that a second run goes on where the first stopped."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from closeup.errors import CloseupError
from closeup.jobs.atomic import remove, save_json, to_json


def fingerprint(settings: Any, files: Iterable[Path] = ()) -> str:
    """A digest of settings (anything `to_json` takes) and of each file's name, size and time."""
    stamps = [(file.name, _stamp(file)) for file in files]
    return hashlib.sha256(to_json([version("closeup"), settings, stamps]).encode()).hexdigest()


class _Entry(BaseModel):
    name: str
    job: str
    piece: str
    outputs: dict[str, int]  # Sizes in bytes, by path inside the output folder.
    result: Any


class Ledger:
    """One small file for each finished piece, in `OUT/.closeup/`. Hold the folder's lock first.

    `job` is the fingerprint of what all pieces share. `pieces` has, by name, the fingerprint of
    each piece that this run is to leave finished.
    """

    def __init__(self, out: Path, job: str, pieces: Mapping[str, str]) -> None:
        self._out, self._job, self._pieces = out, job, pieces
        self._folder = out / ".closeup" / "finished"
        self._entries = {entry.name: entry for entry in self._read_entries()}
        outdated = [entry for entry in self._entries.values() if not self._is_current(entry)]
        if left := [entry for entry in outdated if entry.name not in pieces and entry.job != job]:
            raise CloseupError(
                f"{out}: holds results from other settings or inputs that this run would not "
                f"replace, such as {min(entry.name for entry in left)}; give -o another folder."
            )
        # All at once, so that a run that stops early leaves no old results among its new ones.
        self._forget(outdated)

    def is_finished(self, name: str) -> bool:
        """Whether this piece's files are there, made from the same settings and inputs."""
        return name in self._entries

    def results(self) -> dict[str, Any]:
        """What was recorded with each finished piece, from any run, as plain JSON values."""
        return {name: self._entries[name].result for name in sorted(self._entries)}

    def record(self, name: str, outputs: Iterable[Path], result: Any = None) -> None:
        """Note that a piece is finished. Call it after its last file is in place."""
        root = self._out.absolute()
        sizes = {
            path.absolute().relative_to(root).as_posix(): path.stat().st_size for path in outputs
        }
        plain = json.loads(to_json(result))
        entry = _Entry(
            name=name, job=self._job, piece=self._pieces[name], outputs=sizes, result=plain
        )
        save_json(self._entry_path(name), entry.model_dump())
        self._entries[name] = entry

    def _is_current(self, entry: _Entry) -> bool:
        return (
            entry.job == self._job
            and entry.piece == self._pieces.get(entry.name, entry.piece)
            and all(_stamp(self._out / file)[0] == size for file, size in entry.outputs.items())
        )

    def _forget(self, entries: list[_Entry]) -> None:
        for entry in entries:
            del self._entries[entry.name]
        # Frames may share a file, such as one MTL.
        kept = {file for other in self._entries.values() for file in other.outputs}
        for entry in entries:
            for path in (self._out / file for file in entry.outputs if file not in kept):
                if path.is_file() and path.resolve().is_relative_to(self._out.resolve()):
                    remove(path)
            remove(self._entry_path(entry.name))

    def _read_entries(self) -> Iterable[_Entry]:
        for path in sorted(self._folder.glob("[!.]*.json")):
            try:
                yield _Entry.model_validate_json(path.read_bytes())
            except ValidationError:
                remove(path)  # Cut short by a power failure; its piece is done again.

    def _entry_path(self, name: str) -> Path:
        return self._folder / f"{hashlib.sha256(ascii(name).encode()).hexdigest()[:16]}.json"


def _stamp(file: Path) -> tuple[int, int]:
    if not file.is_file():
        return -1, 0
    status = file.stat()
    return status.st_size, status.st_mtime_ns
