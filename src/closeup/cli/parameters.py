"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from closeup.options.checks import Numbers

InputPaths = Annotated[list[Path], Parameter(name="INPUT", help="Any mix of files and folders.")]
OutFolder = Annotated[Path, Parameter(name=("--out", "-o"), help="The folder to write into.")]
Overwrite = Annotated[bool, Parameter(help="Replace Closeup's own outputs even if edited.")]

FLAGS = Parameter(name="*")
"""Makes each field of an options dataclass a flag: `Annotated[Options | None, FLAGS] = None`."""

# The options split the word themselves, as they do for a Python call.
Parameter(
    converter=lambda _type, tokens: ",".join(token.value for token in tokens),
    n_tokens=1,
    allow_leading_hyphen=True,
    allow_repeating=True,
    accepts_keys=False,
    metavar="N,N",
)(Numbers)
