"""Five-petaled blooms for a cluster of flowers whose own petals are too small to distinguish."""

import numpy as np

from models.cut.geometry.shapes import (
    Shape,
    compute_unit_directions,
    create_arc,
    create_petal,
    create_tapered_stroke,
    fill_polygons,
    sample_at_points,
)
from models.cut.ornament.motifs import create_blossom
from models.imaging.morphology import compute_distance_transform, label_components
from models.imaging.resampling import resize_array

MAX_CENTER_AREA_FRACTION = 0.05
"""A subject is a cluster only if no flower center covers more of it than this."""
BLOOM_TO_CENTER_RADIUS_RATIO = 3.2
BLOOM_RADIUS_RANGE_UNITS = (36, 44)
PETAL_VEINS = ((-0.24, 0.76), (0, 0.85), (0.24, 0.76))
"""Each vein's angle from its petal's axis in radians, and its end as a fraction of the bloom's radius."""


def cut_flower_clusters(
    paper: np.ndarray, center_mask: np.ndarray, subject_mask: np.ndarray, line_width: float
) -> np.ndarray:
    """Draw a bloom into `paper`, in place, around each flower center where one fits, starting with the largest.

    Returns the mask of the blooms. It has 1 pixel per design unit, like `center_mask` and `subject_mask`.
    """
    labels, areas = label_components(center_mask)
    bloom_mask = np.zeros_like(subject_mask)
    center_count = len(areas) - 1
    if center_count < 2 or areas.max() > MAX_CENTER_AREA_FRACTION * subject_mask.sum():
        return bloom_mask
    edge_distance = compute_distance_transform(subject_mask)
    original_paper = paper.copy()
    for label in np.argsort(areas)[:0:-1]:
        rows, columns = np.nonzero(labels == label)
        center = complex(columns.mean() + 0.5, rows.mean() + 0.5)
        radius = np.clip(BLOOM_TO_CENTER_RADIUS_RATIO * np.sqrt(areas[label] / np.pi), *BLOOM_RADIUS_RANGE_UNITS)
        radius = min(radius, 1.05 * float(sample_at_points(edge_distance, np.array(center))))
        overlaps_bloom = sample_at_points(bloom_mask, center + 0.5 * radius * compute_unit_directions(8)).any()
        if radius < 9 * line_width or overlaps_bloom:
            continue
        tips = -1j * radius * compute_unit_directions(5)
        petals = [center + create_petal(0, tip, 0.86 * radius) for tip in tips]
        fill_polygons(paper, [center + (petal - center) * (1 + 2.2 * line_width / radius) for petal in petals], 0)
        fill_polygons(paper, petals, 1)
        fill_polygons(bloom_mask, petals, 1, scale=1)
        holes = [_create_radial_slit(tip, 0.2 * np.pi, 0.3, 0.9, 1.7 * line_width) for tip in tips]
        holes += [
            _create_radial_slit(tip, angle, 0.36, end, 0.07 * radius) for tip in tips for angle, end in PETAL_VEINS
        ]
        holes += create_blossom(0.25 * radius, 0.8 * line_width)
        fill_polygons(paper, [center + hole for hole in holes], 0)
    height, width = paper.shape
    rim_mask = resize_array(edge_distance, (width, height)) < 2 * line_width
    np.copyto(paper, original_paper, where=rim_mask)
    return bloom_mask


def _create_radial_slit(tip: complex, angle: float, start: float, end: float, width: float) -> Shape:
    """Return a slit along `tip` rotated by `angle`, between the fractions `start` and `end` of its length."""
    ray = tip * np.exp(1j * angle)
    return create_tapered_stroke(create_arc(start * ray, end * ray, 0), width)
