"""Which inputs of `closeup upscale` belong together, and where each one's files go."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from closeup.errors import CloseupError
from closeup.formats.links import folded, name_inside
from closeup.formats.meshes import is_mesh, read_mesh
from closeup.formats.mtl import linked_pictures
from closeup.jobs.inputs import Source
from closeup.jobs.ledger import Ledger
from closeup.jobs.placing import place_sources
from closeup.jobs.progress import progress
from closeup.workflows.shared_atlases import SharedAtlas, find_shared_atlases


@dataclass(frozen=True)
class Task:
    """A picture or a mesh to enlarge."""

    source: Source
    folder: str  # inside OUT: empty, or a name and a slash
    files: list[str]  # inside OUT, as far as their names can be foreseen
    shared: dict[Path, SharedAtlas] = field(default_factory=dict)  # those that its files name

    @property
    def key(self) -> str:
        return f"upscale/{self.source.name}"

    def __str__(self) -> str:
        return str(self.source)


def plan_upscaling(paths: list[Path], ledger: Ledger) -> list[Task]:
    """A mesh's maps are no inputs of their own. A mesh whose files' names clash gets a folder."""
    meshes = [path for path in paths if is_mesh(path)]
    files = {path: _files_of(path) for path in progress(meshes, "Reading meshes")}
    users = {file for used in files.values() for file in used}
    ledger.protect(users)
    origins = {
        path: ledger.origin(path, files=files.get(path, ()))
        for path in paths
        if path in files or path.resolve() not in users
    }
    sources = place_sources(
        ledger, "upscale/", origins, lambda path, name: [] if path in files else [f"{name}.png"]
    )
    shared = find_shared_atlases(files)
    for named in files.values():  # Another mesh's atlas becomes a PNG too.
        for file in named.keys() & shared.keys():
            if not is_mesh(Path(named[file])):
                named[file] = str(PurePosixPath(named[file]).with_suffix(".png"))
    names = {s: files.get(s.path, {s.path: f"{s.name}.png"}) for s in sources}
    claims: dict[str, set[Path]] = defaultdict(set)
    for named in names.values():
        # A glTF's files all go into one, which the first of them stands for.
        for name, file in {name: file for file, name in reversed(named.items())}.items():
            claims[folded(name)].add(file)
    batch = {f"upscale/{source.name}" for source in sources if names[source]}
    tasks = []
    for source, named in names.items():
        clashes = any(len(claims[folded(name)]) > 1 for name in named.values())
        folder = (
            _folder(ledger, source, named.values(), batch, clashes) if source.path in files else ""
        )
        # In a folder of its own, a mesh leaves nothing to the others.
        atlases = {
            file: shared[file]
            for file in named.keys() & shared.keys()
            if not folder or source.path in shared[file].meshes
        }
        tasks.append(Task(source, folder, [folder + name for name in named.values()], atlases))
    return tasks


def _folder(
    ledger: Ledger, source: Source, names: Iterable[str], batch: set[str], clashes: bool
) -> str:
    """A mesh keeps its folder, and shares files only with meshes that are being redone with it."""
    key, own = f"upscale/{source.name}", f"{source.name}/"
    if (old := ledger.get(key)) and all(name.startswith(own) for name in old.files):
        return own
    others = {owner for name in names for owner in ledger.owners(name)} - batch
    return own if clashes or others else ""


def _files_of(path: Path) -> dict[Path, str]:
    """A mesh's own file and those that it draws on, with the names of their copies."""
    try:
        mesh_file = read_mesh(path)
    except CloseupError:
        return {}  # It fails again, and is reported, in its turn.
    libraries = [file for file in mesh_file.libraries if file.suffix.lower() == ".mtl"]
    maps = [picture for file in libraries if file.is_file() for picture in linked_pictures(file)]
    names = {}
    for file in [*mesh_file.files, *maps]:
        name = PurePosixPath(name_inside(path.parent, file))
        if path.suffix.lower() in (".glb", ".gltf"):
            name = PurePosixPath(path.name if path.suffix.lower() == ".glb" else f"{path.stem}.glb")
        elif file in mesh_file.atlases:
            name = name.with_suffix(".png")
        names[file.resolve()] = str(name)
    return names
