import io
import re
from contextlib import closing

import ezdxf
import numpy as np
import pypdfium2
import pytest
import shapely
import svgelements
from PIL import Image

from models.cut.formats import FORMATS
from models.cut.options import CutOptions

MM_PER_INCH = 25.4
POINTS_PER_INCH = 72


@pytest.fixture(scope="module")
def cut(cut_pipeline, horse):
    return cut_pipeline(horse, CutOptions(width_mm=100))


def parse_svg_paths(svg, dpi=MM_PER_INCH):
    elements = svgelements.SVG.parse(io.BytesIO(svg), ppi=dpi).elements()
    return [element for element in elements if isinstance(element, svgelements.Path)]


def decode_png(data):
    with Image.open(io.BytesIO(data)) as image:
        return np.asarray(image, int)


def compute_pixel_accuracy(cut, paper_mask):
    """Return the fraction of sampled pixels at which `paper_mask` agrees with the cut's polygon."""
    y, x = (np.indices(paper_mask.shape)[:, ::5, ::5] + 0.5) * cut.size_mm[0] / paper_mask.shape[1]
    return (shapely.contains_xy(cut.paper, x, y) == paper_mask[::5, ::5]).mean()


@pytest.mark.parametrize("dpi", [72, 96])
@pytest.mark.parametrize("format_name", ["svg", "svg-laser"])
def test_svg_has_requested_width_at_any_dpi(cut, format_name, dpi):
    left, _, right, _ = parse_svg_paths(FORMATS[format_name].write(cut), dpi)[-1].bbox()
    assert (right - left) / dpi * MM_PER_INCH == pytest.approx(100, abs=0.01)


def test_blade_svg_is_one_filled_path_that_matches_report(cut):
    svg = FORMATS["svg"].write(cut)
    (path,) = parse_svg_paths(svg)
    assert path.fill == "#c81020"
    assert b"transform" not in svg
    assert set(re.findall(r"[A-Za-z]", path.values["d"])) == {"M", "L", "Z"}
    assert len(list(path.as_subpaths())) == cut.report.holes + 1
    assert path.length() == pytest.approx(cut.report.cut_length_mm, abs=0.1)


def test_laser_svg_strokes_holes_before_exterior(cut):
    *holes, exterior = parse_svg_paths(FORMATS["svg-laser"].write(cut))
    assert len(holes) == cut.report.holes
    for path in (*holes, exterior):
        assert path.fill.value is None
        assert path.stroke == "#ff0000"
    assert exterior.length() == pytest.approx(cut.paper.exterior.length, abs=0.1)


def test_pdf_matches_size_and_shape(cut):
    with closing(pypdfium2.PdfDocument(FORMATS["pdf"].write(cut))) as document:
        page = document[0]
        size_mm = np.array(page.get_size()) / POINTS_PER_INCH * MM_PER_INCH
        pixels = np.asarray(page.render(scale=5).to_pil().convert("RGB"))
    assert size_mm == pytest.approx(cut.size_mm, abs=0.01)
    assert compute_pixel_accuracy(cut, pixels[..., 1] < 128) > 0.985


def test_dxf_matches_shape_in_millimeters(cut):
    document = ezdxf.read(io.StringIO(FORMATS["dxf"].write(cut).decode()))
    polylines = list(document.modelspace())
    assert document.units == ezdxf.units.MM
    assert all(polyline.closed for polyline in polylines)
    *holes, exterior = (np.array(polyline.get_points("xy")) * (1, -1) + (0, cut.size_mm[1]) for polyline in polylines)
    assert shapely.Polygon(exterior, holes).symmetric_difference(cut.paper).area < 0.01


@pytest.mark.parametrize("format_name", ["png", "png-transparent"])
def test_png_has_requested_width_and_no_exif(cut, format_name):
    with Image.open(io.BytesIO(FORMATS[format_name].write(cut))) as image:
        assert image.width / image.info["dpi"][0] * MM_PER_INCH == pytest.approx(100, abs=0.05)
        assert not image.getexif()


def test_png_matches_shape_without_halftones(cut):
    textured_pixels = decode_png(FORMATS["png"].write(cut))
    alpha = decode_png(FORMATS["png-transparent"].write(cut))[..., 3]
    assert compute_pixel_accuracy(cut, alpha > 127) > 0.985
    assert ((alpha > 0) & (alpha < 255)).mean() < 0.04
    assert (textured_pixels[alpha == 0] == 255).all()
    assert 0 < np.abs(textured_pixels[alpha == 255] - cut.color).max() <= 12
