"""A qualitative comparison figure: an image grid with a column for each method and a row for each input."""

import io
import math
import textwrap
import warnings
from collections.abc import Sequence

from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from PIL import Image

from models.results import SOFTWARE_NAME

CELL_WIDTH_INCHES = 1.6
LABEL_HEIGHT_INCHES = 0.4
MAX_CELL_ASPECT_RATIO = 2
"""Height over width."""
DPI = 300
MAX_SINGLE_ROW_COLUMNS = 7
FONT_FAMILIES = ("DejaVu Sans", "Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC")

type FigureCell = tuple[str, Image.Image | None]
"""A label and its image, which is None if the method failed."""


def render_comparison_figure(rows: Sequence[Sequence[FigureCell]], file_format: str) -> bytes:
    """Encode the grid as `png`, or as `pdf` with labels that stay text.

    A single row wraps, and each of its cells has a label. Of several rows, only the first has labels.
    """
    is_wrapped = len(rows) == 1
    if is_wrapped:
        rows = _wrap_row(rows[0])
    column_count = len(rows[0])
    aspect_ratios = [_get_aspect_ratio(row if any(image for _, image in row) else rows[0]) for row in rows]
    labeled_row_count = len(rows) if is_wrapped else 1
    height_inches = CELL_WIDTH_INCHES * sum(aspect_ratios) + LABEL_HEIGHT_INCHES * labeled_row_count
    figure = Figure((CELL_WIDTH_INCHES * column_count, height_inches), layout="constrained")
    grid = figure.subplots(len(rows), column_count, squeeze=False, height_ratios=aspect_ratios)
    fonts = [font for font in FONT_FAMILIES if font in get_font_names()]
    for axes in grid.flat:
        axes.set_axis_off()
    for row_index, (row_axes, cells) in enumerate(zip(grid, rows, strict=True)):
        for axes, (label, image) in zip(row_axes, cells, strict=False):
            axes.set_anchor("N")
            if image:
                axes.imshow(image.convert("RGB"))
            if row_index < labeled_row_count:
                axes.set_title(textwrap.fill(label, 22, max_lines=2), fontsize=9, fontfamily=fonts, parse_math=False)
    return _encode_figure(figure, file_format)


def _wrap_row(cells: Sequence[FigureCell]) -> list[Sequence[FigureCell]]:
    """Split `cells` into the fewest rows of at most `MAX_SINGLE_ROW_COLUMNS`, balancing their lengths."""
    row_count = math.ceil(len(cells) / MAX_SINGLE_ROW_COLUMNS)
    column_count = math.ceil(len(cells) / row_count)
    return [cells[start : start + column_count] for start in range(0, len(cells), column_count)]


def _get_aspect_ratio(cells: Sequence[FigureCell]) -> float:
    return min(MAX_CELL_ASPECT_RATIO, max(image.height / image.width for _, image in cells if image))


def _encode_figure(figure: Figure, file_format: str) -> bytes:
    buffer = io.BytesIO()
    metadata = {"Creator" if file_format == "pdf" else "Software": SOFTWARE_NAME}
    with warnings.catch_warnings(action="ignore"):  # Matplotlib warns of glyphs that no installed font has.
        figure.savefig(buffer, format=file_format, dpi=DPI, metadata=metadata)
    return buffer.getvalue()
