"""The result of a restoration: the inpainted image, with the confidence and the sources of its fill."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from models.inputs.native_image import NativeImage
from models.pictures import Picture

MIN_MATCH_CONFIDENCE = 0.6
"""A filled pixel of at least this confidence is reported as matched, and any other as a guess."""


@dataclass(frozen=True)
class RestorationReport:
    """The field names are keys of the HTTP response."""

    width: int
    height: int
    filled_pixels: int
    matched_share: float
    """The fraction of the filled pixels whose confidence is at least `MIN_MATCH_CONFIDENCE`."""

    def __str__(self) -> str:
        return f"{self.filled_pixels:,} pixels filled, {self.matched_share:.0%} of them from sure matches"


@dataclass(frozen=True)
class Restoration:
    """An inpainted image. It implements `models.results.Result`."""

    native: NativeImage
    """The inpainted image in the input file's color model and bit depth."""
    hole: np.ndarray
    """The boolean (height, width) mask of the filled pixels."""
    confidence: np.ndarray
    """In [0, 1], for each pixel of `hole` in row-major order."""
    sources: np.ndarray
    """(tiles, 5): each damaged tile's center (x, y), its best match's center (x, y), and that match's index in
    `DIHEDRAL_TRANSFORMS`."""

    @cached_property
    def repaired(self) -> Picture:
        """The inpainted image, as if it had been saved and read again."""
        return self.native.to_picture()

    def render_aligned(self, size: tuple[int, int]) -> Image.Image:
        return self.repaired.rgb.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)

    def render_preview(self, shape: tuple[int, int]) -> Image.Image:
        return self.repaired.rgb

    @property
    def report(self) -> RestorationReport:
        height, width = self.hole.shape
        matched_fraction = float((self.confidence >= MIN_MATCH_CONFIDENCE).mean())
        return RestorationReport(
            width=width, height=height, filled_pixels=len(self.confidence), matched_share=round(matched_fraction, 3)
        )

    def merge_with_previous(self, previous: Restoration) -> Restoration:
        """Add the hole, confidence and sources of a `previous` restoration of the same image, so that the report and
        the confidence map cover both. Where the holes overlap, this restoration's confidence is kept."""
        hole = self.hole | previous.hole
        confidence = np.empty(hole.sum(), np.float32)
        for restoration in (previous, self):
            confidence[restoration.hole[hole]] = restoration.confidence
        sources = np.concatenate([self.sources, previous.sources])
        return Restoration(native=self.native, hole=hole, confidence=confidence, sources=sources)
