"""Baking when the mesh, the masks or one camera are wrong, and the take's own score."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from closeup.capture.colour.table import Luts, tabulate
from closeup.capture.pipeline import finish_scene
from closeup.capture.scene import Scene
from closeup.capture.scoring.prediction import Prediction
from closeup.capture.scoring.trials import score_take
from closeup.capture.simulate.flaws import misshapen, roughened
from closeup.capture.simulate.optics import film
from closeup.capture.texture.memory import remember
from closeup.capture.texture.retexture import Retexturer
from closeup.capture.texture.steps import Step
from closeup.geometry.bake import View
from closeup.imaging.filters import grey
from closeup.imaging.pictures import Picture, to_float, to_uint8
from closeup.options.capture import CaptureOptions

MAGENTA = (255, 0, 255)


@pytest.fixture(scope="module")
def shoot(filmed):
    def views(gloss=0.0):
        random, found = np.random.default_rng(0), []
        for camera in (view.camera for view in filmed.scene.views):
            backdrop = np.full((camera.height, camera.width, 3), MAGENTA, np.uint8)
            picture, mask = film(
                filmed.scene.mesh, filmed.atlas, camera, backdrop, random, gloss=gloss
            )
            found.append(View(picture, camera, mask))
        return found

    return views


@pytest.fixture(scope="module")
def clean(filmed, shoot):
    return Scene(filmed.scene.mesh, views=shoot())


def unchanged(scene, **settings):
    return Luts({view.camera.name: tabulate() for view in scene.views}, tabulate(), **settings)


def ours(scene, **settings):
    done = finish_scene(
        scene, unchanged(scene, **settings), CaptureOptions(scale=1), blank_size=256
    )
    return [to_float(done.atlases[0].rgb)]


def blend(scene):
    return Retexturer(scene.mesh, [np.empty((256, 256))]).plain_blend(scene.views)


def magenta_share(scene, atlases):
    shown = [Prediction.of(scene.mesh, atlases, view) for view in scene.views[::2]]
    red, green, blue = np.concatenate([one.picture[one.scored] for one in shown]).T
    return np.mean(np.minimum(red, blue) - green > 0.15)


def error(clean, atlases):
    shown = Prediction.of(clean.mesh, atlases, clean.views[0])
    return abs(shown.picture - shown.truth)[shown.scored].mean()


@pytest.mark.parametrize("masks", [False, True])
def test_the_backdrop_stays_off_a_mesh_that_is_too_fat(clean, masks):
    random = np.random.default_rng(0)
    views = [replace(v, mask=roughened(v.mask, 3, random) if masks else None) for v in clean.views]
    scene = Scene(misshapen(clean.mesh, 0.015, random), views=views)
    assert magenta_share(scene, ours(scene)) < 0.15 * magenta_share(scene, blend(scene))


def test_something_before_the_performer_in_one_view_is_left_out(clean):
    first = clean.views[0]
    middle = first.camera.width // 2, first.camera.height // 3
    hidden = replace(first, picture=cv2.circle(first.picture.copy(), middle, 12, MAGENTA, -1))
    scene = replace(clean, views=[hidden, *clean.views[1:]])
    result = ours(scene, skipped=frozenset([Step.BACKDROP]))
    assert magenta_share(scene, result) < 0.15 * magenta_share(scene, blend(scene))


def test_highlights_are_weighed_down(clean, shoot):
    scene = replace(clean, views=shoot(gloss=0.6))
    added = [error(clean, method(scene)) - error(clean, method(clean)) for method in (ours, blend)]
    assert added[0] < 0.7 * added[1]


def test_a_monochrome_camera_leaves_no_grey_side(clean):
    first = clean.views[0]
    drab = replace(first, picture=np.dstack([grey(first.picture)] * 3))
    result = ours(replace(clean, views=[drab, *clean.views[1:]]), monochrome={first.camera.name})
    assert error(clean, result) < 1.3 * error(clean, ours(clean))


def test_a_side_that_is_hidden_now_comes_from_a_key_frame(clean):
    back = replace(clean, views=clean.views[3:6])
    memory = remember([replace(clean, views=clean.views[:1]), back], unchanged(clean))
    assert error(clean, ours(back, memory=memory)) < 0.4 * error(clean, ours(back))
    remeshed = replace(clean.mesh, uvs=1 - clean.mesh.uvs)
    assert remember([back, replace(clean, mesh=remeshed)], unchanged(clean)) is None


def test_a_blend_that_has_seen_the_judges_scores_as_a_blend_and_is_beaten(clean):
    scene = replace(clean, mesh=misshapen(clean.mesh, 0.01, np.random.default_rng(0)))
    scene = replace(scene, atlases=[Picture(to_uint8(blend(scene)[0]))])
    tables, score = score_take([scene], unchanged(scene, blend_weight=0))
    assert score.input_atlas == pytest.approx(score.plain_blend, abs=0.3)
    assert score.ours > score.input_atlas + 0.1
    assert tables.blend_weight == 1 and Step.FRAMES not in tables.skipped


def test_frames_that_do_not_help_are_not_used(filmed, clean):
    random = np.random.default_rng(0)
    views = [
        replace(
            v,
            picture=to_uint8(to_float(v.picture) + random.normal(0, 0.15, v.mask.shape)[..., None]),
        )
        for v in clean.views
    ]
    scene = Scene(clean.mesh, [Picture(filmed.atlas)], views)
    tables, score = score_take([scene], unchanged(scene))
    assert Step.FRAMES in score.skipped, score
    assert score.ours == score.input_atlas > score.plain_blend
    result = finish_scene(scene, tables, CaptureOptions(scale=1)).atlases[0].rgb
    np.testing.assert_array_equal(result, filmed.atlas)
