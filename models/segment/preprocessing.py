"""The image preprocessing of paper 3: Gaussian denoising and resizing to a square."""

import cv2
import numpy as np

PAPER_INPUT_SIZE = 256


def apply_paper_preprocessing(pixels: np.ndarray, size: int = PAPER_INPUT_SIZE) -> np.ndarray:
    """Apply a 5 x 5 Gaussian of sigma 1, and resize bilinearly to `size` x `size`. The networks normalize inputs."""
    return cv2.resize(cv2.GaussianBlur(pixels, (5, 5), 1), (size, size), interpolation=cv2.INTER_LINEAR)
