"""Heads of known shape and pose, wearing textures lifted from the training photos."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Floats, Grey8, Rgb8
from closeup.face.appearance.albedo_prior import load_albedo_prior
from closeup.face.appearance.texture import texture_head
from closeup.face.crop import box_of, cut, framing
from closeup.face.morphable.model import HeadModel
from closeup.face.morphable.pose import HeadFit, rotation, turn
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.imaging.pictures import to_uint8
from closeup.imaging.resample import resize
from closeup.jobs.progress import progress
from closeup.options.common import CommonOptions
from closeup.training.data import codec
from closeup.training.data.photos import FaceLabel, HeadLabel, Photo, PhotoLabel, split
from closeup.training.head.sitters import head_view

_SIZE = 176
_FACES_ACROSS = 2.0  # room for the encoder's crop to be framed loosely
_STEP = 7  # of the codec
_TEXTURE_SIZE = 256
_WARDROBE = 1500  # textures; each takes as long to lift as five heads take to render
_BLINK, _JAW = ("eyeBlinkLeft", "eyeBlinkRight"), ("jawOpen",)


def render_heads(model: HeadModel, photos: Sequence[Photo], count: int, seed: int) -> list[Photo]:
    """Two views of each of so many new heads, as photos with exact labels."""
    real = [photo for photo in photos if not photo.rendered]
    sitters, _ = split([photo for photo in real if photo.label.head], "photos of one large face")
    scenes = [photo for photo in real if not photo.label.head and photo.label.width > 320]
    studio = Studio(model, sitters, scenes[:: 1 + len(scenes) // 400])
    first = len(photos) - len(real)  # so that no name or head repeats one that the pack has
    return [
        view
        for number in progress(range(first, first + count), "Rendering heads")
        for view in studio.shoot(
            f"rendered/{seed}{number:08}", np.random.default_rng([seed, number])
        )
    ]


class Studio:
    """Renders heads from any side, which the photos' own labels cannot teach."""

    def __init__(self, model: HeadModel, photos: list[Photo], backdrops: list[Photo]) -> None:
        self._model, self._backdrops, self._pixels = model, backdrops, cache(Photo.pixels)
        self._fits = {photo: photo.label.head.fit() for photo in photos if photo.label.head}
        self.identity_bias = np.mean([fit.identity for fit in self._fits.values()], axis=0)
        self._views: dict[str, list[Photo]] = defaultdict(list)
        for photo, fit in self._fits.items():
            if abs(fit.angles[0]) < 45 or (photo.label.head and photo.label.head.own):
                self._views[photo.person].append(photo)
        frontal = [photo for photo, fit in self._fits.items() if abs(fit.angles[0]) < 28]
        sharp = [photo for photo in frontal if photo.crop_width > 160]
        soft = [photo for photo in frontal if photo.crop_width <= 160]
        self._sitters = [
            photo for kind in (sharp, soft) for photo in kind[:: 1 + 2 * len(kind) // _WARDROBE]
        ] or list(self._fits)
        # A sitter seen from several sides has true ears and cheeks, and so sits more often.
        self._sitters += 2 * [p for p in self._sitters if len(self._views[p.person]) > 1]
        self._textures: dict[Photo, Rgb8] = {}
        self._outline = model.regions.outline
        self._texel_corners = model.uvs[model.uv_triangles] * (1, -1) * _TEXTURE_SIZE
        self._texel_corners += (-0.5, _TEXTURE_SIZE - 0.5)

    def shoot(self, name: str, rng: np.random.Generator) -> list[Photo]:
        """One new head, from two sides."""
        sitter = self._sitters[rng.integers(len(self._sitters))]
        own = self._fits[sitter]
        # Keeping part of the sitter's shape keeps what looks and shape have in common.
        identity = 0.7 * (own.identity - self.identity_bias) + rng.normal(
            0, 0.85, own.identity.shape
        )
        fit = replace(own, identity=identity, expression=self._expression(own, rng))
        vertices = self._model.points(fit.identity, fit.expression)
        mesh = self._model.mesh(self._with_hair_and_neck(vertices, rng))
        shots = []
        for side in "ab":
            yaw = rng.uniform(-100, 100) if rng.random() < 0.6 else rng.normal(0, 25)
            view = rotation(yaw, rng.normal(2, 14), rng.normal(0, 6))
            posed = replace(fit, view_from_head=view, scale=500.0)
            x, y, width, height = box_of(posed, outline := vertices[self._outline])
            zoom = _SIZE / (_FACES_ACROSS * max(width, height))
            posed = posed.transformed(framing((x + width / 2, y + height / 2), zoom, 0, _SIZE))
            picture, person = self._render(mesh, posed, self._texture(sitter), rng)
            head = replace(
                HeadLabel.of(posed, resize(person, _SIZE // 2, _SIZE // 2)), rendered=True
            )
            face = FaceLabel(np.round(box_of(posed, outline), 1).tolist(), 1.0, [])
            label = PhotoLabel(f"{name}_{side}", _SIZE, _SIZE, [face], head)
            shots.append(Photo(label, codec.encode(picture, _STEP)))
        return shots

    def _texture(self, sitter: Photo) -> Rgb8:
        if sitter not in self._textures:
            expression = self._fits[sitter].expression
            others = [
                photo
                for photo in self._views[sitter.person]
                if photo is not sitter
                and np.abs(self._fits[photo].expression - expression).max() < 0.3
            ]
            views = [head_view(photo, CommonOptions()) for photo in (sitter, *others)]
            texture = texture_head(self._model, load_albedo_prior(), views, _TEXTURE_SIZE)
            self._textures[sitter] = to_uint8(texture.colour)
        return self._textures[sitter]

    def _expression(
        self, own: HeadFit, rng: np.random.Generator
    ) -> Annotated[NDArray[np.float64], "52"]:
        other = self._fits[self._sitters[rng.integers(len(self._sitters))]]
        expression = (own if rng.random() < 0.7 else other).expression * rng.uniform(0.3, 1.2)
        for names, chance, most in ((_BLINK, 0.1, 1.3), (_JAW, 0.15, 0.8)):
            if rng.random() < chance:
                expression[[self._model.expression_names.index(n) for n in names]] = rng.uniform(
                    0, most
                )
        return np.minimum(expression, 1)

    def _with_hair_and_neck(
        self, vertices: Annotated[Floats, "V 3"], rng: np.random.Generator
    ) -> Annotated[Floats, "V 3"]:
        """Real scalps are hidden under hair, and real necks do not turn with the head."""
        model = self._model
        lumps = 1 + 0.5 * np.sin(model.mean @ rng.normal(0, 25, 3) + rng.uniform(0, 6))
        volume = max(0.0, rng.normal(0.08, 0.09)) * model.scalp * lumps
        vertices = vertices + volume[:, None] * (vertices - (0, 0.03, 0.02))
        below = np.clip((-0.045 - model.mean[:, 1] - 0.6 * model.mean[:, 2].clip(0)) / 0.07, 0, 1)
        arm = vertices - (0, -0.04, -0.01)
        bent = arm @ turn(rng.normal(0, (0.2, 0.3, 0.12))) * (1, 1 + rng.uniform(0, 0.3), 1)
        return vertices + below[:, None] * (bent - arm)

    def _render(
        self, mesh: Mesh, fit: HeadFit, texture: Rgb8, rng: np.random.Generator
    ) -> tuple[Rgb8, Grey8]:
        raster = rasterise(mesh, fit.camera(_SIZE, _SIZE))
        lit = _random_light(mesh.normals @ fit.view_from_head.T, rng).astype(np.float32)
        texels = raster.interpolate_corners(self._texel_corners)
        light = raster.interpolate(lit[:, None], mesh.triangles)
        colour = cv2.remap(texture, texels, None, cv2.INTER_LINEAR)
        head = cv2.multiply(colour, cv2.merge([light] * 3), dtype=cv2.CV_8U)
        picture, person = self._backdrop(rng), raster.covered.astype(np.uint8) * 255
        hair, shirt = texture[20, 20].tolist(), rng.integers(230, size=3).tolist()
        for chance, place, metres, fill in (
            (0.25, (0, -0.04, -0.03), (0.11, 0.17), hair),
            (0.75, (0, -0.27, -0.02), (0.22, 0.16), shirt),
        ):
            if rng.random() < chance:
                centre = fit.project(np.array([place]))[0].tolist()
                oval = centre, (2 * fit.scale * np.array(metres)).tolist(), rng.normal(0, 12)
                cv2.ellipse(picture, oval, fill, -1)
                cv2.ellipse(person, oval, [255], -1)
        cv2.copyTo(head, raster.covered.view(np.uint8), picture)
        return picture, person

    def _backdrop(self, rng: np.random.Generator) -> Rgb8:
        if not self._backdrops or rng.random() < 0.3:
            plain = rng.uniform(0, 255) + rng.normal(0, 20, 3)
            return np.full((_SIZE, _SIZE, 3), plain.clip(0, 255), np.uint8)
        photo = self._backdrops[rng.integers(len(self._backdrops))]
        centre = rng.uniform(0.1, 0.9, 2) * (photo.label.width, photo.label.height)
        return cut(self._pixels(photo), framing(centre, rng.uniform(1.5, 5), 0, _SIZE), _SIZE)


def _random_light(
    normals: Annotated[Floats, "V 3"], rng: np.random.Generator
) -> Annotated[Floats, "V"]:
    """A lamp somewhere in front or above, a fill light and a sheen; sometimes no light at all."""
    lamp = rng.normal((0, 0.35, 0.8), (0.55, 0.4, 0.3))
    lamp /= np.linalg.norm(lamp)
    halfway = (lamp + np.array([0, 0, 1])) / np.linalg.norm(lamp + np.array([0, 0, 1]))
    sheen = rng.uniform(0, 0.3) * np.maximum(normals @ halfway, 0) ** 16
    strength = np.clip(rng.uniform(-0.1, 0.9), 0, 0.8)
    return (1 + strength * (np.maximum(normals @ lamp, 0) + sheen - 1)) * (1 + 0.25 * strength)
