"""PNG, SVG, PDF and DXF writers. Every file is true to size and derived from the same polygon."""

import io

import numpy as np
from PIL import Image

from models.cut.geometry.rasterization import render_textured, render_transparent
from models.cut.geometry.vectorization import COORDINATE_DECIMALS
from models.cut.result import PaperCut
from models.io.svg import encode_svg, format_path_data
from models.results import MM_PER_INCH, SOFTWARE_NAME, encode_png

PNG_DPI = 300
MAX_PNG_SIZE_PX = 4096
LASER_STROKE_WIDTH_MM = 0.025
DXF_LAYER_NAME = "CUT"


def encode_textured_png(cut: PaperCut) -> bytes:
    """Encode textured paper on a plain background."""
    image = render_textured(cut.rings, cut.size_mm, cut.color, _compute_pixels_per_mm(cut))
    return _encode_sized_png(image, cut)


def encode_transparent_png(cut: PaperCut) -> bytes:
    """Encode one flat color on transparency."""
    image = render_transparent(cut.rings, cut.size_mm, cut.color, _compute_pixels_per_mm(cut))
    return _encode_sized_png(image, cut)


def encode_blade_svg(cut: PaperCut) -> bytes:
    """Encode one filled compound path."""
    color = "#{:02x}{:02x}{:02x}".format(*cut.color)
    path = f'<path fill="{color}" fill-rule="evenodd" d="{format_path_data(cut.rings, COORDINATE_DECIMALS)}"/>'
    return _encode_sized_svg([path], cut)


def encode_laser_svg(cut: PaperCut) -> bytes:
    """Encode each ring as a red hairline, since a laser engraves filled paths instead of cutting them."""
    style = f'fill="none" stroke="#ff0000" stroke-width="{LASER_STROKE_WIDTH_MM}"'
    paths = [f'<path {style} d="{format_path_data([ring], COORDINATE_DECIMALS)}"/>' for ring in cut.rings]
    return _encode_sized_svg(paths, cut)


def encode_pdf(cut: PaperCut) -> bytes:
    """Encode one filled path on a page of the cut's size."""
    # Imported here, so that jobs that write another format start faster.
    from reportlab.lib.units import mm
    from reportlab.pdfgen.canvas import FILL_EVEN_ODD, Canvas

    page = Canvas(io.BytesIO(), pagesize=tuple(length * mm for length in cut.size_mm), invariant=True)
    page.setTitle("Paper-cut")
    page.setCreator(SOFTWARE_NAME)
    path = page.beginPath()
    for first_point, *other_points in (ring * mm for ring in _flip_rings_vertically(cut)):
        path.moveTo(*first_point)
        for point in other_points:
            path.lineTo(*point)
        path.close()
    page.setFillColorRGB(*(channel / 255 for channel in cut.color))
    page.drawPath(path, stroke=0, fill=1, fillMode=FILL_EVEN_ODD)
    return page.getpdfdata()


def encode_dxf(cut: PaperCut) -> bytes:
    """Encode each ring as a closed polyline in millimeters."""
    # Imported here, so that jobs that write another format start faster.
    from ezdxf import options, units
    from ezdxf.filemanagement import new

    # No timestamps or random GUIDs, so that equal cuts give equal bytes.
    options.write_fixed_meta_data_for_testing = True
    document = new("R2000", units=units.MM)
    document.layers.add(DXF_LAYER_NAME, color=1).description = SOFTWARE_NAME
    for ring in _flip_rings_vertically(cut):
        polyline = document.modelspace().add_lwpolyline([], close=True, dxfattribs={"layer": DXF_LAYER_NAME})
        # Set all points at once, since appending copies the polyline each time. The zeros are two widths and a bulge.
        polyline.lwpoints.set(np.pad(ring, [(0, 0), (0, 3)]))
    stream = io.StringIO()
    document.write(stream)
    return document.encode(stream.getvalue())


def _compute_pixels_per_mm(cut: PaperCut) -> float:
    return min(PNG_DPI / MM_PER_INCH, MAX_PNG_SIZE_PX / max(cut.size_mm))


def _encode_sized_png(image: Image.Image, cut: PaperCut) -> bytes:
    dpi = image.width / cut.size_mm[0] * MM_PER_INCH
    return encode_png(image, dpi=(dpi, dpi), compress_level=1)


def _encode_sized_svg(paths: list[str], cut: PaperCut) -> bytes:
    width, height = (f"{length:.{COORDINATE_DECIMALS}f}".rstrip("0").rstrip(".") for length in cut.size_mm)
    return encode_svg(f'width="{width}mm" height="{height}mm" viewBox="0 0 {width} {height}"', paths)


def _flip_rings_vertically(cut: PaperCut) -> list[np.ndarray]:
    """Return the rings for formats whose y axis points up."""
    return [(ring * (1, -1) + (0, cut.size_mm[1])).round(COORDINATE_DECIMALS) for ring in cut.rings]
