"""One frame of a take, in memory."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from closeup.arrays import Rgb, Vector3
from closeup.capture.matching.shots import Shot, around, make_shot
from closeup.geometry.bake import View
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.imaging.pictures import Picture
from closeup.imaging.resample import resize


@dataclass(frozen=True)
class Scene:
    """A mesh, its own atlases if it has any, and its camera frames if it has any."""

    mesh: Mesh
    atlases: list[Picture] = field(default_factory=list)
    views: list[View] = field(default_factory=list)  # Their cameras' names must differ.
    iuv: dict[str, Rgb] = field(default_factory=dict)  # DensePose, cut like the views
    number: int = 0

    @property
    def pages(self) -> list[Rgb]:
        return [atlas.rgb for atlas in self.atlases]

    def atlases_or_blanks(self, size: int) -> list[Picture]:
        """The atlases; or for a mesh that has none, a black one for each page that it uses."""
        return self.atlases or [Picture(np.zeros((size, size, 3), np.uint8))] * self.mesh.page_count

    def shrunk(self, size: int) -> Scene:
        """The scene with no view larger than `size` pixels."""
        views = [shrink_view(view, size / max(view.picture.shape[:2])) for view in self.views]
        iuv = {
            name: cv2.resize(self.iuv[name], size, interpolation=cv2.INTER_NEAREST_EXACT)
            for name, size in ((v.camera.name, v.picture.shape[1::-1]) for v in views)
            if name in self.iuv
        }
        return replace(self, views=views, iuv=iuv)

    def camera_shots(self, up: Vector3) -> list[Shot]:
        """The performer in each view, without the backdrop, and upright if the camera is not."""
        shots = []
        for view in self.views:
            camera = view.camera
            mask = rasterise(self.mesh, camera).covered
            if view.mask is not None:
                mask &= view.mask
            right, down = camera.R[:2] @ up
            turns = round(np.arctan2(right, -down) / (np.pi / 2))
            iuv = self.iuv.get(camera.name)
            layers = [view.picture, mask] + ([] if iuv is None else [iuv])
            if shot := make_shot(camera.name, *(np.rot90(layer, turns).copy() for layer in layers)):
                shots.append(replace(shot, camera=camera))
        return shots


def cut_to(mesh: Mesh, view: View, margin: int) -> View:
    """The part of a view that the mesh falls in, which may be empty."""
    window, box = around(mesh, view.camera, margin)
    return View(
        view.picture[box].copy(), window, None if view.mask is None else view.mask[box].copy()
    )


def shrink_view(view: View, factor: float) -> View:
    """The view at `factor` times its size, if that is smaller."""
    if factor >= 1:
        return view
    camera = view.camera.scaled(factor)
    mask = view.mask
    if mask is not None:
        mask = resize(mask.astype(np.float32), camera.width, camera.height) > 0.9
    return View(resize(view.picture, camera.width, camera.height), camera, mask, view.weight)
