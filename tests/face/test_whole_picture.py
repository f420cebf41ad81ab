from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from closeup import Picture, RestoreOptions, UsageError, restore_files, restore_picture
from closeup.face.crop import Window
from closeup.face.detection.locate import Target
from closeup.face.restoration.paste import Insert, paste_portrait
from closeup.face.video import restore as video
from closeup.face.whole_picture import restore_photo
from closeup.formats.video import Frame
from closeup.imaging.filters import blur, grey
from closeup.imaging.measure import psnr, psnr_y
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import bicubic
from closeup.superres.enhance import enhance_picture

FAST = RestoreOptions(quality="fast")


def noisy(rgb, sigma, seed=0):
    return to_uint8(to_float(rgb) + np.random.default_rng(seed).normal(0, sigma / 255, rgb.shape))


def grain(rgb):
    luma = 255 * grey(to_float(rgb))
    return (luma - blur(luma, 2)).std()


@pytest.mark.parametrize(("quality", "gain"), [("fast", 0.4), ("standard", 0.9)])
def test_outside_the_faces_noise_and_jpeg_go(astronaut, quality, gain):
    truth = astronaut[256:, :256]
    saved = cv2.imencode(".jpg", noisy(bicubic(truth, 128, 128), 5)[..., ::-1], [1, 70])[1]
    small = cv2.imdecode(saved, cv2.IMREAD_COLOR_RGB)
    large = restore_picture(small, RestoreOptions(scale=2, quality=quality)).rgb
    assert psnr_y(large, truth) > psnr_y(bicubic(small, 256, 256), truth) + gain


@settings(max_examples=8)
@given(st.floats(1, 16), st.booleans(), st.booleans(), st.sampled_from([np.uint8, np.uint16]))
def test_any_scale_keeps_depth_grey_and_alpha(small_crop, scale, is_grey, clear, depth):
    rgb = small_crop[:45, :, [1, 1, 1] if is_grey else [0, 1, 2]] * depth(
        np.iinfo(depth).max // 255
    )
    alpha = (
        np.full(rgb.shape[:2], np.iinfo(depth).max, depth) * (np.arange(48) > 5) if clear else None
    )
    options = replace(FAST, scale=scale, box=(13, 10, 22, 27))
    large = restore_picture(Picture(rgb, alpha, is_grey), options)
    assert (large.rgb.shape, large.rgb.dtype) == ((round(45 * scale), round(48 * scale), 3), depth)
    assert psnr(bicubic(large.rgb, 48, 45)[:, 8:], rgb[:, 8:]) > 28
    assert large.grey == is_grey == (not np.ptp(large.rgb, axis=2).any())
    assert (large.alpha is None) if not clear else not large.alpha[:, 0].any()
    assert depth == np.uint8 or len(np.unique(large.rgb)) > 1000


def test_what_clear_pixels_hide_does_not_leak(small_crop):
    alpha = np.full((48, 48), 255, np.uint8) * (np.arange(48) > 11)
    dark, light = (np.where(alpha[..., None] > 0, small_crop, np.uint8(v)) for v in (0, 255))
    results = [restore_picture(Picture(rgb, alpha), FAST).rgb for rgb in (dark, light)]
    np.testing.assert_array_equal(*results)


def test_a_defocused_face_is_left_so_unless_all_is_soft_or_it_is_pointed_at(astronaut):
    sharp = bicubic(astronaut[:320, 64:384], 96, 96)
    both, size = np.hstack([sharp, blur(sharp, 1.3)]), (384, 192)
    large, restored, defocused = restore_photo(Picture(both), size, FAST, "")
    assert (restored, defocused) == (1, 1)
    plain = enhance_picture(Picture(both), size, FAST, thorough=False).rgb
    np.testing.assert_array_equal(large.rgb[:, 192:], plain[:, 192:])
    assert psnr(large.rgb[40:110, 70:125], plain[40:110, 70:125]) < 40
    assert restore_photo(Picture(blur(both, 1.3)[:, :96]), (96, 96), FAST, "")[1:] == (1, 0)
    assert restore_photo(Picture(both), size, replace(FAST, faces=(0, 1)), "")[1:] == (2, 0)


@pytest.mark.parametrize(("around", "inside"), [(3, 0), (0, 3)])
def test_skin_takes_the_grain_around_it_and_features_stay(around, inside):
    flat, box = np.full((128, 128, 3), 128, np.uint8), (14, 14, 36, 36)
    portrait = noisy(flat, inside, 1)
    portrait[40:44, 50:78] = 40
    canvas = Picture(noisy(flat, around))
    insert = Insert(Target(0, box, 1, Window(0, 0, 64)), portrait, 0.5, 1)
    paste_portrait(canvas, noisy(flat[:64, :64], 6), insert)
    assert grain(canvas.rgb[60:90, 50:78]) == pytest.approx(grain(canvas.rgb[:14]), abs=0.4)
    assert canvas.rgb[41:43, 54:74].mean() == pytest.approx(40, abs=4)


@settings(max_examples=15)
@given(st.floats(2, 9), st.integers(-10, 30), st.integers(-10, 30))
def test_a_portrait_lands_within_a_tenth_of_a_pixel(scale, left, top):
    """Rounding its place to whole pixels would make a face shake in video."""
    size, window = round(64 * scale), Window(left, top, 40)
    spot = np.exp(-np.sum(np.square(np.indices((256, 256)) - 127.5), axis=0) / 300)
    canvas = Picture(np.zeros((size, size, 3), np.uint16))
    insert = Insert(
        Target(0, (left + 8, top + 8, 24, 24), 1, window), to_uint8(np.dstack([spot] * 3)), 0.5, 1
    )
    paste_portrait(canvas, np.zeros((64, 64, 3), np.uint8), insert)
    weights = canvas.rgb[..., 0] / canvas.rgb[..., 0].sum()
    centre = (np.indices(weights.shape) * weights).sum(axis=(1, 2)) + 0.5
    assert centre == pytest.approx(np.array([top + 20, left + 20]) * size / 64, abs=0.1)


def test_a_noisy_still_face_flickers_less_in_a_video(small_crop):
    options, frames = replace(FAST, aligned=True), [noisy(small_crop, 4, seed) for seed in range(6)]
    clip = [Frame(number / 25, rgb) for number, rgb in enumerate(frames)]
    together = [frame.rgb for frame, *_ in video.restore_frames(clip, (192, 192), options, "")]
    apart = [restore_picture(rgb, options).rgb for rgb in frames[-2:]]
    assert psnr(*together[-2:]) > psnr(*apart) + 5


def test_a_face_fades_in_and_out_but_not_when_its_track_only_restarts(astronaut, monkeypatch):
    rgb = bicubic(astronaut[:256, 96:352], 64, 64)
    (first,) = video.Tracker(FAST).step(rgb)
    script = iter([[]] + [[first]] * 5 + [[replace(first)]] * 5 + [[]])
    strengths = []

    def compose(photo, size, inserts, *_):
        strengths.append(sum(insert.strength for insert in inserts))
        return photo

    monkeypatch.setattr(video.Tracker, "step", lambda *_: next(script))
    monkeypatch.setattr(video, "restorer_for", lambda _: lambda crop, _: [to_uint8(crop.enlarged)])
    monkeypatch.setattr(video, "compose", compose)
    list(video.restore_frames([Frame(0, rgb)] * 12, (64, 64), FAST, ""))
    assert 4 * np.array(strengths) == pytest.approx([0, 1, 2, 3, 4, 4, 4, 4, 3, 2, 1, 0])


def test_candidates_are_refused_for_a_video(tmp_path):
    (tmp_path / "a.mp4").write_bytes(b"never read")
    with pytest.raises(UsageError, match="--samples would do nothing"):
        restore_files(tmp_path / "a.mp4", tmp_path / "out", RestoreOptions(samples=4))
