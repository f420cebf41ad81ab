"""Output that appears whole or not at all."""

from __future__ import annotations  # Training imports this on Python 3.12.

import dataclasses
import errno
import json
import math
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from closeup.errors import CloseupError

if TYPE_CHECKING:
    from closeup.arrays import Pixels
    from closeup.imaging.pictures import Picture

PARTIAL_PREFIX = ".closeup-partial-"


class DiskFullError(CloseupError):
    """Ends a batch at once, since every further input would fail the same way."""


def make_folder(folder: Path) -> Path:
    """Make an output folder and prove that it takes files, before any long work starts."""
    with _staged(folder / "probe", reported_as=folder) as probe:
        probe.touch()
    return folder


@contextmanager
def atomic_file(path: Path) -> Iterator[Path]:
    """A hidden name, with the same extension, that becomes `path` when the block ends well."""
    with _staged(path, reported_as=path) as partial:
        yield partial
        partial.replace(path)


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turn the system's errors into one line about `path`."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(
                f"{path}: the disk is full; make room and run the command again."
            ) from error
        raise CloseupError(
            f"{path}: cannot be written ({error.strerror or error}); choose another place."
        ) from error


def save_bytes(path: Path, content: bytes) -> None:
    """Write a file atomically."""
    with atomic_file(path) as partial:
        partial.write_bytes(content)


def save_picture(path: Path, picture: Picture | Pixels) -> None:
    """Write a picture atomically, in the format of its extension."""
    from closeup.imaging.pictures import encode_picture

    save_bytes(path, encode_picture(picture, path.suffix))


def save_json(path: Path, content: dict[str, Any]) -> None:
    """Write JSON atomically, with the number of its format first."""
    save_bytes(path, (to_json({"format": 1, **content}) + "\n").encode())


def to_json(value: Any) -> str:
    """Strict JSON from dataclasses, arrays and paths too. Infinity and NaN become null."""
    return json.dumps(_plain(value), indent=1, allow_nan=False)


def remove(path: Path) -> None:
    """Delete a file or a whole folder, if it is there. A link is never followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif path.is_symlink() or path.exists():
        path.unlink()


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        value = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple | range):
        return [_plain(entry) for entry in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


@contextmanager
def _staged(path: Path, reported_as: Path) -> Iterator[Path]:
    partial = path.parent / f"{PARTIAL_PREFIX}{secrets.token_hex(6)}{path.suffix}"
    with writing(reported_as):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            yield partial
        finally:
            remove(partial)
