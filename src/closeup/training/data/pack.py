"""The pack: a ZIP file of numbered pictures and `labels.json`."""

from __future__ import annotations

import base64
import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from closeup.errors import CloseupError
from closeup.training.data import codec
from closeup.training.data.photos import FaceLabel, HeadLabel, Photo, PhotoLabel, encode_mask

SUFFIX = ".pack"
FORMAT = 2  # Format 1 held the photos' own files, which NumPy cannot decode.
_LABELS = "labels.json"


def recoded(photo: Photo, step: float = codec.FINEST_STEP) -> Photo:
    """The photo as a pack holds it: pixels alone, so that no EXIF or other metadata travels."""
    head = photo.label.head
    if head and not head.person.startswith(codec.MAGIC):
        head = replace(head, person=encode_mask(photo.decoded(head.person)[..., 0]))
    encoded = photo.encoded
    if step != codec.FINEST_STEP or not encoded.startswith(codec.MAGIC):
        encoded = codec.encode(photo.pixels(), step)
    return Photo(replace(photo.label, head=head), encoded)


def write_pack(file: Path | IO[bytes], photos: Sequence[Photo]) -> None:
    """Write photos that have been `recoded`. The same photos give the same bytes."""
    index = {"format": FORMAT, "photos": [photo.label for photo in photos]}
    with zipfile.ZipFile(file, "w") as pack:
        labels = json.dumps(index, default=_plain, separators=(",", ":"))
        pack.writestr(zipfile.ZipInfo(_LABELS), labels, zipfile.ZIP_DEFLATED)
        for number, photo in enumerate(photos):
            pack.writestr(zipfile.ZipInfo(str(number)), photo.encoded)


def packed_size(photo: Photo) -> int:
    """An upper bound: the ZIP file's two headers, and the label as if deflated by itself."""
    return len(photo.encoded) + 90 + len(zlib.compress(_label_bytes(photo.label)))


def read_pack(path: Path) -> list[Photo]:
    """The photos of a pack of either format."""
    try:
        with zipfile.ZipFile(path) as pack:
            index = json.loads(pack.read(_LABELS))
            if index["format"] > FORMAT:
                raise CloseupError(f"{path}: a pack from a later Closeup; upgrade this one.")
            labels = map(_label, index["photos"])
            return [Photo(label, pack.read(str(number))) for number, label in enumerate(labels)]
    except (OSError, KeyError, TypeError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise CloseupError(f"{path}: not a readable pack; make it with closeup pack.") from error


def checksum(photos: Sequence[Photo]) -> int:
    """It changes with any picture or label."""
    total = 0
    for photo in photos:
        total = zlib.crc32(_label_bytes(photo.label), zlib.crc32(photo.encoded, total))
    return total


def _label_bytes(label: PhotoLabel) -> bytes:
    return json.dumps(label, default=_plain, separators=(",", ":")).encode()


def _plain(value: Any) -> Any:
    return base64.urlsafe_b64encode(value).decode() if isinstance(value, bytes) else vars(value)


def _label(entry: dict[str, Any]) -> PhotoLabel:
    if head := entry.get("head"):
        head = HeadLabel(
            **head
            | {key: base64.urlsafe_b64decode(head.get(key, "")) for key in ("person", "guide")}
        )
    faces = [FaceLabel(**face) for face in entry["faces"]]
    regions = base64.urlsafe_b64decode(entry.get("regions") or "") or None
    return PhotoLabel(entry["name"], entry["width"], entry["height"], faces, head, regions)
