"""The options of the stylization methods."""

from dataclasses import dataclass
from pathlib import Path

from models.options import MAX_SEED, Options, create_option

PRESET_DIRECTORY = Path(__file__).parent / "presets"
PRESET_NAMES = ("wax-dye", "nitik", "ikat", "blue-and-white", "brushwork", "pointillism")
SAME_PRESET = "same"
"""The value of a class option that selects the style of the whole image."""
MAX_REFERENCE_SIZE = 1344
"""The longer side in pixels. A larger style reference does not improve the result."""


def _create_class_option(label: str) -> str:
    return create_option(
        SAME_PRESET, label=label, help="A style for this class alone.", choices=(SAME_PRESET, *PRESET_NAMES)
    )


@dataclass(frozen=True)
class PresetOptions(Options):
    preset: str = create_option(
        PRESET_NAMES[0], label="Style", help="Used when there is no reference.", choices=PRESET_NAMES
    )


@dataclass(frozen=True)
class StylizeOptions(PresetOptions):
    strength: float = create_option(
        1.0,
        label="Strength",
        help="0 leaves the pattern as it is, and 1 gives it the whole material.",
        limits=(0, 1.5),
        step=0.05,
    )
    seed: int = create_option(0, label="Seed", help="Another one lays the grain differently.", limits=(0, MAX_SEED))
    tones: str = create_option(
        "auto",
        label="Dark and light",
        help="Auto gives the pattern the reference's ground.",
        choices=("auto", "kept", "swapped"),
    )
    grain: str = create_option(
        "bold", label="Grain", help="Fine suits a large print, and takes longer.", choices=("bold", "fine")
    )
    edges: str = create_option(
        "plain", label="Edges", help="A seamless result repeats without a join.", choices=("plain", "seamless")
    )
    read_as: str = create_option(
        "auto", label="Input", help="Auto knows a label map by its colours.", choices=("auto", "picture", "map")
    )
    # These four names must equal `MOTIF.classes`: the pipeline reads them by class name.
    background: str = _create_class_option("Background")
    animal: str = _create_class_option("Animal")
    plant: str = _create_class_option("Plant")
    geometric: str = _create_class_option("Geometric")
