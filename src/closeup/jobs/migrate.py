"""Folders from Closeup 0.1.0, which kept no ledger: finding what it wrote from its own reports.

It recorded no digests, so a file counts as edited if it is newer than the report that followed it.
What `restore`, `upscale`, `match-colour`, `compare` and `pack` wrote cannot be recognised.
"""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from closeup.jobs.ledger import RECORD, Entry, Ledger, Origin

_FACE_FILE = re.compile(
    r"(input|restored|head|head-normal|seen|albedo|depth|displacement|render-[a-z]+)\.png"
    r"|head(_detail)?\.(obj|mtl)|head\.glb|parameters\.json|motion\.csv|candidates\.jpg"
    r"|candidates/\d\d\.(png|obj)"
)
_TRAINING_FILE = (
    r"((-fast|-blender|-denoiser|-verifier)?\.onnx(\.\d+)?|\.card\.json|\.log\.jsonl|\.validation\.png"
    r"|\.checkpoint(-\d+)?\.safetensors)"
)
_FIGURE = re.compile(r"((whole|close)-\d+|atlas)-(before|after)\.jpg|change\.jpg")
_PAGE = re.compile(r'<title>(.*?) · Closeup</title>.*<p class="brand">Closeup</p>', re.DOTALL)
_COMPRESSED = (".png", ".jpg", ".jpeg", ".npz")  # An edit all but surely changes their size.
_PAGE_DELAY = 10  # seconds, from the last result to the page
_FRAME_TIME = 600  # seconds, at most
_UNREADABLE = (OSError, ValueError, KeyError, TypeError, AttributeError)


def adopt_unrecorded(ledger: Ledger) -> None:
    """Give a new ledger the results that are in its folder already."""
    entries: list[Entry] = []
    for report in sorted(ledger.out.glob("*/faces.json")):
        with suppress(*_UNREADABLE):
            entries.append(_faces(ledger, report))
    for find in (_capture, _capture_report, _check, _training):
        with suppress(*_UNREADABLE):
            entries.extend(find(ledger))
    with suppress(*_UNREADABLE):
        entries.extend(_page(ledger, entries))
    for entry in entries:
        ledger.adopt(entry)


def _faces(ledger: Ledger, path: Path) -> Entry:
    report, folder = _read(path), path.parent
    files = _files(ledger, [path, folder / "faces.jpg"], _time(path))
    for parameters in folder.glob("face-[0-9]*/parameters.json"):
        face = parameters.parent
        own = [f for f in face.rglob("*") if _FACE_FILE.fullmatch(f.relative_to(face).as_posix())]
        # `--list` wrote the report anew, so a face's own files tell better when it was made.
        files |= _files(ledger, own, min(_time(path), _time(parameters) + 2))
    summary = {"source": report["source"], "faces": report["faces"]}
    return Entry(f"face/{folder.name}", files, summary=summary)


def _capture(ledger: Ledger) -> Iterator[Entry]:
    origin = Origin()
    with suppress(*_UNREADABLE):
        origin = Origin(str(Path(_read(ledger.out / "report.json")["take"]).resolve()))
    records = sorted((ledger.out / RECORD / "finished").glob("[!.]*.json"))
    latest = max(map(_time, records), default=0)  # A later frame may have rewritten a shared MTL.
    recorded = set[Path]()
    for path in records:
        with suppress(*_UNREADABLE):
            record, files = _read(path), {}
            for name, size in record["outputs"].items():
                recorded.add(file := ledger.out / name)
                same = file.is_file() and file.stat().st_size == size
                same = same and (file.suffix in _COMPRESSED or _time(file) <= latest)
                files[name] = (same and ledger.digests.of(file)) or ""
            key = "plan" if record["name"] == "colour and tuning" else f"frame/{record['name']}"
            yield Entry(f"capture/{key}", files, origin, summary=record["result"])
    report = ledger.out / "report.json"
    if records and not (report.exists() and _time(report) >= latest):
        # The run was killed, perhaps between the files of the frame after its last record.
        begun = [f for f in set(ledger.out.glob("meshes/[!.]*")) - recorded if _time(f) > latest]
        yield Entry("capture/unfinished", _files(ledger, begun, latest + _FRAME_TIME))


def _capture_report(ledger: Ledger) -> Iterator[Entry]:
    out = ledger.out
    if {"take", "key_frames", "frames"} <= _read(out / "report.json").keys():
        written = _time(out / "index.html")
        figures = [file for file in out.glob("report/*") if _FIGURE.fullmatch(file.name)]
        yield Entry("capture/report", _files(ledger, [out / "report.json", *figures], written))
        yield Entry("capture/turntable", _files(ledger, [out / "turntable.mp4"], written))


def _check(ledger: Ledger) -> Iterator[Entry]:
    report = _read(path := ledger.out / "check.json")
    overlays = [
        file
        for camera in {view["camera"] for view in report["views"]}
        for file in ledger.out.glob("overlays/*.jpg")
        if re.fullmatch(rf"{re.escape(camera)}-\d{{4,}}", file.stem)
    ]
    yield Entry("check/", _files(ledger, [path, *overlays], _time(path)), Origin(report["take"]))


def _training(ledger: Ledger) -> Iterator[Entry]:
    """Also a run that came back from another machine without its ledger."""
    for log in sorted(ledger.out.glob("*.log.jsonl")):
        name = log.name.removesuffix(".log.jsonl")
        if _read(ledger.out / f"{name}.card.json")["network"] == name:
            own = re.escape(name) + _TRAINING_FILE
            files = [file for file in ledger.out.iterdir() if re.fullmatch(own, file.name)]
            yield Entry(f"train/{name}", _files(ledger, files, _time(log) + 2))


def _page(ledger: Ledger, results: list[Entry]) -> Iterator[Entry]:
    path = ledger.out / "index.html"
    if not (found := _PAGE.search(path.read_text("utf-8"))):
        return
    title = found[1]
    name = {"Faces": "faces", "Demo": "demo"}.get(title, "capture")
    name = "check" if title.startswith("Check of ") else name
    written = [ledger.out / file for entry in results for file in entry.files]
    written += ledger.out.glob("capture/index.html")  # the demo's
    latest = max(_time(file) for file in written if file.is_file()) + _PAGE_DELAY
    summary = {"title": name.capitalize(), "items": []}
    yield Entry(f"page/{name}", _files(ledger, [path], latest), summary=summary)


def _files(ledger: Ledger, files: Iterable[Path], written: float) -> dict[str, str]:
    """Digests by name. One that changed after `written` gets a digest that nothing matches."""
    return {
        file.relative_to(ledger.out).as_posix(): (ledger.digests.of(file) or "")
        if _time(file) <= written
        else ""
        for file in files
        if file.is_file()
    }


def _read(path: Path) -> dict[str, Any]:
    content = json.loads(path.read_bytes())
    if content["format"] != 1:
        raise ValueError(path)
    return content


def _time(file: Path) -> float:
    return file.stat().st_mtime
