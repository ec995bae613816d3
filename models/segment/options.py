"""The options of the segmentation methods."""

from dataclasses import dataclass

from models.options import Options, create_option
from models.segment.label_schemes import SCHEMES


@dataclass(frozen=True)
class SegmentOptions(Options):
    scheme: str = create_option(
        "motif", label="Classes", help="Kinds of motif, or their contours and filling.", choices=SCHEMES
    )
