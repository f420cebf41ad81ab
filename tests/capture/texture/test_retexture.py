from dataclasses import replace

import numpy as np
import pytest

from closeup.capture.colour.table import Luts, tabulate
from closeup.capture.pipeline import finish_scene
from closeup.capture.texture.retexture import Retexturer
from closeup.geometry.bake import View, bake
from closeup.geometry.texels import map_texels
from closeup.imaging.filters import blur
from closeup.imaging.measure import psnr_y
from closeup.imaging.pictures import Picture, to_depth, to_float, to_uint8
from closeup.imaging.resample import bicubic
from closeup.options.capture import CaptureOptions


@pytest.fixture(scope="module")
def ideal(filmed):
    """The scene with frames in the true colours and a soft atlas, and the texels they see."""
    views = [View(to_uint8(filmed.true_picture(v.camera)), v.camera) for v in filmed.scene.views]
    soft = Picture(bicubic(blur(filmed.atlas, 4), 256, 256))
    scene = replace(filmed.scene, views=views, atlases=[soft])
    floats = [replace(view, picture=to_float(view.picture)) for view in views]
    texels = map_texels(scene.mesh, 512, 512)
    weight = bake(scene.mesh, floats, texels).weight
    return scene, weight > 0.5, (blur(weight, 3) == 0) & texels.covered


def finish(scene, **options):
    tables = Luts({view.camera.name: tabulate() for view in scene.views}, tabulate())
    return finish_scene(scene, tables, CaptureOptions(**options)).atlases


def test_back_projection_beats_the_papers_order(filmed, ideal):
    scene, seen, _ = ideal
    ours, paper = (
        psnr_y(finish(scene, method=m)[0].rgb, filmed.atlas, seen) for m in ("studio", "srat")
    )
    assert ours > paper + 0.3


def test_an_atlas_sharper_than_the_frames_keeps_its_detail(filmed, ideal):
    scene, seen, _ = ideal
    soft = [replace(view, picture=blur(view.picture, 1)) for view in scene.views]
    result = finish(replace(scene, views=soft, atlases=[Picture(filmed.atlas)]), scale=1)
    assert psnr_y(result[0].rgb, filmed.atlas, seen) > 40


def test_frames_a_pixel_off_are_aligned(filmed, ideal):
    scene, seen, _ = ideal
    cameras = [view.camera for view in scene.views]
    views = [
        View(view.picture, camera.cropped(1.5 * (-1) ** i, 1, camera.width, camera.height))
        for i, (view, camera) in enumerate(zip(scene.views, cameras, strict=True))
    ]
    off = replace(scene, views=views, atlases=[Picture(bicubic(blur(filmed.atlas, 2), 256, 256))])
    ours, paper = (
        psnr_y(finish(off, method=m)[0].rgb, filmed.atlas, seen) for m in ("studio", "srat")
    )
    assert ours > paper + 3


def test_unseen_texels_come_from_the_corrected_original(ideal):
    scene, _, unseen = ideal
    flat = replace(scene, atlases=[Picture(np.full((512, 512, 3), 100, np.uint8))])
    tables = Luts({view.camera.name: tabulate() for view in scene.views}, tabulate(lambda c: c / 2))
    result = finish_scene(flat, tables, CaptureOptions(scale=1)).atlases[0].rgb
    assert unseen.any() and (result[unseen] == 50).all()


def test_without_an_original_they_come_from_nearby_on_the_body(filmed, ideal):
    scene, _, unseen = ideal
    (result,) = Retexturer(scene.mesh, [filmed.atlas]).bake(scene.views)
    soles = unseen & (abs(np.arange(512)[:, None] - 230) < 20) & (np.arange(512) > 290)
    assert result[unseen].max(axis=1).min() > 0.02
    red, _, blue = np.median(result[soles], axis=0)
    assert red > blue  # from the yellow and white shoe, not from the navy sleeve beside it in UV


def test_pages_keep_their_own_size_depth_and_alpha(filmed, ideal):
    scene, seen, _ = ideal
    pages = (scene.mesh.uv_corners()[:, 0, 1] < 0.56).astype(np.int32)
    own = scene.atlases[0].rgb
    deep = Picture(to_depth(own[::2, ::2], np.uint16), np.full((128, 128), 30000, np.uint16))
    split = replace(scene, mesh=replace(scene.mesh, pages=pages), atlases=[Picture(own), deep])
    top, bottom = finish(split, scale=4, quality="fast")
    assert top.rgb.shape == (1024, 1024, 3) and top.rgb.dtype == np.uint8
    assert bottom.rgb.dtype == np.uint16 and (bottom.alpha == 30000).all()
    lower = seen & (np.arange(512)[:, None] > 260)
    assert psnr_y(bottom.rgb, filmed.atlas, lower) > psnr_y(
        bicubic(own, 512, 512), filmed.atlas, lower
    )


def test_frames_do_not_tint_an_atlas_that_is_beyond_doubt(filmed, ideal):
    scene, seen, _ = ideal
    scene = replace(scene, atlases=[Picture(filmed.atlas)])
    reddened = {v.camera.name: tabulate(lambda c: c + np.array([0.03, 0, 0])) for v in scene.views}

    def red_added(doubt):
        tables = Luts(reddened, tabulate(), blend_weight=doubt)
        result = finish_scene(scene, tables, CaptureOptions(scale=1)).atlases[0].rgb
        return 255 * (to_float(result) - to_float(filmed.atlas))[seen, 0].mean()

    assert abs(red_added(0)) < 1
    assert red_added(1) > 6
