"""Matching pictures to stills when there is no mesh."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from closeup.arrays import Mask, Rgb
from closeup.capture.colour.soundness import sound_table
from closeup.capture.colour.spline import average_spline
from closeup.capture.colour.table import Table
from closeup.capture.colour.transfer import SURE_AGREEMENT, fit_to_stills, match_distributions
from closeup.capture.matching.couples import Couple, shot_for_each_still, still_for_each_shot
from closeup.capture.matching.shots import Shot, make_shot
from closeup.options.capture import Method


@dataclass(frozen=True)
class Subject:
    """A picture as a whole, and its performer alone if one was found."""

    whole: Shot
    performer: Shot | None


@dataclass(frozen=True)
class Match:
    """One table for all the pictures, and the couples that it comes from."""

    table: Table
    couples: list[Couple]
    whole_pictures: bool  # True if the performer was not cut out


def subject_of(name: str, rgb: Rgb, mask: Mask | None) -> Subject:
    """`mask` says where the performer is, if that is known."""
    repeats = -(-16 // min(rgb.shape[:2]))  # A swatch of a few pixels has colours too.
    tiled = np.tile(rgb, (repeats, repeats, 1)) if repeats > 1 else rgb
    whole = make_shot(name, tiled, np.ones(tiled.shape[:2], bool))
    assert whole is not None
    return Subject(
        replace(whole, partial=False), None if mask is None else make_shot(name, rgb, mask)
    )


def match_subjects(pictures: Sequence[Subject], stills: Sequence[Subject], method: Method) -> Match:
    """Performer to performer; or, where either side has none, whole picture to whole picture."""
    ours, theirs = ([s.performer for s in side if s.performer] for side in (pictures, stills))
    couples, whole = _pair(ours, theirs, method), False
    if not _sure(couples):
        # Two cuts that differ would spoil two pictures of one scene.
        uncut = _pair([s.whole for s in pictures], [s.whole for s in stills], method)
        if whole := bool(_sure(uncut) or not couples):
            couples = uncut
    colours = [(couple.shot.colours, couple.still.colours) for couple in couples]
    if method == "srat":
        return Match(sound_table(average_spline(colours)), couples, whole)
    sure = _sure(couples)
    colour_map = fit_to_stills(sure) if sure else match_distributions(colours)
    return Match(sound_table(colour_map), sure or couples, whole)


def _pair(ours: list[Shot], theirs: list[Shot], method: Method) -> list[Couple]:
    """The side that has fewer chooses, so that none has to take a partner from another angle."""
    if not (ours and theirs):
        return []
    by_still = method == "studio" and len(theirs) < len(ours)
    return (shot_for_each_still if by_still else still_for_each_shot)(ours, theirs)


def _sure(couples: list[Couple]) -> list[Couple]:
    return [couple for couple in couples if couple.agreement >= SURE_AGREEMENT]
