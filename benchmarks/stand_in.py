"""A tiny `DATA` folder with the real one's layout, all made from one public-domain photo.

Closeup's own head of that face stands for every scan, so the figures that come out mean nothing.
"""

import json
from dataclasses import replace

import numpy as np
import onnx
import trimesh
from skimage.data import astronaut

from closeup import FaceOptions, reconstruct_faces, write_obj, write_picture
from closeup.capture.simulate.studio import Studio, simulate_take
from closeup.formats.video import Frame
from closeup.formats.video_write import write_video
from closeup.geometry.camera import look_at
from closeup.geometry.render import render
from closeup.imaging.pictures import to_uint8
from closeup.imaging.resample import resize

# Each scan's files, and its axes and units as a matrix from metres with Y up.
_METRES, _MILLIMETRES = np.eye(3), 1000 * np.eye(3)
_SCANS = {
    "heads/fran/fran.obj": _METRES,
    "heads/james/james.obj": _MILLIMETRES,
    "heads/lee_perry_smith/head_triangulated.obj": _METRES,
    "takes/mei/rp_mei_posed_001_30k.obj": 100 * np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]]),
    **{f"takes/basketball/basketball_player_0000000{n}.obj": _MILLIMETRES for n in (1, 2, 3)},
    **{f"takes/liam/{n:05d}.obj": _MILLIMETRES for n in (0, 1, 120)},
}
# The cameras and frames of each take that has real cameras.
_RIGS = {"tsinghua": (20, 1), "utrecht": (4, 2), "castle": (4, 1), "york": (3, 1)}


def write_stand_in_data(data):
    photo = astronaut()
    portrait = resize(photo[16:224, 120:328], 256, 256)
    (face,) = reconstruct_faces(portrait, FaceOptions(aligned=True, quality="fast"))
    atlas = resize(to_uint8(face.texture.colour), 256, 256)
    _photos(data, photo, portrait, face)
    _scans(data, face.mesh, atlas)
    _path_traced_head(data / "heads/emily", face.mesh, atlas)
    _average_head(data / "heads/ict_skin.npz", face)
    _detector(data / "teachers/yunet.onnx")
    for name, (cameras, frames) in _RIGS.items():
        size = {"width": 128, "height": 128, "performer_pixels": 100}
        studio = Studio(cameras=cameras, masks=True, still_angles=(), **size)
        simulate_take(data / "takes" / name, [(face.mesh, atlas)] * frames, studio)


def _placed(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _photos(data, photo, portrait, face):
    scene, wild = resize(photo, 128, 128), [f"{number}.jpg" for number in range(60)]
    pictures = {
        **{f"test/ffhq/{number:05d}.png": np.roll(portrait, number, 1) for number in range(3)},
        **{f"train/faces_wild/{name}": resize(portrait, 192, 192) for name in wild},
        **{f"train/faces_sharp/london/{n}_neutral_front.webp": portrait for n in ("137", "090")},
        "test/aflw2000/face.jpg": portrait,
        "test/sports/scene.jpg": scene,
        "test/wider/scene.jpg": scene,
        "test/set5/scene.png": scene,
        "train/photos/scene.jpg": photo,
    }
    for name, picture in pictures.items():
        write_picture(_placed(data / name), picture)
    street = np.pad(resize(photo[:256, 96:352], 192, 192), ((224, 96), (128, 192), (0, 0)), "edge")
    write_video(_placed(data / "test/video/street.mp4"), (Frame(n / 25, street) for n in range(4)))
    truth = {"face.jpg": {"landmarks": face.landmarks.tolist(), "pitch_yaw_roll": [0, 70, 0]}}
    (data / "test/aflw2000/truth.json").write_text(json.dumps(truth))
    (data / "test/wider/boxes_xyxy.json").write_text(json.dumps({"scene.jpg": [[44, 15, 68, 45]]}))
    rows = ["file,race", *(f"{name},All" for name in wild)]
    (data / "train/faces_wild/labels.csv").write_text("\n".join(rows))


def _scans(data, mesh, atlas):
    for name, matrix in _SCANS.items():
        write_obj(_placed(data / name), replace(mesh, vertices=mesh.vertices @ matrix), atlas)


def _path_traced_head(folder, mesh, atlas):
    mesh, views = replace(mesh, vertices=100 * mesh.vertices), []
    trimesh.Trimesh(mesh.vertices, mesh.triangles).export(_placed(folder / "head_world.ply"))
    for number, eye in enumerate([(0, 0, 200), (100, 0, 173)]):
        camera = look_at(eye, (0, 0, 0), width=256, height=256, focal=1500)
        picture = render(mesh, atlas, camera, background=128)[0]
        write_picture(folder / f"{number}.png", to_uint8(picture / 255))
        pose = {key: getattr(camera, key).tolist() for key in "KRt"}
        views.append({"image": f"{number}.png", "width": 256, "height": 256} | pose)
    (folder / "cameras.json").write_text(json.dumps(views))


def _average_head(path, face):
    landmarks = face.model.landmark_vertices[:68]
    np.savez(path, mean=face.mesh.vertices, triangles=face.mesh.triangles, landmarks=landmarks)


def _detector(path):
    """A network with YuNet's input and outputs, which finds a face in each cell of 32 px."""
    nodes, weights, outputs = [], [], []
    make = onnx.helper.make_node
    for kind, count in {"cls": 1, "obj": 1, "bbox": 4, "kps": 10}.items():
        for stride in (8, 16, 32):
            name = f"{kind}_{stride}"
            constants = {
                f"{name}.weight": np.zeros((count, 3, 1, 1), np.float32),
                f"{name}.bias": np.full(count, stride == 32 and count == 1, np.float32),
                f"{name}.shape": np.array([1, -1, count]),
            }
            weights += [onnx.numpy_helper.from_array(v, key) for key, v in constants.items()]
            weight, bias, shape = constants
            cells = {"kernel_shape": [1, 1], "strides": [stride, stride]}
            nodes += [
                make("Conv", ["input", weight, bias], [f"{name}.planes"], **cells),
                make("Transpose", [f"{name}.planes"], [f"{name}.cells"], perm=[0, 2, 3, 1]),
                make("Reshape", [f"{name}.cells", shape], [name]),
            ]
            outputs.append(onnx.helper.make_tensor_value_info(name, 1, [1, "cells", count]))
    picture = onnx.helper.make_tensor_value_info("input", 1, [1, 3, "height", "width"])
    graph = onnx.helper.make_graph(nodes, "stand-in", [picture], outputs, weights)
    opset = onnx.helper.make_opsetid("", 17)
    onnx.save(onnx.helper.make_model(graph, opset_imports=[opset]), _placed(path))
