"""The finished paper-cut: one polygon, from which every export and measurement is derived."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from PIL import Image

from models.cut.geometry.necks import measure_thinnest_neck
from models.cut.geometry.rasterization import Color, render_centered, render_in_box
from models.cut.units import NormalizedBox
from models.pictures import scale_size_to_fit

DISPLAY_SIZE_PX = 1024
DISPLAY_MARGIN_FRACTION = 0.015
CUTTING_ROW_COUNT = 12
NECK_SEARCH_DIVISOR = 160
"""The search for the thinnest neck starts at the cut's width divided by this."""


@dataclass(frozen=True)
class CutReport:
    """Measurements of a paper-cut. The field names are keys of the HTTP response."""

    pieces: int
    holes: int
    thinnest_neck_mm: float | None
    cut_length_mm: float
    width_mm: float
    height_mm: float

    def __str__(self) -> str:
        neck = "no neck" if self.thinnest_neck_mm is None else f"thinnest neck {self.thinnest_neck_mm:.2f} mm"
        return (
            f"{self.width_mm:g} x {self.height_mm:g} mm, {self.pieces} piece, {self.holes} holes, {neck}, "
            f"cut length {self.cut_length_mm / 1000:.2f} m"
        )


@dataclass(frozen=True)
class PaperCut:
    paper: shapely.Polygon
    """In millimeters from the top left corner."""
    color: Color
    source_box: NormalizedBox | None = None
    """The part of the input image that the cut covers. None if a symmetry or a frame has moved the subject."""
    is_fallback: bool = False
    """Whether the whole image was cut because no subject was detected."""

    @property
    def size_mm(self) -> tuple[float, float]:
        """Width and height."""
        return self.paper.bounds[2:]

    @cached_property
    def rings(self) -> list[np.ndarray]:
        """Unclosed (N, 2) rings in cutting order. The exterior is last, since the sheet holds the piece until then."""
        holes = [np.array(hole.coords[:-1]) for hole in self.paper.interiors]
        row_height = self.size_mm[1] / CUTTING_ROW_COUNT
        # Serpentine order, row by row, keeps the blade's travel short.
        holes.sort(key=lambda hole: (row := hole[0, 1] // row_height, hole[0, 0] * (-1) ** row))
        return [*holes, np.array(self.paper.exterior.coords[:-1])]

    def render_preview(self, shape: tuple[int, int]) -> Image.Image:
        """Render the cut centered in an image of this aspect ratio, for display beside other methods' results."""
        return self._render_centered(scale_size_to_fit(shape, DISPLAY_SIZE_PX))

    def render_aligned(self, size: tuple[int, int]) -> Image.Image:
        """Render the cut at its subject's position in an image of `size`, or centered if it has no such position."""
        if self.source_box is None:
            return self._render_centered(size)
        return render_in_box(self.rings, self.size_mm, self.color, size, self.source_box)

    @cached_property
    def report(self) -> CutReport:
        neck_width = measure_thinnest_neck(self.paper, initial_limit=self.size_mm[0] / NECK_SEARCH_DIVISOR)
        return CutReport(
            pieces=int(shapely.get_num_geometries(self.paper)),
            holes=len(self.paper.interiors),
            thinnest_neck_mm=None if neck_width is None else round(neck_width, 3),
            cut_length_mm=round(self.paper.length, 1),
            width_mm=round(self.size_mm[0], 1),
            height_mm=round(self.size_mm[1], 1),
        )

    def _render_centered(self, size: tuple[int, int]) -> Image.Image:
        image, _ = render_centered(self.rings, self.size_mm, self.color, size, DISPLAY_MARGIN_FRACTION)
        return image
