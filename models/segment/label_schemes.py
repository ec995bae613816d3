"""The two label schemes, motif and structure, with their palettes and output channels."""

from dataclasses import dataclass

type Color = tuple[int, int, int]

IGNORE_INDEX = 255
"""The label of pixels that losses and metrics exclude."""
ANY_MOTIF_INDEX = 254
"""The label of a motif of unspecified class, as in a binary training mask."""


@dataclass(frozen=True)
class LabelScheme:
    name: str
    classes: tuple[str, ...]
    """The class names in index order. Index 0 is the background."""
    colors: tuple[Color, ...]
    """From the Okabe-Ito palette, whose colors are distinguishable with color vision deficiency."""
    channels: slice
    """The scheme's channels in a network's logits."""


MOTIF = LabelScheme(
    name="motif",
    classes=("background", "animal", "plant", "geometric"),
    colors=((0, 0, 0), (230, 159, 0), (0, 114, 178), (204, 121, 167)),
    channels=slice(0, 4),
)
STRUCTURE = LabelScheme(
    name="structure",
    classes=("background", "texture", "contour"),
    colors=((0, 0, 0), (86, 180, 233), (213, 94, 0)),
    channels=slice(4, 7),
)
SCHEMES = {scheme.name: scheme for scheme in (MOTIF, STRUCTURE)}
CLASS_CHANNEL_COUNT = STRUCTURE.channels.stop
