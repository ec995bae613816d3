"""Validation and rasterization of the brush's JSON value."""

import numpy as np
import pytest

from models.errors import UserError
from studio.web.brush import BrushCanvas, Stroke, extract_prompts, rasterize_strokes

PALETTE = {"Red": (255, 0, 0)}
CANVAS_JSON = BrushCanvas(
    id="",
    image_url="",
    width=10,
    height=10,
    opacity=1,
    palette=[],
    strokes=[Stroke(color_index=0, width=3, points=[(5, 5)])],
).model_dump_json()


def test_rasterize_strokes_draws_single_point():
    assert rasterize_strokes(CANVAS_JSON, PALETTE).view.getpixel((5, 5)) == (255, 0, 0, 255)


@pytest.mark.parametrize(
    ("mode", "points", "expected_points", "is_box"),
    [
        ("object", [(10, 20), (11, 20)], [(21, 41)], False),
        ("box", [(10, 20), (10, 20)], [(21, 41)], False),
        ("box", [(150, 80), (10, -5)], [(21, 1), (199, 161)], True),
        ("object", [(0, 20), (50, 20)], [(11, 41), (31, 41), (51, 41), (71, 41), (91, 41)], False),
        ("object", [(10, 10), (60, 10), (60, 60), (10, 60), (10, 15)], [(21, 21), (121, 121)], True),
    ],
    ids=["click", "empty-box", "clipped-box", "stroke", "loop"],
)
def test_extract_prompts_converts_stroke_to_image_pixels(mode, points, expected_points, is_box):
    stroke = Stroke(mode=mode, color_index=1, width=3, points=points)
    canvas = BrushCanvas(id="", image_url="", width=100, height=100, opacity=1, palette=[], strokes=[stroke])
    (prompt,) = extract_prompts(canvas.model_dump_json(), (200, 200))
    assert np.allclose(prompt.points, expected_points)
    assert (prompt.is_box, prompt.is_drop) == (is_box, True)
    assert rasterize_strokes(canvas.model_dump_json(), PALETTE | {"Green": (0, 255, 0)}) is None


@pytest.mark.parametrize(
    ("valid_text", "invalid_text"),
    [('"width":10', '"width":99999'), ('"color_index":0', '"color_index":7'), ("{", "[")],
    ids=["oversized-canvas", "unknown-color", "malformed-json"],
)
def test_rasterize_strokes_rejects_invalid_value(valid_text, invalid_text):
    with pytest.raises(UserError, match="can't be read"):
        rasterize_strokes(CANVAS_JSON.replace(valid_text, invalid_text), PALETTE)
