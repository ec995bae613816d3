"""Ornament for a flower's center: a rosette, and rings of round seeds around it if the center is large."""

import cv2
import numpy as np
from scipy.ndimage import gaussian_filter1d

from models.cut.geometry.shapes import (
    Shape,
    compute_arc_length,
    convert_contour_to_points,
    create_circle,
    fill_polygons,
    resample_polyline,
)
from models.cut.ornament.motifs import create_chrysanthemum
from models.imaging.morphology import compute_distance_transform, label_components


def cut_flower_centers(paper: np.ndarray, center_mask: np.ndarray, line_width: float) -> None:
    """Cut each component of `center_mask`, which has 1 pixel per design unit, into `paper` in place."""
    labels, areas = label_components(center_mask)
    for label in np.flatnonzero(areas):
        edge_distance = compute_distance_transform(labels == label)
        _, radius, _, (column, row) = cv2.minMaxLoc(edge_distance)
        center = complex(column + 0.5, row + 0.5)
        rosette_radius = (
            radius - line_width if radius < MIN_SEEDED_RADIUS_UNITS else min(radius - 5.2 * line_width, 0.6 * radius)
        )
        fill_polygons(paper, [center + hole for hole in _create_rosette(rosette_radius, line_width)], 0)
        max_inset = radius - max(rosette_radius, 0) - 1.6 * line_width
        for inset in np.arange(2.9 * line_width, max_inset, 3.9 * line_width):
            fill_polygons(paper, _create_seed_ring(edge_distance > inset, line_width), 0)


def _create_rosette(radius: float, line_width: float) -> list[Shape]:
    """Return the holes of a chrysanthemum, one round hole or none, as `radius` allows."""
    if radius > 3.5 * line_width:
        return create_chrysanthemum(radius, line_width)
    if radius > 2 * line_width:
        return [create_circle(0, radius - line_width)]
    return []


def _create_seed_ring(mask: np.ndarray, line_width: float) -> list[Shape]:
    """Return evenly spaced round holes along the longest contour of `mask`."""
    contours, _ = cv2.findContours(mask.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    ring = gaussian_filter1d(convert_contour_to_points(max(contours, key=len)), 3, mode="wrap")
    seed_count = int(compute_arc_length(ring) / (4 * line_width))
    centers = resample_polyline(np.r_[ring, ring[0]], seed_count + 1)[1:]
    return [create_circle(center, 1.45 * line_width) for center in centers]


MIN_SEEDED_RADIUS_UNITS = 19
"""The minimum radius, in design units, of a center that has space for seeds around its rosette."""
