import io

import numpy as np
import pytest
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from models.cut.options import MAX_INPUT_SIZE, CutOptions
from models.cut.selection.plain_background import measure_background_contrast
from models.cut.selection.thin_strokes import extract_thin_drawing
from models.imaging.morphology import label_components
from models.pictures import Picture, read_picture, scale_size_to_fit

RADIUS_FRACTION = 0.25
CENTERS = [(0.35, 0.4), (0.65, 0.4), (0.5, 0.62)]
"""As fractions of the image's size. The three circles enclose `CELL_COUNT` cells."""
CELL_COUNT = 7


def draw_circles(size, stroke_width, ink, background):
    image = Image.new("RGB" if background else "RGBA", (size, size), background or (0, 0, 0, 0))
    for x, y in CENTERS:
        ImageDraw.Draw(image).circle((x * size, y * size), RADIUS_FRACTION * size, outline=ink, width=stroke_width)
    return image


def extract_ink(image):
    downsampled = Picture("drawing", image).downsample_to(MAX_INPUT_SIZE)
    return extract_thin_drawing(measure_background_contrast(downsampled.rgb))


def count_cells(ink):
    _, areas = label_components(~ink)
    return np.count_nonzero(areas > 1000) - 1


@pytest.mark.parametrize(
    ("size", "stroke_width", "ink", "background", "suffix"),
    [
        (3000, 2, "black", "white", "png"),
        (1500, 1, "black", "white", "jpg"),
        (1500, 4, "gray", "white", "png"),
        (8000, 1, "darkgray", "white", "jpg"),
        (4000, 2, "white", "midnightblue", "jpg"),
        (4000, 1, "white", None, "png"),
    ],
)
def test_pipeline_follows_thin_strokes(cut_pipeline, tmp_path, size, stroke_width, ink, background, suffix):
    path = tmp_path / f"circles.{suffix}"
    draw_circles(size, stroke_width, ink, background).save(path)
    cut = cut_pipeline(read_picture(path, MAX_INPUT_SIZE), CutOptions(ornament=0))
    circles = shapely.union_all([shapely.Point(center).buffer(RADIUS_FRACTION).exterior for center in CENTERS])
    left, top, right, _ = circles.bounds
    expected = shapely.transform(circles, lambda points: (points - (left, top)) * 200 / (right - left))
    assert cut.report.holes == CELL_COUNT
    assert cut.report.thinnest_neck_mm >= 0.8
    assert cut.paper.buffer(1).contains(expected)
    assert expected.buffer(2).contains(cut.paper)


@settings(max_examples=8)
@given(
    size=st.integers(1500, 4000),
    stroke_width=st.integers(1, 2),
    colors=st.sampled_from([("black", "white"), ("darkgray", "ivory"), ("gold", "white"), ("white", "black")]),
    quality=st.integers(75, 95),
)
def test_extract_thin_drawing_keeps_jpeg_cells_without_specks(size, stroke_width, colors, quality):
    buffer = io.BytesIO()
    draw_circles(size, stroke_width, *colors).save(buffer, "JPEG", quality=quality)
    with Image.open(buffer) as image:
        ink = extract_ink(image)
    assert count_cells(ink) == CELL_COUNT
    assert np.count_nonzero(label_components(ink)[1]) == 1


def test_extract_thin_drawing_ignores_scanner_noise():
    pixels = np.asarray(draw_circles(2400, 2, "gray", (238, 232, 220)))
    noise = np.random.default_rng(0).normal(0, 4, (2400, 2400, 1)) + np.linspace(-6, 6, 2400)[:, None, None]
    ink = extract_ink(Image.fromarray((pixels + noise).clip(0, 255).astype(np.uint8)))
    assert count_cells(ink) == CELL_COUNT
    assert np.count_nonzero(label_components(ink)[1]) == 1


def test_extract_thin_drawing_keeps_faint_strokes_beside_solid_areas():
    image = draw_circles(4000, 1, "gray", "white")
    ImageDraw.Draw(image).rectangle((200, 3400, 599, 3799), "black")
    ink = extract_ink(image)
    assert count_cells(ink) == CELL_COUNT
    assert ink[1340:, :300].sum() == pytest.approx(160**2, rel=0.05)


@pytest.mark.parametrize("name", ["horse.png", "window.png"])
def test_extract_thin_drawing_rejects_illustration(examples_directory, name):
    image = read_picture(examples_directory / name).rgb
    assert extract_ink(image.resize(scale_size_to_fit(image.size, MAX_INPUT_SIZE))) is None


def test_extract_thin_drawing_rejects_line_along_image_border():
    image = Image.new("RGB", (1600, 1600), "white")
    ImageDraw.Draw(image).circle((800, 800), 300, "navy")
    ImageDraw.Draw(image).rectangle((0, 0, 1599, 1599), outline="lightgray")
    assert extract_ink(image) is None
