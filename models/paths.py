"""The location of the checkpoints that are bundled with the package."""

from pathlib import Path

BUNDLED_WEIGHTS_DIRECTORY = Path(__file__).parent / "weights"
