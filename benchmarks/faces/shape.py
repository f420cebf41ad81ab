"""The thesis's chapter 4 on every scan: RMS distance in mm from the scan's face to each mesh."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from benchmarks.faces.scans import load_scans
from benchmarks.faces.shared import (
    MEDIAPIPE_SEVEN,
    SEVEN,
    aligned_crop,
    arguments,
    far_camera,
    mediapipe_points,
    table,
)
from benchmarks.size import sized
from closeup import FaceOptions
from closeup.face.candidates import draw_pairs
from closeup.face.morphable.encoder import Reconstructor
from closeup.face.morphable.pose import HeadFit
from closeup.face.selection import pair_scores
from closeup.geometry.distance import Surface
from closeup.geometry.mesh import Mesh
from closeup.geometry.rasterise import rasterise
from closeup.imaging.measure import heat_map
from closeup.imaging.pictures import write_picture
from closeup.imaging.resample import resize
from closeup.training.head.register import similarity


def aligned_face(scan, mesh, seven):
    """The scan's face in the mesh's space, by the seven points and then ICP, and its mm."""
    surface = Surface(mesh)
    linear, shift = similarity(scan.seven, seven)
    sample = scan.face[::3]
    for _ in range(20):
        # Fitted from the mesh to the scan, since the other way rewards shrinking the scan.
        back, offset = similarity(surface.nearest(sample @ linear + shift).point, sample)
        linear = np.linalg.inv(back)
        shift = -offset @ linear
    points = scan.face @ linear + shift
    return points, 1000 * surface.nearest(points).distance / np.linalg.norm(linear[0])


def error(scan, mesh, seven):
    return float(np.sqrt(np.mean(aligned_face(scan, mesh, seven)[1] ** 2)))


def heat_picture(scan, mesh, seven):
    """The mesh from the front, blue at 0 and red at 5 mm from the scan."""
    points, millimetres = aligned_face(scan, mesh, seven)
    gap, nearest = KDTree(points).query(mesh.vertices)
    colours = np.where(gap[:, None] < 0.008, heat_map(millimetres[nearest], 5), 150)
    camera = HeadFit(None, None, np.eye(3), 760, np.array([100.0, 105.0])).camera(200, 200)
    lit = colours * (0.35 + 0.65 * np.abs(mesh.normals[:, 2:]))
    return rasterise(mesh, camera).interpolate(lit, mesh.triangles).astype(np.uint8)


def our_meshes(small, options):
    """Each way to choose a shape, by name."""
    crop = aligned_crop(small, options)
    pairs = draw_pairs(crop, options)
    candidates = pairs.candidates
    scores = np.array([each.score for each in candidates])
    psnrs, gaps = ([getattr(each, key) for each in candidates] for key in ("psnr", "rmshd_mm"))
    # Section 5.2: the less sure the input, the less the portraits' agreement should count.
    alpha = float(np.clip(0.01 / crop.prediction.uncertainty, 0.1, 0.9))
    agreeing = [
        candidates[n].mesh.vertices for n in np.argsort(-scores)[: max(1, len(scores) // 2)]
    ]
    return {
        "Best pair": pairs.winner.mesh,
        "Worst pair": candidates[scores.argmin()].mesh,
        "Weights by noise": candidates[pair_scores(psnrs, gaps, alpha, 1 - alpha).argmax()].mesh,
        "Better half fused": replace(pairs.winner.mesh, vertices=np.mean(agreeing, axis=0)),
        "`--no-sr`": draw_pairs(crop, options, restore=False).winner.mesh,
    }


def main():
    parser = arguments(__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=sized([64, 32, 24], tiny=[32]))
    parser.add_argument("--heat-maps", type=Path, help="a folder for one sheet a scan and size")
    args = parser.parse_args()
    options, scans = (
        FaceOptions(aligned=True, models=args.models, samples=sized(None, tiny=2)),
        load_scans(args.data),
    )
    ours = Reconstructor(options).model.landmark_vertices[SEVEN]
    with np.load(args.data / "heads/ict_skin.npz") as file:
        average = Mesh(file["mean"].astype(float), file["triangles"])
        average = average, average.vertices[file["landmarks"][SEVEN]]
    baseline = {scan.name: error(scan, *average) for scan in scans}
    for size in args.sizes:
        cases = [(scan, far_camera(picture, size)) for scan in scans for picture in scan.pictures]
        if args.mediapipe:
            peer, triangles, _ = mediapipe_points(args.mediapipe, [small for _, small in cases])
        errors = {}
        for number, (scan, small) in enumerate(cases):
            meshes = {name: (m, m.vertices[ours]) for name, m in our_meshes(small, options).items()}
            row = {name: error(scan, *each) for name, each in meshes.items()}
            row["Average head"] = baseline[scan.name]
            if args.mediapipe:
                points = peer[number] * (1, -1, -1)
                found = np.isfinite(points).all()
                row["MediaPipe"] = (
                    error(scan, Mesh(points, triangles), points[MEDIAPIPE_SEVEN])
                    if found
                    else np.nan
                )
            errors.setdefault(scan.name, []).append(list(row.values()))
            if args.heat_maps and number % 2 == 0:
                shown = [meshes["Best pair"], meshes["Worst pair"], meshes["`--no-sr`"], average]
                tiles = [resize(small, 200, 200), *(heat_picture(scan, *each) for each in shown)]
                write_picture(args.heat_maps / f"{scan.name}-{size}.png", np.hstack(tiles))
        for label, of_body in (("All heads", False), ("All bodies", True)):
            errors[label] = [row for s in scans if s.of_body == of_body for row in errors[s.name]]
        table(
            [f"{size} px", *row], [[n, *np.nanmean(e, axis=0).round(2)] for n, e in errors.items()]
        )


if __name__ == "__main__":
    main()
