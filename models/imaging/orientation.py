"""Local orientation from the structure tensor, and directional smoothing along it (line integral convolution).

An orientation field is a complex (H, W) array whose argument is twice the line's angle. Doubling makes opposite
directions equal, so that orientation fields can be added and blurred.
"""

import cv2
import numpy as np

from models.imaging.filters import apply_gaussian_blur

SCHARR_GAIN = 32
"""The Scharr kernel's response to a gradient of 1 per pixel."""


def compute_orientation_field(array: np.ndarray, sigma: float) -> np.ndarray:
    """Return the orientation in which `array` changes least, averaged over `sigma` pixels.

    The magnitude is the difference of the structure tensor's eigenvalues, so it is 0 where no direction dominates.
    """
    gradient = cv2.Scharr(array, cv2.CV_32F, 1, 0) + 1j * cv2.Scharr(array, cv2.CV_32F, 0, 1)
    double_angle = -((gradient / SCHARR_GAIN) ** 2)
    return apply_gaussian_blur(double_angle.real, sigma) + 1j * apply_gaussian_blur(double_angle.imag, sigma)


def smooth_along_orientation(array: np.ndarray, orientation: np.ndarray, step: float, iterations: int) -> np.ndarray:
    """Smooth `array` along an orientation field and not across it, which turns blobs into tapering strokes.

    Each iteration averages a pixel with the two samples that lie `step` pixels away along its orientation.
    """
    angle = (np.angle(orientation) / 2).astype(np.float32)
    rows, columns = np.indices(array.shape, np.float32)
    sampling_maps = [(columns + offset * np.cos(angle), rows + offset * np.sin(angle)) for offset in (step, -step)]
    for _ in range(iterations):
        forward, backward = (
            cv2.remap(array, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE) for x, y in sampling_maps
        )
        array = (array + forward + backward) / 3
    return array
