"""Which restorer the options ask for."""

from closeup.face.restoration.outside import OutsideRestorer
from closeup.face.restoration.protocol import Restorer
from closeup.face.restoration.sampler import DiffusionRestorer
from closeup.options.face import PortraitOptions


def restorer_for(options: PortraitOptions) -> Restorer:
    """The user's own ONNX file, or else ours."""
    if options.restorer is None:
        return DiffusionRestorer(options)
    return OutsideRestorer(options.restorer, options)
