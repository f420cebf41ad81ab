import numpy as np
import pytest

from closeup import (
    CloseupError,
    FaceOptions,
    RestoreOptions,
    UsageError,
    reconstruct_faces,
    restore_files,
    restore_picture,
)
from closeup.formats.video import Frame, read_video
from closeup.formats.video_write import write_video
from closeup.imaging.measure import psnr
from closeup.imaging.resample import bicubic

MIDDLE = np.s_[70:130, 70:120]


@pytest.mark.parametrize(
    "signature",
    [
        {},
        {"zoom": 2},
        {"shape": "256,256", "zoom": 0.5},
        {"shape": "H,W"},
        {"shape": "512,384"},
        {"weight": "double w,"},
    ],
    ids=str,
)
def test_any_sizes_are_aligned_run_and_blended_back(small_crop, outside_restorer, signature):
    options = RestoreOptions(aligned=True, restorer=outside_restorer(**signature))
    negative = restore_picture(small_crop, options).rgb
    assert psnr(255 - negative[MIDDLE], bicubic(small_crop, 192, 192)[MIDDLE]) > 40


def test_a_portrait_keeps_all_that_the_restorer_gives(small_crop, outside_restorer):
    options = FaceOptions(aligned=True, quality="fast", restorer=outside_restorer(zoom=2, gain=1))
    assert reconstruct_faces(small_crop, options)[0].restored.shape == (1024, 1024, 3)


def test_it_serves_video(small_crop, outside_restorer, tmp_path):
    write_video(tmp_path / "a.mp4", [Frame(number / 25, small_crop) for number in range(2)])
    options = RestoreOptions(aligned=True, restorer=outside_restorer(zoom=2))
    (done,) = restore_files(tmp_path / "a.mp4", tmp_path / "out", options).results
    scores = [
        psnr(255 - frame.rgb[MIDDLE], bicubic(small_crop, 192, 192)[MIDDLE])
        for frame in read_video(done.path)
    ]
    assert len(scores) == 2 and min(scores) > 30


def test_what_it_cannot_do_is_refused_before_any_work(outside_restorer, tmp_path):
    with pytest.raises(UsageError, match="--fidelity would do nothing"):
        restore_files(
            "a", tmp_path / "out", RestoreOptions(restorer=outside_restorer(), fidelity=1)
        )
    with pytest.raises(CloseupError, match="not a GFPGAN or CodeFormer export"):
        restore_picture(
            np.zeros((9, 9)), RestoreOptions(restorer=outside_restorer(weight="float a, float b,"))
        )
    assert not (tmp_path / "out").exists()
