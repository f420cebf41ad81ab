"""What each option of `closeup capture` does to the atlas that comes out."""

import cv2
import numpy as np

from closeup import CaptureOptions, capture_take, read_mesh, write_obj
from closeup.capture.simulate.performer import performer_atlas, performer_mesh
from closeup.capture.simulate.studio import Studio, simulate_take
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise_uvs
from closeup.imaging.pictures import write_picture
from closeup.imaging.resample import bicubic


def write_board(folder, atlas):
    """A take of one upright board that shows the atlas, with its lowest corner's colour behind."""
    front = np.array([[0, 0], [1, 0], [1, 1], [0, 1.0]])
    size = atlas.shape[1] / len(atlas), 1
    vertices = np.vstack([np.c_[front * size, np.full(4, depth)] for depth in (0, -0.02)])
    triangles = np.array([[0, 1, 2], [0, 2, 3], [4, 6, 5], [4, 7, 6]], np.int32)
    mesh = Mesh(vertices, triangles, np.vstack([front, np.full((4, 2), 0.1)]), triangles)
    folder.mkdir()
    write_obj(folder / "0.obj", mesh, atlas)
    return folder


def finished_atlas(take, out, **options):
    (frame,) = capture_take(take, out, CaptureOptions(**options)).frames
    return read_mesh(out / frame.mesh).read_atlases()[0].rgb.astype(np.float32)


def test_tuning_on_a_take_makes_its_atlas_truer(tmp_path):
    """Blocks with hard edges, which the stock network takes for a soft photo of something else."""
    blocks = np.random.default_rng(0).integers(40, 216, (64, 64, 3), np.uint8)
    true = blocks.repeat(12, axis=0).repeat(12, axis=1)
    take = write_board(tmp_path / "take", bicubic(true, 384, 384))
    plain, tuned = (
        np.square(finished_atlas(take, tmp_path / tune, tune=tune) - true).mean()
        for tune in ("off", "fast")
    )
    assert tuned < 0.7 * plain


def test_restore_faces_changes_the_face_and_nothing_else(sharp_crop, tmp_path):
    atlas = np.pad(bicubic(sharp_crop, 52, 52), ((0, 26), (0, 0), (0, 0)), constant_values=90)
    take = write_board(tmp_path / "take", atlas)
    plain, restored = (
        finished_atlas(take, tmp_path / str(on), scale=4, quality="fast", restore_faces=on)
        for on in (False, True)
    )
    change, face = restored - plain, np.s_[50:160, 60:150]
    assert np.abs(change[face]).mean() > 0.3
    assert np.abs(change[face].mean(axis=(0, 1))).max() < 1
    assert not change[270:].any()


def test_an_outside_restorer_serves_a_take(sharp_crop, tmp_path, outside_restorer):
    take = write_board(tmp_path / "take", np.pad(sharp_crop, ((0, 104), (0, 0), (0, 0))))
    settings = {"scale": 1, "quality": "fast", "restore_faces": True}
    same, negative = (
        finished_atlas(take, tmp_path / "out", restorer=outside_restorer(gain=gain), **settings)
        for gain in (1, -1)
    )
    face = np.s_[70:150, 70:140]
    assert np.abs(same[face] - sharp_crop[face]).mean() < 2
    assert np.abs(negative[face] - sharp_crop[face]).mean() > 8


def test_colour_speckle_in_a_takes_atlas_is_removed(tmp_path):
    """The cameras are too coarse to show that the speckle is not on the performer."""
    mesh = performer_mesh(0.0)
    true = cv2.GaussianBlur(performer_atlas(512), (0, 0), 8)
    studio = Studio(cameras=6, width=96, height=112, performer_pixels=96, still_angles=())
    simulate_take(tmp_path / "take", [(mesh, true)], studio)
    source = read_mesh(tmp_path / "take/meshes/mesh-f0000.obj")
    clean = source.read_atlases()[0].rgb
    noise = np.random.default_rng(0).normal(0, 3, clean.shape)
    noise -= (noise @ (0.299, 0.587, 0.114))[..., None]
    noisy = (clean + noise).round().clip(0, 255).astype(np.uint8)
    write_picture(source.atlases[0], noisy)
    inside = cv2.erode(rasterise_uvs(mesh, 256, 256).covered.view(np.uint8), np.ones((7, 7))) > 0

    def speckle(atlas):
        colour = atlas[..., 2].astype(np.float32) - atlas[..., 1]
        return np.abs(colour - cv2.GaussianBlur(colour, (0, 0), 1))[inside].mean()

    result = finished_atlas(tmp_path / "take", tmp_path / "out", scale=1)
    assert speckle(result) < 0.7 * speckle(noisy)
