"""`closeup check` on real rigs: as they are, and with one camera rolled or its focal length off."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.faces.shared import table
from benchmarks.size import sized
from closeup import check_take
from closeup.capture.diagnostics.correction import Correction, pixels_apart
from closeup.capture.diagnostics.diagnose import diagnose
from closeup.capture.diagnostics.refine import points_in_view
from closeup.capture.take.listing import find_take
from closeup.capture.take.load import load_mesh, read_view

TAKES = ("tsinghua", "utrecht", "castle", "york")
# Each error, and the words that name it.
ERRORS = {
    "2 degree roll": (Correction.of(roll=np.radians(2)), "rolled"),
    "2% focal length": (Correction.of(focal=np.log(1.02)), "focal length"),
}


def as_it_is(folder):
    with tempfile.TemporaryDirectory() as out:
        started = time.process_time()
        views = check_take(folder, out).views
    right, unsure = sum(v.right and v.certain for v in views), sum(not v.certain for v in views)
    wrong = len(views) - right - unsure
    return right, unsure, wrong, f"{time.process_time() - started:.1f}"


def spoiled(scene, number, error, words):
    """Whether just that error is named, the pixels before and after, and the false alarms."""
    true, views = scene.views[number].camera, list(scene.views)
    views[number] = replace(views[number], camera=error.apply(true))
    found = diagnose(replace(scene, views=views), [view.camera for view in views])
    own, points = found.pop(true.name), points_in_view(scene.mesh, true)[0]
    named = words in own.verdict and "; and " not in own.verdict
    before, after = (
        pixels_apart(true, camera or views[number].camera, points) for camera in (None, own.mended)
    )
    return named, before, after, sum(not other.right for other in found.values())


def spoiled_rows(folder, most):
    take = find_take(folder)
    frame = take.frames[0]
    scene = replace(load_mesh(frame)[1], views=[read_view(frame, c) for c in take.cameras])
    numbers = np.unique(np.linspace(0, len(take.cameras), most, endpoint=False).astype(int))
    for label, (error, words) in ERRORS.items():
        trials = [
            spoiled(scene, number, Correction(error.values * (-1) ** turn), words)
            for turn, number in enumerate(numbers)
        ]
        named, before, after, alarms = np.transpose(trials)
        spans = (f"{pixels.min():.1f} to {pixels.max():.1f}" for pixels in (before, after))
        counts = (f"{good.sum():.0f} of {len(trials)}" for good in (named, after < 1))
        yield folder.name, label, *counts, *spans, f"{alarms.sum():.0f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds takes/")
    parser.add_argument("--takes", nargs="+", default=sized(TAKES, tiny=["york"]))
    parser.add_argument("--cameras", type=int, default=sized(4, tiny=1), help="to spoil in turn")
    args = parser.parse_args()
    folders = [args.data / "takes" / name for name in args.takes]
    threadpool_limits(1, "blas")
    table(
        ["As it is", "Views right", "Cannot tell", "Wrong", "Processor seconds"],
        [(folder.name, *as_it_is(folder)) for folder in folders],
    )
    heads = ["Named", "Repaired to 1 px", "Before, px", "After, px", "Others blamed"]
    rows = (row for folder in folders for row in spoiled_rows(folder, args.cameras))
    table(["Take", "Error", *heads], rows)


if __name__ == "__main__":
    main()
