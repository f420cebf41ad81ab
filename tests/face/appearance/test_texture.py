import numpy as np
import pytest

from closeup.face.appearance.atlas import atlas_layout
from closeup.face.appearance.lighting import shading
from closeup.face.appearance.texture import HeadView, texture_head
from closeup.face.appearance.wrinkles import add_detail
from closeup.face.morphable.model import Part, load_head_model
from closeup.face.morphable.pose import HeadFit, rotation
from closeup.geometry.distance import surface_distances
from closeup.geometry.rasterise import rasterise
from closeup.geometry.render import look_up

MODEL = load_head_model()
MESH = MODEL.mesh(MODEL.mean)
SKIN, GREEN = np.array([0.7, 0.5, 0.4]), (0, 1, 0)


def view(yaw, colours, shift=0):
    """The head before a green wall, and a fit that is `shift` pixels off, with no mask."""
    fit = HeadFit(np.zeros(60), np.zeros(52), rotation(yaw), 800.0, np.array([128.0, 128.0]))
    raster = rasterise(MESH, fit.camera(256, 256))
    picture = raster.interpolate(colours, MESH.triangles)
    picture[~raster.covered] = GREEN
    return HeadView(np.roll(picture, shift, axis=1), fit, np.ones((256, 256), bool))


def skin_texels(atlas):
    layout = atlas_layout(MODEL, 512)
    return atlas[: layout.strip][layout.texels.covered[: layout.strip]]


@pytest.mark.parametrize("yaw", [0, 40, -85])
def test_every_texel_is_filled_and_none_with_the_background(yaw):
    texture = texture_head(
        MODEL, [view(yaw, np.tile(SKIN, (len(MODEL.mean), 1)), 3)], np.zeros(8), 512
    )
    colours = skin_texels(texture.colour)
    assert colours.min(axis=0)[0] > 0.25
    assert np.mean(colours[:, 1] > colours[:, 0]) < 0.001
    assert 0.15 < skin_texels(texture.seen).mean() < 0.7


def test_a_collar_of_nearly_the_skins_colour_stays_off_the_neck():
    collar = (MODEL.mean[:, 1] < -0.09)[:, None]
    texture = texture_head(
        MODEL, [view(0, np.where(collar, (0.6, 0.5, 0.3), SKIN))], np.zeros(8), 512
    )
    red, green, _ = skin_texels(texture.colour).T
    assert (green / red).max() < 0.77


def test_the_hidden_cheek_mirrors_the_seen_one():
    mole = np.linalg.norm(np.abs(MODEL.mean) - (0.058, 0.01, 0.07), axis=1) < 0.014
    texture = texture_head(
        MODEL, [view(70, np.where(mole[:, None], 0.5, 1) * SKIN)], np.zeros(8), 512
    )
    dark = (texture.colour[150:350, :, 0] < 0.4) & (texture.colour[150:350, :, 0] > 0.3)
    assert texture.seen[:400, 300:].max() < 0.1
    assert dark[:, 300:420].sum() == pytest.approx(dark[:, 92:212].sum(), rel=0.2)
    assert dark[:, 300:420].sum() > 100


def test_teeth_take_the_pictures_colour_up_to_the_lips_and_the_tongue_does_not():
    expression = 0.5 * (np.array(MODEL.expression_names) == "jawOpen")
    fit = HeadFit(np.zeros(60), expression, np.eye(3), 1600.0, np.array([256.0, 256.0]))
    mesh = MODEL.mesh(MODEL.points(fit.identity, expression))
    raster = rasterise(mesh, fit.camera(512, 512))
    part = np.where(raster.covered, MODEL.parts[raster.triangle], Part.SKIN)
    picture = np.where((part == Part.SKIN)[..., None], SKIN, GREEN).astype(np.float32)
    shown = HeadView(picture, fit, np.ones((512, 512), bool))
    drawn = look_up(mesh, texture_head(MODEL, [shown], np.zeros(8), 1024).colour, raster)
    green = drawn[..., 1] > drawn[..., 0]
    assert green[part == Part.TEETH].mean() > 0.85
    assert green[part == Part.TONGUE].mean() < 0.02


def test_the_albedo_has_the_light_taken_out():
    light = np.array([0.45, 0, 0, 0, 0, 0, 0, 0])
    texture = texture_head(
        MODEL, [view(0, shading(MESH.normals, light)[:, None] * SKIN)], light, 512
    )
    cheeks = np.s_[230:270, [190, 322], 0]
    assert np.ptp(texture.colour[cheeks].mean(axis=0)) > 0.25
    assert np.ptp(texture.albedo[cheeks].mean(axis=0)) < 0.05


def test_a_dark_line_on_the_forehead_becomes_a_shallow_groove():
    albedo = np.full((512, 512, 3), 0.6, np.float32)
    albedo[125:128, 220:292] = 0.4
    detail = add_detail(MODEL, MESH, albedo)
    assert -0.001 < detail.displacement[126, 256] < -0.0002
    assert detail.normal_map[123, 256, 1] < 0.48 < 0.52 < detail.normal_map[129, 256, 1]
    assert len(detail.mesh.triangles) == 4 * len(MESH.triangles)
    assert surface_distances(detail.mesh.vertices, MESH).max() < 0.003
