"""Keeping a face's portraits from flickering through a video."""

from dataclasses import dataclass

import cv2
import numpy as np

from closeup.arrays import Rgb8, RgbFloat
from closeup.face.crop import Window, chained, inverse
from closeup.imaging.filters import blur, grey
from closeup.imaging.flow import Flow, dense_flow
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import resize

# The share of the last portrait that is kept where nothing changed. The camera saw the broad
# part, so that follows it closely; the fine part is invented, and must not be invented anew.
_BROAD_MEMORY, _FINE_MEMORY = 0.6, 0.87
_BROAD = 1.0  # the photo's pixels
_CHANGE = 0.05  # a difference between two inputs, from 0 to 1, that is no longer just noise
_FLOW_SIZE = 96


@dataclass
class SteadyPortraits:
    """Each portrait is blended with the last, moved along the optical flow between the inputs."""

    _last: tuple[Window, RgbFloat, RgbFloat] | None = None

    def __call__(self, drawn: Rgb8, small: RgbFloat, window: Window) -> Rgb8:
        """The next frame's portrait, from the one that was `drawn` of its crop alone."""
        portrait, size = to_float(drawn), len(drawn)
        seen = blur(resize(small, _FLOW_SIZE, _FLOW_SIZE), 1)
        if self._last is not None:
            old, old_seen, old_portrait = self._last
            flow = dense_flow(grey(seen), grey(_pulled(old_seen, old, window, _FLOW_SIZE)))
            expected = _pulled(old_seen, old, window, _FLOW_SIZE, flow)
            change = blur(np.abs(seen - expected).mean(axis=2), 1.5)
            same = resize(np.exp(-((change / _CHANGE) ** 2)), size, size).clip(0, 1)
            step = _pulled(old_portrait, old, window, size, flow) - portrait
            broad = resize(blur(resize(step, window.side, window.side), _BROAD), size, size)
            kept = _FINE_MEMORY * step + (_BROAD_MEMORY - _FINE_MEMORY) * broad
            portrait = portrait + same[..., None] * kept
        self._last = window, seen, portrait
        return to_uint8(portrait)


def _pulled(
    picture: RgbFloat, old: Window, new: Window, size: int, flow: Flow | None = None
) -> RgbFloat:
    """A picture of the old window on the new one's grid, in one resampling."""
    places = np.dstack(np.meshgrid(*[np.arange(size, dtype=np.float32)] * 2))
    if flow is not None:
        places += resize(flow, size, size) * (size / _FLOW_SIZE)
    old_from_new = chained(old.from_photo(len(picture)), inverse(new.from_photo(size)))
    places = cv2.transform(places, old_from_new)
    return cv2.remap(picture, places, None, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
