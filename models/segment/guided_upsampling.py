"""Upsampling of class probabilities to full resolution with a fast guided filter, so that edges follow the image's."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import cv2
import numpy as np
from PIL import Image

from models.imaging.resampling import iter_strip_boxes, resample_strip, resize_array
from models.pictures import limit_size


@dataclass(frozen=True)
class GuidedUpsamplingConfig:
    max_unguided_scale: float = 1.6
    """Up to this upsampling factor, plain interpolation gives edges as accurate as the guided filter's."""
    max_fit_size_px: int = 1024
    """The longer side at which the filter's coefficients are fitted."""
    window_size_px: int = 5
    """In pixels of the low-resolution probabilities."""
    regularization: float = 2e-3
    """The guided filter's epsilon, for colors in [0, 1]."""
    min_peak_probability: float = 0.2
    """A class whose probability is below this everywhere is not fitted, and is never selected."""
    strip_height_px: int = 256


UPSAMPLING_CONFIG = GuidedUpsamplingConfig()

type MatrixField = dict[tuple[int, int], np.ndarray]
"""A symmetric 3 x 3 matrix at each pixel, as a plane for each (row, column)."""


def upsample_probabilities(probabilities: np.ndarray, image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """Convert (y, x, classes) `probabilities` to labels at the size of the RGB `image`.

    Returns:
        The class indices, and the highest probability scaled to [0, 255]. Both are uint8 (height, width).
    """
    config = UPSAMPLING_CONFIG
    input_pixel_count = probabilities[..., 0].size
    if np.sqrt(image.width * image.height / input_pixel_count) <= config.max_unguided_scale:
        return _select_classes(resize_array(probabilities, image.size))

    fit_size = limit_size(image.size, config.max_fit_size_px)
    guidance = np.asarray(image.resize(fit_size, Image.Resampling.BOX), np.float32) / 255
    window_size = int(config.window_size_px * np.sqrt(fit_size[0] * fit_size[1] / input_pixel_count)) | 1
    resized_probabilities = resize_array(probabilities, fit_size)
    classes = _apply_guided_filter(_fit_guided_filter(guidance, resized_probabilities, window_size), image)
    _, confidence = _select_classes(resized_probabilities)
    return classes, cv2.resize(confidence, image.size)


def _select_classes(probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the argmax over the classes, and the maximum scaled to [0, 255]."""
    planes = np.stack(cv2.split(probabilities))
    return planes.argmax(0).astype(np.uint8), (255 * planes.max(0).clip(0, 1)).astype(np.uint8)


def _fit_guided_filter(guidance: np.ndarray, probabilities: np.ndarray, window_size: int) -> list[np.ndarray]:
    """Fit each class's probability as a linear function of the RGB `guidance` in a window around each pixel.

    Returns:
        For each class, (height, width, 4) coefficients: the three slopes, then the offset.
    """

    def apply_box_filter(array: np.ndarray) -> np.ndarray:
        return cv2.blur(array, (window_size, window_size))

    colors = cv2.split(guidance)
    color_means = [apply_box_filter(color) for color in colors]
    covariance: MatrixField = {}
    for i, j in combinations_with_replacement(range(3), 2):
        entry = apply_box_filter(colors[i] * colors[j]) - color_means[i] * color_means[j]
        covariance[i, j] = covariance[j, i] = entry + UPSAMPLING_CONFIG.regularization if i == j else entry
    # A general solver is slow on a million 3 x 3 systems, so the inverse is computed plane by plane.
    adjugate = _compute_adjugate(covariance)
    inverse_determinant = 1 / sum(covariance[0, j] * adjugate[0, j] for j in range(3))

    coefficients = []
    for probability in cv2.split(probabilities):
        if probability.max() < UPSAMPLING_CONFIG.min_peak_probability:
            coefficients.append(np.full((1, 1, 4), (0, 0, 0, -1), np.float32))
            continue
        mean = apply_box_filter(probability)
        cross_covariance = [apply_box_filter(colors[j] * probability) - color_means[j] * mean for j in range(3)]
        slopes = [inverse_determinant * sum(adjugate[i, j] * cross_covariance[j] for j in range(3)) for i in range(3)]
        offset = mean - sum(slopes[j] * color_means[j] for j in range(3))
        coefficients.append(apply_box_filter(np.dstack([*slopes, offset])))
    return coefficients


def _compute_adjugate(matrix: MatrixField) -> MatrixField:
    adjugate: MatrixField = {}
    for i, j in combinations_with_replacement(range(3), 2):
        (a, b), (c, d) = (((k + 1) % 3, (k + 2) % 3) for k in (i, j))  # The rows and columns of the minor.
        adjugate[i, j] = adjugate[j, i] = matrix[a, c] * matrix[b, d] - matrix[a, d] * matrix[b, c]
    return adjugate


def _apply_guided_filter(coefficients: list[np.ndarray], image: Image.Image) -> np.ndarray:
    """Evaluate each class's linear model on the full-resolution `image`, and return the uint8 argmax.

    Strips bound the memory. They leave no seams, because all share one fit.
    """
    classes = np.empty((image.height, image.width), np.uint8)
    for box in iter_strip_boxes(image.size, UPSAMPLING_CONFIG.strip_height_px):
        _, top, _, bottom = box
        colors = cv2.split(np.asarray(image.crop(box), np.float32) / 255)
        max_probability = np.full(colors[0].shape, -np.inf, np.float32)
        for class_index, class_coefficients in enumerate(coefficients):
            *slopes, offset = cv2.split(resample_strip(class_coefficients, image.size, box))
            probability = sum((slope * color for slope, color in zip(slopes, colors, strict=True)), offset)
            classes[top:bottom][probability > max_probability] = class_index
            np.maximum(max_probability, probability, out=max_probability)
    return classes
