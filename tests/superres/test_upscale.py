import numpy as np
import pytest
from skimage import data

from closeup import CloseupError, Picture, upscale_picture
from closeup.geometry.mesh import Mesh
from closeup.imaging import sparse_tiles
from closeup.imaging.measure import psnr_y
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import bicubic
from closeup.options.common import CommonOptions
from closeup.superres.tune import choose_patches, halved, tune_last_layer
from closeup.superres.upscale import island_mask, require_scale, upscale_pixels

PHOTO = data.astronaut()
SHARP = PHOTO[40:168, 160:288]
SMALL = bicubic(SHARP, 64, 64)
DISC = np.hypot(*(np.mgrid[:64, :64] - 30)) < 17


@pytest.mark.parametrize("scale", [2, 4])
def test_each_quality_beats_bicubic_and_the_one_below(scale):
    small = bicubic(SHARP, 128 // scale, 128 // scale)
    results = [bicubic(small, 128, 128)] + [
        upscale_pixels(small, scale, CommonOptions(quality=quality))
        for quality in ("fast", "standard", "best")
    ]
    scores = [psnr_y(result, SHARP) for result in results]
    assert scores == sorted(scores) and scores[2] > scores[0] + 0.8


@pytest.mark.parametrize("quality", ["standard", "best"])
def test_tiled_equals_untiled(monkeypatch, quality):
    picture, options = to_float(PHOTO[100:143, 200:277]), CommonOptions(quality=quality)
    whole = upscale_pixels(picture, 2, options)
    monkeypatch.setattr(sparse_tiles, "TILE", 16)
    np.testing.assert_allclose(upscale_pixels(picture, 2, options), whole, atol=1e-5)


def test_flat_and_empty_parts_are_skipped_and_stay_exact():
    flat = np.full((320, 320, 3), (9, 200, 77), np.uint8)
    flat[:64, :64], flat[256:, 256:] = SMALL, SMALL
    wanted = np.ones((320, 320), bool)
    wanted[200:] = False
    (tile,) = sparse_tiles.tiles_with_detail(flat, wanted, 12)
    assert tile.core[0].stop <= 96
    assert (upscale_pixels(flat)[156:480] == (9, 200, 77)).all()


@pytest.mark.parametrize("scale", [2, 4])
def test_the_gutter_never_leaks_in_and_its_far_side_stays(scale):
    magenta, black = (
        upscale_pixels(np.where(DISC[..., None], SMALL, np.uint8(gutter)), scale, covered=DISC)
        for gutter in ((255, 0, 255), 0)
    )
    read = (np.hypot(*(np.mgrid[:64, :64] - 30)) < 19).repeat(scale, 0).repeat(scale, 1)
    np.testing.assert_array_equal(magenta[read], black[read])
    assert magenta[-1, -1].tolist() == [255, 0, 255]


def test_alpha_depth_and_greyness_survive():
    deep = Picture(SMALL[..., [1, 1, 1]] * np.uint16(257), DISC * np.uint16(65535), grey=True)
    large = upscale_picture(deep)
    assert large.grey and large.rgb.dtype == large.alpha.dtype == np.uint16
    assert (large.alpha[60, 60], large.alpha[0, 0]) == (65535, 0) and (large.rgb % 257).any()
    shallow = upscale_picture(Picture(to_uint8(deep.rgb), to_uint8(deep.alpha)))
    np.testing.assert_allclose(to_float(large.rgb), to_float(shallow.rgb), atol=2 / 255)


@pytest.mark.parametrize("shape", [(1, 1), (2, 7), (33, 5)])
def test_any_size(shape):
    assert upscale_pixels(SHARP[: shape[0], : shape[1]], 4).shape == (4 * shape[0], 4 * shape[1], 3)


def test_limit():
    with pytest.raises(CloseupError, match="smaller --scale"):
        require_scale(8192, 8192, 4)


def test_an_island_smaller_than_a_texel_counts():
    uvs = np.array([[0.51, 0.76], [0.52, 0.76], [0.51, 0.77]])
    mesh = Mesh(np.eye(3), np.int32([[0, 1, 2]]), uvs, np.int32([[0, 1, 2]]))
    assert np.argwhere(island_mask(mesh, 8, 8)).tolist() == [[1, 4]]


@pytest.mark.parametrize("quality", ["fast", "standard"])
def test_tuning_learns_a_cameras_blur(tmp_path, quality):
    options = CommonOptions(quality=quality)
    tuning = tune_last_layer(choose_patches([halved(PHOTO, blur=1.5)]), tmp_path, options)
    unseen = halved(data.coffee()[100:228, 200:328], blur=1.5)
    before, after = (
        psnr_y(upscale_pixels(unseen.small, 2, options, weights=weights), unseen.large)
        for weights in (None, tuning.weights)
    )
    assert tuning.gain_db > 1 and after > before + 1


def test_tuning_that_does_not_win_is_dropped(tmp_path):
    patches = choose_patches([halved(PHOTO, blur=1.5)])
    patches.small[::4] = choose_patches([halved(PHOTO)]).small[::4]  # The held-out ones are sharp.
    tuning = tune_last_layer(patches, tmp_path, CommonOptions())
    assert tuning.weights is None and tuning.gain_db < 0 and not list(tmp_path.iterdir())
    assert tune_last_layer(choose_patches([]), tmp_path, CommonOptions()).weights is None
