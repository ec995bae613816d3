"""Color edge detection: the Di Zenzo multichannel gradient in CIELAB, with Canny linking.

It finds the long edges of petals, limbs and panels, including those between colors of equal lightness.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from models.cut.features.ridges import link_ridges
from models.imaging.filters import apply_gaussian_blur, apply_masked_blur
from models.imaging.morphology import compute_distance_transform, label_components

FIXED_POINT_SCALE = 100
"""Relative gradient magnitudes are multiplied by this before `link_ridges` rounds them."""


@dataclass(frozen=True)
class ColorEdgeConfig:
    smoothing_sigma_units: float = 1.7
    silhouette_margin_units: float = 4
    normalization_sigma_units: float = 12
    """A gradient's relative magnitude is its magnitude divided by the mean within this scale plus the noise floor."""
    noise_floor_lab_per_unit: float = 0.39
    """It keeps JPEG blocks in flat areas from becoming edges."""
    low_relative_magnitude: float = 0.8
    high_relative_magnitude: float = 1.3
    """The hysteresis thresholds."""
    max_relative_magnitude: float = 2
    base_pixel_weight: float = 0.35
    min_edge_score: float = 46
    """An edge's score sums, over its pixels, the clipped relative magnitude times (base weight + outline strength)."""
    polarity_sigma_units: float = 2.5
    polarity_gain: float = 1.5
    band_radius_units: float = 3.4
    """The distance from an edge within which the output has its full strength."""


CONFIG = ColorEdgeConfig()


def detect_color_edges(rgb: np.ndarray, subject_mask: np.ndarray, outline_strength: np.ndarray) -> np.ndarray:
    """Return a float32 map in [-1, 1]: negative (a slit) on each edge's lighter side, positive on its darker side.

    Args:
        rgb: Float32 of shape (height, width, 3) in [0, 1], at 1 px per design unit.
        subject_mask: Boolean of shape (height, width).
        outline_strength: In [0, 1]; near 1 where the matte refiner predicts a boundary between two parts.
    """
    weights = subject_mask.astype(np.float32)
    masked_lab = cv2.cvtColor(rgb.clip(0, 1), cv2.COLOR_RGB2Lab) * weights[..., None]
    lab = apply_gaussian_blur(masked_lab, CONFIG.smoothing_sigma_units)
    lab /= apply_gaussian_blur(weights, CONFIG.smoothing_sigma_units)[..., None] + 1e-4
    gradients = cv2.Sobel(lab, -1, 1, 0) / 8 + 1j * cv2.Sobel(lab, -1, 0, 1) / 8
    # Squaring doubles each gradient's angle, so opposite gradients of two channels add up instead of canceling.
    double_angle_sum = (gradients**2).sum(2)
    normals = np.exp(0.5j * np.angle(double_angle_sum))
    is_interior = compute_distance_transform(subject_mask) > CONFIG.silhouette_margin_units
    magnitude = np.sqrt(np.abs(double_angle_sum)) * is_interior
    local_mean = apply_masked_blur(magnitude, weights, CONFIG.normalization_sigma_units)
    relative_magnitude = magnitude / (local_mean + CONFIG.noise_floor_lab_per_unit)
    edges = _find_long_edges(relative_magnitude, normals, outline_strength)
    return _compute_edge_polarity(lab, gradients, normals, edges)


def _find_long_edges(relative_magnitude: np.ndarray, normals: np.ndarray, outline_strength: np.ndarray) -> np.ndarray:
    edges = link_ridges(
        FIXED_POINT_SCALE * relative_magnitude * normals,
        low_threshold=FIXED_POINT_SCALE * CONFIG.low_relative_magnitude,
        high_threshold=FIXED_POINT_SCALE * CONFIG.high_relative_magnitude,
    )
    labels, _ = label_components(edges, connectivity=8)
    pixel_weights = CONFIG.base_pixel_weight + outline_strength
    pixel_scores = relative_magnitude.clip(0, CONFIG.max_relative_magnitude) * pixel_weights
    edge_scores = np.bincount(labels.ravel(), pixel_scores.ravel())
    edge_scores[0] = 0
    return (edge_scores > CONFIG.min_edge_score).take(labels)


def _compute_edge_polarity(
    lab: np.ndarray, gradients: np.ndarray, normals: np.ndarray, edges: np.ndarray
) -> np.ndarray:
    """Project the high-pass image on each edge's color difference, to tell its two sides apart on all channels."""
    distances = cv2.distanceTransform((~edges).view(np.uint8), cv2.DIST_L2, 5)
    # The lightness channel decides the sign that all three channels share.
    normals_to_lighter_side = np.sign((gradients[..., 0] * normals.conj()).real) * normals
    color_axes = (gradients * normals_to_lighter_side.conj()[..., None]).real * edges[..., None]
    color_axes = apply_gaussian_blur(color_axes, CONFIG.polarity_sigma_units)
    high_pass = lab - apply_gaussian_blur(lab, CONFIG.polarity_sigma_units)
    polarity = (high_pass * color_axes).sum(2) / (np.linalg.norm(color_axes, axis=2) + 1e-6)
    band = (distances < CONFIG.band_radius_units).astype(np.float32)
    polarity /= apply_masked_blur(np.abs(polarity), band, 2) + 1e-3
    falloff = (CONFIG.band_radius_units + 1 - distances).clip(0, 1)
    return (-np.tanh(CONFIG.polarity_gain * polarity) * falloff).astype(np.float32)
