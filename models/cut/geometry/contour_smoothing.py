"""Corner-preserving contour smoothing, which gives a mask the look of scissor work: even curves that meet in points."""

from dataclasses import dataclass
from itertools import pairwise

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d

from models.cut.geometry.shapes import (
    Shape,
    compute_arc_length,
    convert_contour_to_points,
    fill_polygons,
    resample_polyline,
)
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.contours import find_pixel_contours


@dataclass(frozen=True)
class ContourSmoothingConfig:
    """A `_points` suffix counts points of the resampled contour, and `_sigmas` multiples of the smoothing sigma."""

    point_spacing_units: float = 0.5
    min_resampled_points: int = 13
    presmoothing_sigma_points: float = 1.2
    corner_radius_sigmas: float = 1.3
    """A point's turning angle is measured between the chords to the points this far before and after it."""
    min_corner_radii_per_contour: int = 9
    min_corner_angle_rad: float = 0.95
    round_max_points: int = 90
    round_max_angle_range_rad: float = 0.5
    """A contour within both of these limits is a small circle, which has no corners."""
    tip_reference_angle_rad: float = 1.6
    """A tip of this turning angle is extended by `tip_extension`, and others in proportion."""
    max_tip_extension_factor: float = 1.5
    min_sigmas_per_segment: int = 4
    min_tolerances_per_size: int = 8
    """The Douglas-Peucker tolerance is at most the square root of a contour's area divided by this."""


CONFIG = ContourSmoothingConfig()


def smooth_contours(
    mask: np.ndarray, pixels_per_unit: int, sigma: float, tip_extension: float = 0, polygonal: bool = False
) -> np.ndarray:
    """Redraw `mask` with smooth contours, at `FINE_PIXELS_PER_UNIT`. Contours within one square unit are dropped.

    Args:
        mask: Boolean (H, W).
        pixels_per_unit: The resolution of `mask`, in pixels per design unit.
        sigma: The smoothing scale, in design units.
        tip_extension: How far convex corners move outward, in design units.
        polygonal: Fit straight segments instead, by Douglas-Peucker with a tolerance of half of `sigma`.
    """
    contours = find_pixel_contours(mask)
    canvas = np.zeros(np.array(mask.shape) * FINE_PIXELS_PER_UNIT // pixels_per_unit, bool)
    areas = [cv2.contourArea(contour.points) for contour in contours]
    for index in np.argsort(areas)[::-1].tolist():  # a contour is drawn before those that it encloses
        if areas[index] <= pixels_per_unit**2:
            continue
        points, is_hole = contours[index]
        if polygonal:
            tolerance = min(sigma * pixels_per_unit / 2, np.sqrt(areas[index]) / CONFIG.min_tolerances_per_size)
            ring = convert_contour_to_points(cv2.approxPolyDP(points, tolerance, closed=True)) / pixels_per_unit
        else:
            ring = _smooth_ring(convert_contour_to_points(points) / pixels_per_unit, sigma, tip_extension)
        fill_polygons(canvas, [ring], 0 if is_hole else 1)
    return canvas


def _smooth_ring(ring: Shape, sigma: float, tip_extension: float) -> Shape:
    """Detect the corners, extend the convex ones, and smooth each segment between two corners separately."""
    ring = _resample_ring(ring)
    sigma_points = sigma / CONFIG.point_spacing_units
    max_radius = len(ring) / CONFIG.min_corner_radii_per_contour
    radius = max(2, round(min(CONFIG.corner_radius_sigmas * sigma / CONFIG.point_spacing_units, max_radius)))
    outgoing = np.roll(ring, -radius) - ring
    incoming = ring - np.roll(ring, radius)
    turning_angle = np.angle(outgoing * incoming.conj())
    sharpness = np.abs(turning_angle)
    is_local_maximum = sharpness == maximum_filter1d(sharpness, 2 * radius + 1, mode="wrap")
    corner_indices = np.flatnonzero((sharpness > CONFIG.min_corner_angle_rad) & is_local_maximum)
    is_round = len(ring) < CONFIG.round_max_points and np.ptp(turning_angle) < CONFIG.round_max_angle_range_rad
    if not corner_indices.size or is_round:
        return _apply_low_pass(ring, radius / CONFIG.corner_radius_sigmas)

    outward = np.exp(1j * np.angle(incoming - outgoing))
    extension = tip_extension * (sharpness / CONFIG.tip_reference_angle_rad).clip(0, CONFIG.max_tip_extension_factor)
    # OpenCV's contours have their mask on the left, so the mask's convex corners have a negative turning angle.
    extended_ring = ring + outward * np.where(turning_angle < 0, extension, 0)
    segments = []
    for start, end in pairwise([*corner_indices, corner_indices[0] + len(ring)]):
        segment = ring.take(np.arange(start, end + 1), mode="wrap")
        segment[[0, -1]] = extended_ring[[start, end % len(ring)]]
        segments.append(_smooth_segment(segment, min(sigma_points, len(segment) / CONFIG.min_sigmas_per_segment)))
    return np.concatenate(segments)


def _resample_ring(ring: Shape) -> Shape:
    """Space the points evenly, and remove the pixel staircase."""
    closed_ring = np.r_[ring, ring[0]]
    point_count = max(CONFIG.min_resampled_points, round(compute_arc_length(closed_ring) / CONFIG.point_spacing_units))
    points = resample_polyline(closed_ring, point_count)[:-1]
    return gaussian_filter1d(points, CONFIG.presmoothing_sigma_points, mode="wrap")


def _smooth_segment(segment: np.ndarray, sigma_points: float) -> np.ndarray:
    """Smooth an open polyline without moving its ends, and return it without its last point."""
    chord = np.linspace(segment[0], segment[-1], len(segment))
    offsets = segment - chord
    # The odd periodic extension of the offsets stays zero at both ends under any symmetric filter.
    odd_extension = np.r_[offsets, -offsets[-2:0:-1]]
    return chord[:-1] + _apply_low_pass(odd_extension, sigma_points)[: len(segment) - 1]


def _apply_low_pass(points: np.ndarray, sigma_points: float) -> np.ndarray:
    """Filter periodic points with 2G - G^2 (twicing), which does not shrink gentle curves as a Gaussian G would."""
    gaussian = np.exp(-2 * (np.pi * sigma_points * np.fft.fftfreq(len(points))) ** 2)
    return np.fft.ifft(np.fft.fft(points) * gaussian * (2 - gaussian))
