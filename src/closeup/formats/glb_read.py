"""Reading glTF and GLB: every triangle of the scene, placed by its nodes, as one mesh."""

import base64
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Annotated
from urllib.parse import unquote

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Integers, Matrix4, Points2, Points3
from closeup.errors import CloseupError
from closeup.formats.glb import COMPONENT_TYPES, WIDTHS, Json, split_glb
from closeup.formats.links import find_linked
from closeup.formats.mesh_file import (
    MAX_MESH_BYTES,
    MeshFile,
    Part,
    checked_mesh,
    number_pages,
    require_size,
)
from closeup.imaging.files import require_file

_TRIANGLES = 4  # a primitive's mode; 5 and 6 are strips and fans
_PACKED = ("draco", "meshopt", "basisu")


class Gltf:
    """A glTF document, with access to its buffers. Use it inside `reading_gltf`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.document, self._embedded = split_glb(require_file(path, MAX_MESH_BYTES).read_bytes())
        self.buffer_files: list[Path] = []
        self._buffer = cache(self._read_buffer)
        for extension in self.document.get("extensionsRequired", []):
            if any(word in extension for word in _PACKED):
                raise CloseupError(f"{path}: packed with {extension}; export it uncompressed.")

    def view(self, index: int) -> bytes:
        view = self.document["bufferViews"][index]
        start, length = view.get("byteOffset", 0), view["byteLength"]
        content = self._buffer(view["buffer"])[start : start + length]
        if len(content) != length:
            raise ValueError("the buffer is cut short")
        return content

    def image(self, index: int) -> Path | bytes:
        image = self.document["images"][index]
        return self._follow(image["uri"]) if "uri" in image else self.view(image["bufferView"])

    def accessor(self, index: int) -> Annotated[NDArray, "N C"]:
        entry = self.document["accessors"][index]
        require_size(self.path, 0, entry["count"] // 3)
        kind, shape = entry["componentType"], (entry["count"], WIDTHS[entry["type"]])
        stored = "bufferView" in entry
        values = self._array(entry, kind, shape) if stored else np.zeros(shape, np.float32)
        if sparse := entry.get("sparse"):
            where, count = sparse["indices"], sparse["count"]
            places = self._array(where, where["componentType"], (count, 1))[:, 0]
            values[places] = self._array(sparse["values"], kind, (count, shape[1]))
        if entry.get("normalized"):
            return np.maximum(values / np.iinfo(values.dtype).max, -1)
        return values

    def colour_texture(self, primitive: Json) -> tuple[Json, int | None]:
        """How a primitive's material refers to its base colour, and which image that is."""
        material = (
            self.document["materials"][primitive["material"]] if "material" in primitive else {}
        )
        use = material.get("pbrMetallicRoughness", {}).get("baseColorTexture", {})
        texture = self.document["textures"][use["index"]] if use else {}
        return use, texture.get("extensions", {}).get("EXT_texture_webp", texture).get("source")

    def _array(self, entry: Json, kind: int, shape: tuple[int, int]) -> Annotated[NDArray, "N C"]:
        dtype = np.dtype(COMPONENT_TYPES[kind])
        view = self.document["bufferViews"][entry["bufferView"]]
        strides = view.get("byteStride", dtype.itemsize * shape[1]), dtype.itemsize
        content = self.view(entry["bufferView"])
        return np.ndarray(shape, dtype, content, entry.get("byteOffset", 0), strides).copy()

    def _read_buffer(self, index: int) -> bytes:
        uri = self.document["buffers"][index].get("uri")
        source = self._embedded if uri is None else self._follow(uri)
        if isinstance(source, bytes):
            return source
        # A buffer's bytes are copied into the output, so it may not be just any file.
        beside = source.resolve().is_relative_to(self.path.parent.resolve())
        if not beside or source.suffix.lower() not in (".bin", ".glbin", ".glbuf"):
            raise CloseupError(f"{self.path}: its buffer is no .bin file beside it; export as GLB.")
        self.buffer_files.append(source)
        return require_file(source, MAX_MESH_BYTES).read_bytes()

    def _follow(self, uri: str) -> Path | bytes:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        return find_linked(self.path.parent, unquote(uri))


@contextmanager
def reading_gltf(path: Path) -> Iterator[Gltf]:
    """The document. Whatever is malformed in it becomes one line."""
    try:
        with np.errstate(all="ignore"):
            yield Gltf(path)
    except (
        *(ValueError, TypeError, LookupError, AttributeError),
        *(ArithmeticError, RecursionError, struct.error),
    ) as error:
        raise CloseupError(f"{path}: not a whole glTF 2 file; export it again.") from error


def read_gltf(path: Path) -> MeshFile:
    """The mesh as the file shows it when opened: morph targets count with their weights."""
    with reading_gltf(path) as gltf:
        vertices, uvs, triangles, images, parts, part_of = _gather(gltf)
        used, listed = set(np.unique(images).tolist()), len(gltf.document.get("images", []))
        textures = [gltf.image(n) if n in used else None for n in range(listed)]
        atlases, pages = number_pages(textures, images)
        mesh = checked_mesh(
            path, vertices, triangles, uvs, None if uvs is None else triangles, pages
        )
        return MeshFile(path, mesh, atlases, gltf.buffer_files, parts, part_of)


def material_slot(shape: int, primitive: Json) -> int:
    """A primitive's material. If it has none, a negative number that stands for its mesh."""
    return primitive.get("material", -1 - shape)


def _gather(
    gltf: Gltf,
) -> tuple[
    Annotated[Floats, "V 3"],
    Annotated[Floats, "V 2"] | None,
    Annotated[Integers, "T 3"],
    Annotated[Integers, "T"],
    list[Part],
    Annotated[Integers, "T"],
]:
    vertices: list[Points3] = [np.empty((0, 3))]
    uvs: list[Points2] = [np.empty((0, 2))]
    triangles, images = [np.empty((0, 3), np.int64)], [np.empty(0, np.int64)]
    vertex_count, triangle_count, has_uvs = 0, 0, False
    parts = []
    for node, scene_from_mesh in _placed_meshes(gltf.document):
        shape = gltf.document["meshes"][node["mesh"]]
        # Primitives may share their vertices: where those start, how many, and if they have UVs.
        shared: dict[str, tuple[int, int, bool]] = {}
        for primitive in shape["primitives"]:
            if primitive.get("mode", _TRIANGLES) < _TRIANGLES:
                continue
            use, image = gltf.colour_texture(primitive)
            key = repr([primitive["attributes"], use.get("texCoord"), use.get("extensions")])
            if key not in shared:
                points, texels = _positions(gltf, shape, primitive), _uvs(gltf, primitive, use)
                if texels is not None and len(texels) != len(points):
                    raise ValueError("the attributes do not go together")
                shared[key] = vertex_count, len(points), texels is not None
                vertices.append(points @ scene_from_mesh[:3, :3].T + scene_from_mesh[:3, 3])
                uvs.append(np.zeros((len(points), 2)) if texels is None else texels)
                vertex_count += len(points)
            start, count, mapped = shared[key]
            corners = _corners(gltf, primitive, count)
            mirrored = np.linalg.det(scene_from_mesh) < 0
            triangles.append((corners[:, ::-1] if mirrored else corners) + start)
            images.append(np.full(len(corners), image if mapped and image is not None else -1))
            slot = material_slot(node["mesh"], primitive)
            material = gltf.document["materials"][slot].get("name", "") if slot >= 0 else ""
            parts.append(
                Part(str(node.get("name", shape.get("name", ""))), "", str(material), slot)
            )
            triangle_count += len(corners)
            has_uvs |= mapped
            require_size(gltf.path, vertex_count, triangle_count)
    joined_uvs = np.vstack(uvs) if has_uvs else None
    part_of = np.arange(len(parts)).repeat([len(corners) for corners in triangles[1:]])
    return np.vstack(vertices), joined_uvs, np.vstack(triangles), np.hstack(images), parts, part_of


def _placed_meshes(document: Json) -> Iterator[tuple[Json, Matrix4]]:
    roots = document["scenes"][document.get("scene", 0)].get("nodes", [])
    waiting = [(index, np.eye(4)) for index in reversed(roots)]
    seen = set()
    while waiting:
        index, scene_from_parent = waiting.pop()
        if index in seen:
            raise ValueError("the nodes are no tree")
        seen.add(index)
        node = document["nodes"][index]
        scene_from_node = scene_from_parent @ _node_matrix(node)
        if "mesh" in node:
            yield node, scene_from_node
        waiting += [(child, scene_from_node) for child in reversed(node.get("children", []))]


def _node_matrix(node: Json) -> Matrix4:
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.diag([*node.get("scale", (1, 1, 1)), 1.0])
    if "rotation" in node:
        from scipy.spatial.transform import Rotation

        matrix[:3, :3] = Rotation.from_quat(node["rotation"]).as_matrix() @ matrix[:3, :3]
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def _positions(gltf: Gltf, shape: Json, primitive: Json) -> Annotated[Floats, "V 3"]:
    points = gltf.accessor(primitive["attributes"]["POSITION"]).astype(np.float64)
    for weight, target in zip(shape.get("weights", []), primitive.get("targets", []), strict=False):
        if weight and "POSITION" in target:
            points += weight * gltf.accessor(target["POSITION"])
    return points


def _uvs(gltf: Gltf, primitive: Json, use: Json) -> Annotated[Floats, "V 2"] | None:
    index = primitive["attributes"].get(f"TEXCOORD_{use.get('texCoord', 0)}")
    if index is None:
        return None
    change = use.get("extensions", {}).get("KHR_texture_transform", {})
    cos, sin = np.cos(change.get("rotation", 0)), np.sin(change.get("rotation", 0))
    scaled = gltf.accessor(index) * np.array(change.get("scale", 1), float)
    uvs = scaled @ [[cos, -sin], [sin, cos]] + change.get("offset", 0)
    return uvs * (1, -1) + (0, 1)  # glTF's v points down.


def _corners(gltf: Gltf, primitive: Json, count: int) -> Annotated[NDArray[np.int64], "T 3"]:
    indexed = "indices" in primitive
    indices = gltf.accessor(primitive["indices"]) if indexed else np.arange(count)
    if primitive.get("mode", _TRIANGLES) != _TRIANGLES:
        raise CloseupError(f"{gltf.path}: holds strips or fans; export it as plain triangles.")
    if indices.min() < 0 or indices.max() >= count:
        raise ValueError("an index is out of range")
    return indices.astype(np.int64).reshape(-1, 3)
