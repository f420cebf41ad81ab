"""Paths written inside mesh files, which often come from another machine or system."""

import os
import unicodedata
from pathlib import Path, PurePosixPath
from typing import TextIO


def open_text(path: Path) -> TextIO:
    """A text file with any line ends. Names pass through, whatever bytes they hold."""
    return path.open(encoding="utf-8-sig", errors="surrogateescape")


def read_text(path: Path) -> str:
    """All of such a file."""
    with open_text(path) as file:
        return file.read()


def find_linked(folder: Path, written: str) -> Path:
    """The file that a path in an OBJ, MTL, PLY or glTF means; if none, a name that is missing."""
    link = PurePosixPath(written.strip().strip('"').replace("\\", "/").replace("\0", ""))
    places = [link, PurePosixPath(*link.parts[-2:]), PurePosixPath(link.name)]
    if link.root:
        # A folder that was moved keeps its own copy, and //host would contact that host.
        places = [PurePosixPath(link.parent.name, link.name), places[2]]
        places += [link] if link.root == "/" else []
    places.append(PurePosixPath("textures", link.name))
    for place in places:
        if (found := _any_case(folder, place)) is not None:
            return found
    return folder / (link.name[:60] if len(os.fsencode(link.name)) > 255 else link.name)


def name_inside(folder: Path, file: Path) -> str:
    """A name for a copy of `file` that stays inside the copy of `folder`."""
    relative = Path(os.path.relpath(file, folder)) if file.drive == folder.drive else Path("..")
    return file.name if ".." in relative.parts else relative.as_posix()


def _any_case(folder: Path, place: PurePosixPath) -> Path | None:
    path = folder
    try:
        for part in place.parts:
            if (path / part).exists():
                path /= part
            else:
                path = min(entry for entry in path.iterdir() if folded(entry.name) == folded(part))
        return path if path.is_file() else None
    except OSError, ValueError:
        return None


def folded(name: str) -> str:
    """Equal for names that macOS or Windows would take for the same one."""
    return unicodedata.normalize("NFC", name).casefold()
