"""The files in heic/ hold the gradient below, as libheif's encoder wrote it."""

import contextlib
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from closeup import CloseupError
from closeup.imaging.pictures import decode_picture, picture_size, read_picture, to_float

FOLDER = Path(__file__).with_name("heic")
Y, X = np.mgrid[:100, :150]
RGB = np.dstack([X * 1.5, Y * 2, 200 - X * 0.6 - Y * 0.8])


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("deep", RGB),
        ("alpha", RGB),
        ("tiled", RGB),
        ("turned5", RGB[:99, :149].swapaxes(0, 1)),
        ("turned6", np.rot90(RGB[:99, :149], -1)),
        ("linear", np.full_like(RGB, 123.6)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_gives_what_was_put_in(name, expected):
    picture = read_picture(FOLDER / f"{name}.heic")
    assert picture.rgb.shape == expected.shape
    assert picture_size(FOLDER / f"{name}.heic") == expected.shape[1::-1]
    assert np.abs(255 * to_float(picture.rgb) - expected).mean() < 1
    assert picture.rgb.dtype == (np.uint16 if name == "deep" else np.uint8)
    if name == "alpha":
        assert np.abs(picture.alpha - (X + Y)).mean() < 1
    else:
        assert picture.alpha is None


def test_a_truncated_file_is_refused(capfd):
    with pytest.raises(CloseupError, match="a: the picture is truncated"):
        decode_picture((FOLDER / "tiled.heic").read_bytes()[:-40], "a")
    assert capfd.readouterr().err == ""


def test_a_size_past_the_limit_is_refused_before_decoding():
    start, mark, rest = (FOLDER / "deep.heic").read_bytes().partition(b"ispe\0\0\0\0")
    with pytest.raises(CloseupError, match="megapixels"):
        decode_picture(start + mark + 2 * (20_000).to_bytes(4) + rest[8:], "a")


@given(st.sampled_from(["alpha", "tiled", "turned6"]), st.integers(0, 10**6), st.binary(max_size=3))
def test_damage_gives_a_picture_or_our_error(name, place, junk):
    content = (FOLDER / f"{name}.heic").read_bytes()
    place %= len(content)
    with contextlib.suppress(CloseupError):
        damaged = content[:place] + junk + content[place + len(junk) :]
        assert decode_picture(damaged, "a").rgb.shape[2] == 3
