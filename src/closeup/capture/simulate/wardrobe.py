"""The built-in performer's skin and clothes, painted by rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFont

from closeup.arrays import Floats, Mask
from closeup.geometry.fill import pad_gutters

_SKIN, _HAIR, _LIPS = (0.87, 0.63, 0.49), (0.25, 0.14, 0.08), (0.62, 0.25, 0.23)
_RED, _NAVY, _GOLD = (0.84, 0.13, 0.15), (0.08, 0.14, 0.33), (0.98, 0.76, 0.18)
_WHITE, _DENIM, _INK = (0.95, 0.94, 0.91), (0.2, 0.36, 0.6), (0.06, 0.05, 0.06)


@dataclass(frozen=True)
class Cloth:
    """One island of the atlas. Lengths are in metres."""

    x: Annotated[Floats, "H W"]  # each texel's place on the standing figure
    y: Annotated[Floats, "H W"]
    z: Annotated[Floats, "H W"]
    around: Annotated[Floats, "H W"]  # -1 to 1, with 0 at the front
    along: Annotated[Floats, "H W"]  # 0 to 1, from the top
    soft: float  # about a texel, the width of a painted edge

    @staticmethod
    def of(positions: Annotated[Floats, "H W 3"], covered: Mask) -> Cloth:
        x, y, z = pad_gutters(positions, covered, np.inf).transpose(2, 0, 1)
        rows, columns = np.mgrid[: len(covered), : covered.shape[1]]
        around = (columns - columns[covered].min()) / np.ptp(columns[covered]) * 2 - 1
        along = (rows - rows[covered].min()) / np.ptp(rows[covered])
        return Cloth(x, y, z, around, along, float(np.ptp(y)) / len(y))

    def within(self, distance: Annotated[Floats, "H W"], reach: float) -> Annotated[Floats, "H W"]:
        """1 where a distance is under `reach` and 0 where it is over, with a smooth edge."""
        return np.clip((reach - distance) / self.soft + 0.5, 0, 1)

    def stripes(
        self, place: Annotated[Floats, "H W"], period: float, width: float
    ) -> Annotated[Floats, "H W"]:
        return self.within(abs((place + period / 2) % period - period / 2), width / 2)

    def oval(self, x: float, y: float, width: float, height: float) -> Annotated[Floats, "H W"]:
        """A mirrored pair of ovals on the front."""
        distance = np.hypot((abs(self.x) - x) * height / width, self.y - y)
        return self.within(distance, height) * (self.z > 0)

    def grain(self, across: int, down: int) -> Annotated[Floats, "H W 1"]:
        """Smooth noise of about unit size, with that many cells."""
        cells = np.random.default_rng(across + down).normal(size=(down, across))
        return cv2.resize(cells, self.x.shape[::-1], interpolation=cv2.INTER_CUBIC)[..., None]

    def text(
        self, words: str, y: float, height: float, back: bool = False
    ) -> Annotated[Floats, "H W"]:
        """Centred lettering, projected from the front or from behind."""
        scale = 1.5 / self.soft
        page = Image.new("L", (round(0.5 * scale), round(2 * height * scale) + 1))
        font, middle = ImageFont.load_default(height * scale), (page.width / 2, page.height / 2)
        weight = round(height * scale / 40)
        ImageDraw.Draw(page).text(middle, words, 255, font, "mm", stroke_width=weight)
        side = -1 if back else 1
        places = np.dstack([side * self.x, y - self.y]) * scale + middle
        ink = cv2.remap(np.asarray(page), places.astype(np.float32), None, cv2.INTER_LINEAR)  # type: ignore
        return ink / 255 * (side * self.z > 0)


Paint = Callable[[Cloth], Annotated[Floats, "H W 3"]]


def skin(c: Cloth) -> Annotated[Floats, "H W 3"]:
    return _SKIN * (1 + 0.012 * c.grain(9, 9) + 0.008 * c.grain(150, 110))


def head(c: Cloth) -> Annotated[Floats, "H W 3"]:
    front = c.z > 0
    blush = 0.25 * front * np.exp(-((abs(c.x) - 0.058) ** 2 + (c.y - 1.615) ** 2) / 0.022**2)
    brow = abs(c.y - 1.692 + 12 * (abs(c.x) - 0.044) ** 2)
    smile = abs(c.y - 1.578 - 11 * c.x**2)
    hairline = np.interp(
        abs(c.around), (0, 0.28, 0.4, 0.5, 0.62, 1), (1.73, 1.722, 1.67, 1.672, 1.59, 1.56)
    )
    hairline += 0.004 * c.grain(90, 2)[..., 0] + 0.05 * c.around * (abs(c.around) < 0.3)
    return _layers(
        skin(c),
        (blush, (0.9, 0.38, 0.35)),
        (c.oval(0.041, 1.6595, 0.0205, 0.0135), _HAIR),
        (c.oval(0.041, 1.657, 0.0185, 0.012), _WHITE),
        (c.oval(0.04, 1.658, 0.0105, 0.0108), (0.16, 0.42, 0.36)),
        (c.oval(0.04, 1.658, 0.0055, 0.0055), _INK),
        (c.oval(0.043, 1.662, 0.0022, 0.0022), _WHITE),
        (front * c.within(brow, 0.0032) * c.within(abs(abs(c.x) - 0.043), 0.022), _HAIR),
        (front * c.within(smile + 5 * c.x**2, 0.0075), _LIPS),
        (front * c.within(abs(c.y - 1.58 - 9 * c.x**2) + 3 * c.x**2, 0.0028), _WHITE),
        (c.within(hairline - c.y, 0), _HAIR * (1 + 0.22 * c.grain(260, 7) + 0.12 * c.grain(40, 4))),
    )


def jersey(c: Cloth) -> Annotated[Floats, "H W 3"]:
    squares = np.sin(c.around * np.pi * 40) * np.sin((c.y - 1.25) * np.pi / 0.012) * 0.004
    band = c.within(abs(c.y - 1.31), 0.06)
    cloth = _layers(
        np.array(_RED),
        (0.8 * c.stripes(c.around * 0.47, 0.0235, 0.003), _WHITE),
        (
            c.within(abs(c.y - 1.238), 0.012),
            _layers(np.array(_WHITE), (c.within(squares, 0), _INK)),
        ),
        (c.within(abs(c.y - 1.372), 0.005), _GOLD),
        (band, _NAVY),
        (c.text("CLOSEUP", 1.326, 0.058) + c.text("CLOSEUP", 1.31, 0.058, back=True), _WHITE),
        (c.text("VOLUMETRIC CAPTURE CLUB", 1.276, 0.019), _GOLD),
        (c.within(np.hypot(c.x, c.y - 1.11), 0.083), _NAVY),
        (c.within(np.hypot(c.x, c.y - 1.11), 0.076), _WHITE),
        (c.text("24", 1.112, 0.1) + c.text("24", 1.112, 0.1, back=True), _NAVY),
        (c.within(c.y, 0.935) + c.within(-c.y, -1.458), _ribbing(c, c.around * 0.47)),
    )
    return cloth * _creases(c)


def arm(c: Cloth) -> Annotated[Floats, "H W 3"]:
    length = 0.78 * c.along
    sleeve = _layers(
        np.array(_NAVY),
        (c.stripes(c.around * 0.16, 0.014, 0.006) * (abs(abs(c.around) - 0.48) < 0.13), _WHITE),
        (c.within(abs(length - 0.215), 0.016), _GOLD),
        (c.within(abs(length - 0.54), 0.022), _RED),
    )
    fingers = c.stripes(c.around * 0.06, 0.0165, 0.002) * (length > 0.67)
    hand = skin(c) * (1 - 0.4 * fingers[..., None])
    return _layers(hand, (c.within(length, 0.562), sleeve * _creases(c)))


def jeans(c: Cloth) -> Annotated[Floats, "H W 3"]:
    fade = 0.2 * np.exp(-((c.around / 0.3) ** 2) - ((c.y - 0.62) / 0.22) ** 2)
    twill = 0.05 * np.sin((c.y + c.around * 0.22) * 2 * np.pi / 0.008)
    denim = _DENIM * (1 + (fade + twill)[..., None] + 0.04 * c.grain(140, 60))
    seam = abs(abs(c.around) - 0.5) * 0.22
    pocket = abs(np.hypot(abs(c.x) - 0.18, c.y - 0.9) - 0.09)
    stitches = c.within(np.minimum(abs(seam - 0.004), pocket), 0.0011) * c.stripes(c.y, 0.01, 0.007)
    cuff = c.within(c.y, 0.135)
    return _layers(denim, (stitches, _GOLD), (cuff, denim + 0.3)) * _creases(c) ** 1.6


def sneaker(c: Cloth) -> Annotated[Floats, "H W 3"]:
    laces = c.stripes(c.z, 0.016, 0.007) * (abs(c.around) < 0.13) * (c.y > 0.06)
    sole = c.within(c.y, 0.028) - c.within(abs(c.y - 0.016), 0.002)
    return _layers(_creases(c) * _GOLD, (laces + sole + c.within(-c.z, -0.15), _WHITE))


def _ribbing(c: Cloth, place: Annotated[Floats, "H W"]) -> Annotated[Floats, "H W 3"]:
    return (1 + 0.5 * c.stripes(place, 0.009, 0.004))[..., None] * _NAVY


def _creases(c: Cloth) -> Annotated[Floats, "H W 1"]:
    return 0.97 + 0.03 * c.grain(7, 24) + 0.015 * c.grain(18, 60) + 0.012 * c.grain(260, 260)


def _layers(
    ground: Annotated[Floats, "... 3"], *coats: tuple[Annotated[Floats, "H W"], ArrayLike]
) -> Annotated[Floats, "H W 3"]:
    for cover, colour in coats:
        ground = ground + np.clip(cover, 0, 1)[..., None] * (np.asarray(colour) - ground)
    return ground
