"""The faces that earlier runs made of an input, and which of them a new run replaces."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from closeup.errors import CloseupError
from closeup.face.detection.locate import visible_pixels
from closeup.imaging.pictures import read_picture, to_float
from closeup.jobs.inputs import Source
from closeup.jobs.ledger import Ledger, Origin
from closeup.options.face import FaceOptions
from closeup.workflows.face.inputs import is_video

type Entry = dict[str, Any]  # One face, as `faces.json` has it.

_SAME_FACE = 0.4  # intersection over union


@dataclass
class FaceFolders:
    """Gives each new face the folder that it had before, or else one that no other face has."""

    source: Source
    earlier: list[Entry] = field(default_factory=list)
    occupied: set[str] = field(default_factory=set)  # the face folders that hold our files
    given: set[str] = field(default_factory=set)

    @staticmethod
    def of(ledger: Ledger, source: Source, options: FaceOptions) -> FaceFolders:
        """Faces of a photo that has changed since are outdated, and a full run replaces them."""
        if (old := ledger.get(f"face/{source.name}")) is None:
            return FaceFolders(source)
        there = [Path(name).parts for name in old.files if (ledger.out / name).exists()]
        occupied = {parts[1] for parts in there if len(parts) > 2}
        made = [f for f in old.summary["faces"] if "files" in f and f["folder"] in occupied]
        if old.origin.digest != source.origin.digest:
            made = [face | {"outdated": True} for face in made]
        if not (options.list or options.faces or options.box or options.same_person):
            occupied -= {face["folder"] for face in made if face.get("outdated")}
            made = [face for face in made if not face.get("outdated")]
        return FaceFolders(source, made, occupied)

    def __str__(self) -> str:
        return str(self.source)

    def give(self, face: Entry, pointed_at: bool) -> Entry:
        """The face's `folder` and `number`. It has a `number`, a `box` and perhaps a track."""
        same = [old for old in self.matches(face) if old["folder"] not in self.given]
        taken = self.given | (self.occupied if pointed_at else {o["folder"] for o in self.earlier})
        free = (n for n in count() if folder_name(n) not in taken | self.occupied)
        own = folder_name(face["number"])
        folder = same[0]["folder"] if same else folder_name(next(free)) if own in taken else own
        self.given.add(folder)
        number = int(folder.removeprefix("face-")) if pointed_at else face["number"]
        return {"folder": folder, "number": number}

    def matches(self, face: Entry) -> list[Entry]:
        """The earlier entries of the same face, closest first."""
        close = [old for old in self.earlier if _overlap(old, face) > _SAME_FACE]
        return sorted(close, key=lambda old: -_overlap(old, face))

    def with_earlier(self, entries: list[Entry]) -> list[Entry]:
        """What `faces.json` is to list: this run's faces, and those made earlier that stay."""
        faces = {entry["folder"]: entry for entry in entries}
        for old in self.earlier:
            if "files" not in faces.get(old["folder"], {}):
                faces[old["folder"]] = old
        return [faces[folder] for folder in sorted(faces, key=lambda name: (len(name), name))]

    def at_stake(self, options: FaceOptions) -> set[str]:
        """The folders that a run is sure to replace, or likely to."""
        if options.list:
            return set()
        if options.box:
            return {face["folder"] for face in self.matches({"box": options.box})[:1]}
        if options.faces:
            return {face["folder"] for face in self.earlier if face["number"] in options.faces}
        return self.occupied

    def files_kept(self, ledger: Ledger, replaced: set[str]) -> set[str]:
        """Those of the earlier result that lie in other face folders."""
        old, kept = ledger.get(f"face/{self.source.name}"), self.occupied - replaced
        return {name for name in old.files if Path(name).parts[1] in kept} if old else set()


def folder_name(number: int) -> str:
    """`face-00`, `face-01`, ..."""
    return f"face-{number:02d}"


def recognise_sources(ledger: Ledger, origins: dict[Path, Origin]) -> None:
    """Closeup 0.1.0 recorded only an input's name; its faces tell which photo of that name."""
    for name, old in ledger.under("face/").items():
        for path in origins if not old.origin.path else ():
            if path.name == old.summary["source"] and _shows(path, ledger.out / name):
                ledger.adopt(replace(old, origin=origins[path]))
                break


def _shows(path: Path, folder: Path) -> bool:
    """Whether the middle of a face's `input.png` is a piece of this photo."""
    crops = sorted(folder.glob("face-*/input.png"))
    if is_video(path) or not crops:
        return True
    with suppress(CloseupError):
        photo, crop = (to_float(visible_pixels(read_picture(file))) for file in (path, crops[0]))
        rows, columns = (np.s_[2 * side // 5 : 3 * side // 5 + 1] for side in crop.shape[:2])
        if all(np.greater_equal(photo.shape, crop[rows, columns].shape)):
            errors = cv2.matchTemplate(photo, crop[rows, columns], cv2.TM_SQDIFF)
            return bool(errors.min() / crop[rows, columns].size < (2 / 255) ** 2)
    return False


def _overlap(one: Entry, other: Entry) -> float:
    """The boxes' intersection over union; 0 for tracks that are never seen at the same time."""
    if "frames" in one and "frames" in other:
        start = max(one["first_frame"], other["first_frame"])
        if any(track["first_frame"] + track["frames"] <= start for track in (one, other)):
            return 0.0
    boxes = np.array([one["box"], other["box"]], float)
    sides = (boxes[:, :2] + boxes[:, 2:]).min(axis=0) - boxes[:, :2].max(axis=0)
    shared = sides.clip(0).prod()
    return float(shared / (boxes[:, 2:].prod(axis=1).sum() - shared))
