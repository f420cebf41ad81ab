import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from closeup.capture.take.inspect import inspect_take
from closeup.capture.take.listing import find_take
from closeup.capture.take.numbers import frame_numbers, picture_offset, video_offset
from closeup.capture.take.stills import list_stills, read_still
from closeup.errors import CloseupError, UsageError
from closeup.imaging.pictures import write_picture
from closeup.options.capture import CaptureOptions, choose_frames


@given(
    st.lists(st.integers(0, 10**6), min_size=2, max_size=6, unique=True),
    st.sampled_from(["{}", "mesh-f{:05d}", "take2_{}_30k", "4D {} é"]),
)
def test_the_digits_that_change_are_the_frame_number(numbers, pattern):
    assert frame_numbers([Path(pattern.format(n) + ".obj") for n in numbers]) == numbers


def test_numbering_from_one_is_told_from_a_gap():
    assert picture_offset({1, 2, 4}, {0, 1, 2, 3}) == -1
    assert picture_offset({0, 1, 2}, {1, 2, 3}) == 1
    assert picture_offset({0, 1, 2}, {1, 2}) == 0
    assert picture_offset({1, 2}, {0, 1, 2, 3}) == 0
    assert [video_offset(m, 10) for m in ({0, 9}, {1, 10}, {4, 6}, {500, 509})] == [0, -1, 0, -500]


def test_frames_are_chosen_by_number_with_both_ends():
    assert choose_frames("1-120, 7", [0, 1, 120, 121]) == {1, 120}
    for wrong in ("9-3", "a", "", "1,,2", "-1"):
        with pytest.raises(UsageError):
            CaptureOptions(frames=wrong)
    with pytest.raises(UsageError, match="0 to 1"):
        choose_frames("5", [0, 1])


def test_what_is_missing_or_disagrees_is_named(filmed, tmp_path):
    take = Path(shutil.copytree(filmed.take.folder, tmp_path / "take"))
    shutil.rmtree(take / "frames" / "cam02")
    write_picture(take / "frames" / "cam03" / "0000.jpg", np.zeros((30, 40, 3), np.uint8))
    (take / "meshes" / "mesh-f0000.png").unlink()
    (take / "meshes" / "._mesh-f0001.obj").write_text("litter")
    inspected = inspect_take(find_take(take))
    messages = [failure.message for failure in inspected.failures({0})]
    for message, part in zip(messages, ("cam02", "is 40 x 30", "mesh-f0000.png"), strict=True):
        assert part in message
    assert len(inspected.take.frames[0].pictures) == 6
    (take / "cameras.json").unlink()
    with pytest.raises(CloseupError, match="no calibration"):
        inspect_take(find_take(take))


def test_a_stills_mask_may_be_smaller_and_hold_ones(tmp_path):
    (tmp_path / "masks").mkdir()
    write_picture(tmp_path / "a.JPG", np.zeros((40, 20, 3), np.uint8))
    write_picture(
        tmp_path / "masks" / "a.png", np.repeat(np.uint8([[0], [1]]), 10, 0).repeat(10, 1)
    )
    (still,) = list_stills(tmp_path)
    mask = read_still(still)[1]
    assert mask[20:].all() and not mask[:20].any()
