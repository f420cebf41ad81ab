"""Open3D's non-rigid optimiser (Zhou and Koltun 2014), beside our aligning and baking."""

import time
from importlib.util import find_spec

import cv2
import numpy as np

from benchmarks.captures.real import RealTake, figures
from benchmarks.captures.takes import parser
from benchmarks.size import sized
from closeup import Scene, finish_scene, fit_grade
from closeup.capture.plan import blank_size
from closeup.capture.scoring.prediction import Prediction
from closeup.capture.take.load import read_view
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.imaging.pictures import to_float

METRES = 0.1  # in one of the take's units, which Open3D's thresholds assume


def optimised(real):
    """A mesh with about one vertex a pixel, its colours, and the optimiser's processor seconds."""
    import open3d as o3d

    mesh, images, cameras = real.meshes[0], [], []
    for camera in real.given:
        depth = np.nan_to_num(METRES * rasterise(mesh, camera).depth, posinf=0)
        pair = map(o3d.geometry.Image, (read_view(real.frames[0], camera).picture.copy(), depth))
        images.append(o3d.geometry.RGBDImage.create_from_color_and_depth(*pair, 1, 10, False))
        cameras.append(o3d.camera.PinholeCameraParameters())
        cameras[-1].intrinsic = o3d.camera.PinholeCameraIntrinsic(
            camera.width, camera.height, camera.K
        )
        cameras[-1].extrinsic = np.vstack([np.c_[camera.R, METRES * camera.t], (0, 0, 0, 1)])
    path = o3d.camera.PinholeCameraTrajectory()
    path.parameters = cameras
    vertices = o3d.utility.Vector3dVector(METRES * mesh.vertices.astype(float))
    dense = o3d.geometry.TriangleMesh(vertices, o3d.utility.Vector3iVector(mesh.triangles))
    dense = dense.subdivide_midpoint(sized(2, tiny=1))
    maps, start = o3d.pipelines.color_map, time.process_time()
    settings = maps.NonRigidOptimizerOption(
        maximum_iteration=sized(30, tiny=1), maximum_allowable_depth=10
    )
    dense, _ = maps.run_non_rigid_optimizer(dense, images, path, settings)
    seconds = time.process_time() - start
    result = Mesh(np.asarray(dense.vertices) / METRES, np.array(dense.triangles, np.int32))
    return result, np.array(dense.vertex_colors), seconds


def coloured(mesh, colours, view):
    raster = rasterise(mesh, view.camera.scaled(2))
    layers = raster.interpolate(colours, mesh.triangles), raster.covered.astype(np.float32)
    size = view.camera.width, view.camera.height
    return Prediction.over(
        *(cv2.resize(p, size, interpolation=cv2.INTER_AREA) for p in layers), view
    )


def main():
    args = parser(__doc__).parse_args()
    args.frames = 1
    real = RealTake(args, "tsinghua")
    scene = Scene(real.meshes[0], views=real.views(0, real.given))
    tables = fit_grade([scene], []).tables
    start = time.process_time()
    pages = [
        to_float(a.rgb) for a in finish_scene(scene, tables, blank_size=blank_size(scene)).atlases
    ]
    seconds = time.process_time() - start
    rows = {"Closeup": (real.predictions([pages])[0], seconds)}
    if find_spec("open3d"):
        mesh, colours, seconds = optimised(real)
        rows["Open3D"] = [coloured(mesh, colours, v) for v in real.views(0, real.judges)], seconds
    print(f"| Method | Aligned PSNR | CIEDE2000 | CPU seconds |\n|{' --- |' * 4}")
    for label, (predictions, seconds) in rows.items():
        print("| {} | {:.2f} | {:.2f} | {:.1f} |".format(label, *figures(predictions), seconds))


if __name__ == "__main__":
    main()
