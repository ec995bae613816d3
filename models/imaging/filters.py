"""Gaussian blur, plain and masked (normalized convolution). `sigma` is in pixels."""

import cv2
import numpy as np


def apply_gaussian_blur(array: np.ndarray, sigma: float) -> np.ndarray:
    """Blur an (H, W) or (H, W, C) array of any real or boolean dtype, and return float32."""
    return cv2.GaussianBlur(np.asarray(array, np.float32), (0, 0), sigma)


def apply_masked_blur(array: np.ndarray, weight: np.ndarray, sigma: float) -> np.ndarray:
    """Blur by normalized convolution, so that pixels whose `weight` is zero contribute nothing."""
    return apply_gaussian_blur(array * weight, sigma) / (apply_gaussian_blur(weight, sigma) + 1e-4)
