"""Finding the files of a take."""

from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path

from closeup.capture.take.footage import (
    Clip,
    Footage,
    files_in,
    find_clips,
    number_footage,
    pair_clips,
)
from closeup.capture.take.numbers import frame_numbers
from closeup.errors import CloseupError, UsageError
from closeup.formats.calibration.read import find_calibration, read_cameras
from closeup.formats.links import folded
from closeup.formats.meshes import MESH_SUFFIXES
from closeup.geometry.camera import Camera

_FRAME_FOLDERS = ("frames", "images", "videos")
_SIDE_FOLDERS = ("masks", "iuv")


@dataclass(frozen=True)
class Frame:
    """The files of one moment. The dictionaries go by camera name."""

    number: int
    mesh: Path
    pictures: dict[str, Footage] = field(default_factory=dict)
    masks: dict[str, Footage] = field(default_factory=dict)
    iuv: dict[str, Footage] = field(default_factory=dict)
    linked: tuple[Path, ...] = ()  # its MTL and atlas files, once `inspect_take` has looked
    rebake: bool = False  # whether its atlases are set aside, likewise

    @property
    def files(self) -> list[Path]:
        footage = (*self.pictures.values(), *self.masks.values(), *self.iuv.values())
        return [self.mesh, *self.linked, *(one.path for one in footage)]

    def __str__(self) -> str:
        return str(self.mesh)


@dataclass(frozen=True)
class Take:
    """Frames in the order of their numbers, and the cameras if there are any."""

    folder: Path
    frames: list[Frame]
    cameras: list[Camera] = field(default_factory=list)
    calibration: Path | None = None
    excluded: list[str] = field(default_factory=list)  # the cameras that the user leaves out
    strays: list[Clip] = field(default_factory=list)  # footage that goes with no camera
    notes: list[str] = field(default_factory=list)  # on what else is not used, or was guessed


def find_take(folder: Path, calibration: Path | None = None, exclude: str | None = None) -> Take:
    """The take in a folder. `exclude` has cameras' names or patterns, with commas between."""
    numbered = find_meshes(folder)
    patterns = [word.strip() for word in (exclude or "").split(",") if word.strip()]
    if calibration is None and "*" not in patterns:
        calibration = find_calibration(folder)
    cameras = read_cameras(calibration) if calibration else []
    names = [camera.name for camera in cameras]
    clips = find_clips([folder / place for place in _FRAME_FOLDERS])
    anywhere = find_clips([folder / place for place in (*_FRAME_FOLDERS, ".")])
    paired = pair_clips(names, anywhere) or pair_clips(names, clips)
    excluded = _matching([*names, *(clip.name for clip in clips.values())], patterns)
    excluded += [name for name, clip in paired.items() if clip.name in excluded]
    strays = [c for c in clips.values() if c not in paired.values() and c.name not in excluded]
    cameras = [camera for camera in cameras if camera.name not in excluded]
    take = Take(folder, [Frame(*entry) for entry in numbered], [], calibration, excluded, strays)
    if not cameras:
        return take
    numbers = {number for number, _ in numbered}
    if len(numbers) < len(numbered):
        raise CloseupError(
            f"{numbered[0][1].parent}: two meshes have one frame number; join or renumber them."
        )
    sides = [find_clips([folder / place]) for place in _SIDE_FOLDERS]
    used = [
        {name: clip for name, clip in found.items() if name not in excluded}
        for found in (paired, *(pair_clips(names, side) for side in sides))
    ]
    pictures, masks, iuv = (number_footage(found, numbers) for found in used)
    frames = [Frame(n, mesh, _at(pictures, n), _at(masks, n), _at(iuv, n)) for n, mesh in numbered]
    notes = _notes(used[0], pictures, numbers)
    for place, side, found in zip(_SIDE_FOLDERS, sides, used[1:], strict=True):
        if side and not found:
            notes.append(f"Nothing in {place}/ is named after a camera, so it is not used.")
    cameras = [_sized(camera, pictures) for camera in cameras]
    return replace(take, frames=frames, cameras=cameras, notes=notes)


def find_meshes(folder: Path) -> list[tuple[int, Path]]:
    """The meshes of a take in the native layout, or of a bare folder, with their frame numbers."""
    if not folder.is_dir():
        raise CloseupError(f"{folder}: not a folder; name the folder that holds the take.")
    meshes = files_in(folder / "meshes", MESH_SUFFIXES) or files_in(folder, MESH_SUFFIXES)
    if not meshes:
        raise CloseupError(f"{folder}: no OBJ, PLY or GLB here or in meshes/; name a take.")
    # An export in two formats is one sequence, and OBJ is the one that is sure to have atlases.
    objs = {mesh.stem for mesh in meshes if mesh.suffix.lower() == ".obj"}
    meshes = [mesh for mesh in meshes if mesh.suffix.lower() == ".obj" or mesh.stem not in objs]
    return sorted(zip(frame_numbers(meshes), meshes, strict=True))


def _matching(names: list[str], patterns: list[str]) -> list[str]:
    matched = []
    for pattern in map(folded, patterns):
        found = [n for n in names if folded(n) == pattern or fnmatchcase(folded(n), pattern)]
        if not found and pattern != "*":
            known = ", ".join(list(dict.fromkeys(names))[:12]) or "none"
            raise UsageError(f"--exclude-cameras has '{pattern}'; the take's cameras are: {known}.")
        matched += found
    return list(dict.fromkeys(matched))


def _notes(
    clips: dict[str, Clip], pictures: dict[str, dict[int, Footage]], numbers: set[int]
) -> list[str]:
    notes = [
        f"The footage is paired with the cameras by number, as {clip.name} is with {name}."
        for name, clip in list(clips.items())[:1]
        if folded(name) != folded(clip.name)
    ]
    used = {one.path for by in pictures.values() for n, one in by.items() if n in numbers}
    if used and (spare := [f for clip in clips.values() for f in clip.files if f not in used]):
        example = f"{spare[0].parent.name}/{spare[0].name}"
        notes.append(f"{len(spare)} file(s) of footage go with no mesh, such as {example}.")
    return notes


def _at(footage: dict[str, dict[int, Footage]], number: int) -> dict[str, Footage]:
    return {name: by_number[number] for name, by_number in footage.items() if number in by_number}


def _sized(camera: Camera, pictures: dict[str, dict[int, Footage]]) -> Camera:
    """Some calibrations state no size, which is then that of the first picture."""
    if camera.width or not pictures.get(camera.name):
        return camera
    width, height = next(iter(pictures[camera.name].values())).size()
    return replace(camera, width=width, height=height)
