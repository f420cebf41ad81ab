import numpy as np

from closeup.geometry.inpaint import inpaint_surface
from closeup.geometry.mesh import Mesh
from closeup.geometry.texels import map_texels


def strips():
    """Two strips that nearly touch, as glTF stores them: no triangle shares a vertex's index."""
    cell = np.array([[0, 0], [1, 0], [1, 1], [0, 0], [1, 1], [0, 1]])
    flat = np.concatenate([cell + np.array([x, row]) for row in (0, 1) for x in range(16)])
    second = np.arange(len(flat)) >= len(flat) // 2
    vertices = np.c_[flat[:, 0], flat[:, 1] - second, 0.01 * second].astype(float)
    triangles = np.arange(len(flat), dtype=np.int32).reshape(-1, 3)
    return Mesh(vertices, triangles, flat / (16, 2), triangles)


def test_a_hole_takes_colour_along_its_own_surface():
    mesh = strips()
    page, known = np.zeros((16, 128, 3), np.float32), np.ones((16, 128), np.float32)
    page[:8, :, 2], page[8:, :32, 0], page[8:, 96:, 1], known[8:, 32:96] = 1, 1, 1, 0
    before = page.copy()
    inpaint_surface(mesh, [map_texels(mesh, 128, 16)], [page], [known])
    np.testing.assert_array_equal(page[known == 1], before[known == 1])
    assert page[8:, :, 2].max() < 0.01
    assert (np.diff(page[12, 32:96, 0]) < 0).all() and abs(page[12, 64, :2] - 0.5).max() < 0.05


def test_a_piece_that_no_camera_saw_takes_the_mean_colour():
    mesh = strips()
    page, known = np.zeros((16, 128, 3), np.float32), np.zeros((16, 128), np.float32)
    page[:8], known[:8] = 0.7, 1
    inpaint_surface(mesh, [map_texels(mesh, 128, 16)], [page], [known])
    assert abs(page - 0.7).max() < 0.01
