"""How steady `restore` keeps faces, on a real clip that is shrunk four times and coded again."""

import tempfile
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from benchmarks.faces.shared import arguments, table
from benchmarks.faces.whole_pictures import restore_command
from benchmarks.size import sized
from closeup import RestoreOptions, find_faces, restore_picture
from closeup.formats.video import Frame, read_video
from closeup.formats.video_write import write_video
from closeup.imaging.filters import blur, grey
from closeup.imaging.flow import dense_flow, warp
from closeup.imaging.measure import psnr_y
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import bicubic

FRAMES = sized(14, tiny=3)
NOISE = 3  # levels


def true_frames(data):
    """The part of the street where people walk towards the camera."""
    frames = [frame.rgb for frame in read_video(data / "test/video/street.mp4")]
    height, width = frames[0].shape[:2]
    top, left, rows, columns = 0.42 * height, 0.12 * width, height // 20 * 8, width // 16 * 8
    part = np.s_[int(top) : int(top) + rows, int(left) : int(left) + columns]
    return [rgb[part].copy() for rgb in islice(frames[len(frames) // 4 :], FRAMES)]


def coded(path, frames):
    write_video(path, (Frame(number / 25, rgb) for number, rgb in enumerate(frames)))
    return [frame.rgb for frame in read_video(path)]


def far_clip(path, truth):
    rng, (height, width) = np.random.default_rng(0), truth[0].shape[:2]
    small = [to_float(bicubic(rgb, width // 4, height // 4)) for rgb in truth]
    return coded(path, [to_uint8(rgb + rng.normal(0, NOISE / 255, rgb.shape)) for rgb in small])


def face_mask(rgb):
    mask = np.zeros(rgb.shape[:2], bool)
    for x, y, width, height in np.array([face.box for face in find_faces(rgb)], int).clip(0):
        mask[y : y + height, x : x + width] = True
    return mask


def measures(frames, truth, flows, masks):
    """Flicker, detail and PSNR in the faces. Flicker is the change that the true flow leaves."""
    lumas = [255 * grey(to_float(rgb)) for rgb in frames]
    steps = [
        np.abs(new - warp(old, flow))
        for (old, new), flow in zip(pairwise(lumas), flows, strict=True)
    ]
    details = [np.abs(luma - blur(luma, 1.5)) for luma in lumas[1:]]
    flicker, detail = (np.array(maps)[masks].mean() for maps in (steps, details))
    decibels = psnr_y(np.array(frames[1:]), np.array(truth[1:]), masks)
    return [f"{value:.2f}" for value in (flicker, detail, flicker / detail, decibels)]


def main():
    parser = arguments(__doc__)
    parser.add_argument("--other", type=Path, help="the src folder of another version, as a peer")
    args = parser.parse_args()
    truth = true_frames(args.data)
    flows = [dense_flow(grey(new), grey(old), finest=1) for old, new in pairwise(truth)]
    masks = np.array([face_mask(rgb) for rgb in truth[1:]])
    options = RestoreOptions(samples=1, models=args.models)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        small = far_clip(folder / "far.mp4", truth)
        stills = {
            "The truth": truth,
            "Bicubic": [bicubic(rgb, *truth[0].shape[1::-1]) for rgb in small],
            "Each frame as a photo": [restore_picture(rgb, options).rgb for rgb in small],
        }
        results = {label: coded(folder / "still.mp4", frames) for label, frames in stills.items()}
        for label, out in restore_command([folder / "far.mp4"], folder, args):
            results[label] = [frame.rgb for frame in read_video(out / "far.mp4")]
    table(
        ["", "Flicker, levels", "Detail, levels", "Flicker over detail", "Y-PSNR"],
        [[label, *measures(frames, truth, flows, masks)] for label, frames in results.items()],
    )


if __name__ == "__main__":
    main()
