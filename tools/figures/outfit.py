"""Random clothes and hair, as functions of where a point lies on the body at rest."""

from enum import IntEnum

import cv2
import numpy as np

_SHOULDER = np.array([1.68, 5.25, 0.15])
_EYES_AND_MOUTH = np.float32([[-0.31, 7.28], [0.31, 7.28], [0, 6.62]])
_HAIR = np.array([(20, 17, 16), (35, 26, 22), (70, 45, 30), (120, 80, 45), (190, 155, 105)]) / 255


class Layer(IntEnum):
    SKIN = 0
    HAIR = 1
    TOP = 2
    BOTTOM = 3
    SHOES = 4


class Outfit:
    """Garments are cut from photos of cloth, and the face and skin come from a portrait."""

    def __init__(self, cloths, portrait, rng):
        self._rng = rng
        self.long_hair, self.skirt = rng.random(2) < (0.3, 0.15)
        self._sleeve = rng.choice(
            [0, rng.uniform(1, 2.2), rng.uniform(3, 4.2)], p=[0.15, 0.4, 0.45]
        )
        self._waist, self._collar = rng.uniform(-0.3, 2), rng.uniform(0, 0.8)
        self._hem = rng.uniform(-5, -0.8) if self.skirt or rng.random() < 0.35 else -7.1
        self._shoe = rng.choice([-9, -7.6, -7.1, rng.uniform(-7, -4.5)], p=[0.1, 0.25, 0.5, 0.15])
        self._fringe, self._open = rng.uniform(7.55, 8), rng.random() < 0.2
        self._slack = np.array([0, *rng.uniform(0.03, 0.3, 3) * rng.uniform(0.5, 1.4, 3), 0.12])
        self._cloths = [cloths[n] for n in rng.integers(len(cloths), size=5)]
        self._face, points = portrait
        marks = np.float32([points[0], points[1], np.mean(points[3:], axis=0)])
        self._face_from_rest = cv2.getAffineTransform(_EYES_AND_MOUTH, marks)
        cheeks = rng.uniform((-0.4, 6.8), (0.4, 7.1), (30, 2))
        self._skin = np.median(self._from_face(cheeks), axis=0)

    def layers(self, rest):
        """What covers each point (N, 3)."""
        x, y, z = np.abs(rest[:, 0]), rest[:, 1], rest[:, 2]
        arm = (y > 0.9) & (x > 1.55 + 0.2 * (5 - y).clip(0, 3))
        reach = np.linalg.norm(np.c_[x, y, z] - _SHOULDER, axis=1)
        layer = np.where(y > self._waist, Layer.TOP, Layer.BOTTOM)
        layer[y < self._hem] = Layer.SKIN
        layer[y < self._shoe] = Layer.SHOES
        layer[arm] = np.where(reach[arm] < self._sleeve, Layer.TOP, Layer.SKIN)
        layer[(y > 5.85 - self._collar * (z > 0.3) * (1 - x / 0.8)) & (x < 1.2)] = Layer.SKIN
        layer[(y > np.interp(z, (0.1, 0.8, 1.2), (6.5, 7.2, self._fringe)))] = Layer.HAIR
        return layer

    def thickness(self, rest):
        """How far the cloth or hair stands off the body."""
        return self._slack[self.layers(rest)] * (1 + 0.6 * waves(rest, 2.0, self._rng))

    def colours(self, rest, layer):
        """The albedo (N, 3) of points in these layers."""
        rng = self._rng
        albedo = np.tile(self._skin, (len(rest), 1))
        x, y, z = rest.T
        face = ((1 - np.hypot(x / 0.68, (y - 7) / 0.9)) * 4).clip(0, 1) * (z > 0.8)
        albedo += face[:, None] * (self._from_face(rest[:, :2]) - albedo)
        hair = _HAIR[rng.choice(5, p=[0.35, 0.25, 0.2, 0.1, 0.1])]
        if rng.random() < 0.15:  # a cap, or grey or dyed hair
            hair = _dye(rng)
        on = layer == Layer.HAIR
        albedo[on] = hair * (1 + 0.3 * waves(rest[on] * (1, 0.2, 1), 14, rng))[:, None]
        shirt = (layer == Layer.TOP) & self._open & (np.abs(x) < rng.uniform(0.3, 0.8)) & (z > 0.3)
        for cloth, on, middle in (
            (self._cloths[0], layer == Layer.TOP, 3),
            (self._cloths[1], shirt, 3),
            (self._cloths[2], layer == Layer.BOTTOM, -3),
            (self._cloths[3], layer == Layer.SHOES, -7.5),
        ):
            albedo[on] = _garment(cloth, rest[on] - (0, middle, 0), rng)
        return albedo

    def _from_face(self, places):
        return _sample(
            self._face, places @ self._face_from_rest[:, :2].T + self._face_from_rest[:, 2]
        )


def waves(points, frequency, rng):
    """Smooth noise of deviation 0.7 at points (N, 3)."""
    phases = points @ rng.normal(0, frequency, (3, 6)) + rng.uniform(0, 7, 6)
    return np.sin(phases.astype(np.float32)).sum(axis=1) / 6**0.5


def _dye(rng):
    """Most clothes are nearly black, white or grey."""
    level = rng.choice([rng.uniform(0.05, 0.22), rng.uniform(0.75, 1), rng.uniform(0.2, 1)])
    return level * rng.uniform(0.1, 1, 3) ** rng.choice([0.1, 0.25, 1, 1.5])


def _garment(cloth, points, rng):
    spread = len(cloth) * rng.uniform(0.04, 0.11)
    places = np.c_[points[:, 0] + 0.5 * points[:, 2], -points[:, 1]] * spread
    colours = _sample(cloth, places + np.divide(cloth.shape[1::-1], 2))
    if len(points) and rng.random() < 0.65:  # Dyed, it keeps the photo's folds and seams.
        grey = colours.mean(axis=1, keepdims=True) + 0.05
        colours = _dye(rng) * (grey / np.median(grey)).clip(0.4, 1.8) ** rng.uniform(0.1, 0.8)
    if rng.random() < 0.15:  # a band or a stripe
        colours[np.abs(points[:, rng.integers(3)] - rng.normal(0, 1)) < rng.uniform(0.05, 0.5)] = (
            _dye(rng)
        )
    return colours


def _sample(picture, places):
    x, y = places.clip(0, np.subtract(picture.shape[1::-1], 1)).astype(int).T
    return picture[y, x] / 255
