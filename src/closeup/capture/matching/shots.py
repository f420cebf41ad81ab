"""The performer alone and upright: what stills, frames and renders become to be compared."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.arrays import Colours, Mask, Rgb, RgbFloat, Vector3
from closeup.geometry.camera import Camera
from closeup.geometry.mesh import Mesh
from closeup.geometry.orbit import orbit_camera
from closeup.geometry.render import render
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import resize, shrink_to_fit

SHOT_SIZE = 448
_LEAST_PIXELS = 200


@dataclass(frozen=True)
class Shot:
    """A picture cut to the performer's box."""

    name: str
    rgb: RgbFloat
    mask: Mask
    iuv: Rgb | None = None  # DensePose's part, U and V
    partial: bool = False  # The picture's lower edge cuts through the performer.
    camera: Camera | None = None  # of frames and renders, before the cut

    @property
    def core(self) -> Mask:
        """The mask without its outline, whose pixels hold some backdrop."""
        core = cv2.erode(self.mask.view(np.uint8), np.ones((5, 5), np.uint8)).view(bool)
        return core if core.any() else self.mask

    @property
    def colours(self) -> Annotated[NDArray[np.float32], "N 3"]:
        return self.rgb[self.core]

    def recoloured(self, colour_map: Callable[[Colours], Colours]) -> Shot:
        """The shot through a map of colours."""
        rgb = self.rgb.copy()
        rgb[self.mask] = np.clip(colour_map(self.rgb[self.mask]), 0, 1)
        return replace(self, rgb=rgb)

    def top(self, share: float) -> Shot | None:
        """The upper part, as a closer picture would frame it."""
        rows = round(share * len(self.mask))
        cut = make_shot(self.name, self.rgb[:rows], self.mask[:rows])
        return cut and replace(cut, camera=self.camera)


def make_shot(name: str, rgb: Rgb, mask: Mask, iuv: Rgb | None = None) -> Shot | None:
    """Cut out and shrink; None if next to nothing is there."""
    box = box_of(mask)
    if min(mask[box].shape) < 8 or np.count_nonzero(mask) < _LEAST_PIXELS:
        return None
    small = to_float(shrink_to_fit(np.ascontiguousarray(rgb[box]), SHOT_SIZE))
    size = small.shape[1], small.shape[0]
    inside = resize(mask[box].astype(np.float32), *size) > 0.5
    if iuv is not None:
        iuv = cv2.resize(iuv[box], size, interpolation=cv2.INTER_NEAREST_EXACT)
    partial = mask[-3:].sum(axis=1).max() > 0.4 * mask.sum(axis=1).max()
    return Shot(name, small, inside, iuv, bool(partial)) if inside.any() else None


def box_of(mask: Mask) -> tuple[slice, slice]:
    """The rows and columns that hold all of a mask."""
    x, y, width, height = cv2.boundingRect(np.ascontiguousarray(mask).view(np.uint8))
    return slice(y, y + height), slice(x, x + width)


def around(mesh: Mesh, camera: Camera, margin: int = 8) -> tuple[Camera, tuple[slice, slice]]:
    """The part of a camera's picture that the mesh falls in, which may be empty."""
    pixels = camera.project(mesh.vertices)
    pixels = pixels[np.isfinite(pixels).all(axis=1)]
    size = camera.width, camera.height
    low = np.clip(np.floor(pixels.min(axis=0, initial=1e9)) - margin, 0, size).astype(int)
    high = np.clip(np.ceil(pixels.max(axis=0, initial=-1e9)) + margin + 1, low, size).astype(int)
    window = camera.cropped(*low.tolist(), *(high - low).tolist())
    return window, (slice(low[1], high[1]), slice(low[0], high[0]))


def orbit_shots(
    mesh: Mesh, atlases: Sequence[Rgb], up: Vector3, count: int, size: int = SHOT_SIZE
) -> Iterator[Shot]:
    """Renders from `count` directions."""
    for step in range(count):
        camera = orbit_camera(mesh, up, 360 * step / count, size)
        rgb, alpha = render(mesh, atlases, around(mesh, camera)[0], supersample=2)
        rgb /= np.maximum(alpha, 1e-3)[..., None]
        if shot := make_shot(camera.name, rgb, alpha > 0.5):
            yield replace(shot, camera=camera)
