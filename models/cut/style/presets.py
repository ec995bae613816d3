"""A paper-cut style (color, line width, density and motifs), and the preset styles."""

from dataclasses import dataclass, field

import numpy as np

from models.cut.options import PRESET_NAMES

DEFAULT_PAPER_COLOR = (200, 16, 32)


@dataclass(frozen=True)
class CutStyle:
    """A preset, or a style that was extracted from a reference image."""

    color: tuple[int, int, int] = DEFAULT_PAPER_COLOR
    line_width: float = 1.9
    """The width of paper between cuts, in design units."""
    density: float = 0.6
    """From 0, with few and large cuts, to 1, with many and small ones."""
    medallions: tuple[str, ...] = ("chrysanthemum", "blossom", "whorl", "coin", "cloud")
    """Keys of `MEDALLIONS`, in order of preference."""
    bands: tuple[str, ...] = ("sawtooth", "crescents", "leaves")
    """Keys of `BANDS`, in order of preference. `lattice` and `scales` first fill the wide areas."""
    medallion_scale: float = 1
    medallion_count_factor: float = 1
    uses_category_lattice: bool = True
    """Whether buildings and objects get a lattice before any band."""
    has_transverse_bands: bool = False
    """Whether bands run across the subject's parts, like a tiger's stripes, instead of along them."""
    texture_suppression: float = 0
    """From 0 to 1: how much more of the photo's texture gives way to ornament than the ornament amount implies."""
    stored_style_name: str = "classic"
    """One of `STORED_STYLE_NAMES`: the embedding that the generator attends to when there is no reference crop."""
    reference_crop: np.ndarray | None = field(default=None, compare=False, repr=False)
    """The stacked `GeneratorInput` of the reference's most detailed crop."""

    @property
    def motif_scale(self) -> float:
        """The size of the motifs, which is about 1 at the default density."""
        return 1.2 - 0.35 * self.density


PRESETS = {
    "classic": CutStyle(),
    "fine": CutStyle(
        color=(214, 30, 38),
        line_width=1.3,
        density=0.95,
        medallions=("chrysanthemum", "whorl"),
        bands=("sawtooth", "leaves"),
        stored_style_name="fine",
    ),
    "bold": CutStyle(
        color=(160, 12, 24),
        line_width=3.0,
        density=0.2,
        medallions=("whorl", "coin"),
        bands=("sawtooth", "crescents"),
        stored_style_name="bold",
    ),
    "blossom": CutStyle(
        color=(216, 27, 76),
        line_width=1.7,
        density=0.7,
        medallions=("blossom", "blossom", "chrysanthemum"),
        bands=("leaves",),
    ),
    "cloud": CutStyle(
        color=(28, 52, 112),
        line_width=1.9,
        density=0.55,
        medallions=("cloud", "cloud", "whorl"),
        bands=("crescents",),
    ),
    "lattice": CutStyle(
        color=(26, 22, 22),
        line_width=1.8,
        density=0.7,
        medallions=("coin",),
        bands=("lattice",),
        stored_style_name="fine",
    ),
}
# The options list the names separately, so that the command line starts without importing NumPy.
assert tuple(PRESETS) == PRESET_NAMES, f"PRESETS has {tuple(PRESETS)}, but PRESET_NAMES is {PRESET_NAMES}"
