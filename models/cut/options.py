"""The options of the default paper-cut method."""

from dataclasses import dataclass

from models.errors import UserError
from models.options import MAX_SEED, Options, create_option

PRESET_NAMES = ("classic", "fine", "bold", "blossom", "cloud", "lattice")
MIRROR_AXIS_COUNTS = {"none": 0, "mirror": 1, "flower-4": 4, "flower-6": 6, "flower-8": 8}
"""The number of mirror axes for each value of `CutOptions.symmetry`."""
MIN_WIDTH_RATIO = 40
"""The smallest ratio of `width_mm` to `min_width_mm` at which a design still has detail."""
MAX_INPUT_SIZE = 1600
"""The longer side in pixels. A larger input does not improve the cut."""


@dataclass(frozen=True)
class CutOptions(Options):
    preset: str = create_option(
        "classic", label="Style", help="Used when there is no style reference.", choices=PRESET_NAMES
    )
    ornament: float = create_option(
        0.6, label="Ornament", help="0 is faithful to the photo, 1 is ornate.", limits=(0, 1), step=0.05
    )
    symmetry: str = create_option(
        "none", label="Symmetry", help="Mirror it, or fold it into a window flower.", choices=MIRROR_AXIS_COUNTS
    )
    frame: str = create_option(
        "none", label="Frame", help="A border that the design hangs in.", choices=("none", "round", "square")
    )
    subject: str = create_option(
        "auto", label="Subject", help="Find the subject, or cut the whole picture.", choices=("auto", "whole")
    )
    width_mm: float = create_option(200.0, label="Width (mm)", help="Of the finished cut.", limits=(20, 2000))
    min_width_mm: float = create_option(
        0.8, label="Thinnest paper (mm)", help="Only pointed tips are narrower.", limits=(0.1, 20), step=0.1
    )
    seed: int = create_option(0, label="Seed", help="Another seed gives another ornament.", limits=(0, MAX_SEED))
    detail: float = create_option(
        0.5, label="Detail", help="0 is bold, for scissors. 1 is fine, for a laser.", limits=(0, 1), step=0.05
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        required_width_mm = self.min_width_mm * MIN_WIDTH_RATIO
        if required_width_mm > self.width_mm:
            raise UserError(
                f"Thinnest paper of {self.min_width_mm:g} mm is too large for a Width of {self.width_mm:g} mm: "
                f"make the cut at least {required_width_mm:g} mm wide, or allow thinner paper"
            )
