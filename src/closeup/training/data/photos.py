"""Training photos with their model-labelled faces."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Grey8, Rgb8, Vector
from closeup.errors import CloseupError
from closeup.face.network_inputs import CROP_PER_FACE
from closeup.training.data import codec

if TYPE_CHECKING:
    from closeup.face.morphable.pose import HeadFit

SHARP_CROP = 230  # pixels across; a smaller crop is a true portrait only at half the size
_HELD_OUT_ONE_IN = 25


@dataclass(frozen=True)
class FaceLabel:
    """What a detector said of one face."""

    box: Sequence[float]  # x, y, width, height
    confidence: float
    keypoints: Sequence[Sequence[float]]  # (5, 2): eyes, nose tip, mouth corners; left to right


@dataclass(frozen=True)
class HeadLabel:
    """The head model fitted to the main face, and where the person is."""

    identity: Sequence[float]
    expression: Sequence[float]
    angles: Sequence[float]  # yaw, pitch and roll in degrees
    scale: float
    centre: Sequence[float]
    person: bytes  # a small grey picture that spans the photo, as a file's bytes
    own: bool = False  # labelled by the reconstructor itself, and not from MediaPipe's points
    rendered: bool = False  # The picture was rendered from this very head.
    guide: bytes = b""  # the appearance model's render in grey, and to its right how far it covers

    @classmethod
    def of(cls, fit: HeadFit, person: Grey8) -> HeadLabel:
        """The label for a fit in the photo's pixels, rounded to keep packs small."""
        return cls(
            identity=fit.identity.round(2).tolist(),
            expression=fit.expression.round(2).tolist(),
            angles=np.round(fit.angles, 2).tolist(),
            scale=round(float(fit.scale), 1),
            centre=fit.centre.round(2).tolist(),
            person=encode_mask(person),
        )

    def fit(self) -> HeadFit:
        """The fit, in the photo's pixels. It needs all of Closeup, so recipes do not call it."""
        from closeup.face.morphable.pose import HeadFit, rotation

        shape = np.array(self.identity), np.array(self.expression)
        return HeadFit(*shape, rotation(*self.angles), self.scale, np.array(self.centre))


@dataclass(frozen=True)
class PhotoLabel:
    """A photo's name, size and faces, the most prominent face first."""

    name: str
    width: int
    height: int
    faces: Sequence[FaceLabel]
    head: HeadLabel | None = None
    regions: bytes | None = None  # for the parser; see `encode_regions`


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo, kept compressed until an example is cut from it."""

    label: PhotoLabel
    encoded: bytes

    def pixels(self) -> Rgb8:
        """The RGB picture."""
        return self.decoded(self.encoded)

    def person_mask(self) -> Grey8:
        """255 on the person and 0 elsewhere, at the photo's size. It needs a head label."""
        assert self.label.head
        small = np.atleast_3d(self.decoded(self.label.head.person))[..., 0]
        rows = _stretching(small.shape[0], self.label.height)
        columns = _stretching(small.shape[1], self.label.width)
        return (rows @ small @ columns.T + 0.5).astype(np.uint8)

    def regions(self) -> Grey8:
        """The labels that `encode_regions` packed."""
        shape = self.label.height, self.label.width
        try:
            labels = zlib.decompressobj().decompress(self.label.regions or b"", shape[0] * shape[1])
            return np.frombuffer(labels, np.uint8).reshape(shape)
        except (zlib.error, ValueError) as error:
            raise CloseupError(f"{self.label.name}: damaged regions; label it again.") from error

    def guide(self) -> Annotated[NDArray[np.uint8], "H W 2"]:
        """The restorer's guide and its cover; zero if the photo has none."""
        if not (self.label.head and self.label.head.guide):
            return np.zeros((self.label.height, self.label.width, 2), np.uint8)
        return np.dstack(np.hsplit(self.decoded(self.label.head.guide), 2))

    def decoded(self, content: bytes) -> Annotated[NDArray[np.uint8], "H W ..."]:
        """One of this photo's pictures: in our codec, or any file's bytes as format 1 kept them."""
        try:
            if content.startswith(codec.MAGIC):
                return codec.decode(content)
            import cv2

            pixels = cv2.imdecode(np.frombuffer(content or b"-", np.uint8), cv2.IMREAD_COLOR_RGB)
            if pixels is None:
                raise ValueError("not a picture")
            return np.asarray(pixels, np.uint8)
        except ValueError as error:
            raise CloseupError(
                f"{self.label.name}: damaged in its pack; pack the photos again."
            ) from error
        except ImportError as error:
            raise CloseupError(
                f"{self.label.name}: its pack is of format 1, which needs OpenCV; where Closeup is "
                "installed, run closeup pack OLD.pack -o NEW.pack."
            ) from error

    @property
    def rendered(self) -> bool:
        """Whether this is a rendered head, which only the reconstructor learns from."""
        return bool(self.label.head and self.label.head.rendered)

    @property
    def crop_width(self) -> float:
        """Pixels across the usual crop of the main face; 0 without one."""
        return CROP_PER_FACE * max(self.label.faces[0].box[2:]) if self.label.faces else 0.0

    @property
    def person(self) -> str:
        """Photos named `012_front`, `012_left` show one person; any other shows its own."""
        numbered = re.match(r"(.*/)?\d{3,}_", self.label.name)
        return numbered.group() if numbered else self.label.name

    @property
    def held_out(self) -> bool:
        """Whether this person is kept for validation. It depends on the file's name alone."""
        return zlib.crc32(os.fsencode(self.person.rpartition("/")[2])) % _HELD_OUT_ONE_IN == 0


def split(photos: Sequence[Photo], wanted: str) -> tuple[list[Photo], list[Photo]]:
    """Photos to train on and to validate with. `wanted` describes them, for the error."""
    if len(photos) < 2:
        raise CloseupError(f"The data holds fewer than two {wanted}; add more.")
    training = [photo for photo in photos if not photo.held_out]
    held_out = [photo for photo in photos if photo.held_out]
    return (training, held_out) if training and held_out else (list(photos[1:]), [photos[0]])


def pick[T](
    items: Sequence[T], count: int, rng: np.random.Generator, chances: Vector | None = None
) -> list[T]:
    """So many of the items, drawn with replacement."""
    return [items[number] for number in rng.choice(len(items), count, p=chances)]


def encode_regions(first: Grey8, second: Grey8) -> bytes:
    """Two maps of `Region`, one of which is right at each pixel, in four bits each."""
    return zlib.compress((first | second << 4).tobytes())


def encode_mask(mask: Grey8) -> bytes:
    """A soft mask, coarsely."""
    return codec.encode(mask, step=64)


def _stretching(old: int, new: int) -> Annotated[NDArray[np.float32], "new old"]:
    """The matrix of linear interpolation."""
    places = ((np.arange(new) + 0.5) * old / new - 0.5).clip(0, old - 1)
    return np.maximum(0, 1 - np.abs(places[:, None] - np.arange(old))).astype(np.float32)
