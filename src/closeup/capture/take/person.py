"""Finding the performer in a cluttered picture, with the parser's person output."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from scipy.special import expit

from closeup.arrays import Mask, Plane, Rgb, RgbFloat
from closeup.capture.matching.shots import box_of
from closeup.imaging.filters import blur, masked_blur
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import resize, shrink_to_fit
from closeup.networks.runner import Network, load_network
from closeup.options.common import CommonOptions

_STRIDE = 32  # The network takes multiples of it.
_SEARCH_SIZES = 192, 384  # the whole picture's longer side
_LOOK_SIZES = 288, 416  # the longer side of the performer's box, with its margin
_CLOSER_SIZES = 160, 256  # the same, where the picture's lower edge cuts the performer
_MARGIN = 0.08  # of that side
_CUT_SIZE = 512
_SETTLED = 3.0  # the logit beyond which colour has no say
_EDGE_SIZE = 1024  # the most at which the outline is moved to the picture's edges
_NOBODY, _SURE = 0.4, 0.9  # confidences
_LEAST_AREA = 0.003  # of the picture


@dataclass(frozen=True)
class Person:
    """Where the network finds the performer, and how sure it is."""

    mask: Mask
    confidence: float  # the IoU that it expects with the true mask


def find_person(rgb: Rgb, options: CommonOptions) -> Person | None:
    """Search the whole picture, look closer at two sizes, then cut along the picture's edges."""
    network, (height, width) = load_network("parser", options), rgb.shape[:2]
    overview = to_float(shrink_to_fit(rgb, max(_SEARCH_SIZES)))
    rough = _main_pieces(np.mean(_looks(network, overview, _SEARCH_SIZES), axis=0) > 0)
    if rough.mean() < _LEAST_AREA:
        return None
    box = _with_margin(rough, width, height)
    picture = to_float(shrink_to_fit(np.ascontiguousarray(rgb[box]), _EDGE_SIZE))
    small = shrink_to_fit(picture, _CUT_SIZE)
    sizes = _CLOSER_SIZES if rough[-1].any() else _LOOK_SIZES
    logits = np.mean(_looks(network, small, sizes), axis=0)
    kept = _main_pieces(_graph_cut(small, logits))
    if not kept.any():
        return None
    chances = expit(2 * logits)
    confidence = chances[kept].sum() / np.maximum(chances, kept).sum()
    soft = blur(np.where(kept, np.float32(_SETTLED), np.float32(-_SETTLED)), 1.0)
    edged = _follow_edges(picture, cv2.resize(soft, picture.shape[1::-1]))
    mask = np.zeros((height, width), bool)
    mask[box] = cv2.resize(edged, mask[box].shape[::-1]) > 0
    return Person(mask, float(confidence))


def choose_mask(keyed: Mask | None, person: Person | None) -> Mask | None:
    """The mask from a plain backdrop or the network's, or None if neither can be relied on.

    Keying is the finer where it works, but it takes all that stands before a plain wall for the
    performer. So it must agree with the network, and the more so the surer that is.
    """
    if person is None or person.confidence < _NOBODY:
        return keyed
    sure = person.confidence > _SURE
    if keyed is not None:
        agreement = (keyed & person.mask).sum() / (keyed | person.mask).sum()
        # The network knows whole figures best, and loses the clothes in a closer picture.
        if sure and not person.mask[-1].any():
            return keyed if agreement > 0.85 else person.mask
        if agreement > 0.6 or (keyed[-1].any() and _shared_outline(person.mask, keyed) > 0.65):
            return keyed
    return person.mask if sure else None


def _shared_outline(mask: Mask, other: Mask) -> float:
    """The share of a mask's outline that runs along the other's."""
    ours, theirs = (shrink_to_fit(255 * each.view(np.uint8), 256) for each in (mask, other))
    outline = cv2.morphologyEx(ours, cv2.MORPH_GRADIENT, np.ones((2, 2))) > 127
    near = cv2.morphologyEx(theirs, cv2.MORPH_GRADIENT, np.ones((5, 5))) > 127
    return float((outline & near).sum() / max(outline.sum(), 1))


def _graph_cut(picture: RgbFloat, logits: Plane) -> Mask:
    """GrabCut (Rother et al. 2004) settles by colour and contrast what the network left open."""
    found = logits > 0
    if min(found.sum(), (~found).sum()) < 100:  # too few pixels for its colour models
        return found
    cases = [logits > _SETTLED, found, logits > -_SETTLED - 1]
    trimap = np.select(cases, [cv2.GC_FGD, cv2.GC_PR_FGD, cv2.GC_PR_BGD], cv2.GC_BGD)
    cv2.setRNGSeed(0)  # for its k-means
    labels = cv2.grabCut(
        to_uint8(picture), trimap.astype(np.uint8), None, None, None, 1, cv2.GC_INIT_WITH_MASK
    )[0]
    return (labels == cv2.GC_FGD) | (labels == cv2.GC_PR_FGD)


def _looks(network: Network, picture: RgbFloat, sizes: tuple[int, ...]) -> list[Plane]:
    """Logits at the picture's size, from it and its mirror image at each of these sizes."""
    shape, looks = np.array(picture.shape[1::-1]), []
    for size in sizes:
        width, height = _STRIDE * np.round(shape * size / shape.max() / _STRIDE).clip(1).astype(int)
        planes = resize(picture, width, height).clip(0, 1).transpose(2, 0, 1)
        straight, mirrored = network(pictures=np.stack([planes, planes[..., ::-1]]))["person"][:, 0]
        looks += [cv2.resize(logits, shape.tolist()) for logits in (straight, mirrored[:, ::-1])]
    return looks


def _main_pieces(found: Mask) -> Mask:
    """Without the pieces under a tenth of the largest."""
    pieces = ndimage.label(found)[0]
    sizes = np.bincount(pieces.ravel())
    sizes[0] = 0
    return (sizes > 0.1 * sizes.max())[pieces]


def _with_margin(rough: Mask, width: int, height: int) -> tuple[slice, slice]:
    """The box of a small mask, widened, in a picture of that size."""
    rows, columns = box_of(rough)
    ends = np.array([(rows.start, rows.stop), (columns.start, columns.stop)], float)
    ends *= [[height / len(rough)], [width / rough.shape[1]]]
    ends += _MARGIN * np.ptp(ends, axis=1).max() * np.array([-1, 1])
    (top, bottom), (left, right) = ends.clip(0).astype(int).tolist()
    return slice(top, bottom + 1), slice(left, right + 1)


def _follow_edges(picture: RgbFloat, logits: Plane, band: float = 1.5, weight: float = 3) -> Plane:
    """Near the outline, weigh each pixel's colour against those just inside and just outside."""
    reach = band * max(logits.shape) / max(_LOOK_SIZES)  # about a pixel of the network's output
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(reach + 0.5) + 1,) * 2)
    surprises = []
    for side in (logits > 0, logits <= 0):
        sure = cv2.erode(side.view(np.uint8), disc)
        moments = np.dstack([picture, np.square(picture).sum(axis=2)])
        moments = masked_blur(moments, sure, 2.5 * reach, shrink=max(1, round(reach)))
        mean = moments[..., :3]
        variance = (moments[..., 3] - np.square(mean).sum(axis=2)).clip(0) / 3 + 0.03**2
        # Student's t, so that a colour that is new to both sides decides nothing.
        miss = np.square(picture - mean).sum(axis=2) / variance
        surprises.append(3 * np.log1p(miss / 3) + 1.5 * np.log(variance))
    evidence = np.tanh((surprises[1] - surprises[0]) / 4)
    return logits + weight * blur(evidence, 0.3 * reach)
