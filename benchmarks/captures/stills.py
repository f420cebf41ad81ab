"""How well the performer is found in stills that have no mask."""

import time

import numpy as np

from benchmarks.captures.takes import arguments, scans
from benchmarks.size import sized
from closeup import CaptureOptions
from closeup.capture.simulate.optics import film
from closeup.capture.take.matte import cut_out
from closeup.capture.take.stills import find_performer, read_mask
from closeup.geometry.orbit import find_up, orbit_camera
from closeup.imaging.pictures import Picture, read_picture, to_uint8
from closeup.imaging.resample import resize

SIZE = sized(1024, tiny=192)
COUNT = sized(32, tiny=2)
RIGHT = 0.9  # the IoU under which an accepted mask is wrong


def rendered(args, backdrops, seed):
    """Seeded renders of the scans from all round, before photos or a plain backdrop."""
    random = np.random.default_rng(seed)
    for number in range(COUNT):
        frames = scans(args.data / "takes" / args.subjects[number % len(args.subjects)])
        mesh, atlas = frames[random.integers(len(frames))]
        camera = orbit_camera(mesh, find_up(mesh), random.uniform(0, 360), SIZE)
        if backdrops:
            photo = to_uint8(read_picture(backdrops[random.integers(len(backdrops))]).rgb)
            side = min(photo.shape[:2])
            top, left = (np.array(photo.shape[:2]) - side) // 2
            backdrop = resize(photo[top : top + side, left : left + side], SIZE, SIZE)
        else:
            ramp = np.linspace(1, random.uniform(0.8, 1), SIZE)[:, None, None].repeat(SIZE, 1)
            backdrop = to_uint8(ramp * random.uniform(0.2, 1) * random.uniform(0.7, 1, 3))
        yield film(mesh, atlas, camera, backdrop, random)


def filmed(take):
    """The first frame of each of a real take's cameras, with its mask."""
    for camera in sorted((take / "masks").iterdir())[:COUNT]:
        frame, mask = (min((take / kind / camera.name).iterdir()) for kind in ("frames", "masks"))
        yield read_picture(frame).rgb, read_mask(read_picture(mask))


def sets(args, seed=0):
    photos = sorted((args.data / "train/photos").glob("*.*"))
    unseen = sorted(
        [*args.data.glob("takes/castle/frames/*/*"), *args.data.glob("test/set5/*.png")]
    )
    return {
        "Renders before `train/photos`": rendered(args, photos, seed),
        "Renders before photos that it never saw": rendered(args, unseen, seed + 1),
        "Renders before a plain backdrop": rendered(args, [], seed + 2),
        "Real frames of `tsinghua`": filmed(args.data / "takes/tsinghua"),
    }


def overlap(found, true):
    return np.nan if found is None else (found & true).sum() / (found | true).sum()


def main():
    args = arguments(__doc__)
    options = CaptureOptions(models=args.models)
    methods = {
        "Backdrop alone": cut_out,
        "Closeup": lambda rgb: find_performer(Picture(rgb), options),
    }
    print("| Stills | Method | Accepted | Their mean IoU | Wrong | CPU seconds each |")
    print("|" + " --- |" * 6)
    for title, stills in sets(args).items():
        stills = list(stills)
        for name, method in methods.items():
            started = time.process_time()
            scores = np.array([overlap(method(rgb), true) for rgb, true in stills])
            seconds, kept = (time.process_time() - started) / len(stills), scores[scores >= 0]
            mean = f"{kept.mean():.3f}" if len(kept) else ""
            figures = f"{len(kept)} of {len(stills)} | {mean} | {(kept < RIGHT).sum()}"
            print(f"| {title} | {name} | {figures} | {seconds:.2f} |", flush=True)


if __name__ == "__main__":
    main()
