"""The head model: a mean head plus linear identity and expression shapes."""

from __future__ import annotations

import json
from dataclasses import dataclass, fields
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Integers, Points3, Triangles
from closeup.errors import CloseupError
from closeup.face.morphable.regions import Part as Part
from closeup.face.morphable.regions import PerVertex, Regions, derive_regions
from closeup.geometry.mesh import Mesh
from closeup.networks.files import find_weights
from closeup.networks.tensor_files import read_tensors, tensor_bytes

FILE_NAME = "head.safetensors"
IBUG_LANDMARKS = 68
_FORMAT = 2  # format 1 has no regions
_REGIONS = "regions."


@dataclass(frozen=True)
class LinearShape:
    """Points that move linearly with identity and expression. Metres, Y up, facing +Z."""

    mean: Points3
    identity: Annotated[Floats, "I N 3"]  # one standard deviation each
    expression: Annotated[Floats, "E N 3"]  # each at weight 1

    def points(
        self, identity: Annotated[Floats, "... I"], expression: Annotated[Floats, "... E"]
    ) -> Annotated[Floats, "... N 3"]:
        """The points for these weights."""
        moved = np.tensordot(identity.astype(np.float32), self.identity, 1)
        return self.mean + moved + np.tensordot(expression.astype(np.float32), self.expression, 1)

    def subset(self, indices: Annotated[Integers, "N"]) -> LinearShape:
        """The same model for some of the points."""
        return LinearShape(
            self.mean[indices], self.identity.take(indices, 1), self.expression.take(indices, 1)
        )


@dataclass(frozen=True, eq=False)
class HeadModel(LinearShape):
    """A whole head with eyes, teeth and tongue, whose atlas is symmetric from left to right."""

    triangles: Triangles
    uvs: Annotated[Floats, "U 2"]
    uv_triangles: Triangles
    parts: Annotated[NDArray[np.uint8], "T"]  # a Part each
    landmark_vertices: Annotated[Integers, "L"]  # iBUG's 68, the two pupils, then dense ones
    mirror: Annotated[Integers, "V"]  # each vertex's twin on the other side
    face: PerVertex  # 1 on the face and fading to 0 around it
    scalp: PerVertex  # 1 where hair usually grows
    expression_names: tuple[str, ...]  # ARKit's
    regions: Regions

    __hash__ = object.__hash__

    @classmethod
    def with_regions(cls, **given: Any) -> HeadModel:
        """The model that has these fields, and the regions that follow from them."""
        blinks = [name.startswith("eyeBlink") for name in given["expression_names"]]
        blink = given["expression"][blinks].sum(axis=0)
        rest = (
            given[name] for name in ("triangles", "parts", "landmark_vertices", "face", "scalp")
        )
        return cls(**given, regions=derive_regions(given["mean"], blink, *rest))

    def mesh(self, vertices: Points3) -> Mesh:
        """These vertices with the model's triangles and UVs."""
        return Mesh(vertices, self.triangles, self.uvs, self.uv_triangles)

    @cached_property
    def landmarks(self) -> LinearShape:
        """The model of the dense landmarks alone."""
        return self.subset(self.landmark_vertices)

    @cached_property
    def expression_normals(self) -> Annotated[Floats, "E V 3"]:
        """How each expression changes the mean head's normals, and nearly so any other's."""
        rest = self.mesh(self.mean).normals
        changes = np.zeros_like(self.expression)
        for change, offsets in zip(changes, self.expression, strict=True):
            # Most expressions move a small part of the head, so only that part is worked out.
            moved = np.zeros(len(rest), bool)
            moved[self.triangles[offsets.any(axis=1)[self.triangles].any(axis=1)]] = True
            near = self.triangles[moved[self.triangles].any(axis=1)]
            change[moved] = (Mesh(self.mean + offsets, near).normals - rest)[moved]
        return changes

    @cached_property
    def landmark_mirror(self) -> Annotated[Integers, "L"]:
        """Each landmark's twin."""
        twins = self.mirror[self.landmark_vertices]
        return (twins[:, None] == self.landmark_vertices).argmax(axis=1)

    @cached_property
    def expression_mirror(self) -> Annotated[Integers, "E"]:
        """Each expression's twin."""
        names = self.expression_names
        swapped = [
            name.replace("Left", "Right") if "Left" in name else name.replace("Right", "Left")
            for name in names
        ]
        return np.array([names.index(name) for name in swapped])

    @cached_property
    def identity_mirror(self) -> Annotated[Floats, "I I"]:
        """The matrix that turns a row of identity weights into its mirror image's."""
        modes = self.identity.reshape(len(self.identity), -1).astype(float)
        mirrored = (self.identity[:, self.mirror] * [-1, 1, 1]).reshape(modes.shape)
        return np.linalg.solve(modes @ modes.T, modes @ mirrored.T).T

    def to_bytes(self, credit: str) -> bytes:
        """The model as a safetensors file."""
        arrays = {field.name: getattr(self, field.name) for field in fields(self)}
        names = json.dumps(arrays.pop("expression_names"))
        arrays |= {_REGIONS + name: array for name, array in vars(arrays.pop("regions")).items()}
        for name in ("identity", "expression"):
            arrays[name] = arrays[name].astype(np.float16)
        arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
        return tensor_bytes(
            arrays, {"format": str(_FORMAT), "expression_names": names, "credit": credit}
        )


def load_head_model(models: Path | None = None) -> HeadModel:
    """The head model in `models`, or else the one that ships."""
    return _read(find_weights(FILE_NAME, models))


@lru_cache(maxsize=2)
def _read(path: Path) -> HeadModel:
    try:
        arrays: dict[str, Any]
        arrays, metadata = read_tensors(path)
        names = tuple(json.loads(metadata["expression_names"]))
        for name in ("identity", "expression"):
            arrays[name] = arrays[name].astype(np.float32)
        regions = {
            name.removeprefix(_REGIONS): arrays.pop(name)
            for name in list(arrays)
            if name.startswith(_REGIONS)
        }
        if not regions:
            return HeadModel.with_regions(**arrays, expression_names=names)
        return HeadModel(**arrays, expression_names=names, regions=Regions(**regions))
    except (OSError, KeyError, TypeError, ValueError, IndexError) as error:
        raise CloseupError(f"{path}: not a readable head model; copy or build it again.") from error
