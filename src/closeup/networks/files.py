"""Where weights lie: in the user's folder of models, or in the package."""

from pathlib import Path

from closeup.errors import UsageError

SHIPPED = Path(__file__).parent / "weights"


def find_weights(file_name: str, models: Path | None = None) -> Path:
    """The file of that name in `models`, or else the one that ships."""
    if models is not None:
        if not Path(models).is_dir():
            raise UsageError(f"{models}: no such folder; give --models a folder of weights.")
        if (own := Path(models) / file_name).exists():
            return own
    return SHIPPED / file_name
