"""The steps of our baking. A take's own score may leave any of them out."""

from collections.abc import Callable, Sequence
from enum import StrEnum

from closeup.arrays import RgbFloat
from closeup.capture.texture.alignment import align
from closeup.capture.texture.consensus import Consensus
from closeup.capture.texture.rejection import reject_backdrop, reject_outliers
from closeup.capture.texture.retexture import AVERAGED, BEST_VIEW, Retexturer
from closeup.geometry.bake import Bands, View


class Step(StrEnum):
    """In the order in which they are tried."""

    FRAMES = "frames"  # Without this the take's own atlases are only corrected and enlarged.
    FEATHERING = "feathering"  # Without this a fresh atlas is the plain blend.
    ALIGNMENT = "alignment"
    OUTLIERS = "outlier rejection"
    BACKDROP = "backdrop rejection"
    BEST_VIEW = "best-view detail"
    BACK_PROJECTION = "back-projection"


ON_VIEWS: dict[Step, Callable[[Consensus], Consensus]] = {
    Step.ALIGNMENT: align,
    Step.OUTLIERS: reject_outliers,
    Step.BACKDROP: reject_backdrop,
}


def bands_without(skipped: frozenset[str]) -> Bands:
    """How the views are blended."""
    return AVERAGED if Step.BEST_VIEW in skipped else BEST_VIEW


def fresh_atlases(
    retexturer: Retexturer,
    views: Sequence[View],
    skipped: frozenset[str],
    fill: Sequence[RgbFloat] = (),
) -> list[RgbFloat]:
    """A bake from the frames. What they do not see comes from `fill`, or else from nearby."""
    if Step.FEATHERING in skipped:
        return retexturer.plain_blend(views, fill)
    return retexturer.bake(views, fill, bands_without(skipped))
