import json

import numpy as np
import pytest

from closeup import CaptureOptions, capture_take
from closeup.capture.colour.soundness import is_sound
from closeup.capture.diagnostics.correction import Correction, pixels_apart
from closeup.capture.simulate.performer import performer_atlas, performer_mesh
from closeup.capture.simulate.studio import Studio, simulate_take
from closeup.capture.take.listing import find_take
from closeup.formats.calibration.native import encode_cameras
from closeup.formats.cube import read_cube


@pytest.fixture(scope="module")
def flawed(tmp_path_factory):
    """A dim, glossy take with a wrong mesh, rough masks and one rolled camera; and its output."""
    folder = tmp_path_factory.mktemp("flawed")
    take, out = folder / "take", folder / "out"
    flaws = {"mesh_error": 0.003, "gloss": 0.1, "masks": True, "mask_error": 1, "gamut": 0.6}
    studio = Studio(width=240, height=300, performer_pixels=256, still_angles=(), **flaws)
    simulate_take(take, [(performer_mesh(1.0), performer_atlas(384))], studio)
    true = find_take(take).cameras
    rolled = Correction.of(roll=np.radians(2)).apply(true[0])
    (take / "cameras.json").write_bytes(encode_cameras([rolled, *true[1:]]))
    return capture_take(take, out, CaptureOptions(quality="fast", scale=1)), out, true[0], rolled


def test_the_report_and_the_page_give_the_takes_own_score(flawed):
    _, out, *_ = flawed
    score = json.loads((out / "report.json").read_text())["score"]
    assert score["ours"] > max(score["input_atlas"], score["plain_blend"])
    assert f"{score['ours']:.2f}" in (out / "index.html").read_text()


def test_tables_are_sound_though_bright_colours_were_never_seen(flawed):
    tables = [read_cube(path) for path in (flawed[1] / "luts").glob("*.cube")]
    assert len(tables) == 8 and all(map(is_sound, tables))
    assert max(abs(table[-1, 0, 0] - (1, 0, 0)).max() for table in tables) < 0.25


def test_a_rolled_camera_is_mended_and_used(flawed):
    result, out, true, rolled = flawed
    assert list(result.plan.corrections) == [true.name]
    (mended,), points = result.plan.mended([rolled]), performer_mesh(1.0).vertices
    assert pixels_apart(mended, true, points) < 1 < pixels_apart(rolled, true, points)
    written = json.loads((out / "calibration/mended-cameras.json").read_text())
    np.testing.assert_allclose(written[0]["R"], mended.R)
