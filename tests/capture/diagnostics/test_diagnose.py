from dataclasses import replace

import numpy as np
import pytest

from closeup import View
from closeup.capture.diagnostics.correction import Correction, pixels_apart
from closeup.capture.diagnostics.diagnose import Diagnosis, agreed_cameras, diagnose

FLIP = np.diag([1.0, -1, -1])
MISTAKES = {
    "invert them": lambda c: replace(c, R=c.R.T, t=c.centre),
    "OpenGL's": lambda c: replace(c, R=FLIP @ c.R, t=FLIP @ c.t),
    "multiply t by 0.001": lambda c: replace(c, t=1000 * c.t),
    "multiply it by about 0.8": lambda c: replace(c, K=c.K @ np.diag([1.2, 1.2, 1])),
    "30 px right of the mesh": lambda c: c.cropped(30, 0, c.width, c.height),
    "degrees anticlockwise": Correction.of(roll=np.radians(2)).apply,
}


def verdicts(scene):
    return list(diagnose(scene, [view.camera for view in scene.views]).values())


def test_good_cameras_pass_by_their_outlines_or_by_each_other(studio, relief):
    for scene, reason in ((studio, "its outline"), (relief, "other views")):
        for found in verdicts(scene):
            assert found.right and found.certain and found.mended is None
            assert reason in found.verdict and found.offset < 0.5


@pytest.mark.parametrize("expected", MISTAKES)
def test_each_usual_mistake_is_named_and_mended(studio, with_cameras, expected):
    true = studio.views[1].camera
    found = verdicts(with_cameras(studio, {1: MISTAKES[expected](true)}))
    assert [each.right for each in found] == [True, False, True, True]
    assert expected in found[1].verdict and "; and " not in found[1].verdict
    assert pixels_apart(found[1].mended, true, studio.mesh.vertices) < 1


def test_a_focal_length_2_percent_off_is_named_without_any_outline(relief, with_cameras):
    true = relief.views[2].camera
    found = verdicts(with_cameras(relief, {2: Correction.of(focal=np.log(1.025)).apply(true)}))
    assert [each.right for each in found] == [True, True, False]
    assert found[2].verdict.startswith("its focal length is wrong; multiply it by about 0.97")
    assert pixels_apart(found[2].mended, true, relief.mesh.vertices) < 0.3


def test_a_mistake_of_the_whole_rig_is_named_without_any_outline(relief, with_cameras):
    wrong = {n: MISTAKES["OpenGL's"](view.camera) for n, view in enumerate(relief.views)}
    assert all("OpenGL's" in found.verdict for found in verdicts(with_cameras(relief, wrong)))


def test_a_mesh_that_is_off_is_not_blamed_on_the_cameras(relief):
    x, y, _ = relief.mesh.vertices.T
    dented = relief.mesh.vertices + np.outer(0.02 + 0.03 * np.sin(3 * x + y), (0, 0, 1))
    found = verdicts(replace(relief, mesh=replace(relief.mesh, vertices=dented)))
    assert all(each.right for each in found)


def test_swapped_cameras_are_named(studio, with_cameras):
    first, second = (view.camera for view in studio.views[:2])
    swapped = {0: replace(second, name=first.name), 1: replace(first, name=second.name)}
    found = verdicts(with_cameras(studio, swapped))
    assert "fit camera cam02; swap" in found[0].verdict and found[0].mended.name == "cam00"
    np.testing.assert_array_equal(found[0].mended.R, first.R)


def test_a_small_error_that_is_another_cameras_pose_is_a_swap(relief, with_cameras):
    true = relief.views[1].camera
    near = Correction.of(roll=0.03, aim=(0.005, 0)).apply(true)
    found = diagnose(with_cameras(relief, {1: near}), [near, replace(true, name="spare")])
    assert "fit camera spare; swap" in found["cam1"].verdict


def test_a_mesh_that_fills_every_picture_is_judged_by_its_detail(relief):
    inner = np.s_[70:186, 70:186]
    views = [
        View(view.picture[inner], view.camera.cropped(70, 70, 116, 116)) for view in relief.views
    ]
    found = verdicts(replace(relief, views=views))
    assert all(each.right and each.certain for each in found), found


def test_a_picture_of_something_else_is_wrong(relief):
    views = [*relief.views[:2], replace(relief.views[2], picture=relief.views[2].picture[::-1])]
    found = verdicts(replace(relief, views=views))[2]
    assert found.certain and not found.right and "does not match" in found.verdict


def test_with_no_outline_and_no_other_view_it_cannot_tell(relief):
    (found,) = verdicts(replace(relief, views=relief.views[:1]))
    assert not found.certain and found.verdict.startswith("cannot tell") and found.mended is None


def test_a_camera_is_mended_only_if_most_frames_say_so(relief):
    cameras = [view.camera for view in relief.views]
    moved = cameras[0].cropped(3, 0, 256, 256)
    good, bad = Diagnosis(True, True, "", None, 0), Diagnosis(False, True, "", None, 3, moved)
    assert agreed_cameras(cameras, [{"cam0": each} for each in (good, bad, good)]) is None
    mended = agreed_cameras(cameras, [{"cam0": each} for each in (bad, bad, good)])
    assert mended[0] is moved and mended[1] is cameras[1]
