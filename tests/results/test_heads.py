"""What a head looks like, judged from the files that `closeup face` writes."""

import json

import cv2
import numpy as np
import pytest

from closeup import read_mesh, read_picture, write_picture
from closeup.cli.main import main
from closeup.formats.glb import split_glb
from closeup.geometry.camera import Camera
from closeup.geometry.render import render


def correlation(first, second):
    return np.corrcoef(first.mean(axis=-1).ravel(), second.mean(axis=-1).ravel())[0, 1]


def hue(pixels):
    """The median colour's shares of red, green and blue."""
    colour = np.median(pixels.reshape(-1, 3), axis=0)
    return colour / max(colour.sum(), 1)


def inside(landmarks, shape):
    hull = cv2.convexHull(np.round(landmarks).astype(np.int32))
    return cv2.fillConvexPoly(np.zeros(shape[:2], np.uint8), hull, 1) > 0


def assert_head_looks_like(photo, face, folder, least=0.7):
    head = read_mesh(folder / "head.obj")
    camera = Camera(*photo.shape[1::-1], *(np.array(face["camera"][key]) for key in "KRt"))
    picture, alpha = render(head.mesh, [a.rgb for a in head.read_atlases()], camera, supersample=3)
    features = inside(face["landmarks"][17:], photo.shape) & (alpha == 1)
    assert correlation(picture[features], photo[features]) > least
    assert hue(picture[features]) == pytest.approx(hue(photo[features]), abs=0.03)


@pytest.fixture(scope="module")
def made(astronaut, tmp_path_factory):
    """A photo with a face of 59 px, that face's entry in `faces.json`, and its folder."""
    folder = tmp_path_factory.mktemp("head")
    photo = cv2.resize(astronaut[:288, 80:368], (144, 144), interpolation=cv2.INTER_AREA)
    write_picture(folder / "photo.png", photo)
    assert main(["face", str(folder / "photo.png"), "-o", str(folder / "out"), "--samples=1"]) == 0
    (face,) = json.loads((folder / "out/photo/faces.json").read_bytes())["faces"]
    return photo, face, folder / "out/photo/face-00"


def test_the_head_seen_through_its_camera_looks_like_the_photo(made):
    assert_head_looks_like(*made)


def test_real_heads_at_all_angles_lie_on_their_faces_and_look_like_them(shared_data, tmp_path):
    folder = shared_data / "test/aflw2000"
    truths = json.loads((folder / "truth.json").read_bytes())
    names = sorted(truths, key=lambda name: truths[name]["pitch_yaw_roll"][1])[25::30]
    (tmp_path / "in").mkdir()
    examples = []
    for number, name in enumerate(names):
        points = np.array(truths[name]["landmarks"])[:, :2]
        zoom = 1.75 * np.sqrt(np.ptp(points, axis=0).prod()) / 72  # for a face of 41 px
        corner = (points.min(axis=0) + points.max(axis=0)) / 2 - 35.5 * zoom
        soft = cv2.GaussianBlur(read_picture(folder / name).rgb, (0, 0), zoom / 2.5)
        photo = cv2.warpAffine(soft, np.c_[np.eye(2), -corner] / zoom, (72, 72))
        write_picture(tmp_path / f"in/{number}.png", photo)
        examples.append((photo, (points - corner) / zoom))
    flags = ["-o", str(tmp_path / "out"), "--aligned", "--quality", "fast"]
    assert main(["face", str(tmp_path / "in"), *flags]) == 0
    for number, (photo, points) in enumerate(examples):
        (face,) = json.loads((tmp_path / f"out/{number}/faces.json").read_bytes())["faces"]
        assert np.linalg.norm(face["landmarks"] - points, axis=1)[27:].mean() < 2.5
        # Eyes and teeth are modelled, and in a small face they are much of the contrast.
        assert_head_looks_like(photo, face, tmp_path / f"out/{number}/face-00", least=0.5)


def test_the_textured_render_looks_like_the_portrait(made):
    _, face, folder = made
    textured = read_picture(folder / "render-textured.png").rgb
    portrait = cv2.resize(read_picture(folder / "restored.png").rgb, textured.shape[:2])
    x, y, side, _ = face["crop"]
    features = inside(
        (np.array(face["landmarks"][17:]) - (x, y)) * len(textured) / side, textured.shape
    )
    assert correlation(textured[features], portrait[features]) > 0.7


@pytest.mark.parametrize("name", ["front", "left", "right", "profile"])
def test_each_new_angle_shows_skin_with_features(made, name):
    photo, face, folder = made
    picture = read_picture(folder / f"render-{name}.png").rgb.astype(float)
    skin = hue(photo[inside(face["landmarks"][17:], photo.shape)])
    brightness = picture.sum(axis=2, keepdims=True)
    is_skin = (np.abs(picture / np.maximum(brightness, 1) - skin) < 0.04).all(axis=2)
    is_skin &= brightness[..., 0] > 250
    assert is_skin.mean() > 0.08
    assert brightness[is_skin].std() / 3 > 5


@pytest.mark.parametrize("name", ["shaded", "overlay"])
def test_the_untextured_renders_show_relief(made, name):
    picture = read_picture(made[2] / f"render-{name}.png").rgb
    third = len(picture) // 3
    middle = picture[third:-third, third:-third].mean(axis=2)
    assert middle.mean() > 90 and middle.std() > 8


def test_the_glb_wears_the_albedo_and_has_glossy_eyes_with_vertices_of_their_own(made):
    folder = made[2]
    document, _ = split_glb((folder / "head.glb").read_bytes())
    (atlas,) = read_mesh(folder / "head.glb").read_atlases()
    assert np.array_equal(atlas.rgb, read_picture(folder / "albedo.png").rgb)
    surfaces = {one["name"]: one["pbrMetallicRoughness"] for one in document["materials"]}
    assert surfaces["eyes"]["roughnessFactor"] < 0.2
    assert "metallicRoughnessTexture" in surfaces["skin"]
    primitives = document["meshes"][0]["primitives"]
    assert len({primitive["attributes"]["NORMAL"] for primitive in primitives}) == 3
    assert all(target.keys() == {"POSITION", "NORMAL"} for target in primitives[0]["targets"])
