"""Ridge thinning and linking by Canny's non-maximum suppression and hysteresis thresholding."""

import cv2
import numpy as np


def link_ridges(ridge_vectors: np.ndarray, low_threshold: float, high_threshold: float) -> np.ndarray:
    """Return the boolean mask of the ridges' centerlines, 1 px wide.

    Args:
        ridge_vectors: A complex array that takes the place of Canny's gradient: its magnitude is the ridge's strength,
            and its angle is the ridge's normal. It is rounded to int16, so scale it to use that range.
        low_threshold: The magnitude that every pixel of a ridge exceeds.
        high_threshold: The magnitude that at least one pixel of each connected ridge exceeds.
    """
    dx = ridge_vectors.real.round().astype(np.int16)
    dy = ridge_vectors.imag.round().astype(np.int16)
    return cv2.Canny(dx, dy, low_threshold, high_threshold, L2gradient=True) > 0
