"""Restoring one face through a video without flicker."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from closeup.face.crop import Window, inverse
from closeup.face.restoration.sampler import draw_portraits
from closeup.imaging.filters import grey
from closeup.imaging.flow import dense_flow
from closeup.imaging.pictures import to_float, to_uint8
from closeup.imaging.resample import resize
from closeup.options.face import PortraitOptions

_MEMORY = 0.8  # the share of the last frame's portrait that is kept where nothing changed
_CHANGE = 0.03  # a difference between two inputs, from 0 to 1, that is no longer just noise
_FLOW_SIZE = 96


@dataclass
class SteadyRestorer:
    """Each portrait is blended with the last, moved along the optical flow between the inputs."""

    options: PortraitOptions
    _last: tuple[Window, NDArray[np.float32], NDArray[np.float32]] | None = None

    def __call__(self, crop: NDArray[np.uint8], window: Window) -> NDArray[np.uint8]:
        """The portrait of the next frame's crop."""
        small = to_float(crop)
        portrait = to_float(draw_portraits(small, self.options, 1)[0])
        seen = cv2.GaussianBlur(resize(small, _FLOW_SIZE, _FLOW_SIZE), (0, 0), 1)
        if self._last is not None:
            portrait = self._blend(portrait, seen, window, *self._last)
        self._last = window, seen, portrait
        return to_uint8(portrait)

    @staticmethod
    def _blend(
        portrait: NDArray,
        seen: NDArray,
        window: Window,
        old: Window,
        old_seen: NDArray,
        old_portrait: NDArray,
    ) -> NDArray[np.float32]:
        def pulled(picture: NDArray, size: int, flow: NDArray | None = None) -> NDArray:
            """An old picture on the new window's grid, in one resampling."""
            places = np.indices((size, size), np.float32)[::-1].transpose(1, 2, 0)
            if flow is not None:
                places = places + resize(flow, size, size) * (size / _FLOW_SIZE)
            in_photo = cv2.transform(places, inverse(window.from_photo(size)))
            places = cv2.transform(in_photo, old.from_photo(len(picture)))
            return cv2.remap(picture, places, None, cv2.INTER_LANCZOS4, None, cv2.BORDER_REPLICATE)

        flow = dense_flow(grey(seen), grey(pulled(old_seen, _FLOW_SIZE)))
        change = cv2.GaussianBlur(
            np.abs(seen - pulled(old_seen, _FLOW_SIZE, flow)).mean(axis=2), (0, 0), 1.5
        )
        size = len(portrait)
        kept = resize(_MEMORY * np.exp(-((change / _CHANGE) ** 2)), size, size).clip(0, _MEMORY)
        return cv2.blendLinear(pulled(old_portrait, size, flow), portrait, kept, 1 - kept)
