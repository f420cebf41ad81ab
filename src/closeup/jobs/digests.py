"""Knowing files by their content, so that a copy is the same and an edit never is."""

import hashlib
import json
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any

from closeup.errors import CloseupError
from closeup.jobs.atomic import save_bytes, to_json

# A file may change again within one tick of its clock, and FAT's tick is two seconds.
_SETTLED_NS = 2_000_000_000


class Digests:
    """SHA-256 of files. One whose size and times are as `cache` last saw them is not read again."""

    def __init__(self, cache: Path) -> None:
        self._cache, self._changed = cache, False
        self._known: dict[str, list] = {}
        with suppress(OSError, ValueError, TypeError):
            self._known = dict(json.loads(cache.read_bytes()))

    def of(self, file: Path) -> str | None:
        """None for what is not a file that can be read."""
        try:
            if not file.is_file():
                return None
            status, name = file.stat(), str(file.absolute())
            stamp = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
            if (known := self._known.get(name)) and known[1:] == stamp:
                return known[0]
            digest = digest_file(file)
        except OSError:
            return None
        if time.time_ns() - max(stamp[1:]) > _SETTLED_NS:
            self._known[name], self._changed = [digest, *stamp], True
        return digest

    def fingerprint(self, settings: Any, files: Iterable[Path] = ()) -> str:
        """A digest of settings (anything `to_json` takes), and of each file's name and content."""
        files = list(files)
        with ThreadPoolExecutor(4) as pool:
            distinct = list(dict.fromkeys(files))
            digests = dict(zip(distinct, pool.map(self.of, distinct), strict=True))
        named = [(file.name, digests[file]) for file in files]
        return hashlib.sha256(to_json([settings, named]).encode()).hexdigest()

    def save(self) -> None:
        """Keep what was learned for the next run, if there is room."""
        if self._changed:
            with suppress(CloseupError):
                save_bytes(self._cache, json.dumps(self._known).encode())


def digest_file(file: Path) -> str:
    """The SHA-256 of a file's content."""
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()
