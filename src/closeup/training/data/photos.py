"""Training photos with their model-labelled faces, and the one-file pack that holds them."""

import re
import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, ConfigDict, ValidationError

from closeup.errors import CloseupError
from closeup.face.morphable.pose import HeadFit, rotation
from closeup.jobs.atomic import atomic_file

_LABELS = "labels.json"
_HELD_OUT_ONE_IN = 25


class FaceLabel(BaseModel):
    """What a detector said of one face."""

    box: tuple[float, float, float, float]  # x, y, width, height
    confidence: float
    keypoints: list[tuple[float, float]]  # eyes, nose tip and mouth corners, left to right


class HeadLabel(BaseModel):
    """The head model fitted to the main face, and where the person is."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    identity: list[float]
    expression: list[float]
    angles: tuple[float, float, float]
    scale: float
    centre: tuple[float, float]
    person: bytes  # a small grey picture that spans the photo, as a file's bytes
    own: bool = False  # labelled by the reconstructor itself, and not from MediaPipe's points

    @classmethod
    def of(cls, fit: HeadFit, person: NDArray[np.uint8]) -> HeadLabel:
        """The label for a fit in the photo's pixels, rounded to keep packs small."""
        return cls(
            identity=fit.identity.round(2).tolist(),
            expression=fit.expression.round(2).tolist(),
            angles=np.round(fit.angles, 2).tolist(),
            scale=round(fit.scale, 1),
            centre=fit.centre.round(2).tolist(),
            person=cv2.imencode(".png", person // 64 * 85)[1].tobytes(),
        )

    def fit(self) -> HeadFit:
        """The fit, in the photo's pixels."""
        shape = np.array(self.identity), np.array(self.expression)
        return HeadFit(*shape, rotation(*self.angles), self.scale, np.array(self.centre))


class PhotoLabel(BaseModel):
    """A photo's name, size and faces, the most prominent face first."""

    name: str
    width: int
    height: int
    faces: list[FaceLabel]
    head: HeadLabel | None = None


class _Index(BaseModel):
    format: Literal[1] = 1
    photos: list[PhotoLabel]


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo, kept compressed until an example is cut from it."""

    label: PhotoLabel
    encoded: bytes

    def pixels(self) -> NDArray[np.uint8]:
        """The RGB picture."""
        decoded = cv2.imdecode(np.frombuffer(self.encoded, np.uint8), cv2.IMREAD_COLOR_RGB)
        if decoded is None:
            raise CloseupError(f"{self.label.name}: damaged in its pack; pack the photos again.")
        return np.asarray(decoded, np.uint8)

    @lru_cache(maxsize=1500)  # noqa: B019
    def remembered_pixels(self) -> NDArray[np.uint8]:
        """The RGB picture, not to be drawn on. For scenes, which decode slowly and recur often."""
        return self.pixels()

    def person_mask(self) -> NDArray[np.uint8]:
        """255 on the person and 0 elsewhere, at the photo's size. It needs a head label."""
        assert self.label.head
        small = cv2.imdecode(np.frombuffer(self.label.head.person, np.uint8), cv2.IMREAD_GRAYSCALE)
        return np.asarray(cv2.resize(np.asarray(small), (self.label.width, self.label.height)))

    @property
    def person(self) -> str:
        """Photos named `012_front`, `012_left` show one person; any other shows its own."""
        numbered = re.match(r"(.*/)?\d{3,}_", self.label.name)
        return numbered.group() if numbered else self.label.name

    @property
    def held_out(self) -> bool:
        """Whether this person is kept for validation. It depends on the file's name alone."""
        return zlib.crc32(self.person.rpartition("/")[2].encode()) % _HELD_OUT_ONE_IN == 0


def split(photos: list[Photo], wanted: str) -> tuple[list[Photo], list[Photo]]:
    """Photos to train on and to validate with. `wanted` describes them, for the error."""
    if len(photos) < 2:
        raise CloseupError(f"The data holds fewer than two {wanted}; add more.")
    training = [photo for photo in photos if not photo.held_out]
    held_out = [photo for photo in photos if photo.held_out]
    return (training, held_out) if training and held_out else (photos[1:], photos[:1])


def write_pack(path: Path, photos: list[Photo]) -> None:
    """Write a ZIP file of numbered pictures and their labels."""
    index = _Index(photos=[photo.label for photo in photos])
    with atomic_file(path) as partial, zipfile.ZipFile(partial, "w") as pack:
        pack.writestr(_LABELS, index.model_dump_json(), zipfile.ZIP_DEFLATED)
        for number, photo in enumerate(photos):
            pack.writestr(str(number), photo.encoded)


def read_pack(path: Path) -> list[Photo]:
    """The photos that `write_pack` wrote."""
    try:
        with zipfile.ZipFile(path) as pack:
            labels = _Index.model_validate_json(pack.read(_LABELS)).photos
            return [Photo(label, pack.read(str(number))) for number, label in enumerate(labels)]
    except (OSError, KeyError, zipfile.BadZipFile, ValidationError) as error:
        raise CloseupError(f"{path}: not a readable pack; make it with closeup pack.") from error
