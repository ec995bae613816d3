"""Flower center detection: multiscale center-surround color contrast in CIELAB, with non-maximum suppression."""

import cv2
import numpy as np

from models.cut.geometry.shapes import Shape, compute_unit_directions, fill_polygons, sample_at_points
from models.imaging.filters import apply_gaussian_blur, apply_masked_blur
from models.imaging.morphology import compute_distance_transform
from models.imaging.resampling import resize_array

CELL_SIZE_UNITS = 4
"""The pixel size of the grid on which candidates are scored."""
RADII_CELLS = (2.2, 3, 4, 5.5, 7.5, 10, 13)
MIN_CONTRAST_LAB = 20
"""The minimum color difference between a center and its surround, in nearly every direction."""
MIN_CONTRAST_LAB_PER_CELL = 2.2
"""A second minimum, proportional to the radius, because a large round region is more often a whole flower."""
MAX_CENTER_COUNT = 7


def find_flower_centers(rgb: np.ndarray, subject_mask: np.ndarray, outlines: np.ndarray) -> np.ndarray:
    """Return a float32 map that is 1 in each round region whose color differs from its surround, and 0 elsewhere.

    Args:
        rgb: Float32 of shape (height, width, 3) in [0, 1], at 1 px per design unit.
        subject_mask: Boolean of shape (height, width).
        outlines: The probability of a boundary between two parts, of the same shape.
    """
    height, width = subject_mask.shape
    grid_size = (max(2, width // CELL_SIZE_UNITS), max(2, height // CELL_SIZE_UNITS))
    lab = resize_array(cv2.cvtColor(rgb.clip(0, 1), cv2.COLOR_RGB2Lab) * (0.6, 1, 1), grid_size)
    weights = resize_array(subject_mask, grid_size)
    grid_outlines = resize_array(outlines, grid_size)
    scores = np.stack([_score_center_surround(lab, weights, grid_outlines, radius) for radius in RADII_CELLS])
    radii = np.array(RADII_CELLS)[:, None, None]
    scores[scores < MIN_CONTRAST_LAB_PER_CELL * radii] = 0

    center_map = np.zeros(subject_mask.shape, np.float32)
    rows, columns = np.indices(weights.shape)
    min_score = max(MIN_CONTRAST_LAB, 0.5 * scores.max())
    for _ in range(MAX_CENTER_COUNT):
        radius_index, row, column = np.unravel_index(scores.argmax(), scores.shape)
        if scores[radius_index, row, column] < min_score:
            break
        center = complex(column + 0.5, row + 0.5) * width / grid_size[0]
        radius = RADII_CELLS[radius_index]
        fill_polygons(center_map, [_fit_oval(center, 0.85 * radius * CELL_SIZE_UNITS, outlines)], 1, scale=1)
        scores[np.hypot(rows - row, columns - column) < 1.6 * (radius + radii)] = 0
    return center_map * subject_mask


def _score_center_surround(lab: np.ndarray, weights: np.ndarray, outlines: np.ndarray, radius: float) -> np.ndarray:
    """Score each cell as the center of a disk of `radius` cells, by its second-lowest contrast in 10 directions."""
    center_colors = np.dstack([apply_masked_blur(channel, weights, 0.5 * radius) for channel in cv2.split(lab)])
    surround_colors = np.dstack([apply_masked_blur(channel, weights, 0.3 * radius) for channel in cv2.split(lab)])
    offsets = radius * compute_unit_directions(10)
    contrasts = [
        np.linalg.norm(center_colors - _sample_at_offset(surround_colors, 1.6 * offset), axis=2)
        * _sample_at_offset(weights, 1.5 * offset)
        for offset in offsets
    ]
    smoothed_outlines = apply_gaussian_blur(outlines, 0.6)
    outlines_on_circle = np.mean([_sample_at_offset(smoothed_outlines, offset) for offset in offsets], axis=0)
    ring_strength = outlines_on_circle - apply_gaussian_blur(outlines, 0.4 * radius)

    is_interior = apply_gaussian_blur(weights, radius / 2) > 0.95
    interior_weight = is_interior * (1.25 * apply_gaussian_blur(weights, 2 * radius)).clip(0, 1)
    # A region at the silhouette is a petal of another color.
    interior_weight *= np.interp(compute_distance_transform(weights > 0.5), (1.1 * radius, 1.7 * radius), (0.4, 1))
    contrast = np.sort(contrasts, axis=0)[1]
    return interior_weight * contrast * (1 + 3 * ring_strength).clip(0.5, 1.8) * (radius / 4) ** 0.25


def _sample_at_offset(array: np.ndarray, offset: complex) -> np.ndarray:
    """Translate `array` so that each pixel holds the value at its own position plus `offset`."""
    return cv2.warpAffine(array, np.array([[1, 0, -offset.real], [0, 1, -offset.imag]]), array.shape[1::-1])


def _fit_oval(center: complex, radius: float, outlines: np.ndarray) -> Shape:
    """Snap a circle to the nearby outlines, and keep the first three Fourier coefficients of its radius."""
    directions = compute_unit_directions(48)
    radii = radius * np.linspace(0.7, 1.9, 21)[:, None]
    prior = 0.02 * np.exp(-(((radii / radius - 1) / 0.15) ** 2))
    weights = sample_at_points(outlines, center + radii * directions) ** 2 + prior
    coefficients = np.fft.rfft((weights * radii).sum(0) / weights.sum(0))
    return center + directions * np.fft.irfft(coefficients[:3], len(directions))
