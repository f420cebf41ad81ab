"""From face maps to the appearance model: a basis, and a mixture over its codes."""

from typing import Annotated

import cv2
import numpy as np
from scipy.cluster.vq import kmeans2

from closeup.arrays import Floats, Integers, Plane, RgbFloat
from closeup.face.appearance.chart import MAP_SIZE, Chart
from closeup.face.appearance.prior import AppearanceModel
from closeup.face.morphable.model import HeadModel
from closeup.training.appearance.examples import Examples

type Rows = Annotated[Floats, "N D"]

_MOST_MAPS = 320
_PEOPLE_A_MAP = 8  # With so many more people than basis maps, no one's own marks survive.
_ODD_SHARE = 0.35  # of the basis maps
_MOST_KINDS, _PEOPLE_A_KIND = 10, 200
_POOLING = 250  # examples' worth of the common covariance in that of each kind
_HALF = MAP_SIZE // 2


def build_model(examples: Examples, head: HeadModel, chart: Chart, seed: int) -> AppearanceModel:
    """Principal components of the maps and their mirror images, then kinds of face among them."""
    rng, weights = np.random.default_rng(seed), examples.weights.astype(np.float32)
    people = len({photo.person for photo in examples.photos})
    count = max(3, min(_MOST_MAPS, people // _PEOPLE_A_MAP))
    mean: RgbFloat = np.tensordot(weights, examples.maps, 1).astype(np.float32)
    mean = (mean + mean[:, ::-1]) / 2
    emphasis = _emphasis(head, chart)
    codes, bases, parities = [], [], []
    # With mirror images in the data, each component is even or odd, so half a map is enough.
    for parity, wanted in ((1, count - round(_ODD_SHARE * count)), (-1, round(_ODD_SHARE * count))):
        halves = examples.maps[:, :, :_HALF] + parity * examples.maps[:, :, : _HALF - 1 : -1]
        halves /= 2
        halves -= mean[:, :_HALF] * (parity == 1)
        scores = _principal_scores(_features(halves, emphasis), weights, wanted, rng)
        left = np.tensordot(scores.T * weights, halves, 1).transpose(1, 2, 3, 0)
        left *= chart.cover[:, :_HALF, None, None] > 0
        codes.append(scores)
        bases.append(np.hstack([left, parity * left[:, ::-1]]))
        parities += [parity] * wanted
    both_ways = np.vstack([np.hstack(codes), np.hstack(codes) * parities])
    conditions = np.vstack([examples.conditions, examples.mirrored_conditions])
    kinds = max(1, min(_MOST_KINDS, people // _PEOPLE_A_KIND))
    basis = np.ascontiguousarray(np.concatenate(bases, axis=3))
    strengths = np.sqrt(np.einsum("hwck,hwck,hw->k", basis, basis, emphasis**2))
    kind = _kinds(both_ways * strengths**0.5 * (np.array(parities) == 1), kinds, rng)
    return AppearanceModel(
        chart, mean, basis, *_mixture(both_ways, conditions, np.tile(weights, 2) / 2, kind)
    )


def _emphasis(head: HeadModel, chart: Chart) -> Plane:
    """High on the eyes, nose and mouth, so that hair and backdrops take few of the basis maps."""
    distance = chart.spread(head.regions.feature_distance)
    emphasis = chart.cover * np.clip(2.6 - 2 * distance, 0.3, 1)
    return (emphasis + emphasis[:, ::-1]) / 2


def _features(halves: Annotated[Floats, "N H W 3"], emphasis: Plane) -> Rows:
    """Brightness with its broad part damped, which evens out the spectrum; and coarse colour."""
    rows = []
    for half in halves:
        grey = cv2.cvtColor(half, cv2.COLOR_RGB2GRAY)
        hue = (half - grey[..., None]) * emphasis[:, :_HALF, None]
        grey = (grey - 0.6 * cv2.GaussianBlur(grey, (0, 0), 4)) * emphasis[:, :_HALF]
        hue = cv2.resize(hue, None, None, 0.25, 0.25, cv2.INTER_AREA)
        rows.append(np.concatenate([grey.ravel(), 2 * hue.ravel()]))
    return np.array(rows)


def _principal_scores(rows: Rows, weights: Floats, count: int, rng: np.random.Generator) -> Rows:
    """Each row's first principal components at unit variance (Halko et al. 2011, algorithm 4.4)."""
    root = np.sqrt(weights)[:, None]
    rows = rows * root
    span: Rows = rng.standard_normal((len(rows), min(count + 40, len(rows))), np.float32)
    for _ in range(3):
        span = np.linalg.qr(rows @ (rows.T @ span))[0]
    narrow = span.T @ rows
    return span @ np.linalg.eigh(narrow @ narrow.T)[1][:, : -count - 1 : -1] / root


def _kinds(points: Rows, count: int, rng: np.random.Generator) -> Integers:
    """Clusters by k-means. One too small to hide its members in is shared out among the rest."""
    centres, kind = kmeans2(points, count, 25, minit="points", rng=rng)
    sizes = np.bincount(kind, minlength=count)
    centres = centres[sizes >= min(_PEOPLE_A_KIND, int(sizes.max()))]
    return np.argmin(np.sum(centres**2, axis=1) - 2 * points @ centres.T, axis=1)


def _mixture(codes: Rows, conditions: Rows, weights: Floats, kind: Integers) -> tuple:
    """The fields of `AppearanceModel` from `shares` on."""
    members = (kind == np.arange(kind.max() + 1)[:, None]) * weights
    shares = members.sum(axis=1)
    centres, typical = (members @ each / shares[:, None] for each in (codes, conditions))
    codes, conditions = codes - centres[kind], conditions - typical[kind]
    ridge = 0.03 * np.eye(conditions.shape[1])
    precision = np.linalg.inv((conditions.T * weights) @ conditions + ridge)
    slope = (codes.T * weights) @ conditions @ precision
    codes = codes - conditions @ slope.T
    scatters = np.array([(codes[row > 0].T * row[row > 0]) @ codes[row > 0] for row in members])
    pooling = 2 * _POOLING / len(codes)
    common = scatters.sum(axis=0) + 0.02 * np.eye(codes.shape[1])
    covariances = (scatters + pooling * common) / (shares + pooling)[:, None, None]
    return shares, typical, precision, centres, slope, np.linalg.inv(covariances)
