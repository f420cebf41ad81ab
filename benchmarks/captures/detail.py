"""Detail with the performer 500 px tall: each order of the stages, tuning, and restored faces."""

import time
from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.captures.takes import arguments, simulated, table, whole_run
from closeup import (
    CaptureOptions,
    View,
    apply_table,
    finish_scene,
    fit_grade,
)
from closeup.capture.texture.retexture import Retexturer
from closeup.geometry.bake import Bands
from closeup.geometry.islands import island_mask
from closeup.imaging.pictures import to_float, to_uint8
from closeup.superres.upscale import upscale_pixels

FAR = {"width": 960, "height": 540, "performer_pixels": 500}
ORDERS = (
    "colour frames, bake, enlarge atlas",  # the paper's
    "bake, colour atlas, enlarge atlas",
    "bake, enlarge atlas, colour atlas",
    "colour frames, enlarge frames, bake",
    "enlarge frames, colour frames, bake",
    "enlarge frames, bake, colour atlas",
)


def in_order(order, scene, tables, options):
    """The stages one after another, with the same colour tables and network in every order."""
    views, atlas = scene.views, to_float(scene.pages[0])

    def enlarged(atlas):
        return upscale_pixels(atlas, 2, options, island_mask(scene.mesh, *atlas.shape[1::-1]))

    for stage in order.split(", "):
        if stage == "colour frames":
            views = [
                replace(v, picture=apply_table(tables.cameras[v.camera.name], v.picture))
                for v in views
            ]
        if stage == "enlarge frames":
            views = [View(upscale_pixels(v.picture, 2, options), v.camera.scaled(2)) for v in views]
        if stage == "bake":
            (atlas,) = Retexturer(scene.mesh, [atlas]).bake(views, [atlas], Bands())
        # The texels that no camera sees go through each stage with the frames.
        if stage.startswith("colour"):
            atlas = apply_table(tables.atlas, atlas)
        if stage.startswith("enlarge"):
            atlas = enlarged(atlas)
    return to_uint8(atlas)


def main():
    args = arguments(__doc__)
    options = CaptureOptions(models=args.models)
    scores, seconds = defaultdict(list), defaultdict(list)
    for subject in args.subjects:
        take = simulated(args, subject, **FAR)
        scene = take.scene()
        tables = fit_grade([scene], take.stills()).tables
        for order in (*ORDERS, "Closeup, untuned"):
            start = time.process_time()
            if order in ORDERS:
                atlas = in_order(order, scene, tables, options)
            else:
                atlas = finish_scene(scene, tables, options).atlases[0].rgb
            seconds[order].append(time.process_time() - start)
            scores[order].append(take.scores(atlas))
        scores["Closeup"].append(take.scores(whole_run(take, options)[0]))
    for column, title in enumerate(("CIEDE2000", "Y-PSNR, dB", "Y-SSIM")):
        table(title, args.subjects, {k: np.array(v)[:, column] for k, v in scores.items()})
    table("Processor seconds", args.subjects, seconds)


if __name__ == "__main__":
    main()
