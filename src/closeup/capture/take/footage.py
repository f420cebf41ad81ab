"""Finding each camera's pictures or video, and the footage that goes with no camera."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from closeup.capture.take.numbers import frame_numbers, picture_offset, video_offset
from closeup.formats.links import folded
from closeup.formats.video import VIDEO_SUFFIXES, read_video_frame, video_info
from closeup.imaging.pictures import PICTURE_SUFFIXES, Picture, picture_size, read_picture


@dataclass(frozen=True)
class Footage:
    """A picture file, or one frame of a video."""

    path: Path
    index: int | None = None

    def read(self) -> Picture:
        if self.index is None:
            return read_picture(self.path)
        return Picture(read_video_frame(self.path, self.index).rgb)

    def size(self) -> tuple[int, int]:
        if self.index is None:
            return picture_size(self.path)
        info = video_info(self.path)
        return info.width, info.height


@dataclass(frozen=True)
class Clip:
    """What may be one camera's footage: a folder of pictures or videos, or one such file."""

    path: Path
    name: str
    files: list[Path]  # none in a folder whose footage lies deeper


def find_clips(places: Sequence[Path]) -> dict[str, Clip]:
    """By folded name. Where two places have a name, the first counts."""
    clips: dict[str, Clip] = {}
    for place in reversed(places):
        for entry in sorted(place.glob("[!.]*")):
            if entry.is_dir():
                files = files_in(entry, PICTURE_SUFFIXES) or files_in(entry, VIDEO_SUFFIXES)
                if files or folded(entry.name) not in clips:
                    clips[folded(entry.name)] = Clip(entry, entry.name, files)
            elif entry.suffix.lower() in PICTURE_SUFFIXES | VIDEO_SUFFIXES:
                clips[folded(entry.stem)] = Clip(entry, entry.stem, [entry])
    return clips


def pair_clips(cameras: Sequence[str], clips: dict[str, Clip]) -> dict[str, Clip]:
    """Each camera's clip: by name, or else by number if both sides have just the same numbers."""
    if named := {name: clips[folded(name)] for name in cameras if folded(name) in clips}:
        return named
    by_number = {_number(clip.name): clip for clip in clips.values()}
    numbers = [_number(name) for name in cameras]
    distinct = len(by_number) == len(clips) == len(numbers) and None not in numbers
    if distinct and by_number.keys() == set(numbers):
        return {name: by_number[number] for name, number in zip(cameras, numbers, strict=True)}
    return {}


def number_footage(clips: dict[str, Clip], meshes: set[int]) -> dict[str, dict[int, Footage]]:
    """By camera, and then by the number that its mesh has or would have."""
    own = {name: _own_numbers(clip.files, meshes) for name, clip in clips.items() if clip.files}
    # One offset for all cameras, so that a gap in one cannot shift it.
    pictured = {n for by in own.values() for n, one in by.items() if one.index is None}
    offset = picture_offset(meshes, pictured)
    return {
        name: {n - (offset if one.index is None else 0): one for n, one in by.items()}
        for name, by in own.items()
    }


def files_in(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """The files of these kinds that lie in the folder itself, sorted."""
    entries = sorted(folder.glob("[!.]*"))
    return [entry for entry in entries if entry.suffix.lower() in suffixes and not entry.is_dir()]


def _number(name: str) -> int | None:
    runs = re.findall(r"[0-9]{1,18}", name)
    return int(runs[0]) if len(runs) == 1 else None


def _own_numbers(files: list[Path], meshes: set[int]) -> dict[int, Footage]:
    if files[0].suffix.lower() in VIDEO_SUFFIXES:
        length = video_info(files[0]).frames
        offset = video_offset(meshes, length)
        return {n: Footage(files[0], n + offset) for n in meshes if n + offset < length}
    if len(files) == len(meshes) == 1:
        return {min(meshes): Footage(files[0])}
    return dict(zip(frame_numbers(files), map(Footage, files), strict=True))
