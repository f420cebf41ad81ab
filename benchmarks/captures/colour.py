"""Couples, and the finished atlas's colours beside the paper's method and color-matcher."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
from color_matcher import ColorMatcher

from benchmarks.captures.takes import arguments, simulated, table, whole_run
from closeup import CaptureOptions, Picture, finish_scene, fit_grade
from closeup.capture.colour.spline import average_spline, fit_spline
from closeup.capture.colour.table import Luts, tabulate
from closeup.capture.matching.couples import still_for_each_shot
from closeup.geometry.orbit import find_up, orbit_camera
from closeup.geometry.render import render
from closeup.imaging.filters import masked_blur
from closeup.imaging.pictures import to_float
from closeup.imaging.resample import bicubic

STUDIO, PAPER = CaptureOptions(), CaptureOptions(method="srat")
HARDER = {
    "Closeup, stills lit 15% from the side": {"side_light": 0.15},
    "Closeup, calibration 2 px off": {"misalignment": 2.0},
    "Closeup, mesh 1 cm off and rough masks": {"mesh_error": 0.006, "masks": True, "mask_error": 3},
    "Closeup, highlights": {"gloss": 0.3},
}


def right_side(take, couples):
    """The percentage of couples whose still is within 45 degrees of the camera."""
    truth = take.truth
    apart = [truth.camera_angles[c.camera] - truth.still_angles[c.still] for c in couples]
    return 100 * np.mean(abs((np.array(apart) + 180) % 360 - 180) <= 45)


def monge_kantorovich(source, target):
    """color-matcher's linear method, as a map that can be applied to other colours too."""
    moved = ColorMatcher().transfer(source[None].astype(float), target[None].astype(float), "mkl")[
        0
    ]
    affine = np.linalg.lstsq(np.c_[source, np.ones(len(source))], moved.real)[0]
    return lambda colours: colours @ affine[:3] + affine[3]


def colour_pairs(scene, stills):
    couples = still_for_each_shot(scene.camera_shots(find_up(scene.mesh)), stills)
    return {couple.shot.name: (couple.shot.colours, couple.still.colours) for couple in couples}


def one_map_each(pairs, fit):
    maps = {name: tabulate(fit(*pair)) for name, pair in pairs.items()}
    return Luts(maps, np.mean(list(maps.values()), axis=0))


def baselines(pairs):
    names = list(pairs)
    yield "Uncorrected", Luts(dict.fromkeys(names, tabulate()), tabulate())
    for label, chosen in (("1 couple", names[:1]), ("2 couples", names[::4])):
        shared = tabulate(average_spline([pairs[name] for name in chosen]))
        yield f"SRAT, {label}", Luts(dict.fromkeys(names, shared), shared)
    yield "A spline for each frame and camera", one_map_each(pairs, fit_spline)
    yield "color-matcher for each camera, given our couples", one_map_each(pairs, monge_kantorovich)


def colour_rows(args, subject, sides):
    for own in ("baked", "blotchy"):
        take = simulated(args, subject, own_atlas=own)
        for name, options in (("Closeup", STUDIO), ("SRAT, all couples", PAPER)):
            atlas, couples = whole_run(take, replace(options, models=args.models))
            sides[f"{name.split(',')[0]}, {own} atlases"].append(right_side(take, couples))
            yield name + (", blurred and blotchy atlases" if own == "blotchy" else ""), take, atlas
    take = simulated(args, subject, own_atlas="baked")
    scene, stills = take.scene(), take.stills()
    true = take.sequence[0][1]
    yield (
        "The true atlas, halved and doubled with bicubic",
        take,
        bicubic(bicubic(true, *[len(true) // 2] * 2), *true.shape[:2]),
    )
    for label, tables in baselines(colour_pairs(scene, stills)):
        yield label, take, finish_scene(scene, tables, PAPER).atlases[0].rgb
    front = 190 if subject == "liam" else 10
    one = [still for still in stills if take.truth.still_angles[still.name] == front]
    yield "Closeup, one still of the front", take, graded(scene, one)
    halved = Picture(simulated(args, subject, own_atlas="halved", cameras=0).scene().pages[0])
    yield "Closeup, sharp atlases", take, graded(replace(scene, atlases=[halved]), stills)
    yield (
        "Closeup, sharp atlases and no frames",
        take,
        graded(replace(scene, atlases=[halved], views=[]), stills),
    )
    for label, settings in HARDER.items():
        take = simulated(args, subject, **settings)
        yield label, take, graded(take.scene(), take.stills())


def graded(scene, stills):
    return finish_scene(scene, fit_grade([scene.shrunk(640)], stills).tables).atlases[0].rgb


def flicker(args):
    """How much the error of a fixed view changes from one frame to the next, in 8-bit levels."""
    take = simulated(args, "basketball", frames=3)
    scenes, stills = [take.scene(index) for index in range(3)], take.stills()
    keys = [scene.shrunk(640) for scene in scenes]
    ours, paper = (fit_grade(keys, stills, method).tables for method in ("studio", "srat"))
    camera = orbit_camera(scenes[0].mesh, find_up(scenes[0].mesh), 20, 600)

    def error(index, tables, options):
        mesh, true = take.sequence[index]
        atlas = finish_scene(scenes[index], tables, replace(options, scale=1)).atlases[0].rgb
        (a, alpha), (b, _) = (
            render(mesh, to_float(p), camera, supersample=3) for p in (atlas, true)
        )
        return np.where(alpha[..., None] == 1, 255 * masked_blur(a - b, alpha == 1, 4), np.nan)

    each = [one_map_each(colour_pairs(scene, stills), fit_spline) for scene in scenes]
    methods = {
        "Closeup": [error(i, ours, STUDIO) for i in range(3)],
        "SRAT": [error(i, paper, PAPER) for i in range(3)],
        "A spline for each frame and camera": [error(i, each[i], PAPER) for i in range(3)],
    }
    return {
        name: np.nanmean(abs(np.diff(e, axis=0)), axis=(1, 2, 3)) for name, e in methods.items()
    }


def main():
    args, rows, sides = arguments(__doc__), defaultdict(list), defaultdict(list)
    for subject in args.subjects:
        for label, take, atlas in colour_rows(args, subject, sides):
            rows[label].append(take.scores(atlas)[0])
    table("Couples within 45 degrees, %", args.subjects, sides)
    table("CIEDE2000", args.subjects, rows)
    if "basketball" in args.subjects:
        table("Flicker, levels", ["Frame 1 to 2", "Frame 2 to 3"], flicker(args))


if __name__ == "__main__":
    main()
