"""Which atlas each material gets, when a mesh with UVs is baked afresh."""

from dataclasses import dataclass, field, replace

import numpy as np

from closeup.arrays import Mask
from closeup.formats.mesh_file import MeshFile
from closeup.formats.mtl import plain_name
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise_uvs

_SIDE = 256  # texels, of the maps on which layouts are compared
_OVERLAP = 0.02  # of the smaller layout; less is a slip of the unwrapping


@dataclass(frozen=True)
class TextureSets:
    """A mesh whose pages are its file's atlases, and then the new ones."""

    mesh: Mesh
    names: list[str] = field(default_factory=list)  # the stem of each new atlas's file
    pages: dict[int, int] = field(default_factory=dict)  # each material's, by its slot


def texture_sets(source: MeshFile) -> TextureSets:
    """Materials keep the atlases that they name. Others share a new one if their UVs allow."""
    mesh = source.mesh
    if mesh.uvs is None or not source.parts:
        return TextureSets(mesh)
    slots = np.array([part.slot for part in source.parts])[source.part_of]
    labels = {part.slot: part.material or part.object for part in source.parts}
    pages = np.full(len(slots), -1, np.int32)
    if source.atlases:
        pages = np.zeros_like(pages) if mesh.pages is None else mesh.pages.copy()
    page_of, layouts, names = dict[int, int](), list[Mask](), []
    for slot in labels:
        own = slots == slot
        if own.any() and pages[own].max() >= 0:
            page_of[slot] = int(pages[own].max())
        elif (mapped := own & (mesh.uv_areas > 0)).any():
            layout = rasterise_uvs(replace(mesh, pages=mapped - np.int32(1)), _SIDE, _SIDE).covered
            new = next((n for n, other in enumerate(layouts) if _are_apart(layout, other)), None)
            if new is None:
                new = len(layouts)
                layouts.append(layout)
                label = "_".join(labels[slot].split())  # Some importers end a path at a space.
                names.append(f"{source.path.stem}-{label or new}")
            layouts[new] |= layout
            pages[own] = page_of[slot] = len(source.atlases) + new
    if not names:
        return TextureSets(mesh)
    if len(names) == 1 and not source.atlases:
        names = [source.path.stem]
    return TextureSets(replace(mesh, pages=pages), list(map(plain_name, names)), page_of)


def overlapping_share(mesh: Mesh) -> float:
    """The share of the UV area that lies on texels which other triangles use too."""
    pages = [0] if mesh.pages is None else np.unique(mesh.pages[mesh.pages >= 0])
    covered = sum(rasterise_uvs(mesh, 4 * _SIDE, 4 * _SIDE, page).covered.mean() for page in pages)
    total = sum(mesh.uv_areas[mesh.on_page(page)].sum() for page in pages)
    return float(max(0, 1 - covered / total)) if total else 0.0


def _are_apart(one: Mask, other: Mask) -> bool:
    return bool((one & other).sum() <= _OVERLAP * min(one.sum(), other.sum()))
