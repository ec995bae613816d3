import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageOps

from benchmarks.metrics.papercut import compute_background_residue, compute_half_tone_fraction, compute_shape_metrics
from models.cut.options import CutOptions

RED = (200, 16, 32)
PINK = (228, 136, 144)


def draw_rectangles(*rectangles):
    image = Image.new("RGB", (1024, 1024), "white")
    for box, color in rectangles:
        ImageDraw.Draw(image).rectangle(box, color)
    return image


def test_half_tone_fraction_counts_only_intermediate_colors():
    red_square = ((0, 0, 511, 511), RED)
    pink_rectangle = ((768, 512, 1023, 1023), PINK)
    assert compute_half_tone_fraction(draw_rectangles(red_square)) == 0
    assert compute_half_tone_fraction(draw_rectangles(red_square, pink_rectangle)) == pytest.approx(1 / 3, 0.05)


def test_background_residue_is_colored_fraction_outside_subject():
    subject_mask = np.zeros((64, 64), bool)
    subject_mask[:, :32] = True
    image = draw_rectangles(((0, 0, 767, 1023), RED))
    assert compute_background_residue(image, subject_mask) == pytest.approx(0.5, abs=0.02)


def test_shape_metrics_on_two_squares_and_thin_line():
    image = draw_rectangles(((0, 0, 99, 99), RED), ((900, 0, 999, 99), RED), ((0, 500, 999, 501), RED))
    expected = {"loose_pieces": 2, "thin_paper": 2000 / 22000, "symmetry_error": 0}
    assert compute_shape_metrics(image) == pytest.approx(expected, abs=0.003)


def test_pipeline_output_measures_as_one_binary_piece(horse, horse_cut):
    image = horse_cut.render_preview((1, 1))
    metrics = compute_shape_metrics(image)
    assert metrics["loose_pieces"] == 0
    assert metrics["thin_paper"] < 0.02
    assert metrics["symmetry_error"] > 0.3
    assert compute_half_tone_fraction(image) < 0.03
    subject_mask = np.asarray(ImageOps.invert(horse.rgb))[..., 0] > 127
    assert compute_background_residue(horse_cut.render_aligned(horse.view.size), subject_mask) < 0.01


def test_mirrored_pipeline_output_has_low_symmetry_error(cut_pipeline, horse):
    image = cut_pipeline(horse, CutOptions(symmetry="mirror")).render_preview((1, 1))
    assert compute_shape_metrics(image)["symmetry_error"] < 0.05
