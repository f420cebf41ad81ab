"""Naming what is missing from a take, or disagrees with it, before the long work starts."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

from closeup.capture.take.footage import Footage
from closeup.capture.take.listing import Frame, Take
from closeup.errors import CloseupError
from closeup.formats.links import folded, name_inside
from closeup.formats.meshes import read_mesh
from closeup.formats.mtl import linked_pictures
from closeup.formats.obj import find_libraries
from closeup.geometry.camera import Camera
from closeup.imaging.files import require_file
from closeup.jobs.batch import Failure


@dataclass(frozen=True)
class Inspected:
    """The take without its unusable pictures and frames, and why each was left out."""

    take: Take
    of_take: list[Failure]
    of_frames: dict[int, list[Failure]]  # by frame number
    unmapped: list[Path]  # the meshes that have no UVs

    def failures(self, numbers: Collection[int]) -> list[Failure]:
        """Those of the take and of these frames. A video of the wrong size is named once."""
        found = self.of_take + [one for n in sorted(numbers) for one in self.of_frames[n]]
        return list({failure.message: failure for failure in found}.values())


def inspect_take(take: Take, rebake: bool = False) -> Inspected:
    """Reads headers and material libraries only, so a long take takes seconds."""
    _video_size.cache_clear()
    cameras = [c for c in take.cameras if any(c.name in frame.pictures for frame in take.frames)]
    frames, of_frames, unmapped = [], dict[int, list[Failure]](), list[Path]()
    for frame in take.frames:
        problems: list[Failure] = []
        pictures = {}
        for camera in cameras:
            try:
                pictures[camera.name] = _usable_picture(take, frame, camera)
            except CloseupError as error:
                problems.append(Failure(str(frame), str(error)))
        try:
            linked, has_uvs = _linked_files(frame.mesh, needs_atlas=not pictures)
        except CloseupError as error:
            problems.append(Failure(str(frame), str(error)))
        else:
            afresh = rebake and bool(pictures)
            frames.append(replace(frame, pictures=pictures, linked=tuple(linked), rebake=afresh))
            unmapped += [] if has_uvs else [frame.mesh]
            if not afresh and (missing := [file for file in linked if not file.is_file()]):
                cause = f"{missing[0]}: missing, though {frame.mesh.name} uses it"
                problems.append(Failure(str(frame), f"{cause}; restore it, or add --rebake."))
        of_frames[frame.number] = [*of_frames.get(frame.number, []), *problems]
    _require_distinct_names(frames)
    of_take, notes = _unpaired(take, {file for frame in frames for file in frame.linked})
    usable = replace(take, frames=frames, cameras=cameras, notes=take.notes + notes)
    return Inspected(usable, of_take, of_frames, unmapped)


def _require_distinct_names(frames: list[Frame]) -> None:
    """Files from outside the meshes' folder are copied into it, under their own names."""
    claims: dict[str, Path] = {}
    for frame in frames:
        for file in frame.linked:
            first = claims.setdefault(folded(name_inside(frame.mesh.parent, file)), file)
            if first != file and first.resolve() != file.resolve():
                raise CloseupError(f"{file}: has the same name as {first}; rename one of them.")


def _unpaired(take: Take, atlases: set[Path]) -> tuple[list[Failure], list[str]]:
    """Footage without a camera, and cameras without footage: the failures, and the notes."""
    homes = {place for file in atlases for place in (file, file.parent)}
    strays = [clip for clip in take.strays if clip.path not in homes]
    filmed = {name for frame in take.frames for name in frame.pictures}
    folder = take.folder / "frames"
    # One clip in images/ or videos/ may be no more than a preview.
    if not filmed and (len(strays) > 1 or any(clip.path.parent == folder for clip in strays)):
        found = ", ".join(clip.name for clip in strays[:3])
        if take.calibration is None:
            cause, remedy = "have no calibration", "add cameras.json, or name it with --calibration"
        else:
            cameras = ", ".join(camera.name for camera in take.cameras[:3]) or "those left out"
            cause, remedy = f"are not named after the cameras ({cameras})", "rename them"
        raise CloseupError(
            f"{strays[0].path.parent}: these frames ({found}) {cause}; {remedy}. "
            "--exclude-cameras '*' does without them."
        )
    unknown = [clip.path for clip in strays if filmed and clip.path.is_dir()]
    failures = [
        Failure(str(path), f"{path}: this camera is not in the calibration; add it there, or "
                "name it in --exclude-cameras.")
        for path in unknown
    ]  # fmt: skip
    notes = []
    if others := [clip.path for clip in strays if clip.path not in unknown]:
        example = others[0].relative_to(take.folder).as_posix()
        notes.append(f"{len(others)} picture(s) or video(s) have no camera, such as {example}.")
    if take.cameras and not filmed and not folder.is_dir():
        # Meshes are often delivered with their calibration, but without the footage.
        return failures, [
            *notes,
            "No camera is used: none has footage in frames/, images/ or videos/.",
        ]
    return failures + [
        Failure(camera.name, f"{folder / camera.name}: no frames that go with the meshes for "
                f"camera {camera.name}; add them, or name it in --exclude-cameras.")
        for camera in take.cameras
        if camera.name not in filmed
    ], notes  # fmt: skip


def _usable_picture(take: Take, frame: Frame, camera: Camera) -> Footage:
    if (picture := frame.pictures.get(camera.name)) is None:
        raise CloseupError(
            f"{take.folder / 'frames' / camera.name}: frame {frame.number:04d} is missing; "
            "restore it to use this camera there."
        )
    width, height = picture.size() if picture.index is None else _video_size(picture.path)
    if (width, height) != (camera.width, camera.height):
        raise CloseupError(
            f"{picture.path}: is {width} x {height}, but camera {camera.name} is calibrated at "
            f"{camera.width} x {camera.height}; export it at that size, or mend the calibration."
        )
    return picture


@lru_cache(maxsize=256)
def _video_size(path: Path) -> tuple[int, int]:
    return Footage(path, 0).size()


def _linked_files(mesh: Path, needs_atlas: bool) -> tuple[list[Path], bool]:
    """The MTL and atlas files, which may be missing if frames can stand in; and if it has UVs."""
    if mesh.suffix.lower() == ".obj" and (quick := _whole_materials(mesh)):
        return quick, True
    source = read_mesh(mesh)
    if needs_atlas:
        source.require_atlases()
    return source.files[1:], source.mesh.uvs is not None


def _whole_materials(obj: Path) -> list[Path]:
    """An OBJ's libraries and atlases without parsing its geometry; none unless all are there."""
    with require_file(obj).open("rb") as file:
        lines = re.findall(rb"(?m)^mtllib[ \t]+([^\r\n]+)", file.read(65_536))
    libraries = [library for line in lines for library in find_libraries(obj, os.fsdecode(line))]
    if not all(library.is_file() for library in libraries):
        return []
    maps = [picture for library in libraries for picture in linked_pictures(library)]
    return [*libraries, *maps] if maps and all(atlas.is_file() for atlas in maps) else []
