"""Every public function gives the right answer, or our error, whatever array it is handed."""

import contextlib
from typing import Any, get_type_hints

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from skimage import data

import closeup
from closeup import CaptureOptions, CloseupError, Picture, UpscaleOptions, UsageError
from closeup.capture.colour.table import tabulate
from closeup.imaging.pictures import as_picture, to_float

RGB = data.astronaut()[40:200:8, 140:332:8]
NEGATIVE = tabulate(lambda colours: 1 - colours)
FAST = closeup.CommonOptions(quality="fast")
TYPES = {"u1": 1, "u2": 257, ">u2": 257, "f2": 1 / 255, "f4": 1 / 255, "f8": 1 / 255}
LAYOUTS = [np.asarray, np.asfortranarray, lambda a: a[::-1].copy()[::-1], np.ma.array]


@st.composite
def arrays(draw):
    """An array as a caller may hold it, with the colours and the alpha that it means."""
    kind, channels = draw(st.sampled_from(list(TYPES))), draw(st.integers(0, 4))
    rgb = RGB if channels > 2 else RGB[..., [1, 1, 1]]
    alpha = np.full(RGB.shape[:2], 200) if channels in (2, 4) else None
    layers = np.dstack([rgb[..., : 3 if channels > 2 else 1], *([] if alpha is None else [alpha])])
    pixels = ((layers if channels else layers[..., 0]) * float(TYPES[kind])).astype(kind)
    pixels = draw(st.sampled_from(LAYOUTS))(pixels)
    pixels.flags.writeable = False
    return pixels, rgb, alpha


def levels(pixels):
    return 255 * to_float(pixels)


@given(arrays(), st.booleans())
def test_enlarging_does_not_depend_on_the_type(given, wrapped):
    pixels, rgb, alpha = given
    large = closeup.upscale_picture(Picture(pixels) if wrapped else pixels, options=FAST)
    expected = closeup.upscale_picture(Picture(rgb), options=FAST)
    np.testing.assert_allclose(levels(large.rgb), expected.rgb, atol=1)
    assert large.alpha is None if alpha is None else np.allclose(levels(large.alpha), 200)


@settings(max_examples=60)
@given(arrays())
def test_a_table_changes_colours_and_keeps_alpha(given):
    pixels, rgb, alpha = given
    graded = closeup.apply_table(NEGATIVE, pixels)
    np.testing.assert_allclose(levels(graded[..., :3]), 255 - rgb, atol=0.6)
    assert graded.shape[2] == 3 if alpha is None else np.allclose(levels(graded[..., 3]), 200, 0.01)


@given(arrays())
def test_comparing_and_writing_see_the_same_picture(tmp_path_factory, given):
    pixels, rgb, _ = given
    assert closeup.compare_pictures(pixels, rgb).psnr == np.inf
    assert closeup.compare_pictures(pixels, 255 - rgb).psnr < 15
    closeup.write_picture(path := tmp_path_factory.getbasetemp() / "call.png", pixels)
    np.testing.assert_allclose(levels(closeup.read_picture(path).rgb), rgb, atol=0.01)


@given(arrays(), st.sampled_from([True, 1, 255, 0.9]))
def test_a_still_is_cut_by_a_mask_of_any_type(given, inside):
    pixels, rgb, _ = given
    mask = np.pad(np.full((20, 20), inside), ((0, 0), (0, 4)))
    np.testing.assert_allclose(
        255 * closeup.make_shot("a", pixels, mask).rgb, rgb[:, :20], atol=0.01
    )


CALLS = {
    "upscale_picture": closeup.upscale_picture,
    "apply_table": lambda pixels: closeup.apply_table(NEGATIVE, pixels),
    "compare_pictures": lambda pixels: closeup.compare_pictures(RGB, pixels),
    "make_shot": lambda pixels: closeup.make_shot("a", pixels, RGB[..., 0] > 0),
    "match_colour": lambda pixels: closeup.match_colour([pixels], [RGB]),
    "find_faces": closeup.find_faces,
    "reconstruct_faces": closeup.reconstruct_faces,
    "reconstruct_person": lambda pixels: closeup.reconstruct_person([pixels]),
    "restore_picture": closeup.restore_picture,
}
UNKNOWABLE = {
    "floats to 255": RGB.astype(float),
    "floats from -1": RGB / 127.5 - 1,
    "NaN": np.where(RGB > 200, np.nan, 0.5),
    "int64": RGB.astype(int),
    "text": RGB.astype(str),
    "channels first": RGB.transpose(2, 0, 1),
    "empty": RGB[:, :0, 0],
    "floats to 255 in a record": Picture(RGB.astype(float)),
    "alpha of another size": Picture(RGB, RGB[1:, :, 0]),
    "a file's name": "photo.jpg",
    "nothing": None,
}


@pytest.mark.parametrize("call", CALLS)
def test_what_cannot_be_understood_is_refused(call):
    for name, pixels in UNKNOWABLE.items():
        with contextlib.suppress(CloseupError):
            CALLS[call](pixels)
            pytest.fail(f"{call} took {name}")


def test_the_scale_may_come_from_the_options():
    def width(*scale, **settings):
        options = UpscaleOptions(quality="fast", **settings)
        return closeup.upscale_picture(RGB, *scale, options=options).rgb.shape[1]

    assert (width(), width(4), width(scale=4), width(4, scale=4)) == (48, 96, 96, 96)
    with pytest.raises(UsageError, match="--scale would do nothing"):
        width(2, scale=4)
    with pytest.raises(UsageError, match="--tune would do nothing"):
        width(tune="fast")


def test_an_overshoot_is_clipped():
    np.testing.assert_array_equal(as_picture(np.array([[-0.1, 1.2]])).rgb[0, :, 0], [0, 255])


FUNCTIONS = [name for name in closeup.__all__ if name.islower() and name != "show_progress"]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_function_checks_every_argument(name):
    function = getattr(closeup, name)
    for argument, hint in get_type_hints(function).items():
        if argument != "return" and hint is not Any:
            with pytest.raises(UsageError, match=f"{name}: {argument} is of type object; give"):
                function(**{argument: object()})


@pytest.mark.parametrize(
    ("call", "flag"),
    [
        (lambda: closeup.find_faces(RGB, closeup.FaceOptions(aligned=True)), "aligned"),
        (lambda: closeup.reconstruct_faces(RGB, closeup.FaceOptions(cluster="a")), "cluster"),
        (lambda: closeup.reconstruct_faces(RGB, closeup.FaceOptions(list=True)), "list"),
        (lambda: closeup.track_faces("a", closeup.FaceOptions(same_person=True)), "same-person"),
        (lambda: closeup.demo("a", closeup.FaceOptions(seed=1)), "seed"),
        (lambda: closeup.compare("a.obj", "b.obj", resize=True), "resize"),
        (lambda: closeup.capture_take("a", "b", CaptureOptions(scale=1, tune="full")), "tune"),
    ],
)
def test_an_option_that_would_be_ignored_is_refused(call, flag):
    with pytest.raises(UsageError, match=f"--{flag} would do nothing"):
        call()


def test_quality_decides_how_many_pictures_teach_the_table():
    def table(pictures, quality):
        options = closeup.MatchOptions(quality=quality)
        return closeup.match_colour(pictures, [RGB], options).table

    pictures = [RGB // 2, RGB] * 4
    np.testing.assert_array_equal(table(pictures, "fast"), table(pictures[::2], "fast"))
    assert np.abs(table(pictures, "fast") - table(pictures, "standard")).max() > 0.02


def test_a_file_that_cannot_be_written_is_our_error(tmp_path):
    with pytest.raises(CloseupError, match="No such file"):
        closeup.write_picture(tmp_path / "missing/a.png", RGB)
