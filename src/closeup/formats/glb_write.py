"""Writing a mesh as GLB, with its textures, morph targets and animation."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from closeup.errors import writing
from closeup.formats.glb import GlbBuilder, Json, index_type
from closeup.formats.mesh_file import Texture, encode_texture, texture_pages
from closeup.geometry.mesh import Mesh
from closeup.options.checks import checked

_VERTICES, _INDICES = 34962, 34963  # glTF's buffer targets
_CLAMP, _REPEAT = 33071, 10497
_UNLIT = "KHR_materials_unlit"
_NEGLIGIBLE_OFFSET = 2e-5  # of the mesh's size; a vertex that moves less is not stored


@dataclass(frozen=True)
class Morphs:
    """Named shapes that are added to the mesh, and how much of each it shows when opened."""

    names: Sequence[str]
    offsets: NDArray[np.floating]  # (M, V, 3)
    weights: NDArray[np.floating]  # (M,)


@dataclass(frozen=True)
class Animation:
    """Key frames, with straight lines between them."""

    times: NDArray[np.floating]  # (F,), rising, in seconds
    rotations: NDArray[np.floating] | None = None  # (F, 3, 3), scene from mesh
    translations: NDArray[np.floating] | None = None  # (F, 3)
    weights: NDArray[np.floating] | None = None  # (F, M)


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
    morphs: Morphs | None = None,
    animation: Animation | None = None,
    unlit: bool = False,
    name: str = "mesh",
) -> bytes:
    """A GLB file. A list has a texture for each page; `unlit` is for ones that hold their light.

    The normal map is in tangent space, with green towards the top of the picture.
    """
    glb = GlbBuilder()
    source, uvs, triangles = _split_at_seams(mesh)
    normals = _unit(mesh.normals[source], fallback=(0, 0, 1))
    columns = {"POSITION": mesh.vertices[source], "NORMAL": normals}
    materials = []
    if uvs is not None:
        columns["TEXCOORD_0"] = uvs * (1, -1) + (0, 1)  # glTF's v points down.
        if normal_map is not None:
            columns["TANGENT"] = _tangents(columns["POSITION"], normals, uvs, triangles)
        wrap = _REPEAT if uvs.min() < -0.01 or uvs.max() > 1.01 else _CLAMP
        materials = [
            _add_material(glb, page, normal_map, wrap, unlit) for page in texture_pages(texture)
        ]
    shared: Json = {
        "attributes": {
            key: glb.add_accessor(values.astype("<f4"), _VERTICES, bounds=key == "POSITION")
            for key, values in columns.items()
        }
    }
    entry: Json = {"name": name, "primitives": []}
    if morphs is not None:
        smallest = _NEGLIGIBLE_OFFSET * np.ptp(mesh.vertices, axis=0).max()
        shared["targets"] = [_add_target(glb, one, source, smallest) for one in morphs.offsets]
        entry["weights"] = np.asarray(morphs.weights, float).tolist()
        entry["extras"] = {"targetNames": list(morphs.names)}
    for page in [0] if mesh.pages is None else np.unique(mesh.pages).tolist():
        indices = triangles[mesh.on_page(page)].ravel().astype(index_type(len(source)))
        material = {"material": materials[page]} if 0 <= page < len(materials) else {}
        entry["primitives"].append(
            shared | material | {"indices": glb.add_accessor(indices, _INDICES)}
        )
    node = glb.add("nodes", {"name": name, "mesh": glb.add("meshes", entry)})
    glb.document["scene"] = glb.add("scenes", {"nodes": [node]})
    if animation is not None:
        _add_animation(glb, animation, node)
    return glb.to_bytes()


def _split_at_seams(mesh: Mesh) -> tuple[NDArray, NDArray | None, NDArray]:
    """glTF has one index for position and UV: each new vertex's origin, its UV, the triangles."""
    if mesh.uvs is None or mesh.uv_triangles is None:
        return np.arange(len(mesh.vertices)), None, mesh.triangles
    pairs = mesh.triangles.astype(np.int64) * len(mesh.uvs) + mesh.uv_triangles
    distinct, triangles = np.unique(pairs, return_inverse=True)
    source, uv_source = np.divmod(distinct, len(mesh.uvs))
    return source, mesh.uvs[uv_source], triangles.reshape(-1, 3)


def _unit(vectors: NDArray, fallback: Any) -> NDArray:
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.where(lengths > 1e-30, vectors / np.maximum(lengths, 1e-30), fallback)


def _tangents(positions: NDArray, normals: NDArray, uvs: NDArray, triangles: NDArray) -> NDArray:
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


def _add_material(
    glb: GlbBuilder, texture: Texture, normal_map: Texture | None, wrap: int, unlit: bool
) -> int:
    def add_texture(picture: Texture) -> Json:
        source = glb.add("images", glb.image(*encode_texture(picture)))
        sampler = glb.add("samplers", {"wrapS": wrap, "wrapT": wrap})
        return {"index": glb.add("textures", {"source": source, "sampler": sampler})}

    surface = {
        "baseColorTexture": add_texture(texture),
        "metallicFactor": 0,
        "roughnessFactor": 0.8,
    }
    material: Json = {"pbrMetallicRoughness": surface, "doubleSided": True}
    if normal_map is not None:
        material["normalTexture"] = add_texture(normal_map)
    if unlit:
        material["extensions"] = {_UNLIT: {}}
        glb.document["extensionsUsed"] = [_UNLIT]
    return glb.add("materials", material)


def _add_target(glb: GlbBuilder, offsets: NDArray, source: NDArray, smallest: float) -> Json:
    moves = np.einsum("vc,vc->v", offsets, offsets) > smallest**2
    places = np.flatnonzero(moves[source])
    rows = offsets[source[places]].astype("<f4")
    return {"POSITION": glb.add_sparse_accessor(len(source), places, rows)}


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


def _quaternions(rotations: NDArray) -> NDArray:
    """Each on the side of the one before, since some players would turn the long way round."""
    from scipy.spatial.transform import Rotation

    quaternions = Rotation.from_matrix(rotations).as_quat()
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(axis=1) < 0, -1, 1)
    quaternions[1:] *= np.cumprod(flips)[:, None]
    return quaternions
