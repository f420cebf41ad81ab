from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from closeup.capture.diagnostics.correction import Correction, pixels_apart
from closeup.capture.diagnostics.refine import find_corrections, refine_cameras
from closeup.geometry.camera import look_at


@given(st.lists(st.floats(-0.05, 0.05), min_size=9, max_size=9))
def test_a_correction_means_the_same_for_a_cut_and_shrunk_picture(values):
    camera = look_at((1, 2, 5), (0, 0, 0), width=640, height=480, focal=700)
    correction = Correction(np.array(values))
    first = correction.apply(camera.cropped(40, 9, 300, 200).scaled(0.5))
    second = correction.apply(camera).cropped(40, 9, 300, 200).scaled(0.5)
    assert pixels_apart(first, second, np.eye(3)) < 1e-9


def test_clear_errors_in_most_of_a_rig_shrink_to_under_a_pixel(studio, with_cameras):
    true, random = [view.camera for view in studio.views], np.random.default_rng(0)
    errors = random.normal(size=(len(true), 9)) * [6, 6, 10, 10, 10, 10, 10, 0, 0] / 1000
    stated = [Correction(error).apply(camera) for error, camera in zip(errors, true, strict=True)]
    refined = refine_cameras([with_cameras(studio, dict(enumerate(stated)))], stated)
    before, after = (
        [pixels_apart(*pair, studio.mesh.vertices) for pair in zip(each, true, strict=True)]
        for each in (stated, refined)
    )
    clear = np.greater(before, 3)
    assert clear.sum() == 3 and np.all(np.less(after, 1)[clear])
    assert np.all(np.less_equal(after, before))


def test_a_good_rig_is_left_as_it_is(studio):
    assert find_corrections([studio]) == {}


def test_cameras_that_nothing_is_known_of_stay_as_they_are(relief):
    blank = [replace(view, picture=0 * view.picture) for view in relief.views]
    cameras = [view.camera for view in relief.views]
    for scenes in ([], [replace(relief, views=blank)]):
        for pair in zip(refine_cameras(scenes, cameras), cameras, strict=True):
            assert pixels_apart(*pair, relief.mesh.vertices) == 0
