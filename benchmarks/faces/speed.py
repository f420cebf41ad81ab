"""Time and memory of the face job, through the command and from Python, beside its peers."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import trimesh

import closeup
from benchmarks.faces.shared import aligned_crop, arguments, far_camera, mediapipe_points, table
from benchmarks.size import sized
from benchmarks.timing import command, timed
from closeup.face.morphable.encoder import Reconstructor
from closeup.face.restoration.choose import restorer_for
from closeup.geometry.distance import surface_distances
from closeup.imaging.resample import resize

FACES = sized(12, tiny=3)


def commands(work, smalls, models):
    """Rows of seconds and peak memory."""
    one, group, large = (work / name for name in ("one.png", "group.png", "large.jpg"))
    sheet = np.vstack([np.hstack(row) for row in np.split(smalls, 3)])
    closeup.write_picture(one, np.pad(smalls[0], ((200, 200), (400, 400), (0, 0)), "edge"))
    closeup.write_picture(group, sheet)
    closeup.write_picture(
        large, resize(np.tile(sheet, (2, 2, 1)), *sized((8192, 6144), tiny=(224, 672)))
    )
    flags = ["-o", work / "out", *(["--models", models] if models else [])]
    yield "`--help`", *min(command("--help") for _ in range(sized(3, tiny=1)))
    uncached = sized({"NUMBA_CACHE_DIR": str(work / "new")}, tiny={})
    yield "One face, first run", *command("face", one, *flags, **uncached)
    command("face", one, *flags)
    for quality in sized(("fast", "standard", "best"), tiny=["fast"]):
        single, several = (command("face", p, *flags, "--quality", quality) for p in (one, group))
        assert len(list(work.glob("out/group/face-*"))) == FACES
        yield f"One face, `{quality}`", *single
        yield f"Each further face, `{quality}`", (several[0] - single[0]) / (FACES - 1), several[1]
    yield f"`restore`, {FACES} faces", *command("restore", group, *flags)
    yield "`--list`, 50 megapixels", *command("face", large, *flags, "--list")


def functions(smalls, models, mediapipe):
    """Rows of our milliseconds, the peer, and its milliseconds."""
    options = partial(closeup.FaceOptions, aligned=True, models=models)
    small = smalls[0]
    (face,) = closeup.reconstruct_faces(small, options())
    for quality in sized(("fast", "standard"), tiny=["fast"]):
        whole = partial(closeup.reconstruct_faces, small, options(quality=quality))
        yield f"`reconstruct_faces`, `{quality}`", timed(whole, 3), "", np.nan
    crop = aligned_crop(small, options())
    ours, slow = (
        timed(partial(restorer_for(options(**more)), crop, 1), repeats)
        for more, repeats in (({}, 3), ({"steps": sized(2000, tiny=2)}, 1))
    )
    yield "One portrait", ours, "Our sampler at 2,000 steps", slow

    reconstructor = Reconstructor(options())
    read = partial(reconstructor.find, small, face.box, passes=1)
    peer = mediapipe_points(mediapipe, smalls)[2] / 1000 if mediapipe else np.nan
    yield "Landmarks of one face", timed(read, 10), "MediaPipe", peer

    points, mesh = face.candidates[face.best - 1].mesh.vertices, face.mesh
    theirs = trimesh.Trimesh(mesh.vertices, mesh.triangles, process=False)
    peer = timed(partial(trimesh.proximity.closest_point, theirs, points))
    yield (
        "Head to head distance",
        timed(partial(surface_distances, points, mesh), 3),
        "trimesh",
        peer,
    )


def main():
    args = arguments(__doc__).parse_args()
    paths = sorted((args.data / "test/ffhq").glob("*.png"))[-FACES:]
    smalls = np.array([far_camera(closeup.read_picture(path).rgb, 56) for path in paths])
    with tempfile.TemporaryDirectory() as work:
        rows = commands(Path(work), smalls, args.models)
        table(["Command", "Seconds", "Peak GB"], ([n, f"{s:.2f}", f"{m:.2f}"] for n, s, m in rows))
    rows = functions(smalls, args.models, args.mediapipe)
    table(
        ["From Python, warm", "ms", "Peer", "Its ms"],
        ([n, f"{1e3 * s:.0f}", p, f"{1e3 * t:.0f}" if t > 0 else ""] for n, s, p, t in rows),
    )


if __name__ == "__main__":
    main()
