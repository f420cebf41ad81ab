from dataclasses import replace

import numpy as np
import pytest

from closeup.capture.matching.couples import shot_for_each_still, still_for_each_shot
from closeup.capture.matching.layout import densepose_map, similarity
from closeup.capture.matching.shots import make_shot, orbit_shots
from closeup.geometry.bake import View
from closeup.geometry.orbit import orbit_camera
from closeup.geometry.rasterise import rasterise
from closeup.imaging.pictures import to_float


def apart(a, b):
    return abs((a - b + 180) % 360 - 180)


def test_each_camera_finds_the_still_of_its_side_even_lying_on_its_own(filmed):
    def rolled(view):
        camera, turn = view.camera, np.array([[0, 1.0, 0], [-1, 0, 0], [0, 0, 1]])
        (f, _, cx), (_, _, cy), _ = camera.K
        K = np.array([[f, 0, cy], [0, f, camera.width - 1 - cx], [0, 0, 1]])
        size = {"width": camera.height, "height": camera.width}
        return View(
            np.rot90(view.picture),
            replace(camera, K=K, R=turn @ camera.R, t=turn @ camera.t, **size),
        )

    views = [rolled(view) if i % 2 else view for i, view in enumerate(filmed.scene.views)]
    shots, truth = replace(filmed.scene, views=views).camera_shots(filmed.up), filmed.truth
    couples = still_for_each_shot(shots, filmed.stills)
    assert len(couples) == 8
    for couple in couples:
        assert (
            apart(truth.camera_angles[couple.shot.name], truth.still_angles[couple.still.name])
            <= 45
        )


def test_a_half_length_still_is_laid_over_the_upper_body(filmed):
    front = next(still for still in filmed.stills if filmed.truth.still_angles[still.name] == 0)
    rows = len(front.mask) * 2 // 5
    half = make_shot("half", front.rgb[:rows], front.mask[:rows])
    ring = list(orbit_shots(filmed.scene.mesh, [to_float(filmed.atlas)], filmed.up, 4))
    (couple,) = shot_for_each_still(ring, [half])
    assert couple.shot.name == "0 degrees"
    assert len(couple.shot.mask) == pytest.approx(0.4 * len(ring[0].mask), rel=0.3)


def test_densepose_maps_are_alike_for_the_same_side_only(filmed):
    mesh = filmed.scene.mesh

    def partial_map(degrees):
        camera = orbit_camera(mesh, filmed.up, degrees, 300)
        raster = rasterise(mesh, camera)
        cell, within = np.divmod(raster.interpolate_corners(mesh.uv_corners()) * (6, 4), 1)
        part = (1 + cell @ (1, 6)) * raster.covered
        iuv = np.dstack([part, 255 * within]).astype(np.uint8)
        return densepose_map(make_shot("", filmed.true_picture(camera), raster.covered, iuv))

    front = partial_map(0)
    assert similarity(front, partial_map(20)) > similarity(front, partial_map(180)) + 0.3
