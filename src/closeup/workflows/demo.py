"""`closeup demo`: both jobs, on material that needs no download."""

from dataclasses import dataclass
from pathlib import Path

import cv2
from skimage import data

from closeup.capture.simulate.demo import write_demo_take
from closeup.imaging.pictures import encode_picture
from closeup.imaging.resample import resize
from closeup.jobs.batch import Failure
from closeup.jobs.ledger import drafting
from closeup.jobs.outputs import open_output
from closeup.jobs.progress import say
from closeup.options.capture import CaptureOptions
from closeup.options.checks import checked
from closeup.options.common import CommonOptions
from closeup.options.face import FaceOptions
from closeup.report.index import publish_page
from closeup.report.page import render_page
from closeup.workflows.capture.run import capture_take
from closeup.workflows.face.heads import face_files

_PHOTO_SIZE = 160  # which leaves the astronaut's face 37 px tall


@dataclass(frozen=True)
class Demo:
    """The page to open."""

    page: Path
    failures: list[Failure]


@checked
def demo(out: Path | str = "closeup-demo", options: CommonOptions | None = None) -> Demo:
    """Make a far-away photo and a small take under `out`, and run each job on its own."""
    out, options = Path(out), options or CommonOptions()
    settings = {name: getattr(options, name) for name in vars(CommonOptions())}
    options.refuse_all_but(*settings, because="the demo runs both jobs as they are")
    photo, take = out / "demo-input" / "astronaut.jpg", out / "demo-input" / "take"
    with open_output(out, settings["overwrite"]) as ledger:
        if not photo.exists():
            small = resize(data.astronaut(), _PHOTO_SIZE, _PHOTO_SIZE)
            content = encode_picture(cv2.GaussianBlur(small, (3, 3), 0.6), ".jpg")
            ledger.save("demo/photo", {photo.relative_to(out).as_posix(): content})
        faces = face_files(photo, out / "faces", FaceOptions(**settings))
        if not take.exists():
            say("Filming a simulated take")
            with drafting(out) as draft:
                write_demo_take(draft / take.relative_to(out))
                ledger.commit("demo/take", draft)
        capture = capture_take(take, out / "capture", CaptureOptions(**settings))
        failures = faces.failures + capture.failures
        html = render_page(
            "demo.html",
            rendered=settings["quality"] != "fast",
            faces=faces,
            capture=capture,
            failures=failures,
        )
        page = publish_page(ledger, "demo", html, "Demo")
    say(f"Open {page}, or run: closeup view {out}")
    return Demo(page, failures)
