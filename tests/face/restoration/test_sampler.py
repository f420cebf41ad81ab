import cv2
import numpy as np
import pytest

from closeup import FaceOptions, RestoreOptions, restore_picture
from closeup.face.crop import Window
from closeup.face.restoration.sampler import draw_portraits
from closeup.face.video.steady import SteadyRestorer
from closeup.imaging.measure import psnr, psnr_y
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import bicubic, resize


def draw(crop, count=1, **settings):
    return draw_portraits(to_float(crop), FaceOptions(**settings), count)


def sharpness(picture):
    return cv2.Laplacian(cv2.GaussianBlur(picture[64:192, 64:192], (0, 0), 0.8), cv2.CV_32F).std()


def test_the_faithful_estimate_beats_bicubic(sharp_crop, small_crop):
    truth = bicubic(sharp_crop, 256, 256)
    gain = psnr_y(draw(small_crop, fidelity=1)[0], truth) - psnr_y(
        bicubic(small_crop, 256, 256), truth
    )
    assert gain > 1.5


def test_candidates_differ_yet_match_the_input(small_crop):
    portraits, (faithful,) = draw(small_crop, 3), draw(small_crop, fidelity=1)
    assert psnr(portraits[0], portraits[2]) < 48
    for portrait in portraits:
        assert sharpness(portrait) > 1.05 * sharpness(faithful)
        assert psnr(cv2.GaussianBlur(resize(portrait, 48, 48), (3, 3), 0.6), small_crop) > 35
        assert portrait.mean(axis=(0, 1)) == pytest.approx(small_crop.mean(axis=(0, 1)), abs=1.5)


def test_the_seed_alone_decides_a_candidate(small_crop):
    first = draw(small_crop, 2, seed=3)[0]
    assert np.array_equal(first, draw(small_crop, 2, seed=3)[0])
    assert psnr(first, draw(small_crop, 4, seed=3)[0]) > 70
    assert not np.array_equal(first, draw(small_crop, 2, seed=4)[0])


def test_a_sharp_face_is_left_alone(astronaut):
    crop = astronaut[:280, 84:364]
    assert psnr(draw(crop)[0], crop) > 48


def test_black_and_white_stays_so(small_crop):
    assert not np.ptp(draw(small_crop[..., 1:2].repeat(3, axis=2))[0], axis=2).any()


def test_only_the_face_changes_and_depth_and_alpha_survive(astronaut):
    rgba = np.dstack([resize(astronaut, 128, 128), np.full((128, 128), 255, np.uint8)])
    rgba[100:, :, 3] = 0
    deep = rgba.astype(np.uint16) * 257
    result = restore_picture(deep, RestoreOptions(quality="fast", scale=2))
    plain = bicubic(deep[..., :3], 256, 256)
    assert result.rgb.dtype == np.uint16
    assert np.array_equal(result.rgb[130:], plain[130:])
    assert psnr(result.rgb[40:90, 90:135], plain[40:90, 90:135]) < 42
    assert not result.alpha[210:].any()


def test_a_noisy_still_face_flickers_less_in_a_video(small_crop):
    rng, options = np.random.default_rng(0), FaceOptions(quality="fast")
    frames = [
        to_uint8(to_float(small_crop) + rng.normal(0, 0.015, small_crop.shape)) for _ in range(6)
    ]
    steady = SteadyRestorer(options)
    together = [steady(frame, Window(0, 0, 48)) for frame in frames]
    apart = [draw(frame, quality="fast")[0] for frame in frames[-2:]]
    assert psnr(*together[-2:]) > psnr(*apart) + 5


@pytest.mark.parametrize("with_weight", [False, True])
def test_an_outside_restorer_is_aligned_run_and_blended_back(small_crop, tmp_path, with_weight):
    onnx = pytest.importorskip("onnx")
    ports = "float[1,3,512,512] x" + (", double w" if with_weight else "")
    negative = '<ir_version: 8, opset_import: ["": 17]>'
    negative += f"g ({ports}) => (float[1,3,512,512] y) {{y = Neg(x)}}"
    onnx.save(onnx.parser.parse_model(negative), tmp_path / "negative.onnx")
    options = RestoreOptions(aligned=True, restorer=tmp_path / "negative.onnx")
    middle = np.s_[70:130, 70:120]
    assert (
        psnr(
            255 - restore_picture(small_crop, options).rgb[middle],
            bicubic(small_crop, 192, 192)[middle],
        )
        > 35
    )
