"""The figures and notes that a report gives about a take's colour."""

from dataclasses import dataclass

import numpy as np

from closeup.capture.colour.grade import Grade
from closeup.capture.colour.table import Table, apply_table
from closeup.capture.colour.transfer import SURE_AGREEMENT
from closeup.capture.matching.couples import Couple, still_for_each_shot
from closeup.capture.matching.shots import Shot
from closeup.imaging.measure import chi_squared, ciede2000, colour_histograms, jensen_shannon

_FEW = 0.6  # of the body


@dataclass(frozen=True)
class ColourGap:
    """How far a picture's colours are from its still's."""

    jensen_shannon: float
    chi_squared: float
    ciede2000: float | None  # between the pixels that the flow has paired


@dataclass(frozen=True)
class CoupleSummary:
    """A camera, or for a take without cameras a direction, and the still of that side."""

    camera: str
    still: str
    ssim: float
    agreement: float
    before: ColourGap
    after: ColourGap


def shown_couples(grade: Grade) -> list[tuple[Couple, Table]]:
    """Each camera's own frame with the still from nearest its side, and that camera's table.

    The fit pairs stills with renders; this pairs them with what the user has.
    """
    frames, tables = grade.scene.camera_shots(grade.up), grade.tables
    if not frames or not grade.couples:
        return [(couple, tables.atlas) for couple in grade.couples]

    def nearest(frame: Shot) -> Couple:
        def closeness(couple: Couple) -> float:
            assert frame.camera and couple.shot.camera
            middle = grade.scene.mesh.vertices.mean(axis=0)
            ours, theirs = (camera.centre - middle for camera in (frame.camera, couple.shot.camera))
            return float(ours @ theirs / np.linalg.norm(theirs)) * (
                0.7 if couple.still.partial else 1
            )

        return still_for_each_shot([frame], [max(grade.couples, key=closeness).still])[0]

    return [(nearest(frame), tables.cameras[frame.name]) for frame in frames]


def summarise(couple: Couple, table: Table) -> CoupleSummary:
    """The paper's two histogram measures and CIEDE2000, before and after the table."""
    theirs = colour_histograms(couple.still.rgb, couple.still.core)
    paired = couple.inside & (couple.match > 0.5)
    gaps = []
    for rgb in (couple.shot.rgb, apply_table(table, couple.shot.rgb)):
        ours = colour_histograms(rgb, couple.shot.core)
        distance = (
            ciede2000(rgb[paired][::5], couple.overlay[paired][::5]) if paired.any() else None
        )
        gaps.append(ColourGap(jensen_shannon(ours, theirs), chi_squared(ours, theirs), distance))
    return CoupleSummary(couple.shot.name, couple.still.name, couple.ssim, couple.agreement, *gaps)


def colour_notes(grade: Grade) -> list[str]:
    """Where the couples fall short, and what was done about it."""
    if not grade.couples:
        return []
    notes = []
    if grade.body_covered < _FEW:
        notes.append(
            f"Too few couples: they show {grade.body_covered:.0%} of the body. The rest takes the "
            "same colour map; stills from the other sides would confirm it."
        )
    if grade.colours_unseen >= 0.005:
        notes.append(
            f"{grade.colours_unseen:.1%} of the performer has colours that no couple shows. They "
            "follow a smooth, near-affine continuation of the map."
        )
    if max(couple.agreement for couple in grade.couples) < SURE_AGREEMENT:
        notes.append(
            "The stills match the take in layout and colour, but not in detail; check that they "
            "show this performer in these clothes."
        )
    return notes
