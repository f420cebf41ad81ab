"""`closeup face` and `closeup restore`."""

from typing import Annotated, Any

from closeup.cli.output import print_text
from closeup.cli.parameters import FLAGS, InputPaths, OutFolder
from closeup.options.face import FaceOptions, RestoreOptions


def face(
    inputs: InputPaths, /, *, out: OutFolder, options: Annotated[FaceOptions | None, FLAGS] = None
) -> Any:
    """Turn the faces in photos or videos into restored portraits and textured 3D heads."""
    from closeup.workflows.face.heads import face_files

    batch = face_files(inputs, out, options)
    for report in batch.results if options and options.list else []:
        for entry in report.faces:
            box = ",".join(f"{value:.0f}" for value in entry["box"])
            print_text(f"{report.name}\t{entry['number']}\t{box}\t{entry['confidence']:.2f}")
    return batch


def restore(
    inputs: InputPaths,
    /,
    *,
    out: OutFolder,
    options: Annotated[RestoreOptions | None, FLAGS] = None,
) -> Any:
    """Enlarge photos or videos, and restore their faces in place."""
    from closeup.workflows.face.restore import restore_files

    return restore_files(inputs, out, options)
