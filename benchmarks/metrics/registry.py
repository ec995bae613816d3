"""The title, optimization direction and number format of each metric."""

from dataclasses import dataclass
from enum import IntEnum


class Direction(IntEnum):
    """The sign of an improvement."""

    MAXIMIZE = 1
    MINIMIZE = -1
    NONE = 0


_HEADING_SUFFIXES = {Direction.MAXIMIZE: " ↑", Direction.MINIMIZE: " ↓", Direction.NONE: ""}


@dataclass(frozen=True)
class Metric:
    title: str
    direction: Direction
    format_spec: str = ".3f"

    @property
    def heading(self) -> str:
        return self.title + _HEADING_SUFFIXES[self.direction]


METRICS = {
    "hole_psnr": Metric("PSNR in the hole", Direction.MAXIMIZE, ".2f"),
    "psnr": Metric("PSNR", Direction.MAXIMIZE, ".2f"),
    "ssim": Metric("SSIM", Direction.MAXIMIZE),
    "lpips": Metric("LPIPS", Direction.MINIMIZE),
    "fid": Metric("FID", Direction.MINIMIZE, ".1f"),
    "kid": Metric("KID", Direction.MINIMIZE),
    "pixel_accuracy": Metric("Pixel accuracy", Direction.MAXIMIZE),
    "miou": Metric("mIoU", Direction.MAXIMIZE),
    "dice": Metric("Dice", Direction.MAXIMIZE),
    "boundary_f1": Metric("Boundary F1", Direction.MAXIMIZE),
    "own_by_gram": Metric("Own reference, by Gram", Direction.MAXIMIZE, ".0%"),
    "own_by_moments": Metric("Own reference, by moments", Direction.MAXIMIZE, ".0%"),
    "half_tones": Metric("Half-tones", Direction.MINIMIZE, ".1%"),
    "residue": Metric("Background residue", Direction.MINIMIZE, ".1%"),
    "loose_pieces": Metric("Loose pieces", Direction.MINIMIZE, ".1f"),
    "thin_paper": Metric("Thin paper", Direction.MINIMIZE, ".1%"),
    "symmetry_error": Metric("Symmetry error", Direction.NONE, ".2f"),
    "fps": Metric("Frames per second", Direction.MAXIMIZE, ".2f"),
    "units": Metric("Time in U", Direction.MINIMIZE, ".2f"),
}
"""The keys are stored in records and in `scores.csv`. `units` is time in U: see `benchmarks.timing`."""
