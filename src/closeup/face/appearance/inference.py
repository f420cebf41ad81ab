"""What the appearance model makes of one picture: a posterior over its face's map."""

from dataclasses import dataclass
from typing import Annotated

import cv2
import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.sparse import coo_array

from closeup.arrays import Floats, Plane, RgbFloat, Vector
from closeup.face.appearance.chart import MAP_SIZE, atlas_places
from closeup.face.appearance.prior import BLACK, AppearanceModel, conditions_of, light_of
from closeup.face.morphable.model import HeadModel
from closeup.face.morphable.pose import HeadFit
from closeup.imaging.pictures import LUMA_WEIGHTS

# Brightness and two hues. A camera's hues are blurred, so each cell's count for less.
_OPPONENT = np.array([LUMA_WEIGHTS, [0.5, -0.5, 0], [0.2, 0.2, -0.4]], np.float32)
_OUTLIER = 2.0  # deviations, at which a cell's weight has halved
_TEMPERATURE = 2.0  # Cells' errors are not independent, so the kinds' odds are overstated.


@dataclass(frozen=True)
class Appearance:
    """For each kind of face, how likely it is and a Gaussian over the code."""

    model: AppearanceModel
    light: RgbFloat
    texels: Annotated[Floats, "H W 2"]  # where each pixel of the picture lies in the map
    cover: Plane  # 1 where the picture shows the face's own surface
    chances: Annotated[Floats, "M"]
    codes: Annotated[Floats, "M K"]
    roots: Annotated[Floats, "M K K"]  # the precisions' lower Cholesky factors

    def expected(self) -> Vector:
        """The posterior mean of the code."""
        return self.chances @ self.codes

    def draw(self, rng: np.random.Generator) -> Vector:
        """A code from the posterior."""
        kind = rng.choice(len(self.chances), p=self.chances)
        noise = rng.standard_normal(self.codes.shape[1], np.float32)
        return self.codes[kind] + solve_triangular(self.roots[kind], noise, trans=1, lower=True)

    def maps(self, codes: Annotated[Floats, "N K"]) -> Annotated[Floats, "N H W 3"]:
        """The codes' maps, whole on both sides and lit as the picture is."""
        return self.model.maps(codes) * self.light - BLACK

    def in_atlas(self, head: HeadModel, size: int) -> tuple[RgbFloat, Plane]:
        """The expected face over the head's atlas, and how far the map reaches there."""
        chart, (face_map,) = self.model.chart, self.maps(self.expected()[None])
        places = atlas_places(chart, head, size)
        cover = cv2.remap(chart.cover, places, None, cv2.INTER_LINEAR)
        return cv2.remap(face_map, places, None, cv2.INTER_CUBIC), cover

    def render(self, face_map: RgbFloat | Plane) -> RgbFloat | Plane:
        """A map where the picture has the face. It means nothing where `cover` is 0."""
        return cv2.remap(face_map, self.texels, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)


def infer_appearance(
    model: AppearanceModel,
    head: HeadModel,
    picture: RgbFloat,
    fit: HeadFit,
    visible: Plane,
    cells: int,
    noise: float,
) -> Appearance:
    """A square picture is taken as the map, rendered and averaged over `cells` squares a side.

    `visible` is 1 where nothing hides the face. `noise` is the error of a cell's brightness, as a
    share of the skin's.
    """
    posed = model.chart.posed(head, fit)
    texels, cover = posed.texels(len(picture))
    cover *= visible
    layers, facing = posed.unwrap(cv2.merge([picture, visible]))
    seen = np.minimum(2 * facing, 1) * layers[..., 3].clip(0, 1) * model.chart.cover
    light = light_of(layers[..., :3], seen, model.mean)
    design, observed, weight = _observe(model, picture, light, texels, cover, cells)
    weight = weight / noise**2

    offsets = conditions_of(fit, light) - model.conditions
    priors = np.float32(model.centres + offsets @ model.slope.T)
    usual = np.tensordot(model.shares, model.precisions, 1)
    # One round of reweighting sets aside what no face explains: a strap, a glint, a hard shadow.
    normal, slope = _normal_equations(design[:, :1], observed[:, :1], weight)
    code = np.linalg.solve(usual + normal, slope + usual @ (model.shares @ priors))
    misfit = (observed[:, 0] - design[:, 0] @ code) / (_OUTLIER * noise)
    normal, slope = _normal_equations(design, observed, weight / (1 + misfit**2))

    roots = np.linalg.cholesky(model.precisions + normal)
    pulls = slope - priors @ normal
    steps = np.array(
        [cho_solve((r, True), p, False, False) for r, p in zip(roots, pulls, strict=True)]
    )
    # The log of each kind's marginal likelihood, less what all have in common.
    odds = np.sum(priors * (slope + pulls) + steps * pulls, axis=1) / 2 + model.log_determinants / 2
    odds -= np.log(np.diagonal(roots, axis1=1, axis2=2)).sum(axis=1)
    odds -= np.sum(offsets @ model.condition_precision * offsets, axis=1) / 2
    chances = model.shares * np.exp((odds - odds.max()) / _TEMPERATURE)
    return Appearance(model, light, texels, cover, chances / chances.sum(), priors + steps, roots)


def _observe(
    model: AppearanceModel,
    picture: RgbFloat,
    light: RgbFloat,
    texels: Annotated[Floats, "H W 2"],
    cover: Plane,
    cells: int,
) -> tuple[Annotated[Floats, "N 3 K"], Annotated[Floats, "N 3"], Vector]:
    """For each cell on the face: the basis, the picture less the mean, and how much of it shows."""
    row, column = np.nonzero(cover > 0.05)
    across, down = np.rint(texels[row, column]).astype(int).clip(0, MAP_SIZE - 1).T
    size, shown = len(picture), cover[row, column]
    _, cell = np.unique(row * cells // size * cells + column * cells // size, return_inverse=True)
    area = np.bincount(cell, shown).astype(np.float32)
    shares = shown / area[cell]
    shape = len(area), MAP_SIZE**2
    averaging = coo_array((shares, (cell, down * MAP_SIZE + across)), shape).tocsr()
    design = averaging @ model.basis.reshape(MAP_SIZE**2, -1)
    gaps = (picture[row, column] + BLACK) / light[down, across] - model.mean[down, across]
    observed = np.stack([np.bincount(cell, shares * gap) for gap in gaps.T], 1, dtype=np.float32)
    design = _OPPONENT @ design.reshape(len(area), 3, model.basis.shape[3])
    return design, observed @ _OPPONENT.T, area * np.float32(cells / size) ** 2


def _normal_equations(
    design: Annotated[Floats, "N C K"], observed: Annotated[Floats, "N C"], weight: Vector
) -> tuple[Annotated[Floats, "K K"], Vector]:
    root = np.sqrt(weight, dtype=np.float32)[:, None]
    rows = (design * root[..., None]).reshape(-1, design.shape[2])
    return rows.T @ rows, (observed * root).ravel() @ rows
