import cv2
import numpy as np
import pytest

from closeup.face.appearance.albedo_prior import from_log, load_albedo_prior
from closeup.face.appearance.atlas import COARSE, atlas_layout, resized
from closeup.face.appearance.eyes import IRIS_RADIUS
from closeup.face.appearance.parsing import Parsing, Region
from closeup.face.appearance.texture import texture_head
from closeup.face.appearance.views import HeadView
from closeup.face.morphable.model import Part, load_head_model
from closeup.face.morphable.pose import HeadFit, rotation
from closeup.geometry.rasterise import rasterise
from closeup.geometry.render import look_up

MODEL, PRIOR = load_head_model(), load_albedo_prior()
LAYOUT, REGIONS, (X, Y, Z) = atlas_layout(MODEL), MODEL.regions, MODEL.mean.T
SKIN, DARK_SKIN, HAIR = np.array([[0.7, 0.54, 0.46], [0.3, 0.22, 0.18], [0.3, 0.2, 0.1]])
GREEN, BLUE, BROWN = np.array([[0, 1, 0], [0.35, 0.45, 0.58], [0.25, 0.14, 0.08]])
CHEEKS = (LAYOUT.bare * LAYOUT.face * (1 - LAYOUT.scalp) > 0.9) & LAYOUT.skin
LEFT = np.arange(COARSE) >= COARSE // 2


def shot(yaw=0, size=384, **weights):
    expression = np.array([weights.get(name, 0) for name in MODEL.expression_names])
    fit = HeadFit(np.zeros(60), expression, rotation(yaw), 3.2 * size, np.full(2, size / 2))
    mesh = MODEL.mesh(MODEL.points(fit.identity, expression))
    raster = rasterise(mesh, fit.camera(size, size))
    part = np.where(raster.covered, MODEL.parts[raster.triangle].astype(int), -1)
    radius = np.linalg.norm(raster.interpolate(REGIONS.eye_coordinates, mesh.triangles), axis=2)
    return fit, mesh, raster, part, radius / IRIS_RADIUS


def view(
    yaw=0, skin=SKIN, factor=1, locks=HAIR, iris=BROWN, inside=0.8, shift=0, sharpness=1, **weights
):
    """A head before a green wall, `shift` pixels off its fit. `factor` is one for each vertex."""
    fit, mesh, raster, part, radius = shot(yaw, **weights)
    hair = (MODEL.scalp > 0.5)[:, None]
    colours = np.where(hair, locks, skin) * np.reshape(factor, (-1, 1))
    picture = raster.interpolate(colours, mesh.triangles)
    picture[part > Part.SKIN] = inside
    picture[(part == Part.EYE) & (radius < 1)] = iris
    picture[part < 0] = GREEN
    kinds = np.zeros((len(Region), 128, 128), np.float32)
    surfaces = resized(raster.interpolate(np.hstack([~hair, hair]), mesh.triangles), 128)
    kinds[[Region.SKIN, Region.HAIR]] = cv2.split(surfaces)
    return HeadView(np.roll(picture, shift, axis=1), fit, Parsing(kinds), sharpness)


def textured(*views):
    return texture_head(MODEL, PRIOR, views, 512)


def drawn(atlas, **weights):
    _, mesh, raster, part, radius = shot(size=512, **weights)
    return look_up(mesh, atlas, raster), part, radius


def level(atlas, where):
    return np.median(resized(atlas, COARSE)[where].mean(axis=1))


def greenish(colours):
    return colours[..., 1] > 1.05 * colours[..., 0]


@pytest.mark.parametrize("yaw", [0, 40, -85])
def test_every_texel_is_filled_and_none_with_the_background(yaw):
    texture = textured(view(yaw, shift=3))
    for atlas in (texture.albedo, texture.colour):
        assert resized(atlas, COARSE)[LAYOUT.skin & (LAYOUT.lid_distance > 0.004), 0].min() > 0.1
        assert greenish(atlas).mean() < 0.001
    assert 0.1 < resized(texture.seen, COARSE)[LAYOUT.skin].mean() < 0.7
    assert level(texture.albedo, CHEEKS) == pytest.approx(SKIN.mean(), rel=0.08)


def test_what_is_not_the_head_stays_off_it_and_is_marked_as_guessed():
    plain, covered = view(), view()
    covered.picture[200:260, 120:200] = GREEN
    covered.parsing.probabilities[:, 66:87, 40:67] = 0
    texture = textured(covered)
    assert not greenish(texture.colour).any()
    hidden = (textured(plain).seen > 0.9) & (texture.seen < 0.1)
    assert hidden.mean() > 0.02


def test_a_collar_of_nearly_the_skins_colour_stays_off_the_neck_which_matches_the_face():
    collar = (Y < -0.09)[:, None]
    albedo = textured(view(skin=np.where(collar, (0.45, 0.4, 0.25), SKIN))).albedo
    neck = resized(albedo, COARSE)[(LAYOUT.neck > 0.9) & (LAYOUT.scalp == 0) & LAYOUT.skin]
    assert np.quantile(neck, [0.05, 0.95], axis=0) == pytest.approx(np.tile(SKIN, (2, 1)), rel=0.15)


def test_the_hidden_cheek_mirrors_the_seen_one():
    place = MODEL.mean[np.linalg.norm(MODEL.mean - (-0.055, 0.01, 0.08), axis=1).argmin()]
    mole = np.linalg.norm(MODEL.mean - place, axis=1) < 0.001
    texture = textured(view(70, factor=np.where(mole, 0.3, 1)))
    darkening = resized(texture.albedo / textured(view(70)).albedo, COARSE)[..., 0]
    assert texture.seen[:400, 300:].max() < 0.1
    assert darkening[CHEEKS & LEFT].min() < 0.9
    assert darkening[CHEEKS & ~LEFT].min() < 0.9


@pytest.mark.parametrize("seed", range(4))
def test_sun_and_shadow_leave_the_albedo_and_stay_in_the_colour(seed):
    rng = np.random.default_rng(seed)
    sun = rng.normal((rng.choice([-0.7, 0.7]), 0.5, 0.5), 0.2)
    light = 0.5 + 0.5 * np.maximum(MODEL.mesh(MODEL.mean).normals @ sun / np.linalg.norm(sun), 0)
    light *= np.where(
        Y + rng.normal(0, 0.3) * X > rng.uniform(0.01, 0.07), 0.6, 1
    )  # a cap's shadow
    even, sunny = textured(view()), textured(view(factor=light))

    def unevenness(atlas, reference):
        return np.log(resized(atlas / reference, COARSE)[CHEEKS, 1]).std()

    assert unevenness(sunny.colour, even.colour) > 0.15
    assert unevenness(sunny.albedo, even.albedo) < 0.05


def test_coloured_light_is_taken_out_and_grey_stays_grey():
    blue = view(skin=SKIN * (0.7, 0.9, 1.2))
    red, green, rest = np.median(resized(textured(blue).albedo, COARSE)[CHEEKS], axis=0)
    assert red > green > rest
    blue.picture[:] = blue.picture.mean(axis=2, keepdims=True)
    texture = textured(blue)
    assert np.ptp(texture.albedo, axis=2).max() < 0.005
    assert np.ptp(texture.colour, axis=2).max() < 0.005


def test_a_beard_stays():
    beard = (LAYOUT.beard * LAYOUT.face > 0.95) & (LAYOUT.neck == 0) & LAYOUT.skin
    albedo = textured(view(factor=1 - 0.7 * REGIONS.beard)).albedo
    assert level(albedo, beard) < 0.6 * level(albedo, CHEEKS)


def test_hair_goes_round_the_back_in_its_own_colour_and_a_bald_head_stays_bald():
    back = (LAYOUT.scalp > 0.99) & LAYOUT.skin & (np.abs(np.arange(COARSE) - 128) > 105)
    texture = textured(view())
    assert np.median(resized(texture.albedo, COARSE)[back], axis=0) == pytest.approx(HAIR, abs=0.04)
    assert texture.roughness[back].min() > texture.roughness[LAYOUT.lips > 0.9].max()
    bald = view(locks=SKIN)
    kinds = bald.parsing.probabilities
    kinds[Region.SKIN], kinds[Region.HAIR] = kinds.sum(axis=0), 0
    assert level(textured(bald).albedo, back) == pytest.approx(SKIN.mean(), rel=0.1)


def test_eye_whites_do_not_depend_on_the_skin_or_on_what_the_picture_shows():
    whites = []
    for shown in (view(), view(skin=DARK_SKIN, inside=0.2), view(eyeBlinkLeft=1, eyeBlinkRight=1)):
        picture, part, radius = drawn(textured(shown).albedo)
        whites.append(np.median(picture[(part == Part.EYE) & (radius > 1.1)]))
        assert picture[(part == Part.EYE) & (radius < 0.9)].max() < 0.45
    assert min(whites) > max(0.99 * max(whites), 140 / 255)


@pytest.mark.parametrize(
    ("iris", "sharpness", "blue"),
    [(BLUE, 1, True), (BROWN, 1, False), (0.3 * BLUE, 1, False), (BLUE, 0.15, False)],
)
def test_an_iris_is_blue_only_where_the_pixels_say_so(iris, sharpness, blue):
    picture, part, radius = drawn(textured(view(iris=iris, sharpness=sharpness)).albedo)
    colour = picture[(part == Part.EYE) & (radius > 0.55) & (radius < 0.8)].mean(axis=0)
    assert colour[2] > 1.2 * colour[0] if blue else colour[0] > 1.5 * colour[2]


@pytest.mark.parametrize("shift", [-2, 2])
def test_eyes_and_teeth_stain_no_lid_or_lip_when_the_fit_is_off(shift):
    shown = view(inside=GREEN, iris=GREEN, jawOpen=0.4)
    shown.picture[:] = np.roll(shown.picture, shift, axis=0)
    albedo = textured(shown).albedo
    for weights in ({}, {"eyeBlinkLeft": 1, "eyeBlinkRight": 1, "jawOpen": 1}):
        picture, part, _ = drawn(albedo, **weights)
        assert not greenish(picture[(part >= 0) & (part != Part.EYE)]).any()
    lids = (LAYOUT.upper_lids > 0.5) & (LAYOUT.lid_distance > 0.004)
    assert level(albedo, lids) > 0.7 * level(albedo, CHEEKS)


def test_an_open_mouth_has_light_teeth_and_a_tongue_that_fades_into_the_dark():
    picture, part, _ = drawn(textured(view()).albedo, jawOpen=0.8)
    tongue = picture[part == Part.TONGUE]
    assert np.median(picture[part == Part.TEETH]) > 0.55
    assert np.quantile(tongue[:, 0], 0.9) > 3 * np.quantile(tongue[:, 0], 0.1)
    assert np.median(tongue[:, 0]) < 0.35


def test_the_features_of_several_views_are_not_doubled():
    spot = np.where(np.arange(len(X)) == MODEL.landmark_vertices[29], 0.1, 1)
    front = view(factor=spot)
    sides = [view(yaw, factor=spot, shift=8) for yaw in (-35, 35)]
    alone, fused = (
        cv2.blur(textured(*views).albedo, (3, 3)) for views in ([front], [*sides, front])
    )
    nose = resized(LAYOUT.feature_distance, 512) < 0.7
    nose[420:] = False
    assert np.abs(fused - alone)[nose].max() < 0.06


def test_a_head_of_which_nothing_shows_is_the_prior():
    hidden = view()
    hidden.parsing.probabilities[:] = 0
    texture = textured(hidden)
    assert not texture.seen.any()
    assert np.isfinite(texture.colour).all()
    assert level(texture.albedo, CHEEKS) == pytest.approx(0.55, abs=0.05)


def test_the_inferred_face_fills_only_what_is_hidden():
    covered = view()
    covered.parsing.probabilities[:, :52] = 0  # the forehead
    face = from_log(PRIOR.mean + PRIOR.tones[1])
    marks = np.s_[[68, 128], 96:160]
    for row in (-1, 0, 1):
        face[np.add(marks[0], row), marks[1]] *= 0.5
    filled = texture_head(MODEL, PRIOR, [covered], 512, (face, LAYOUT.face))
    change = resized(filled.albedo / textured(covered).albedo, COARSE)[marks][..., 0]
    assert np.median(change[0]) < 0.85
    assert np.median(change[1]) > 0.92
