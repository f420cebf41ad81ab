"""The atlas upscaler: its gain over bicubic, the gain from tuning, and its speed."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from benchmarks.size import sized
from benchmarks.timing import command, timed
from closeup import CommonOptions, read_mesh, read_picture
from closeup.imaging.measure import psnr_y
from closeup.imaging.resample import bicubic
from closeup.superres.tune import halved
from closeup.superres.upscale import island_mask, upscale_pixels
from closeup.workflows.tuning import tune_upscaler

QUALITIES = ("fast", "standard", "best")
METHODS = ("fast", "full")
SCANS = {
    "mei": "takes/mei/rp_mei_posed_001_30k.obj",
    "basketball": "takes/basketball/basketball_player_00000003.obj",
    "liam": "takes/liam/00120.obj",
    "james": "heads/james/james.obj",
    "lee_perry_smith": "heads/lee_perry_smith/head_triangulated.obj",
}


def row(*cells):
    print(
        "|", " | ".join(f"{c:.2f}" if isinstance(c, float) else c for c in cells), "|", flush=True
    )


def shrunk(sharp, scale):
    """The picture cut to a multiple of the scale, and that shrunk with Pillow's bicubic."""
    height, width = (side // scale for side in sharp.shape[:2])
    sharp = sharp[: height * scale, : width * scale]
    return sharp, bicubic(sharp, width, height)


def atlas_of(path):
    """A mesh's atlas, and its islands as a function of the size."""
    source = read_mesh(path)
    return source.read_atlases()[0].rgb, partial(island_mask, source.mesh)


def scores(pairs, scale, args):
    """Mean Y-PSNR of bicubic and of each quality, without a border as wide as the scale."""
    inner = np.s_[scale:-scale, scale:-scale]
    methods = [lambda small: bicubic(small, small.shape[1] * scale, len(small) * scale)]
    for quality in args.qualities:
        options = CommonOptions(quality=quality, models=args.models)
        methods.append(partial(upscale_pixels, scale=scale, options=options))
    return np.array(
        [
            np.mean([psnr_y(f(small)[inner], sharp[inner]) for sharp, small in pairs])
            for f in methods
        ]
    )


def set5(args):
    row("Set5, dB", "bicubic", *args.qualities)
    pictures = [read_picture(path).rgb for path in sorted(args.data.glob("test/set5/*.png"))]
    for scale in (2, 4):
        row(f"x{scale}", *scores([shrunk(one, scale) for one in pictures], scale, args))


def atlases(args):
    row("Whole atlas x2", "bicubic, dB", *args.qualities)
    found = []
    for name, path in SCANS.items():
        plain, *ours = scores([shrunk(atlas_of(args.data / path)[0], 2)], 2, args)
        found.append([plain, *(np.array(ours) - plain)])
        row(name, *found[-1])
    row("mean", *np.mean(found, axis=0))


def islands(args):
    row("Texels on the mesh x2", "bicubic, dB", "as a picture", "as a mesh")
    options, found = CommonOptions(models=args.models), []
    for name, path in SCANS.items():
        atlas, mask_at = atlas_of(args.data / path)
        sharp, small = shrunk(atlas, 2)
        size = sharp.shape[1::-1]
        masks = None, mask_at(*small.shape[1::-1])
        results = [bicubic(small, *size), *(upscale_pixels(small, 2, options, m) for m in masks)]
        plain, *ours = (psnr_y(result, sharp, mask_at(*size)) for result in results)
        found.append([plain, *(np.array(ours) - plain)])
        row(name, *found[-1])
    row("mean", *np.mean(found, axis=0))


def tuning(args):
    """As in the paper: tune on a performer's other atlases, and test on one that it never saw."""
    row("Gain from tuning, dB", "untuned", *args.methods)
    options = CommonOptions(models=args.models)
    for name in ("basketball", "liam"):
        examples = []
        for path in sorted((args.data / SCANS[name]).parent.glob("*.obj")):
            atlas, mask_at = atlas_of(path)
            examples.append(halved(atlas, mask_at(*atlas.shape[1::-1])))
        test = examples.pop()
        with tempfile.TemporaryDirectory() as folder:
            tuned = [tune_upscaler(examples, m, Path(folder, m), options) for m in args.methods]
            untuned, *after = (
                psnr_y(
                    upscale_pixels(test.small, 2, options, None, weights), test.large, test.counts
                )
                for weights in [None, *(one.weights for one in tuned)]
            )
        row(name, untuned, *(np.array(after) - untuned))


def speed(args):
    row("2048 to 4096", "function, s", "command, s", "command, GB")
    mesh = args.data / SCANS["mei"]
    atlas, mask_at = atlas_of(mesh)
    cases = [(quality, mesh, mask_at(*atlas.shape[1::-1])) for quality in args.qualities]
    for quality, path, covered in [*cases, ("standard", read_mesh(mesh).atlases[0], None)]:
        options = CommonOptions(quality=quality, models=args.models)
        upscale_pixels(atlas[:64, :64], 2, options)
        seconds = timed(partial(upscale_pixels, atlas, 2, options, covered))
        with tempfile.TemporaryDirectory() as out:
            whole = command("upscale", path, "--quality", quality, "-o", out)
        row(f"{quality}, as a {'picture' if covered is None else 'mesh'}", seconds, *whole)
    row("FSRCNN in OpenCV, on luma", fsrcnn_seconds() * 2048**2, "", "")
    row("RCAN of the paper's size, from a tile", paper_rcan_seconds() * 2048**2, "", "")


def fsrcnn_seconds(side=512):
    """For one input pixel. The published shape, with weights that are random but as quick."""
    import torch
    from torch import nn

    from closeup.training.export import export_onnx

    shapes = [(1, 56, 5), (56, 12, 1), *[(12, 12, 3)] * 4, (12, 56, 1)]
    layers = [
        one for a, b, k in shapes for one in (nn.Conv2d(a, b, k, padding=k // 2), nn.PReLU(b))
    ]
    model = nn.Sequential(*layers, nn.Conv2d(56, 4, 1), nn.PixelShuffle(2))
    tile = torch.rand(1, 1, side, side)
    with tempfile.TemporaryDirectory() as folder:
        export_onnx(model, {"small": (tile, {})}, {"large": {}}, Path(folder, "fsrcnn.onnx"))
        network = cv2.dnn.readNetFromONNX(str(Path(folder, "fsrcnn.onnx")))
    network.setInput(tile.numpy())
    return timed(network.forward, 3) / side**2


def paper_rcan_seconds():
    """For one input pixel, in PyTorch, in float32. Its weights do not affect its time."""
    import torch

    from closeup.training.upscaler.network import PaperRcan

    side = sized(96, tiny=8)
    model = PaperRcan().eval().to(memory_format=torch.channels_last)
    tile = torch.rand(1, 3, side, side).to(memory_format=torch.channels_last)
    with torch.inference_mode():
        return timed(lambda: model(tile), 2) / side**2


if __name__ == "__main__":
    parts = {part.__name__: part for part in (speed, set5, atlases, islands, tuning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds test/, heads/ and takes/")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument(
        "--qualities", nargs="+", choices=QUALITIES, default=sized(QUALITIES, tiny=["fast"])
    )
    parser.add_argument(
        "--methods", nargs="+", choices=METHODS, default=sized(METHODS, tiny=["fast"])
    )
    parser.add_argument("--models", type=Path, help="weights to measure instead of the shipped")
    arguments = parser.parse_args()
    for part in arguments.only:
        parts[part](arguments)
        print()
