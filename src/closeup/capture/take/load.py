"""Loading one frame of a take."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from closeup.arrays import Mask
from closeup.capture.diagnostics.support import Rig
from closeup.capture.matching.shots import around
from closeup.capture.scene import Scene, cut_to
from closeup.capture.take.listing import Frame
from closeup.capture.take.stills import fitted_to, read_iuv, read_mask
from closeup.errors import CloseupError, naming
from closeup.formats.mesh_file import MeshFile
from closeup.formats.meshes import read_mesh
from closeup.formats.texture_sets import texture_sets
from closeup.geometry.bake import View
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.parallel import ahead
from closeup.geometry.rasterise import rasterise
from closeup.geometry.unwrap import unwrap
from closeup.imaging.pictures import Picture
from closeup.imaging.resample import resize

_MARGIN = 16  # pixels round the mesh, for the alignment to reach into


@dataclass(frozen=True)
class Loaded:
    """A frame, and a line for each camera that had to be left out of it."""

    source: MeshFile
    scene: Scene
    problems: list[str]


def load_frame(frame: Frame, cameras: Sequence[Camera]) -> Loaded:
    """The mesh, its atlases, and the part of each picture that it falls in."""
    source, scene = load_mesh(frame)

    def load(camera: Camera) -> View | str:
        try:
            view = cut_to(scene.mesh, read_view(frame, camera), _MARGIN)
        except CloseupError as error:
            return str(error)
        if _is_masked_out(scene.mesh, view):
            file = frame.masks.get(camera.name, frame.pictures[camera.name]).path
            return f"{file}: this mask hides the performer; make it white where the performer is."
        return view

    loaded = list(ahead(load, [camera for camera in cameras if camera.name in frame.pictures]))
    problems = [problem for problem in loaded if isinstance(problem, str)]
    read = [view for view in loaded if isinstance(view, View)]
    views = []
    for view, support in zip(read, Rig(scene).supports(read).values(), strict=True):
        if support.usable:
            views.append(view)
        elif support.fit:
            problems.append(
                f"{frame.pictures[view.camera.name].path}: the mesh does not lie on the performer "
                f"in camera {view.camera.name}, which is left out; run closeup check on the take."
            )
    if loaded and not views and not problems:
        problems = [f"{frame}: no camera looks at this mesh; run closeup check on the take."]
    if not views and not scene.atlases:
        if problems:
            raise CloseupError(problems[0])
        source.require_atlases()
    with naming(str(frame)):
        mesh = unwrap(scene.mesh) if scene.mesh.uvs is None else scene.mesh
    iuv = {
        camera.name: read_iuv(frame.iuv[camera.name].path)[around(mesh, camera, _MARGIN)[1]]
        for camera in cameras
        if camera.name in frame.iuv
    }
    return Loaded(source, replace(scene, mesh=mesh, views=views, iuv=iuv), problems)


def _is_masked_out(mesh: Mesh, view: View) -> bool:
    """Whether the mask is empty, or the wrong way round."""
    if view.mask is None or not view.mask.size:
        return False
    covered = rasterise(mesh, view.camera.scaled(0.25)).covered
    mask = resize(view.mask.view(np.uint8), covered.shape[1], len(covered))
    return bool(covered.any() and mask[covered].mean() < 0.1)


def load_mesh(frame: Frame) -> tuple[MeshFile, Scene]:
    """The mesh alone: with its atlases if all are there, or else with pages to bake afresh."""
    source = read_mesh(frame.mesh)
    if not np.any(source.mesh.area_vectors):
        raise CloseupError(f"{frame.mesh}: its faces have no area; export it again.")
    atlases = [] if frame.rebake else atlases_if_whole(source)
    mesh = source.mesh if atlases else texture_sets(source).mesh
    return source, Scene(mesh, atlases, number=frame.number)


def atlases_if_whole(source: MeshFile) -> list[Picture]:
    """A mesh's atlases; none if it has none, or a file is missing."""
    whole = source.atlases and all(file.is_file() for file in source.files)
    return source.read_atlases() if whole else []


def read_view(frame: Frame, camera: Camera) -> View:
    """A camera's whole picture, with its mask or alpha."""
    picture = frame.pictures[camera.name].read()
    mask: Mask | None = None if picture.alpha is None else read_mask(picture)
    if (file := frame.masks.get(camera.name)) is not None:
        mask = fitted_to(picture, read_mask(file.read()).view(np.uint8), file.path).view(bool)
    return View(picture.rgb, camera, mask)
