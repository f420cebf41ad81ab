"""Which inputs of `closeup upscale` belong together, and where each one's files go."""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from closeup.errors import CloseupError
from closeup.formats.links import folded
from closeup.formats.meshes import is_mesh, read_mesh
from closeup.formats.mtl import linked_pictures
from closeup.imaging.pictures import PICTURE_SUFFIXES, picture_size
from closeup.jobs.inputs import InputGuard, Source, name_sources
from closeup.jobs.progress import progress
from closeup.superres.upscale import island_mask


@dataclass(eq=False)
class SharedAtlas:
    """An atlas of several meshes, and the islands of them all."""

    path: Path
    covered: NDArray[np.bool_]


@dataclass(frozen=True)
class Task:
    """A picture or a mesh to enlarge."""

    source: Source
    folder: Path
    shared: dict[Path | bytes, SharedAtlas] = field(default_factory=dict)

    def __str__(self) -> str:
        return str(self.source)


def plan_upscaling(sources: list[Source], out: Path) -> tuple[list[Task], InputGuard]:
    """A mesh's maps are no inputs of their own. A mesh whose files' names clash gets a folder."""
    files = {
        path: _files_of(path)
        for path in progress([one.path for one in sources if is_mesh(one.path)], "Reading meshes")
    }
    users = Counter(file for used in files.values() for file in used)
    kept = name_sources(
        [s.path for s in sources if s.path in files or s.path.resolve() not in users]
    )
    claims: dict[str, set[Path]] = defaultdict(set)
    for source in kept:
        for file in files.get(source.path, [source.path]):
            name = _claim(file) if source.path in files else folded(f"{source.name}.png")
            claims[name].add(file)
    tasks, shared = [], dict[Path, SharedAtlas]()
    for source in kept:
        used = files.get(source.path, set())
        clashes = any(len(claims[_claim(file)]) > 1 for file in used)
        tasks.append(Task(source, out / source.name if clashes else out))
        if any(users[file] > 1 and file.suffix.lower() in PICTURE_SUFFIXES for file in used):
            _share(tasks[-1], users, shared)
    return tasks, InputGuard([*sources, *users])


def _files_of(path: Path) -> set[Path]:
    try:
        mesh_file = read_mesh(path)
    except CloseupError:
        return set()  # It fails again, and is reported, in its turn.
    libraries = [file for file in mesh_file.libraries if file.suffix.lower() == ".mtl"]
    maps = [picture for file in libraries if file.is_file() for picture in linked_pictures(file)]
    return {file.resolve() for file in [*mesh_file.files, *maps]}


def _share(task: Task, users: Counter[Path], shared: dict[Path, SharedAtlas]) -> None:
    with suppress(CloseupError):
        mesh_file = read_mesh(task.source.path)
        for page, atlas in enumerate(mesh_file.atlases):
            if isinstance(atlas, Path) and users[atlas.resolve()] > 1:
                covered = island_mask(mesh_file.mesh, *picture_size(atlas), page)
                task.shared[atlas] = shared.setdefault(atlas.resolve(), SharedAtlas(atlas, covered))
                task.shared[atlas].covered |= covered


def _claim(file: Path) -> str:
    """The name that a mesh's file will have in the output."""
    suffix = ".png" if file.suffix.lower() in PICTURE_SUFFIXES else file.suffix.lower()
    return folded(file.stem + suffix.replace(".gltf", ".glb"))
