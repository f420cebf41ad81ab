"""What the capture benchmarks share: simulated takes of the three scans, scores, and tables."""

import argparse
import json
import shutil
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from zlib import crc32

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.size import sized
from closeup import capture_take, read_mesh
from closeup.capture.simulate.pose import repose
from closeup.capture.simulate.studio import Studio, Truth, simulate_take
from closeup.capture.take.listing import find_take
from closeup.capture.take.load import load_frame
from closeup.capture.take.stills import list_stills, still_shot
from closeup.geometry.islands import island_mask
from closeup.geometry.orbit import find_up
from closeup.imaging.measure import ciede2000, psnr_y, ssim_y

SUBJECTS = ("mei", "basketball", "liam")
TINY = {"width": 128, "height": 128, "performer_pixels": 100, "still_pixels": 200}


def parser(description):
    """The arguments that every capture benchmark takes."""
    options = argparse.ArgumentParser(description=description)
    options.add_argument("data", type=Path, help="the folder that holds takes/")
    work = Path(tempfile.gettempdir(), "closeup-benchmarks")
    options.add_argument("--work", type=Path, default=work, help="where takes and results are kept")
    threadpool_limits(1, "blas")
    return options


def arguments(description):
    options = parser(description)
    options.add_argument(
        "--subjects", nargs="+", default=sized(SUBJECTS, tiny=["basketball"]), choices=SUBJECTS
    )
    options.add_argument("--models", type=Path, help="weights to measure instead of the shipped")
    return options.parse_args()


@cache
def scans(folder):
    """Each frame's mesh and true atlas."""
    files = map(read_mesh, sorted(folder.glob("*.obj")))
    return [(file.mesh, file.read_atlases()[0].rgb) for file in files]


@dataclass(frozen=True)
class Simulated:
    folder: Path
    sequence: list
    truth: Truth

    def scene(self, index=0):
        take = find_take(self.folder)
        return load_frame(take.frames[index], take.cameras).scene

    def stills(self):
        """As in `capture`, a still whose mask is doubtful is left out."""
        shots = (still_shot(path, path.name) for path in list_stills(self.folder / "stills"))
        return [shot for shot in shots if shot is not None]

    def scores(self, atlas, index=0):
        """CIEDE2000, Y-PSNR and Y-SSIM against the true atlas, over every texel of the islands."""
        mesh, true = self.sequence[index]
        covered = island_mask(mesh, true.shape[1], len(true))
        colour = ciede2000(atlas[covered][::13], true[covered][::13])
        return np.array([colour, psnr_y(atlas, true, covered), ssim_y(atlas, true, covered)])


def simulated(args, subject, frames=1, **settings):
    """The scan's first frames, filmed. The stills show its last frame, bent into another pose."""
    studio = Studio(seed=100 + SUBJECTS.index(subject), **(settings | sized({}, tiny=TINY)))
    folder = args.work / f"{subject}-{crc32(repr([frames, studio]).encode()):08x}"
    sequence = scans(args.data / "takes" / subject)
    if not (folder / "truth.json").exists():
        mesh, atlas = sequence[-1]
        truth = simulate_take(
            folder, sequence[:frames], studio, (repose(mesh, find_up(mesh)), atlas)
        )
        (folder / "truth.json").write_text(json.dumps(vars(truth)))
    return Simulated(folder, sequence, Truth(**json.loads((folder / "truth.json").read_text())))


def whole_run(take, options):
    """The finished atlas and the couples of `closeup capture`, as a user runs it."""
    out = take.folder.with_name(f"{take.folder.name}-{options.method}")
    shutil.rmtree(out, ignore_errors=True)  # or the run would keep an earlier one's frames
    result = capture_take(take.folder, out, options)
    return read_mesh(out / result.frames[0].mesh).read_atlases()[0].rgb, result.plan.couples


def table(title, heads, rows):
    """`rows` has a list of figures for each label. Their mean is added."""
    print(f"\n| {title} | {' | '.join(heads)} | Mean |\n|{' --- |' * (len(heads) + 2)}")
    for label, figures in rows.items():
        print(
            f"| {label} | {' | '.join(f'{x:.2f}' for x in [*figures, np.mean(figures)])} |",
            flush=True,
        )
