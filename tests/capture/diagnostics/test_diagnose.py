from dataclasses import replace

import numpy as np
import pytest

from closeup.capture.diagnostics.diagnose import diagnose
from closeup.capture.take.load import read_view

FLIP = np.diag([1.0, -1, -1])
MISTAKES = {
    "fits within": lambda c, others: c,
    "invert them": lambda c, others: replace(c, R=c.R.T, t=c.centre),
    "OpenGL's": lambda c, others: replace(c, R=FLIP @ c.R, t=FLIP @ c.t),
    "multiply t by 0.001": lambda c, others: replace(c, t=1000 * c.t),
    "about 0.91": lambda c, others: replace(c, K=c.K @ np.diag([1.1, 1.1, 1])),
    "12 px right of the mesh": lambda c, others: c.cropped(12, 0, c.width, c.height),
    "fit camera cam01": lambda c, others: others[4],
}


@pytest.mark.parametrize("expected", MISTAKES)
def test_each_usual_mistake_is_named(filmed, expected):
    cameras = filmed.take.cameras
    view = read_view(filmed.take.frames[0], cameras[1])
    stated = MISTAKES[expected](cameras[1], cameras)
    others = [cameras[1]] if "camera" in expected else []
    found = diagnose(filmed.scene, replace(view, camera=stated), others)
    assert expected in found.verdict
    assert found.right == (expected == "fits within")
