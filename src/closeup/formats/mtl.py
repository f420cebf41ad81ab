"""Wavefront material libraries: which pictures they name."""

import re
from collections.abc import Callable, Mapping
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
_MATERIAL = re.compile(r"(?:\A\ufeff?|(?<=[\r\n]))(?=[ \t]*newmtl\b)", re.IGNORECASE)
_COLOUR = re.compile(r"(?<=[\r\n])[ \t]*Kd[ \t][^\r\n]*[\r\n]*", re.IGNORECASE)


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


def with_colour_maps(library: bytes, links: Mapping[str, str]) -> tuple[bytes, set[str]]:
    """The library with a `map_Kd` for those of these materials that lack one; and all its names."""
    head, *materials = _MATERIAL.split(library.decode(errors="surrogateescape"))
    text, names = head, set()
    for material in materials:
        line = re.split(r"(?<=[\r\n])(?!\n)", material, maxsplit=1)[0]
        names.add(name := material_name(line))
        mapped = any(found["kind"].lower() == "map_kd" for found in _MAP.finditer(material))
        if name in links and not mapped:
            end = line[len(line.rstrip("\r\n")) :] or "\n"
            # Viewers multiply the map by Kd, which would tint it.
            lines = [line.rstrip("\r\n"), "Kd 1 1 1", f"map_Kd {links[name]}", ""]
            material = end.join(lines) + _COLOUR.sub("", material)[len(line) :]
        text += material
    return text.encode(errors="surrogateescape"), names


def new_material(name: str, link: str) -> str:
    """A matt material that shows a picture as it is."""
    return f"newmtl {name}\nKa 0 0 0\nKd 1 1 1\nKs 0 0 0\nNs 10\nillum 1\nmap_Kd {link}\n"


def plain_name(name: str) -> str:
    """A name that can stand in an OBJ or MTL line, and be a file's stem on any system."""
    return re.sub(r'[\x00-\x1f#\\/:*?"<>|]', "_", name)[:200]


def _linked(library: Path, link: str) -> Path:
    whole = find_linked(library.parent, link)  # "#" may be part of a name, or start a comment.
    return whole if whole.is_file() else find_linked(library.parent, link.partition(" #")[0])
