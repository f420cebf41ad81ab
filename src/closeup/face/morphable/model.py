"""The head model: a mean head plus linear identity and expression shapes."""

import json
from dataclasses import dataclass, fields
from enum import IntEnum
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from closeup.errors import CloseupError
from closeup.geometry.mesh import Mesh
from closeup.networks.runner import find_weights

FILE_NAME = "head.safetensors"
IBUG_LANDMARKS = 68


class Part(IntEnum):
    """What a triangle belongs to."""

    SKIN = 0
    EYE = 1
    TEETH = 2
    LINING = 3  # the inside of the mouth and of the eye sockets
    TONGUE = 4


@dataclass(frozen=True)
class LinearShape:
    """Points that move linearly with identity and expression. Metres, Y up, facing +Z."""

    mean: NDArray[np.float32]  # (N, 3)
    identity: NDArray[np.float32]  # (I, N, 3), one standard deviation each
    expression: NDArray[np.float32]  # (E, N, 3), each at weight 1

    def points(self, identity: NDArray, expression: NDArray) -> NDArray[np.float32]:
        """The points (..., N, 3) for weights (..., I) and (..., E)."""
        moved = np.tensordot(identity.astype(np.float32), self.identity, 1)
        return self.mean + moved + np.tensordot(expression.astype(np.float32), self.expression, 1)

    def subset(self, indices: NDArray[np.integer]) -> LinearShape:
        """The same model for some of the points."""
        return LinearShape(
            self.mean[indices], self.identity.take(indices, 1), self.expression.take(indices, 1)
        )


@dataclass(frozen=True, eq=False)
class HeadModel(LinearShape):
    """A whole head with eyes, teeth and tongue, whose atlas is symmetric from left to right."""

    triangles: NDArray[np.int32]  # (T, 3)
    uvs: NDArray[np.float32]  # (U, 2)
    uv_triangles: NDArray[np.int32]  # (T, 3)
    parts: NDArray[np.uint8]  # (T,), a Part each
    landmark_vertices: NDArray[np.int32]  # (L,): the 68 of iBUG, the two pupils, then dense ones
    mirror: NDArray[np.int32]  # (V,), each vertex's twin on the other side
    face: NDArray[np.float32]  # (V,), 1 on the face and fading to 0 around it
    scalp: NDArray[np.float32]  # (V,), 1 where hair usually grows
    expression_names: tuple[str, ...]  # ARKit's

    __hash__ = object.__hash__

    def mesh(self, vertices: NDArray[np.floating]) -> Mesh:
        """These vertices with the model's triangles and UVs."""
        return Mesh(vertices, self.triangles, self.uvs, self.uv_triangles)

    @cached_property
    def landmarks(self) -> LinearShape:
        """The model of the dense landmarks alone."""
        return self.subset(self.landmark_vertices)

    @cached_property
    def landmark_mirror(self) -> NDArray[np.intp]:
        """Each landmark's twin."""
        twins = self.mirror[self.landmark_vertices]
        return (twins[:, None] == self.landmark_vertices).argmax(axis=1)

    @cached_property
    def expression_mirror(self) -> NDArray[np.intp]:
        """Each expression's twin."""
        names = self.expression_names
        swapped = [
            name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left")
            for name in names
        ]
        return np.array([names.index(name) for name in swapped])

    @cached_property
    def identity_mirror(self) -> NDArray[np.float64]:
        """The matrix (I, I) that turns a row of identity weights into its mirror image's."""
        modes = self.identity.reshape(len(self.identity), -1).astype(float)
        mirrored = (self.identity[:, self.mirror] * [-1, 1, 1]).reshape(modes.shape)
        return np.linalg.solve(modes @ modes.T, modes @ mirrored.T).T

    def to_bytes(self, credit: str) -> bytes:
        """The model as a safetensors file."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        names = json.dumps(arrays.pop("expression_names"))
        for name in ("identity", "expression"):
            arrays[name] = arrays[name].astype(np.float16)
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return save(arrays, {"format": "1", "expression_names": names, "credit": credit})


def load_head_model(models: Path | None = None) -> HeadModel:
    """The head model in `models`, or else the one that ships."""
    return _read(find_weights(FILE_NAME, models))


@lru_cache(maxsize=2)
def _read(path: Path) -> HeadModel:
    try:
        with safe_open(path, "np") as file:
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
            names = tuple(json.loads(file.metadata()["expression_names"]))
        for name in ("identity", "expression"):
            arrays[name] = arrays[name].astype(np.float32)
        return HeadModel(**arrays, expression_names=names)
    except (OSError, SafetensorError, KeyError, TypeError) as error:
        raise CloseupError(f"{path}: not a readable head model; copy or build it again.") from error
