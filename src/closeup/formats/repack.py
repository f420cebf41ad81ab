"""A user's mesh with new atlases, and everything else as it was."""

import codecs
import os
import re
from collections.abc import Collection, Sequence
from pathlib import Path, PurePosixPath

from closeup.formats import mtl, ply
from closeup.formats.links import folded, name_inside
from closeup.formats.mesh_file import MeshFile
from closeup.formats.obj import find_libraries
from closeup.formats.repack_gltf import NewAtlases, picture_or_none, repack_gltf
from closeup.formats.texture_sets import TextureSets
from closeup.imaging.pictures import Picture, encode_picture

_LIBRARY_LINE = re.compile(rb"((?:^|[\r\n]|\xef\xbb\xbf)[ \t]*mtllib[ \t]+)([^\r\n]+)")
_KEEP_EVERYTHING = (".png", ".tif", ".tiff")
_KEEP_EIGHT_BITS = (".jpg", ".jpeg", ".webp", ".bmp", ".tga")


def repack(
    source: MeshFile,
    atlases: Sequence[Picture],
    as_png: bool = False,
    *,
    sets: TextureSets | None = None,
    elsewhere: Collection[Path] = (),
    private: Collection[Path] = (),
) -> dict[str, bytes]:
    """The files of a copy, by their paths inside its folder, with the mesh's own file last.

    Names and bytes stay, and each atlas keeps its format unless `as_png`. A link is rewritten only
    if it would be wrong in the copy. No name leaves the folder, and only pictures are taken along.
    A .gltf file becomes one .glb.

    With `sets`, the new atlases follow the file's own, and their materials are linked to them.
    Atlases `elsewhere` are linked but left to another mesh's copy, while `private` files get names
    that are this mesh's alone. Both are resolved paths.
    """
    sets, count = sets or TextureSets(source.mesh), len(source.atlases)
    replaced = dict(zip(source.atlases, atlases[:count], strict=True))
    new = list(zip(sets.names, atlases[count:], strict=True))
    if source.path.suffix.lower() in (".glb", ".gltf"):
        name = (
            source.path.name if source.path.suffix.lower() == ".glb" else f"{source.path.stem}.glb"
        )
        return {name: repack_gltf(source, replaced, new, sets.pages)}
    copy = _Copy(source.path, replaced, as_png, elsewhere, private)
    content = source.path.read_bytes()
    if source.path.suffix.lower() == ".ply":
        end = ply.header_length(content)
        content = ply.TEXTURE_COMMENT.sub(copy.relink_ply_texture, content[:end]) + content[end:]
    else:
        end = content.rfind(b"mtllib") + 4096  # Spares the search the megabytes that follow.
        content = _LIBRARY_LINE.sub(copy.relink_libraries, content[:end]) + content[end:]
        if new:
            content = copy.link_new_atlases(content, source, new, sets.pages)
    return copy.files | {source.path.name: content}


class _Copy:
    """The companions of an OBJ or PLY file, gathered as its links are followed."""

    def __init__(
        self,
        mesh: Path,
        replaced: dict[Path | bytes, Picture],
        as_png: bool,
        elsewhere: Collection[Path],
        private: Collection[Path],
    ) -> None:
        self._mesh, self._replaced, self._as_png = mesh, replaced, as_png
        self._elsewhere, self._private = elsewhere, private
        self._names = {mesh: mesh.name}
        self._taken = {folded(mesh.name)}
        self._links: dict[Path, str | None] = {}
        self._libraries: list[str] = []
        self.files: dict[str, bytes] = {}

    def relink_libraries(self, line: re.Match[bytes]) -> bytes:
        libraries = find_libraries(self._mesh, os.fsdecode(line[2]))
        return _relinked(line, " ".join(self._library(file) for file in libraries))

    def relink_ply_texture(self, line: re.Match[bytes]) -> bytes:
        return _relinked(line, self._picture(ply.linked_texture(self._mesh, line[2])) or "missing")

    def link_new_atlases(
        self, obj: bytes, source: MeshFile, new: NewAtlases, pages: dict[int, int]
    ) -> bytes:
        """Give each material its map, and return the OBJ with the lines that this needs."""
        pictures = [self._picture(file) for file in source.atlases if isinstance(file, Path)]
        for stem, atlas in new:
            pictures.append(name := self._free(PurePosixPath(f"{stem}.png")))
            self.files[name] = encode_picture(atlas)
        if not self._libraries:
            self._libraries = [self._free(PurePosixPath(f"{mtl.plain_name(self._mesh.stem)}.mtl"))]
            line = b"mtllib " + os.fsencode(self._libraries[0]) + b"\n"
            obj = line + _LIBRARY_LINE.sub(b"", obj.removeprefix(codecs.BOM_UTF8))
        parts = [part for part in source.parts if part.slot in pages]
        unnamed = {p.object: f"closeup-page{pages[p.slot]}" for p in parts if not p.material}
        wanted = {p.material or unnamed[p.object]: pictures[pages[p.slot]] or "" for p in parts}
        undefined = dict(wanted)
        for library in self._libraries:
            links = {material: _relative(file, library) for material, file in wanted.items()}
            content = self.files.pop(library, b"# Materials\n")
            self.files[library], defined = mtl.with_colour_maps(content, links)
            undefined = {name: file for name, file in undefined.items() if name not in defined}
        for material, file in undefined.items():
            added = mtl.new_material(material, _relative(file, self._libraries[0]))
            self.files[self._libraries[0]] += b"\n" + added.encode(errors="surrogateescape")
        return _with_materials(obj, unnamed) if unnamed else obj

    def _library(self, file: Path) -> str:
        name = self._name(file, file.suffix)

        def link(picture: Path) -> str | None:
            target = self._picture(picture)
            return target and _relative(target, name)

        if name not in self._libraries:
            self._libraries.append(name)
            if file.is_file():
                self.files[name] = mtl.relink(file, link)
        return name

    def _picture(self, file: Path) -> str | None:
        if file not in self._links:
            self._links[file] = None if file in self._names else self._take_along(file)
        return self._links[file]

    def _take_along(self, file: Path) -> str | None:
        atlas = self._replaced.get(file)
        if file.resolve() in self._elsewhere:
            may_have_alpha = file.suffix.lower() in _KEEP_EIGHT_BITS[2:]
            atlas = atlas or (picture_or_none(file) if may_have_alpha else None)
            return self._name(file, self._suffix(file, atlas))
        if atlas is not None:
            content = encode_picture(atlas, suffix := self._suffix(file, atlas))
        elif picture_or_none(file) is not None:
            suffix, content = file.suffix, file.read_bytes()
        else:
            return None
        self.files[self._name(file, suffix)] = content
        return self._names[file]

    def _suffix(self, file: Path, atlas: Picture | None) -> str:
        simple = atlas is None or (atlas.rgb.itemsize == 1 and atlas.alpha is None)
        kept = _KEEP_EVERYTHING + (_KEEP_EIGHT_BITS if simple else ())
        return file.suffix if file.suffix.lower() in kept and not self._as_png else ".png"

    def _name(self, file: Path, suffix: str) -> str:
        if file not in self._names:
            name = PurePosixPath(name_inside(self._mesh.parent, file)).with_suffix(suffix)
            if file.resolve() in self._private:
                name = name.with_stem(f"{mtl.plain_name(self._mesh.stem)}-{name.stem}")
            self._names[file] = self._free(name)
        return self._names[file]

    def _free(self, name: PurePosixPath) -> str:
        while folded(str(name)) in self._taken:
            name = name.with_stem(f"{name.stem}-2")
        self._taken.add(folded(str(name)))
        return str(name)


def _relative(file: str, library: str) -> str:
    return Path(os.path.relpath(file, PurePosixPath(library).parent)).as_posix()


def _with_materials(obj: bytes, by_object: dict[str, str]) -> bytes:
    """A `usemtl` line before each run of faces that has no material."""
    lines, current = [], {"o": "", "usemtl": "", "added": ""}
    for line in obj.splitlines(keepends=True):
        keyword = (line.split(None, 1) or [b""])[0]
        if keyword in (b"o", b"usemtl"):
            name = mtl.material_name(line.decode(errors="surrogateescape"))
            current |= {keyword.decode(): name, "added": ""}
        elif keyword == b"f" and not current["usemtl"] and not current["added"]:
            current["added"] = by_object.get(current["o"], "none")
            lines.append(f"usemtl {current['added']}\n".encode())
        lines.append(line)
    return b"".join(lines)


def _relinked(line: re.Match[bytes], link: str) -> bytes:
    new = os.fsencode(link)
    return line[0] if line[2].strip() in (new, b"./" + new) else line[1] + new
