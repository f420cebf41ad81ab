"""Writing a mesh as GLB, with its textures, morph targets and animation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Indices, Integers, Points2, Points3, Vector
from closeup.errors import writing
from closeup.formats.glb import GlbBuilder, Json, index_type
from closeup.formats.mesh_file import Texture, encode_texture, texture_pages
from closeup.geometry.mesh import Mesh
from closeup.options.checks import checked

_VERTICES, _INDICES = 34962, 34963  # glTF's buffer targets
_CLAMP, _REPEAT = 33071, 10497
_UNLIT, _SPECULAR = "KHR_materials_unlit", "KHR_materials_specular"
_NEGLIGIBLE_OFFSET = 2e-5  # of the mesh's size; a vertex that moves less is not stored
_NEGLIGIBLE_TURN = 0.01  # radians; likewise for a normal


@dataclass(frozen=True)
class Morphs:
    """Named shapes that are added to the mesh, and how much of each it shows when opened."""

    names: Sequence[str]
    offsets: Annotated[Floats, "M V 3"]
    weights: Annotated[Floats, "M"]
    normal_offsets: Annotated[Floats, "M V 3"] | None = None


@dataclass(frozen=True)
class Material:
    """How some of a mesh's triangles shine. Their colour is the mesh's texture."""

    name: str
    triangles: Annotated[NDArray[np.bool_], "T"]
    roughness: float = 0.8
    """A factor on `surface_map`'s, if there is one."""
    specular: float = 1.0
    """A factor on the usual reflectance, 4%."""
    normal_map: Texture | None = None
    surface_map: Texture | None = None
    """Ambient occlusion in red, and roughness in green."""


@dataclass(frozen=True)
class Animation:
    """Key frames, with straight lines between them."""

    times: Vector  # rising, in seconds
    rotations: Annotated[Floats, "N 3 3"] | None = None  # scene from mesh
    translations: Annotated[Floats, "N 3"] | None = None
    weights: Annotated[Floats, "N M"] | None = None


@checked
def write_glb(
    path: Path | str, mesh: Mesh, texture: Texture | list | None = None, **more: Any
) -> None:
    """Write a mesh and its texture as one file. `more` is as for `encode_glb`."""
    content = encode_glb(mesh, texture, **more)
    with writing(path):
        Path(path).write_bytes(content)


def encode_glb(
    mesh: Mesh,
    texture: Texture | list | None = None,
    *,
    normal_map: Texture | None = None,
    materials: Sequence[Material] = (),
    morphs: Morphs | None = None,
    animation: Animation | None = None,
    unlit: bool = False,
    name: str = "mesh",
) -> bytes:
    """A GLB file. A list has a texture for each page; `unlit` is for ones that hold their light.

    The normal map is in tangent space, with green towards the top of the picture. `materials`
    share out the triangles of a mesh with one texture, and bring their own maps.
    """
    glb = GlbBuilder()
    numbers = [0] if mesh.pages is None else np.unique(mesh.pages).tolist()
    groups = [(0, material) for material in materials] or [
        (page, Material(f"page{page}", mesh.on_page(page), normal_map=normal_map))
        for page in numbers
    ]
    pages = [] if mesh.uvs is None else texture_pages(texture)
    repeats = mesh.uvs is not None and (mesh.uvs.min() < -0.01 or mesh.uvs.max() > 1.01)
    shelf = _MaterialShelf(glb, _REPEAT if repeats else _CLAMP, unlit)
    entry: Json = {"name": name, "primitives": []}
    for page, material in groups:
        look = {"material": shelf.add(material, pages[page])} if 0 <= page < len(pages) else {}
        entry["primitives"].append(_add_primitive(glb, mesh, material, morphs) | look)
    if morphs is not None:
        entry["weights"] = np.asarray(morphs.weights, float).tolist()
        entry["extras"] = {"targetNames": list(morphs.names)}
    node = glb.add("nodes", {"name": name, "mesh": glb.add("meshes", entry)})
    glb.document["scene"] = glb.add("scenes", {"nodes": [node]})
    if animation is not None:
        _add_animation(glb, animation, node)
    return glb.to_bytes()


def _add_primitive(glb: GlbBuilder, mesh: Mesh, material: Material, morphs: Morphs | None) -> Json:
    """Each has its own vertices: a viewer that works normals out afresh would spoil shared ones."""
    source, uvs, triangles = _split_at_seams(mesh, material.triangles)
    normals = _unit(mesh.normals[source], fallback=(0, 0, 1))
    columns = {"POSITION": mesh.vertices[source], "NORMAL": normals}
    if uvs is not None:
        columns["TEXCOORD_0"] = uvs * (1, -1) + (0, 1)  # glTF's v points down.
        if material.normal_map is not None:
            columns["TANGENT"] = _tangents(columns["POSITION"], normals, uvs, triangles)
    primitive: Json = {
        "attributes": {
            key: glb.add_accessor(values.astype("<f4"), _VERTICES, bounds=key == "POSITION")
            for key, values in columns.items()
        },
        "indices": glb.add_accessor(triangles.ravel().astype(index_type(len(source))), _INDICES),
    }
    if morphs is not None:
        smallest = _NEGLIGIBLE_OFFSET * np.ptp(mesh.vertices, axis=0).max()
        kinds = {"POSITION": _add_offsets(glb, morphs.offsets, source, smallest)}
        if morphs.normal_offsets is not None:
            kinds["NORMAL"] = _add_offsets(glb, morphs.normal_offsets, source, _NEGLIGIBLE_TURN)
        primitive["targets"] = [
            dict(zip(kinds, row, strict=True)) for row in zip(*kinds.values(), strict=True)
        ]
    return primitive


def _split_at_seams(
    mesh: Mesh, which: Annotated[NDArray[np.bool_], "T"]
) -> tuple[Indices, Points2 | None, Annotated[Integers, "T 3"]]:
    """glTF has one index for position and UV: each new vertex's origin, its UV, the triangles."""
    if mesh.uvs is None or mesh.uv_triangles is None:
        return np.arange(len(mesh.vertices)), None, mesh.triangles[which]
    pairs = mesh.triangles[which].astype(np.int64) * len(mesh.uvs) + mesh.uv_triangles[which]
    distinct, triangles = np.unique(pairs, return_inverse=True)
    source, uv_source = np.divmod(distinct, len(mesh.uvs))
    return source, mesh.uvs[uv_source], triangles.reshape(-1, 3)


def _unit(vectors: Points3, fallback: Any) -> Points3:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 1e-30, vectors / np.maximum(lengths, 1e-30), fallback)


def _tangents(
    positions: Annotated[Floats, "V 3"],
    normals: Annotated[Floats, "V 3"],
    uvs: Annotated[Floats, "V 2"],
    triangles: Annotated[Integers, "T 3"],
) -> Annotated[Floats, "V 4"]:
    """The direction of rising u at each vertex, and -1 beside it where the UVs are mirrored."""
    edge_1, edge_2 = (positions[triangles[:, i]] - positions[triangles[:, 0]] for i in (1, 2))
    (u_1, v_1), (u_2, v_2) = ((uvs[triangles[:, i]] - uvs[triangles[:, 0]]).T for i in (1, 2))
    turn = np.sign(u_1 * v_2 - u_2 * v_1)
    per_triangle = [*((edge_1.T * v_2 - edge_2.T * v_1) * turn), turn]
    sums = np.stack(
        [np.bincount(triangles.ravel(), row.repeat(3), len(positions)) for row in per_triangle], 1
    )
    along = sums[:, :3] - normals * (sums[:, :3] * normals).sum(axis=1, keepdims=True)
    return np.column_stack([_unit(along, fallback=(1, 0, 0)), np.where(sums[:, 3] < 0, -1, 1)])


class _MaterialShelf:
    """Adds materials to a file, and each of their pictures only once."""

    def __init__(self, glb: GlbBuilder, wrap: int, unlit: bool) -> None:
        self._glb, self._wrap, self._unlit = glb, wrap, unlit
        self._textures: dict[int, Json] = {}

    def add(self, material: Material, colour: Texture) -> int:
        surface = {
            "baseColorTexture": self._texture(colour),
            "metallicFactor": 0,
            "roughnessFactor": material.roughness,
        }
        entry: Json = {"name": material.name, "pbrMetallicRoughness": surface, "doubleSided": True}
        if material.normal_map is not None:
            entry["normalTexture"] = self._texture(material.normal_map)
        if material.surface_map is not None:
            both = self._texture(material.surface_map)
            surface["metallicRoughnessTexture"] = entry["occlusionTexture"] = both
        if self._unlit:
            entry["extensions"] = {_UNLIT: {}}
        elif material.specular != 1:
            entry["extensions"] = {_SPECULAR: {"specularFactor": material.specular}}
        for name in entry.get("extensions", ()):
            if name not in self._glb.document.get("extensionsUsed", ()):
                self._glb.document.setdefault("extensionsUsed", []).append(name)
        return self._glb.add("materials", entry)

    def _texture(self, picture: Texture) -> Json:
        if id(picture) not in self._textures:
            glb = self._glb
            source = glb.add("images", glb.image(*encode_texture(picture)))
            sampler = glb.add("samplers", {"wrapS": self._wrap, "wrapT": self._wrap})
            index = glb.add("textures", {"source": source, "sampler": sampler})
            self._textures[id(picture)] = {"index": index}
        return self._textures[id(picture)]


def _add_offsets(
    glb: GlbBuilder,
    offsets: Annotated[Floats, "M V 3"],
    source: Indices,
    smallest: float | np.floating,
) -> list[int]:
    """A sparse accessor for each morph target."""
    offsets = np.asarray(offsets, "<f4").take(source, axis=1)
    moves = np.einsum("mvc,mvc->mv", offsets, offsets) > smallest**2
    return [
        glb.add_sparse_accessor(len(source), places, rows.take(places, axis=0))
        for rows, places in zip(offsets, map(np.flatnonzero, moves), strict=True)
    ]


def _add_animation(glb: GlbBuilder, animation: Animation, node: int) -> None:
    tracks = {
        "translation": animation.translations,
        "rotation": None if animation.rotations is None else _quaternions(animation.rotations),
        "weights": None if animation.weights is None else animation.weights.ravel(),
    }
    times = glb.add_accessor(np.asarray(animation.times, "<f4"), bounds=True)
    samplers: list[Json] = []
    channels = []
    for path, values in tracks.items():
        if values is not None:
            channels.append({"sampler": len(samplers), "target": {"node": node, "path": path}})
            samplers.append({"input": times, "output": glb.add_accessor(values.astype("<f4"))})
    glb.add("animations", {"name": "performance", "samplers": samplers, "channels": channels})


def _quaternions(rotations: Annotated[Floats, "N 3 3"]) -> Annotated[Floats, "N 4"]:
    """Each on the side of the one before, since some players would turn the long way round."""
    from scipy.spatial.transform import Rotation

    quaternions = Rotation.from_matrix(rotations).as_quat()
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0, -1, 1)
    quaternions[1:] *= np.cumprod(flips)[:, None]
    return quaternions
