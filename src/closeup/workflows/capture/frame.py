"""One frame of `closeup capture`, from files to files. This is what a cluster's workers run."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from closeup.capture.pipeline import finish_scene
from closeup.capture.scene import Scene
from closeup.capture.take.listing import Frame, Take
from closeup.capture.take.load import load_frame
from closeup.errors import CloseupError
from closeup.formats.glb_write import encode_glb
from closeup.formats.links import name_inside
from closeup.formats.mesh_file import MeshFile
from closeup.formats.meshes import read_mesh
from closeup.formats.obj_write import encode_obj
from closeup.formats.repack import repack
from closeup.geometry.camera import Camera
from closeup.geometry.parallel import one_blas_thread
from closeup.imaging.pictures import PICTURE_SUFFIXES
from closeup.jobs.atomic import save_bytes
from closeup.jobs.stopwatch import Stopwatch
from closeup.options.capture import CaptureOptions
from closeup.workflows.capture.plan import Plan, read_tables


@dataclass(frozen=True)
class FrameTask:
    """A frame, and how it shares pictures with other frames."""

    frame: Frame
    sharers: dict[Path, Path] = field(default_factory=dict)  # for each, another mesh that uses it
    borrowed: frozenset[Path] = frozenset()  # those that an earlier frame writes
    glb: str | None = None  # where to write a copy as GLB, inside OUT

    def __str__(self) -> str:
        return str(self.frame)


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


def frame_tasks(take: Take, wanted: Sequence[Frame]) -> list[FrameTask]:
    """A picture that several frames use is written by the first of them."""
    users: dict[Path, list[Path]] = defaultdict(list)
    for frame in take.frames:
        for file in set(frame.linked):
            if file.suffix.lower() in PICTURE_SUFFIXES:
                users[file].append(frame.mesh)
    tasks, written = [], set[Path]()
    for frame in wanted:
        shared = [file for file in frame.linked if len(users[file]) > 1]
        sharers = {file: users[file][0 if users[file][-1] == frame.mesh else -1] for file in shared}
        tasks.append(FrameTask(frame, sharers, frozenset(written.intersection(shared))))
        written.update(shared)
    return tasks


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
            loaded = load_frame(frame, cameras)
        scene, seen, faces = loaded.scene, 0.0, 0
        if not scene.atlases and not any(view.camera.name in plan.cameras for view in scene.views):
            raise CloseupError(f"{frame}: has no atlas, and no usable camera sees it; add one.")
        islands = _has_the_islands_to_itself(task, loaded.source)
        if task.glb or not (scene.atlases and task.borrowed.issuperset(loaded.source.atlases)):
            weights = out / plan.tuning.weights if plan.tuning and plan.tuning.weights else None
            settings: dict = {"weights": weights, "blank_size": plan.blank_size, "islands": islands}
            finished = finish_scene(scene, read_tables(out), options, up=plan.up, **settings)
            stopwatch.seconds |= finished.seconds
            scene, seen = replace(scene, atlases=finished.atlases), finished.texels_seen
            faces = finished.faces_restored
    with stopwatch("write"):
        mesh, files = _write(task, loaded.source, scene, draft)
    outcome = seen, faces, loaded.problems, stopwatch.seconds
    return FrameResult(frame.number, frame.mesh.name, mesh, files, *outcome)


def _has_the_islands_to_itself(task: FrameTask, source: MeshFile) -> bool:
    """False if a mesh with other UVs shares an atlas, whose islands would pass for gutter."""
    others = {other for file, other in task.sharers.items() if file in source.atlases}
    try:
        layouts = [read_mesh(other).mesh.uvs for other in others]
    except CloseupError:
        return False  # That frame is reported in its own turn.
    return all(np.array_equal(np.asarray(uvs), np.asarray(source.mesh.uvs)) for uvs in layouts)


def _write(task: FrameTask, source: MeshFile, scene: Scene, draft: Path) -> tuple[str, list[str]]:
    if len(source.atlases) == len(scene.atlases):
        contents = repack(source, scene.atlases)
    else:
        contents = encode_obj(f"{source.path.stem}.obj", scene.mesh, scene.atlases)
    borrowed = {name_inside(source.path.parent, file) for file in task.borrowed}
    files = {f"meshes/{name}": contents[name] for name in contents if name not in borrowed}
    mesh = list(files)[-1]
    if task.glb:
        glb = encode_glb(scene.mesh, scene.atlases, unlit=True, name=source.path.stem)
        files[task.glb] = glb
    for name, content in files.items():
        save_bytes(draft / name, content)
    return mesh, list(files)
