"""The frames left to do, and how each shares files with the others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from closeup.capture.take.listing import Frame, Take
from closeup.workflows.shared_atlases import find_shared_atlases, shared_files


@dataclass(frozen=True)
class FrameTask:
    """A frame, and the files that other frames name too, as resolved paths."""

    frame: Frame
    shared: frozenset[Path] = frozenset()  # all those files
    common: frozenset[Path] = frozenset()  # its atlases that other frames wear too
    elsewhere: frozenset[Path] = frozenset()  # the atlases that another frame writes
    other_uvs: bool = False  # whether those frames lay its atlases out otherwise
    glb: str | None = None  # where to write a copy as GLB, inside OUT

    @property
    def own_copy(self) -> bool:
        """One atlas cannot hold what the cameras saw of meshes with different UVs."""
        return bool(self.frame.pictures) and (self.frame.rebake or self.other_uvs)

    @property
    def writes(self) -> frozenset[Path]:
        """The atlases that it makes for the other frames too."""
        return frozenset() if self.own_copy else self.common - self.elsewhere

    def __str__(self) -> str:
        return str(self.frame)


def frame_tasks(take: Take) -> list[FrameTask]:
    """One for each frame. A GLB holds its own pictures, and so shares nothing."""
    linked = {f.mesh: f.linked for f in take.frames if f.mesh.suffix.lower() in (".obj", ".ply")}
    shared, atlases = shared_files(linked), find_shared_atlases(linked)
    wearers = {file: set(atlas.meshes) for file, atlas in atlases.items()}
    tasks = []
    for frame in take.frames:
        named = frozenset(file.resolve() for file in linked.get(frame.mesh, ())) & shared
        worn = {file for file in named if frame.mesh in wearers.get(file, ())}
        common = frozenset(file for file in worn if len(wearers[file]) > 1)
        others = frozenset(file for file in named - worn if file in atlases)
        other_uvs = any(atlases[file].layouts > 1 for file in common)
        tasks.append(FrameTask(frame, named, common, others, other_uvs))
    return tasks


def in_waves(tasks: Sequence[FrameTask], written: set[Path]) -> Iterator[list[FrameTask]]:
    """Tasks that can run together. The caller adds each shared atlas to `written` once it is.

    The first frame to wear an atlas makes it and the others wait, so if it fails the next one does.
    """
    while tasks:
        wave, waiting, claimed = [], [], set[Path]()
        for task in tasks:
            if not task.own_copy:
                task = replace(task, elsewhere=task.elsewhere | (task.common & written))
            if claimed & task.writes:
                waiting.append(task)
            else:
                claimed |= task.writes
                wave.append(task)
        yield wave
        tasks = waiting


def sharing_notes(tasks: Sequence[FrameTask]) -> list[str]:
    """What sharing an atlas means for the footage."""
    notes = []
    if any(task.writes and task.frame.pictures for task in tasks):
        notes.append(
            "Frames share an atlas, which is made from the footage of the first of them alone; "
            "--rebake gives each frame its own."
        )
    if any(task.other_uvs and task.own_copy and not task.frame.rebake for task in tasks):
        notes.append("Frames share an atlas under different UVs, so each gets its own copy of it.")
    return notes
