"""Reading a mesh in any format."""

from pathlib import Path

from closeup.errors import CloseupError
from closeup.formats.glb_read import read_gltf
from closeup.formats.mesh_file import MeshFile
from closeup.formats.obj import read_obj
from closeup.formats.ply import read_ply
from closeup.options.checks import checked

_READERS = {".obj": read_obj, ".ply": read_ply, ".glb": read_gltf, ".gltf": read_gltf}
MESH_SUFFIXES = frozenset(_READERS)


def is_mesh(path: Path) -> bool:
    """Whether a file's name says that it is a mesh."""
    return path.suffix.lower() in _READERS


@checked
def read_mesh(path: Path | str) -> MeshFile:
    """An OBJ, PLY, GLB or glTF mesh in its own units and order. Its atlases are not yet read."""
    path = Path(path)
    if not is_mesh(path):
        raise CloseupError(f"{path}: not a kind of mesh that can be read; use OBJ, PLY or GLB.")
    return _READERS[path.suffix.lower()](path)
