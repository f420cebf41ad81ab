"""Training photos as face maps: evenly lit, whole on both sides, and without the odd ones."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import cv2
import numpy as np

from closeup.arrays import Floats, Plane, RgbFloat, Vector
from closeup.errors import CloseupError
from closeup.face.appearance.chart import Chart
from closeup.face.appearance.parsing import Region, parse_face
from closeup.face.appearance.prior import BLACK, conditions_of, light_of
from closeup.face.crop import Window
from closeup.face.morphable.model import HeadModel
from closeup.jobs.progress import progress
from closeup.options.common import CommonOptions
from closeup.training.data.photos import Photo

FEWEST_PEOPLE = 40
_YAW, _PITCH = 38, 28  # degrees, beyond which too much of a face is hidden
_SMALLEST = 380  # pixels a metre: a face of about 70 px
_SHARP = 850  # pixels a metre, which is a pixel a texel
_ODDEST, _SOFTEST = 0.25, 0.4  # the shares that are left out
_MOST_COVERED = 0.06  # of the map
_LEAST_COLOUR = 0.02  # red over blue; below it a photo is black and white, or under a blue lamp


@dataclass(frozen=True)
class Examples:
    """Maps under a light of 1, with what else is known of each."""

    maps: Annotated[Floats, "N H W 3"]
    conditions: Annotated[Floats, "N C"]
    mirrored_conditions: Annotated[Floats, "N C"]
    weights: Vector  # summing to 1
    photos: list[Photo]

    def chosen(self, held_out: bool) -> "Examples":
        """Those to score on, or those to learn from."""
        numbers = [n for n, photo in enumerate(self.photos) if photo.held_out == held_out]
        rows = self.maps[numbers], self.conditions[numbers], self.mirrored_conditions[numbers]
        weights = self.weights[numbers] / self.weights[numbers].sum()
        return Examples(*rows, weights, [self.photos[number] for number in numbers])


def make_examples(
    photos: Sequence[Photo], head: HeadModel, chart: Chart, options: CommonOptions
) -> Examples:
    """The usable photos' maps, weighted so that every skin tone counts."""
    chosen = [photo for photo in photos if _is_usable(photo)]
    unwrapped = {p: _unwrap(p, head, chart, options) for p in progress(chosen, "Unwrapping faces")}
    chosen = [photo for photo, each in unwrapped.items() if each]
    seen = [each for each in unwrapped.values() if each]
    if len({photo.person for photo in chosen if not photo.held_out}) < FEWEST_PEOPLE:
        raise CloseupError(
            f"The data shows fewer than {FEWEST_PEOPLE} people sharply, uncovered and from the "
            "front, so the model would give them away; add more."
        )
    some = [each for each, photo in zip(seen, chosen, strict=True) if not photo.held_out]
    some = some[:: 1 + len(some) // 300]
    colours, shown = map(np.array, zip(*some, strict=True))
    mean = np.average(colours + BLACK, 0, (shown[..., None] + 1e-3).repeat(3, axis=3))
    mean = np.maximum((mean + mean[:, ::-1]) / 2, BLACK)
    mean /= mean[chart.cover == 1].mean(axis=0)
    maps, rows = np.empty((len(seen), *mean.shape), np.float32), []
    for number, (photo, (face_map, weight)) in enumerate(zip(chosen, seen, strict=True)):
        assert photo.label.head
        light, fit = light_of(face_map, weight * chart.cover, mean), photo.label.head.fit()
        maps[number] = _completed(((face_map + BLACK) / light).clip(0, 3), weight, mean)
        both = [conditions_of(each, light) for each in (fit, fit.mirrored(head, 1))]
        rows.append((*both, *_oddness_and_sharpness(maps[number], mean, chart.cover)))
    conditions, mirrored, oddness, sharpness = map(np.array, zip(*rows, strict=True))
    kept = (oddness <= np.quantile(oddness, 1 - _ODDEST)) & (
        conditions[:, -2:].sum(1) > _LEAST_COLOUR
    )
    kept &= sharpness >= np.quantile(sharpness, _SOFTEST)
    chosen = [photo for photo, is_kept in zip(chosen, kept, strict=True) if is_kept]
    weights = _balanced(chosen, conditions[kept, -3])
    return Examples(maps[kept], conditions[kept], mirrored[kept], weights, chosen)


def _is_usable(photo: Photo) -> bool:
    head = photo.label.head
    if head is None or photo.rendered or head.scale < _SMALLEST:
        return False
    return abs(head.angles[0]) < _YAW and abs(head.angles[1]) < _PITCH


def _unwrap(
    photo: Photo, head: HeadModel, chart: Chart, options: CommonOptions
) -> tuple[RgbFloat, Plane] | None:
    """The map, and how well the photo shows each texel. None behind glasses or a hand."""
    assert photo.label.head
    pixels, posed = photo.pixels(), chart.posed(head, photo.label.head.fit())
    x, y, width, height = photo.label.faces[0].box
    window = Window.around((x, y, width, height), pixels.shape)
    parsing = parse_face(window.crop(pixels), options)
    things = parsing.of(Region.GLASSES, Region.SUNGLASSES, Region.OBJECT)
    in_parsing = replace(posed, fit=posed.fit.transformed(window.from_photo(len(things))))
    skin, things = cv2.split(in_parsing.unwrap(np.dstack([parsing.visible, things]))[0])
    if np.average(things > 0.5, weights=chart.cover) > _MOST_COVERED:
        return None
    face_map, facing = posed.unwrap(pixels)
    weight = cv2.GaussianBlur(np.clip(facing / 0.25 - 0.4, 0, 1), (0, 0), 2)
    return face_map, weight * np.clip(2.5 * skin - 0.75, 0, 1)


def _completed(face_map: RgbFloat, weight: Plane, mean: RgbFloat) -> RgbFloat:
    """What is hidden comes from the other side, or else from the mean."""
    other = cv2.flip(cv2.blendLinear(face_map, mean, weight, 1 - weight), 1)
    return cv2.blendLinear(face_map, other, weight, 1 - weight)


def _oddness_and_sharpness(face_map: RgbFloat, mean: RgbFloat, cover: Plane) -> tuple[float, float]:
    """Hard light and harsh contrast make a map odd. Sharpness is fine detail over coarser."""
    grey = cv2.cvtColor(face_map, cv2.COLOR_RGB2GRAY)
    fine, coarse = cv2.GaussianBlur(grey, (0, 0), 1), cv2.GaussianBlur(grey, (0, 0), 3)
    middle = cover == 1
    oddness = np.abs(face_map - mean)[middle].mean()
    return oddness, np.std((grey - fine)[middle]) / np.std((fine - coarse)[middle])


def _balanced(photos: Sequence[Photo], lightness: Vector) -> Vector:
    """Each person counts about once; more if the photo is large, or the skin's lightness rare."""
    _, person, views = np.unique(
        [p.person for p in photos], return_inverse=True, return_counts=True
    )
    counts, edges = np.histogram(lightness, 8, tuple(np.quantile(lightness, [0.02, 0.98])))
    alike = counts[np.digitize(lightness, edges[1:-1])]
    scales = np.array([min(p.label.head.scale, _SHARP) for p in photos if p.label.head])
    weights = scales**2 / np.sqrt(views[person] * (alike + 0.1 * counts.mean()))
    return weights / weights.sum()
