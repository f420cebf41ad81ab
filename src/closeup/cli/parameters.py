"""The arguments that several commands share."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

InputPaths = Annotated[list[Path], Parameter(name="INPUT", help="Any mix of files and folders.")]
OutFolder = Annotated[Path, Parameter(name=("--out", "-o"), help="The folder to write into.")]
Overwrite = Annotated[bool, Parameter(help="Replace Closeup's own outputs even if edited.")]

FLAGS = Parameter(name="*")
"""Makes each field of an options dataclass a flag: `Annotated[Options | None, FLAGS] = None`."""
