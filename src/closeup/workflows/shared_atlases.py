"""Atlases that several meshes use, as the frames of a tracked sequence do."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from closeup.arrays import Mask
from closeup.errors import CloseupError
from closeup.formats.meshes import read_mesh
from closeup.geometry.islands import island_mask
from closeup.imaging.pictures import PICTURE_SUFFIXES, picture_size
from closeup.jobs.progress import progress


@dataclass(eq=False)
class SharedAtlas:
    """An atlas that more than one mesh names, if only through a shared material library."""

    path: Path
    meshes: list[Path] = field(default_factory=list)  # those that can be read, and wear it
    layouts: int = 0  # how many different sets of UVs they have on it
    covered: Mask | None = None  # the islands of them all


def find_shared_atlases(linked: Mapping[Path, Collection[Path]]) -> dict[Path, SharedAtlas]:
    """By resolved path. `linked` has the files that each mesh names, and only sharers are read."""
    shared = {file for file in shared_files(linked) if file.suffix.lower() in PICTURE_SUFFIXES}
    sharers = [mesh for mesh, files in linked.items() if shared & {f.resolve() for f in files}]
    atlases: dict[Path, SharedAtlas] = {}
    seen: dict[Path, set[bytes]] = defaultdict(set)
    for path in progress(sharers, "Comparing UVs"):
        with suppress(CloseupError):  # It fails again, and is reported, in its turn.
            source = read_mesh(path)
            for page, file in enumerate(source.atlases):
                if not isinstance(file, Path) or (file := file.resolve()) not in shared:
                    continue
                mesh, size = source.mesh, picture_size(file)
                atlas = atlases.setdefault(file, SharedAtlas(file))
                layout = hashlib.sha256(mesh.uv_corners()[mesh.on_page(page)].tobytes()).digest()
                if layout not in seen[file]:
                    covered = island_mask(mesh, *size, page)
                    atlas.covered = covered if atlas.covered is None else atlas.covered | covered
                    seen[file].add(layout)
                atlas.meshes.append(path)
                atlas.layouts = len(seen[file])
    return atlases


def shared_files(linked: Mapping[Path, Collection[Path]]) -> set[Path]:
    """The resolved paths that more than one mesh names."""
    users = Counter(file for files in linked.values() for file in {f.resolve() for f in files})
    return {file for file, count in users.items() if count > 1}
