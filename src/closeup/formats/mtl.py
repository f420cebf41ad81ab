"""Wavefront material libraries: which pictures they name."""

import re
from collections.abc import Callable
from pathlib import Path

from closeup.formats.links import find_linked, read_text
from closeup.imaging.files import require_file

_MAX_BYTES = 10_000_000
_NUMBER = r"[-+.\d][-+.\deE]*"
_OPTION = (
    rf"-(?:[ost]|mm)(?:[ \t]+{_NUMBER}(?=[ \t])){{1,3}}"
    r"|-(?:blend[uv]|bm|boost|cc|clamp|colorspace|imfchan|texres|type)[ \t]+\S+"
)
_MAP = re.compile(
    r"(?<![^\r\n])"  # the start of a line, whichever way lines end
    rf"(?P<head>[ \t]*(?P<kind>map_\w+|bump|norm|disp|decal|refl)[ \t]+(?:(?:{_OPTION})[ \t]+)*)"
    r"(?P<link>\S[^\r\n]*)",
    re.IGNORECASE,
)


def read_colour_maps(path: Path) -> dict[str, Path | None]:
    """Each material's `map_Kd`, by the material's name."""
    maps: dict[str, Path | None] = {}
    name = ""
    for line in read_text(require_file(path, _MAX_BYTES)).split("\n"):
        words = line.split(None, 1)
        if words and words[0].lower() == "newmtl":
            name = material_name(line)
            maps[name] = None
        elif (found := _MAP.match(line)) and found["kind"].lower() == "map_kd":
            maps[name] = _linked(path, found["link"])
    return maps


def linked_pictures(path: Path) -> list[Path]:
    """The files of all its maps, of every kind."""
    return [_linked(path, found["link"]) for found in _MAP.finditer(read_text(path))]


def material_name(line: str) -> str:
    """The name on a `newmtl` or `usemtl` line."""
    return " ".join(line.split()[1:])


def relink(path: Path, new_link: Callable[[Path], str | None]) -> bytes:
    """The library with each picture's path replaced. A map whose new path is None is dropped."""

    def replace(found: re.Match[str]) -> str:
        link = new_link(_linked(path, found["link"]))
        if link is None:
            return ""
        return found[0] if found["link"].rstrip() in (link, f"./{link}") else found["head"] + link

    return _MAP.sub(replace, path.read_bytes().decode(errors="surrogateescape")).encode(
        errors="surrogateescape"
    )


def _linked(library: Path, link: str) -> Path:
    whole = find_linked(library.parent, link)  # "#" may be part of a name, or start a comment.
    return whole if whole.is_file() else find_linked(library.parent, link.partition(" #")[0])
