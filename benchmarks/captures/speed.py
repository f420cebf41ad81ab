"""Time and memory: a frame at the paper's size, a take ten times as long, and a 4K colour table."""

import json
import os
import shutil
import subprocess

import numpy as np
from color_matcher import ColorMatcher

from benchmarks.captures.takes import TINY, arguments, scans
from benchmarks.size import sized
from benchmarks.timing import command, timed
from closeup import apply_table, read_picture
from closeup.capture.simulate.studio import Studio, simulate_take
from closeup.formats.cube import read_cube
from closeup.imaging.resample import resize

PAPER_SIZE = Studio(cameras=16, width=3840, height=2160, performer_pixels=1800, misalignment=1.5)
SMALL = Studio(width=640, height=360, performer_pixels=330, still_pixels=800)


def take_of(folder, mesh, atlas, studio, frames):
    """One simulated frame, linked as many times as the take is long."""
    if not (folder / "cameras.json").exists():
        simulate_take(folder, [(mesh, atlas)], sized(studio, tiny=Studio(cameras=3, **TINY)))
        obj = (folder / "meshes/mesh-f0000.obj").read_text()
        for number in range(1, frames):
            stem = f"mesh-f{number:04d}"
            (folder / f"meshes/{stem}.obj").write_text(obj.replace("mesh-f0000", stem))
            (folder / f"meshes/{stem}.mtl").write_text(f"newmtl page0\nmap_Kd {stem}.png\n")
            shutil.copy(folder / "meshes/mesh-f0000.png", folder / f"meshes/{stem}.png")
            for camera in (folder / "frames").iterdir():
                os.link(camera / "0000.jpg", camera / f"{number:04d}.jpg")
    return folder


def run(label, take):
    out = take.with_name(f"{take.name}-out")
    shutil.rmtree(out, ignore_errors=True)
    wall, memory = command("capture", take, "-o", out)
    report = json.loads((out / "report.json").read_text())
    stages = {
        s: np.mean([f["seconds"][s] for f in report["frames"]])
        for s in report["frames"][0]["seconds"]
    }
    parts = ", ".join(f"{stage} {seconds:.2f}" for stage, seconds in stages.items())
    once = sum(report["seconds"].values())
    each = f"{sum(stages.values()):.2f} ({parts})"
    print(f"| {label} | {each} | {once:.0f} | {wall:.0f} | {memory:.2f} |", flush=True)
    return out


def colour_table(frame_path, cube):
    frame, table = read_picture(frame_path).rgb, read_cube(cube)
    ours = timed(lambda: apply_table(table, frame), 5)
    theirs = timed(lambda: ColorMatcher().transfer(frame, frame[::8, ::8], "mkl"), 2)

    def ffmpeg(filters):
        size = f"{frame.shape[1]}x{len(frame)}"
        source = ["-f", "lavfi", "-i", f"testsrc={size}:d=0.4,format=rgb24"]
        call = ["ffmpeg", "-v", "error", *source, "-vf", filters, "-f", "null", "-"]
        return timed(lambda: subprocess.run(call, cwd=cube.parent, check=True), 2) / 10

    lut3d = ffmpeg(f"lut3d={cube.name}") - ffmpeg("null")
    print(
        f"\nColour on a 4K frame, ms: ours {1e3 * ours:.0f}, "
        f"color-matcher {1e3 * theirs:.0f}, ffmpeg {1e3 * lut3d:.0f}"
    )


def main():
    args = arguments(__doc__)
    mesh, atlas = scans(args.data / "takes" / "basketball")[0]
    large_atlas = sized(resize(atlas, 4096, 4096), tiny=atlas)
    large = take_of(args.work / "paper-size", mesh, large_atlas, PAPER_SIZE, sized(3, tiny=2))
    takes = {
        n: take_of(args.work / f"long-{n}", mesh, resize(atlas, 512, 512), SMALL, n)
        for n in sized((3, 30), tiny=[])
    }
    print("| Take | Seconds a frame | Once | In all | Peak GB |\n|" + " --- |" * 5)
    out = run("The paper's size, 3 frames", large)
    for frames, take in takes.items():
        run(f"Small, {frames} frames", take)
    colour_table(large / "frames/cam00/0000.jpg", out / "luts/cam00.cube")


if __name__ == "__main__":
    main()
