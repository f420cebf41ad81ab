"""Each format's camera must put points where that format's own documented equations do."""

import json
import struct

import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from closeup import CloseupError
from closeup.formats.calibration.native import encode_cameras
from closeup.formats.calibration.read import read_cameras
from closeup.geometry.camera import Camera

TURN = Rotation.from_rotvec([0.2, -0.5, 0.1])
R, T = TURN.as_matrix(), np.array([0.1, -0.2, 4.0])
K = np.array([[1500.0, 0, 950], [0, 1490, 545], [0, 0, 1]])
LENS = np.array([-0.1, 0.05, 0.002, -0.004, 0.0])
POINTS = np.random.default_rng(0).uniform(-0.9, 0.9, (50, 3))
PIXELS = cv2.projectPoints(POINTS, TURN.as_rotvec(), T, K, LENS)[0][:, 0]
WORLD_FROM_CAMERA = np.linalg.inv(np.vstack([np.column_stack([R, T]), [0, 0, 0, 1]]))
POSE = [*TURN.as_quat(scalar_first=True), *T]
COLMAP_LENS = [1500, 1490, 950.5, 545.5, *LENS[:4]]


def words(values):
    return " ".join(map(str, np.ravel(values)))


def native(folder):
    (folder / "cameras.json").write_bytes(encode_cameras([Camera(1920, 1080, K, R, T, LENS, "01")]))
    return folder / "cameras.json"


def colmap_text(folder, model="OPENCV"):
    (folder / "cameras.txt").write_text(f"# list\n7 {model} 1920 1080 {words(COLMAP_LENS)}\n")
    (folder / "images.txt").write_text(f"# list\n1 {words(POSE)} 7 01.jpg\n{'1.5 2.5 -1 ' * 5}\n")
    return folder / "images.txt"


def colmap_binary(folder):
    model = folder / "sparse" / "0"
    model.mkdir(parents=True)
    (model / "cameras.bin").write_bytes(struct.pack("<QIiQQ8d", 1, 7, 4, 1920, 1080, *COLMAP_LENS))
    image = struct.pack("<QI7dI7sQ2dq", 1, 1, *POSE, 7, b"01.jpg", 1, 1.5, 2.5, -1)
    (model / "images.bin").write_bytes(image)
    return model / "images.bin"


def write_yaml(path, **values):
    path.parent.mkdir(exist_ok=True)
    storage = cv2.FileStorage(str(path), cv2.FILE_STORAGE_WRITE)
    for name, value in values.items():
        storage.write(name, value)
    storage.release()
    return path


def opencv(folder):
    return write_yaml(
        folder / "calibration" / "01.yml",
        **{"image_width": 1920, "image_height": 1080, "camera_matrix": K},
        **{"distortion_coefficients": LENS[None], "R": R, "T": T[:, None]},
    )


def easymocap(folder):
    write_yaml(folder / "intri.yml", K_01=K, dist_01=LENS[None])
    path = write_yaml(folder / "extri.yml", R_01=TURN.as_rotvec()[:, None], T_01=T[:, None])
    path.write_text(path.read_text() + "names:\n  - 01\n")
    return path


def metashape(folder, more=""):
    turn, shift = Rotation.from_rotvec([1, 0, 0.3]).as_matrix(), np.array([1.0, 2, 3])
    pose = np.eye(4)
    pose[:3, :3] = turn.T @ WORLD_FROM_CAMERA[:3, :3]
    pose[:3, 3] = turn.T @ (WORLD_FROM_CAMERA[:3, 3] - shift) / 2.5
    (folder / "export.xml").write_text(f"""<document><chunk><sensors><sensor id="0" type="frame">
      <resolution width="1920" height="1080"/><calibration class="initial"><f>9</f></calibration>
      <calibration class="adjusted"><f>1490</f><b1>10</b1><cx>-9.5</cx><cy>5.5</cy>{more}
      <k1>-0.1</k1><k2>0.05</k2><p1>-0.004</p1><p2>0.002</p2></calibration></sensor></sensors>
      <cameras><group><camera sensor_id="0" label="01"><transform>{words(pose)}</transform></camera>
      </group><camera sensor_id="0" label="not aligned"/></cameras>
      <transform><rotation>{words(turn)}</rotation><translation>{words(shift)}</translation>
      <scale>2.5</scale></transform></chunk></document>""")
    return folder / "export.xml"


def nerfstudio(folder):
    applied = np.array([[1, 0, 0, 0], [0, 0, 1, 0], [0, -1, 0, 0], [0, 0, 0, 1]])
    pose = applied @ WORLD_FROM_CAMERA * [1, -1, -1, 1]
    frame = {"file_path": "images/01.png", "transform_matrix": pose.tolist(), "fl_x": 1500}
    lens = dict(zip(("fl_y", "cx", "cy", "k1", "k2", "p1", "p2"), COLMAP_LENS[1:], strict=True))
    content = {"w": 1920, "h": 1080, "applied_transform": applied[:3].tolist(), "frames": [frame]}
    (folder / "transforms.json").write_text(json.dumps(content | lens))
    return folder / "transforms.json"


WRITERS = [native, colmap_text, colmap_binary, opencv, easymocap, metashape, nerfstudio]


@pytest.mark.parametrize("write", WRITERS)
def test_every_format_gives_the_same_camera(tmp_path, write):
    for path in (write(tmp_path), tmp_path):
        (camera,) = read_cameras(path)
        assert (camera.name, camera.width) == ("01", 0 if write is easymocap else 1920)
        np.testing.assert_allclose(camera.project(POINTS), PIXELS, atol=1e-6)


def test_yaml_aliases_cannot_blow_up_a_matrix(tmp_path):
    levels = [f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 3)}]" for n in range(40)]
    (tmp_path / "01.yml").write_text("\n".join(["a0: &a0 [1]", *levels, "K: *a40"]))
    with pytest.raises(CloseupError, match="not a whole calibration"):
        read_cameras(tmp_path / "01.yml")


def test_fourth_radial_term(tmp_path):
    (camera,) = read_cameras(metashape(tmp_path, "<k4>0.3</k4>"))
    seen = POINTS @ R.T + T
    plane = seen[:, :2] / seen[:, 2:]
    extra = 0.3 * plane * (plane**2).sum(axis=1, keepdims=True) ** 4 * (1500, 1490)
    np.testing.assert_allclose(camera.project(POINTS), PIXELS + extra, atol=0.1)


def test_fisheye(tmp_path):
    (camera,) = read_cameras(colmap_text(tmp_path, "OPENCV_FISHEYE"))
    pixels = cv2.fisheye.projectPoints(POINTS[None], TURN.as_rotvec(), T, K, LENS[:4])[0]
    np.testing.assert_allclose(camera.project(POINTS), pixels.reshape(-1, 2), atol=0.1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"K": np.diag([0, 0, 1]).tolist()}, "singular K"),
        ({"K": K.T.tolist()}, "transposed"),
        ({"R": np.zeros((3, 3)).tolist()}, "no rotation"),
        ({"R": (-R).tolist()}, "mirrors"),
        ({"t": [0, float("nan"), 0]}, "NaN"),
        ({"name": "../a"}, "name"),
        ({"width": None}, "width"),
    ],
)
def test_wrong_camera_is_named(tmp_path, change, cause):
    path = native(tmp_path)
    path.write_text(json.dumps([json.loads(path.read_text())[0] | change]))
    with pytest.raises(CloseupError, match=rf"cameras\.json: .*{cause}"):
        read_cameras(path)


@pytest.mark.parametrize("write", WRITERS)
def test_fuzzed(tmp_path, fuzz, write):
    fuzz(write(tmp_path), read_cameras)


def test_real_colmap_model_reprojects_its_own_points(shared_data):
    folder = shared_data / "calibration" / "colmap"
    points = {int(row[0]): row[1:] for row in np.loadtxt(folder / "points3D.txt", usecols=range(4))}
    shot, seen = (folder / "images.txt").read_text().splitlines()[4:6]
    seen = np.array(seen.split(), float).reshape(-1, 3)
    seen = seen[seen[:, 2] >= 0]
    for name in ("images.txt", "images.bin"):
        (camera,) = (c for c in read_cameras(folder / name) if f"{c.name}.jpg" == shot.split()[-1])
        misses = camera.project([points[int(n)] for n in seen[:, 2]]) - (seen[:, :2] - 0.5)
        assert np.abs(misses.mean(axis=0)).max() < 0.1 and np.abs(misses).mean() < 1


@pytest.mark.parametrize(("name", "count"), [("easymocap", 11), ("metashape", 47)])
def test_real_rigs_look_inwards(shared_data, name, count):
    cameras = read_cameras(shared_data / "calibration" / name)
    middle = np.mean([camera.centre for camera in cameras], axis=0)
    assert len(cameras) == count
    assert np.mean([camera.R[2] @ (middle - camera.centre) > 0 for camera in cameras]) > 0.9
