import cv2
import numpy as np

from models.restore.confidence_map import GUESSED_COLOR, MATCHED_COLOR, render_map_with_legend


def is_rendered_as_matched(restoration):
    """Return whether the center of the map is nearer to `MATCHED_COLOR` than to `GUESSED_COLOR`."""
    color = np.asarray(render_map_with_legend(restoration))[380:500, 380:500].mean((0, 1))
    return np.linalg.norm(color - MATCHED_COLOR) < np.linalg.norm(color - GUESSED_COLOR)


def test_confidence_map_marks_repeating_pattern_as_matched(erase_and_restore, create_square_mask, cloth_pixels):
    restoration = erase_and_restore(cloth_pixels, create_square_mask(cloth_pixels.shape, top=96, left=96, size=56))
    assert is_rendered_as_matched(restoration)
    assert restoration.report.matched_share > 0.5


def test_confidence_map_marks_noise_as_guessed(erase_and_restore, create_square_mask):
    noise = cv2.resize(np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8), (256, 256))
    restoration = erase_and_restore(noise, create_square_mask(noise.shape, top=96, left=96, size=56))
    assert not is_rendered_as_matched(restoration)
    assert restoration.report.matched_share <= 0.5
