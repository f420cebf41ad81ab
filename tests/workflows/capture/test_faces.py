import numpy as np

from closeup import CaptureOptions, Picture, Scene
from closeup.capture.faces import restore_performers
from closeup.geometry.mesh import Mesh
from closeup.imaging.resample import bicubic


def test_each_performers_face_is_restored_and_nothing_else_changes(sharp_crop):
    """Two portraits side by side on a board, over a plain strip that also covers its back."""
    front = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    vertices = np.vstack([np.c_[front * (2, 1.5), np.full(4, depth)] for depth in (0, -0.02)])
    triangles = np.array([[0, 1, 2], [0, 2, 3], [4, 6, 5], [4, 7, 6]], np.int32)
    mesh = Mesh(vertices, triangles, np.vstack([front, np.full((4, 2), 0.1)]), triangles)
    soft = bicubic(bicubic(sharp_crop, 52, 52), 208, 208)
    atlas = np.tile(np.pad(soft, ((0, 104), (0, 0), (0, 0)), constant_values=90), (1, 2, 1))
    scene, count = restore_performers(
        Scene(mesh, [Picture(atlas)]), (0, 1, 0), CaptureOptions(scale=4)
    )
    change = scene.pages[0].astype(float) - atlas
    assert count == 2
    for face in (change[50:160, 60:150], change[50:160, 268:358]):
        assert np.abs(face).mean() > 0.3
        assert np.abs(face.mean(axis=(0, 1))).max() < 0.5
    assert not change[270:].any()
