"""One frame of `closeup capture`, from files to files. This is what a cluster's workers run."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from closeup.capture.pipeline import finish_scene
from closeup.capture.scene import Scene
from closeup.capture.take.load import load_frame
from closeup.capture.texture.size import at_size, towards_size
from closeup.errors import CloseupError
from closeup.formats.glb_write import encode_glb
from closeup.formats.mesh_file import MeshFile
from closeup.formats.obj_write import encode_obj
from closeup.formats.repack import repack
from closeup.formats.texture_sets import TextureSets, texture_sets
from closeup.geometry.camera import Camera
from closeup.geometry.parallel import one_blas_thread
from closeup.imaging.pictures import Picture, decode_picture, to_depth
from closeup.imaging.resample import resize
from closeup.jobs.atomic import save_bytes
from closeup.jobs.stopwatch import Stopwatch
from closeup.options.capture import CaptureOptions
from closeup.workflows.capture.plan import Plan, read_tables
from closeup.workflows.capture.tasks import FrameTask


@dataclass(frozen=True)
class FrameResult:
    """What was made of one frame."""

    number: int
    source: str  # the name of the take's mesh file
    mesh: str  # inside OUT
    files: list[str]  # inside OUT
    texels_seen: float  # the share that came from the camera frames
    faces_restored: int
    problems: list[str]
    seconds: dict[str, float]


def do_frame(
    task: FrameTask,
    draft: Path,
    cameras: list[Camera],
    plan: Plan,
    out: Path,
    options: CaptureOptions,
) -> FrameResult:
    """Load and finish one frame, with the tables in `out`, and write it into a draft."""
    stopwatch, frame = Stopwatch(), task.frame
    with one_blas_thread():
        with stopwatch("read"):
            loaded = load_frame(frame, plan.mended(cameras))
        scene, seen, faces = loaded.scene, 0.0, 0
        if not scene.atlases and not any(view.camera.name in plan.cameras for view in scene.views):
            raise CloseupError(f"{frame}: has no atlas, and no usable camera sees it; add one.")
        islands, afresh = task.own_copy or not task.other_uvs, not scene.atlases
        worn = {file.resolve() for file in loaded.source.atlases if isinstance(file, Path)}
        if task.glb or afresh or not worn or not worn <= task.elsewhere:
            weights = out / plan.tuning.weights if plan.tuning and plan.tuning.weights else None
            settings: dict = {"weights": weights, "blank_size": plan.blank_size, "islands": islands}
            if side := options.atlas_size:
                scene, scale = towards_size(scene, side)
                options = replace(options, scale=scale)
                settings["blank_size"] = -(-side // scale)
            finished = finish_scene(scene, read_tables(out), options, up=plan.up, **settings)
            stopwatch.seconds |= finished.seconds
            scene, seen = replace(scene, atlases=finished.atlases), finished.texels_seen
            faces = finished.faces_restored
    with stopwatch("write"):
        if afresh:
            scene = replace(scene, atlases=_with_old_alpha(loaded.source, scene.atlases))
        if options.atlas_size:
            scene = replace(scene, atlases=[at_size(a, options.atlas_size) for a in scene.atlases])
        mesh, files = _write(task, loaded.source, scene, afresh, draft)
    outcome = seen, faces, loaded.problems, stopwatch.seconds
    return FrameResult(frame.number, frame.mesh.name, mesh, files, *outcome)


def _with_old_alpha(source: MeshFile, atlases: list[Picture]) -> list[Picture]:
    """Cut-outs, as of hair, are part of the shape, and no camera could give them back."""
    atlases = list(atlases)
    for page, file in enumerate(source.atlases):
        with suppress(CloseupError):
            if (alpha := decode_picture(file, "").alpha) is not None:
                rgb = atlases[page].rgb
                alpha = to_depth(resize(alpha, rgb.shape[1], len(rgb)), rgb.dtype)
                atlases[page] = replace(atlases[page], alpha=alpha)
    return atlases


def _mesh_files(task: FrameTask, source: MeshFile, scene: Scene, afresh: bool) -> dict[str, bytes]:
    sets = texture_sets(source) if afresh else TextureSets(source.mesh)
    if not (source.atlases or sets.names):  # It had no UVs, or is a PLY that names no picture.
        return encode_obj(f"{source.path.stem}.obj", scene.mesh, scene.atlases, named_as=source)
    private = set()
    if afresh or task.own_copy:
        pictures = [file for file in source.atlases if isinstance(file, Path)]
        private = {file.resolve() for file in pictures if not file.is_file()} | task.common
        if private or sets.names:
            private |= {file.resolve() for file in source.libraries}
    shared: dict = {"elsewhere": task.elsewhere, "private": private & task.shared}
    return repack(source, scene.atlases, sets=sets, **shared)


def _write(
    task: FrameTask, source: MeshFile, scene: Scene, afresh: bool, draft: Path
) -> tuple[str, list[str]]:
    contents = _mesh_files(task, source, scene, afresh)
    files = {f"meshes/{name}": content for name, content in contents.items()}
    mesh = list(files)[-1]
    if task.glb:
        glb = encode_glb(scene.mesh, scene.atlases, unlit=True, name=source.path.stem)
        files[task.glb] = glb
    for name, content in files.items():
        save_bytes(draft / name, content)
    return mesh, list(files)
