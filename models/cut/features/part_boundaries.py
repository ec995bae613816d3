"""Slits between a subject's limbs, petals and panels, by Hessian ridge detection on the matte refiner's outlines."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.special import logit

from models.cut.features.ridges import link_ridges
from models.cut.geometry.shapes import sample_at_points
from models.imaging.filters import apply_gaussian_blur, apply_masked_blur
from models.imaging.morphology import compute_distance_transform, dilate_mask, label_components
from models.imaging.orientation import compute_orientation_field

BOUNDARY_FALLOFF_RADIUS_UNITS = 10
"""The distance from a slit, in design units, at which the part boundary map reaches 0."""
FIXED_POINT_SCALE = 1000
MAX_FIXED_POINT_HEIGHT = 20
"""Ridge heights are clipped to this and multiplied by that scale, so that they fit the int16 of `link_ridges`."""


@dataclass(frozen=True)
class PartBoundaryConfig:
    """A ridge's height is the scale-normalized curvature of the outline logits across it."""

    probability_range: tuple[float, float] = (0.004, 0.995)
    """Outline probabilities are clipped to this range before they become logits."""
    hessian_sigma_units: float = 2
    blob_penalty: float = 0.7
    """The weight of the curvature along a ridge, which is subtracted from its height."""
    confidence_logits: tuple[float, float] = (-4.5, -2.5)
    confidence_weights: tuple[float, float] = (0.3, 1)
    """Heights are weighted by interpolating from those logits to these weights."""
    silhouette_margin_units: float = 5
    """A ridge nearer to the silhouette is the silhouette itself. The margin is doubled for a parallel ridge."""
    max_parallel_cosine: float = -0.6
    """The cosine of twice the angle between a parallel ridge's normal and the silhouette's tangent is below this."""
    low_height_logits: float = 0.06
    high_height_logits: float = 0.15
    """The hysteresis thresholds."""
    max_scored_height_logits: float = 0.8
    min_ridge_score: float = 7
    """A ridge's score is the sum of its clipped heights."""

    max_shift_units: float = 4.5
    """The distance to either side of a ridge within which the lighter side is searched for."""
    shift_softmax_gain: float = 3
    shift_sigma_units: float = 3.5
    shift_gain: float = 1.2

    slit_heights_logits: tuple[float, float] = (0.08, 0.45)
    slit_weights: tuple[float, float] = (0.8, 1.5)
    """A slit's weight, which sets its width, is interpolated from the mean height of its ridge."""
    slit_sigma_units: float = 1.9
    slit_threshold: float = 0.135
    flower_center_slit_width_units: float = 3


CONFIG = PartBoundaryConfig()


def detect_part_boundaries(
    outlines: np.ndarray, subject_mask: np.ndarray, flower_center_mask: np.ndarray, detail: np.ndarray
) -> np.ndarray:
    """Return a map that is 1 in each slit, and falls linearly to 0 at `BOUNDARY_FALLOFF_RADIUS` from it.

    All arrays have the shape (height, width), at 1 px per design unit.

    Args:
        outlines: The probability of a boundary between two parts.
        subject_mask: Boolean.
        flower_center_mask: Boolean. Each center gets a slit around it, and none inside.
        detail: The image's difference of Gaussians. Slits shift toward its higher values; zeros leave them centered.
    """
    heights, double_angle_normals = _compute_ridge_heights(outlines, subject_mask & ~flower_center_mask)
    normals = np.exp(0.5j * np.angle(double_angle_normals))
    ridge_vectors = FIXED_POINT_SCALE * heights.clip(0, MAX_FIXED_POINT_HEIGHT) * normals
    ridges = _find_long_ridges(ridge_vectors, heights)

    # Blurring and thresholding a line smooths it, tapers its ends, and widens it where its weight is higher.
    mean_heights = apply_masked_blur(heights, ridges.astype(np.float32), 6)
    weights = np.interp(mean_heights, CONFIG.slit_heights_logits, CONFIG.slit_weights)
    centerlines = _shift_to_lighter_side(ridges, ridge_vectors, detail)
    slits = apply_gaussian_blur(centerlines * weights, CONFIG.slit_sigma_units) > CONFIG.slit_threshold

    ring_width = CONFIG.flower_center_slit_width_units
    rings = dilate_mask(flower_center_mask, ring_width) & ~flower_center_mask
    slits |= rings & (compute_distance_transform(subject_mask) > ring_width)
    distances = cv2.distanceTransform((~slits).view(np.uint8), cv2.DIST_L2, 5)
    return (1 - distances / BOUNDARY_FALLOFF_RADIUS_UNITS).clip(0)


def _compute_ridge_heights(outlines: np.ndarray, mask: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ridge height at each pixel, and the ridge's normal as a complex number of twice its angle."""
    sigma = CONFIG.hessian_sigma_units
    logits = apply_gaussian_blur(logit(outlines.clip(*CONFIG.probability_range)), sigma)
    dxx, dyy, dxy = (cv2.Sobel(logits, -1, *order, scale=sigma**2 / 4) for order in ((2, 0), (0, 2), (1, 1)))
    double_angle_normals = (dyy - dxx) - 2j * dxy
    # The Hessian's eigenvalues are (dxx + dyy - eigenvalue_gap) / 2 across a ridge, and the same with + along it.
    eigenvalue_gap = np.abs(double_angle_normals)
    heights = (eigenvalue_gap - dxx - dyy) / 2 - CONFIG.blob_penalty * np.abs(eigenvalue_gap + dxx + dyy) / 2
    confidence = np.interp(logits, CONFIG.confidence_logits, CONFIG.confidence_weights)
    return heights.clip(0) * _exclude_silhouette_margin(mask, double_angle_normals) * confidence, double_angle_normals


def _exclude_silhouette_margin(mask: np.ndarray, double_angle_normals: np.ndarray) -> np.ndarray:
    distances = compute_distance_transform(mask)
    double_angle_tangents = compute_orientation_field(distances, 2)
    is_parallel = np.cos(np.angle(double_angle_tangents) - np.angle(double_angle_normals)) < CONFIG.max_parallel_cosine
    return distances > np.where(is_parallel, 2 * CONFIG.silhouette_margin_units, CONFIG.silhouette_margin_units)


def _find_long_ridges(ridge_vectors: np.ndarray, heights: np.ndarray) -> np.ndarray:
    ridges = link_ridges(
        ridge_vectors,
        low_threshold=FIXED_POINT_SCALE * CONFIG.low_height_logits,
        high_threshold=FIXED_POINT_SCALE * CONFIG.high_height_logits,
    )
    # The dilation joins the fragments of a ridge, so that they are scored together.
    joined = cv2.dilate(ridges.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    labels, areas = label_components(joined, connectivity=8)
    scores = np.bincount(labels[ridges], heights[ridges].clip(0, CONFIG.max_scored_height_logits), len(areas))
    return ridges & (scores > CONFIG.min_ridge_score).take(labels)


def _shift_to_lighter_side(ridges: np.ndarray, ridge_vectors: np.ndarray, detail: np.ndarray) -> np.ndarray:
    """Move each ridge pixel along its normal to the soft argmax of `detail`, and return the count at each pixel.

    A crease is dark, so it must stay paper. Its slit goes next to it, on the lit edge of the nearer part.
    """
    rows, columns = np.nonzero(ridges)
    points = columns + 1j * rows + 0.5 + 0.5j
    normals = np.exp(1j * np.angle(ridge_vectors[ridges]))
    offsets = np.linspace(-CONFIG.max_shift_units, CONFIG.max_shift_units, 11)[:, None] * normals
    profiles = sample_at_points(detail, points + offsets)
    weights = np.exp(CONFIG.shift_softmax_gain * (profiles - profiles.max(0)) / (np.ptp(profiles, axis=0) + 0.01))
    shifts = np.zeros(ridges.shape, complex)
    shifts[ridges] = (weights * offsets).sum(0) / weights.sum(0)

    ridge_weights = ridges.astype(np.float32)
    column_shifts = apply_masked_blur(shifts.real, ridge_weights, CONFIG.shift_sigma_units)[ridges]
    row_shifts = apply_masked_blur(shifts.imag, ridge_weights, CONFIG.shift_sigma_units)[ridges]
    shifted_rows = np.rint(rows + CONFIG.shift_gain * row_shifts).astype(int)
    shifted_columns = np.rint(columns + CONFIG.shift_gain * column_shifts).astype(int)
    counts = np.zeros(ridges.shape, np.float32)
    np.add.at(counts.ravel(), np.ravel_multi_index((shifted_rows, shifted_columns), ridges.shape, mode="clip"), 1)
    return counts
