import numpy as np
import pytest
from PIL import Image, ImageOps

from models.cut.geometry.shapes import create_arc, create_circle, create_sawtooth, create_tapered_stroke, fill_polygons
from models.cut.options import CutOptions
from models.cut.style.extraction import extract_cut_style
from models.pictures import Picture, read_picture


def create_style_reference(color, hole_shape, pitch_px, size=(640, 640)):
    """Return an image of a sheet of paper with a grid of identical holes."""
    width, height = size
    paper = np.zeros((height, width), bool)
    paper[20:-20, 20:-20] = True
    centers = [x + 1j * y for x in range(60, width - 50, pitch_px) for y in range(60, height - 50, pitch_px)]
    fill_polygons(paper, [center + hole_shape for center in centers], 0, scale=1)
    return Picture("style", Image.fromarray(np.where(paper[..., None], color, 255).astype(np.uint8)))


def test_style_reference_does_not_change_aspect_ratio(cut_pipeline, examples_directory):
    content = Picture("wide", ImageOps.fit(read_picture(examples_directory / "pagoda.jpg").rgb, (1920, 1080)))
    style = create_style_reference((20, 90, 40), create_circle(0, 12), 40, size=(1000, 500))
    width, height = cut_pipeline(content, CutOptions(subject="whole"), style).size_mm
    assert width / height == pytest.approx(1920 / 1080, rel=0.015)


def test_style_reference_sets_color_line_width_and_density(cut_pipeline, horse):
    fine_cut = cut_pipeline(horse, style=create_style_reference((20, 60, 150), create_circle(0, 6), 16))
    bold_cut = cut_pipeline(horse, style=create_style_reference((150, 20, 20), create_circle(0, 16), 70))
    assert fine_cut.color == (20, 60, 150)
    assert bold_cut.color == (150, 20, 20)
    assert fine_cut.report.holes > 1.3 * bold_cut.report.holes
    assert fine_cut.paper.area / fine_cut.paper.length < 0.8 * bold_cut.paper.area / bold_cut.paper.length


@pytest.mark.parametrize(
    ("hole_shape", "expected_band"),
    [
        (create_circle(0, 14), "dots"),
        (14 * np.array([1 + 1j, 1 - 1j, -1 - 1j, -1 + 1j]), "lattice"),
        (create_tapered_stroke(create_arc(-18, 18, 0.35), 7), "crescents"),
        (create_tapered_stroke(create_arc(-18, 18, 0), 16), "leaves"),
        (create_sawtooth(create_arc(-20, 20, 0.05), 18, 8), "sawtooth"),
    ],
)
def test_extract_cut_style_selects_band_from_hole_shape(hole_shape, expected_band):
    assert extract_cut_style(create_style_reference((200, 0, 0), hole_shape, 48)).bands[0] == expected_band
