"""A user's mesh with new atlases, and everything else as it was."""

import os
import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from closeup.errors import CloseupError
from closeup.formats import mtl, ply
from closeup.formats.glb import GlbBuilder
from closeup.formats.glb_read import reading_gltf
from closeup.formats.links import folded, name_inside
from closeup.formats.mesh_file import MeshFile
from closeup.formats.obj import find_libraries
from closeup.imaging.pictures import Picture, decode_picture, encode_picture

_LIBRARY_LINE = re.compile(rb"((?:^|[\r\n]|\xef\xbb\xbf)[ \t]*mtllib[ \t]+)([^\r\n]+)")
_KEEP_EVERYTHING = (".png", ".tif", ".tiff")
_KEEP_EIGHT_BITS = (".jpg", ".jpeg", ".webp", ".bmp", ".tga")


def repack(source: MeshFile, atlases: Sequence[Picture], as_png: bool = False) -> dict[str, bytes]:
    """The files of a copy, by their paths inside its folder, with the mesh's own file last.

    Names and bytes stay, and each atlas keeps its format unless `as_png`. A link is rewritten only
    if it would be wrong in the copy. No name leaves the folder, and only pictures are taken along.
    A .gltf file becomes one .glb.
    """
    replaced = dict(zip(source.atlases, atlases, strict=True))
    if source.path.suffix.lower() in (".glb", ".gltf"):
        name = (
            source.path.name if source.path.suffix.lower() == ".glb" else f"{source.path.stem}.glb"
        )
        return {name: _repack_gltf(source.path, replaced)}
    copy = _Copy(source.path, replaced, as_png)
    content = source.path.read_bytes()
    if source.path.suffix.lower() == ".ply":
        end = ply.header_length(content)
        content = ply.TEXTURE_COMMENT.sub(copy.relink_ply_texture, content[:end]) + content[end:]
    else:
        end = content.rfind(b"mtllib") + 4096  # Spares the search the megabytes that follow.
        content = _LIBRARY_LINE.sub(copy.relink_libraries, content[:end]) + content[end:]
    return copy.files | {source.path.name: content}


class _Copy:
    """The companions of an OBJ or PLY file, gathered as its links are followed."""

    def __init__(self, mesh: Path, replaced: dict[Path | bytes, Picture], as_png: bool) -> None:
        self._mesh, self._replaced, self._as_png = mesh, replaced, as_png
        self._names = {mesh: mesh.name}
        self.files: dict[str, bytes] = {}

    def relink_libraries(self, line: re.Match[bytes]) -> bytes:
        libraries = find_libraries(self._mesh, os.fsdecode(line[2]))
        return _relinked(line, " ".join(self._library(file) for file in libraries))

    def relink_ply_texture(self, line: re.Match[bytes]) -> bytes:
        return _relinked(line, self._picture(ply.linked_texture(self._mesh, line[2])) or "missing")

    def _library(self, file: Path) -> str:
        name = self._name(file, file.suffix)

        def link(picture: Path) -> str | None:
            target = self._picture(picture)
            return target and Path(os.path.relpath(target, PurePosixPath(name).parent)).as_posix()

        if file.is_file() and name not in self.files:
            self.files[name] = mtl.relink(file, link)
        return name

    def _picture(self, file: Path) -> str | None:
        if file in self._names:
            return self._names[file] if self._names[file] in self.files else None
        if (atlas := self._replaced.get(file)) is not None:
            simple = atlas.rgb.itemsize == 1 and atlas.alpha is None
            kept = _KEEP_EVERYTHING + (_KEEP_EIGHT_BITS if simple else ())
            suffix = file.suffix if file.suffix.lower() in kept and not self._as_png else ".png"
            content = encode_picture(atlas, suffix)
        elif _as_picture(file) is not None:
            suffix, content = file.suffix, file.read_bytes()
        else:
            return None
        self.files[self._name(file, suffix)] = content
        return self._names[file]

    def _name(self, file: Path, suffix: str) -> str:
        if file not in self._names:
            name = PurePosixPath(name_inside(self._mesh.parent, file)).with_suffix(suffix)
            while folded(str(name)) in map(folded, self._names.values()):
                name = name.with_stem(f"{name.stem}-2")
            self._names[file] = str(name)
        return self._names[file]


def _relinked(line: re.Match[bytes], link: str) -> bytes:
    new = os.fsencode(link)
    return line[0] if line[2].strip() in (new, b"./" + new) else line[1] + new


def _as_picture(source: Path | bytes) -> Picture | None:
    try:
        return decode_picture(source, "")
    except CloseupError:
        return None


def _repack_gltf(path: Path, replaced: dict[Path | bytes, Picture]) -> bytes:
    with reading_gltf(path) as gltf:
        document = gltf.document
        images = document.get("images", [])
        sources = [gltf.image(index) for index in range(len(images))]
        views = [gltf.view(index) for index in range(len(document.get("bufferViews", [])))]
        glb = GlbBuilder(document)
        for image, source in zip(images, sources, strict=True):
            if "bufferView" in image and source not in replaced:
                continue
            if (picture := replaced.get(source) or _as_picture(source)) is None:
                raise CloseupError(f"{path}: links to a file that is no picture; export it as GLB.")
            if "bufferView" not in image:
                image.pop("uri")
                image["bufferView"] = glb.add("bufferViews", {})
                views.append(b"")
            views[image["bufferView"]], image["mimeType"] = encode_picture(picture), "image/png"
        for view, content in zip(document["bufferViews"], views, strict=True):
            view |= glb.store(content)
        return glb.to_bytes()
