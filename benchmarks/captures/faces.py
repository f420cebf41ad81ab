"""Whether `--restore-faces` brings a performer's face nearer to the truth."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from benchmarks.captures.detail import FAR
from benchmarks.captures.takes import arguments, simulated, table
from closeup import CaptureOptions, finish_scene, fit_grade
from closeup.capture.faces import find_faces_on_mesh, portrait_camera, restore_performers
from closeup.geometry.render import render
from closeup.imaging.measure import psnr_y, ssim_y
from closeup.imaging.pictures import to_float


def main():
    args, rows = arguments(__doc__), defaultdict(list)
    options = CaptureOptions(models=args.models)
    for subject in args.subjects:
        take = simulated(args, subject, **FAR)
        scene, true = take.scene(), [to_float(take.sequence[0][1])]
        grade = fit_grade([scene], take.stills())
        plain = replace(scene, atlases=finish_scene(scene, grade.tables, options).atlases)
        restored, _ = restore_performers(plain, grade.up, options)
        camera = portrait_camera(find_faces_on_mesh(scene, true, grade.up, options)[0], grade.up)
        truth, alpha = render(scene.mesh, true, camera, supersample=2)
        face = (alpha == 1) & np.pad(np.ones((144, 112), bool), ((56, 56), (72, 72)))
        for name, result in (("default", plain), ("--restore-faces", restored)):
            picture = render(scene.mesh, to_float(result.pages[0]), camera, supersample=2)[0]
            rows[f"Y-PSNR, {name}"].append(psnr_y(picture, truth, face))
            rows[f"Y-SSIM x 100, {name}"].append(100 * ssim_y(picture, truth, face))
    table("On a portrait of the face", args.subjects, dict(sorted(rows.items())))


if __name__ == "__main__":
    main()
