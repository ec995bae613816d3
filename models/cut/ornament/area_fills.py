"""Patterns that tile a wide region of paper: a window lattice, and scales or feathers."""

from dataclasses import dataclass

import numpy as np

from models.cut.geometry.shapes import compute_unit_directions, create_arc, create_tapered_stroke, sample_at_points
from models.cut.ornament.clearance_map import ClearanceMap
from models.cut.units import PLAN_PIXELS_PER_UNIT
from models.imaging.morphology import label_components


@dataclass(frozen=True)
class AreaFillConfig:
    """A `_lines` suffix means multiples of the line width."""

    lattice_pitch_units: float = 13
    min_lattice_pitch_lines: float = 5.5
    lattice_margin_lines: float = 0.7
    lattice_clearance_lines: float = 2
    lattice_extra_clearance_factor: float = 1.6
    """Multiplies the category's extra clearance, which a region must have somewhere to get a lattice."""

    scale_pitch_units: float = 14
    min_scale_pitch_lines: float = 5.5
    scale_row_pitches: float = 0.62
    scale_width_pitches: float = 0.3
    scale_bend: float = 0.36
    scale_margin_lines: float = 0.5
    scale_clearance_lines: float = 1.8
    min_scales_per_region: int = 3


CONFIG = AreaFillConfig()


def cut_lattice(
    clearance_map: ClearanceMap, line_width: float, motif_scale: float, extra_clearance_lines: float
) -> None:
    """Cut a diagonal window lattice into the wide regions, in whole diamonds only."""
    pitch = max(CONFIG.lattice_pitch_units * motif_scale, CONFIG.min_lattice_pitch_lines * line_width)
    clearance = clearance_map.clearance
    height, width = np.array(clearance.shape) / PLAN_PIXELS_PER_UNIT
    centers = (np.arange(width / 2 % pitch, width, pitch) + 1j * np.arange(0, height, pitch)[:, None]).ravel()
    centers = np.r_[centers, centers + pitch / 2 * (1 + 1j)]
    margin = CONFIG.lattice_margin_lines * line_width
    diamond = (pitch / 2 - margin) * compute_unit_directions(4)
    # Hysteresis thresholding: a region qualifies as a whole if any part of it exceeds the higher threshold.
    high_threshold = CONFIG.lattice_clearance_lines + CONFIG.lattice_extra_clearance_factor * extra_clearance_lines
    labels, _ = label_components(clearance > CONFIG.lattice_clearance_lines * line_width)
    wide_mask = np.isin(labels, labels[clearance > high_threshold * line_width])
    diamonds = [center + diamond for center in centers[sample_at_points(wide_mask, centers, PLAN_PIXELS_PER_UNIT)]]
    clearance_map.cut_shapes(clearance_map.filter_fitting_shapes(diamonds, margin))


def cut_scales(clearance_map: ClearanceMap, line_width: float, motif_scale: float, orientation: np.ndarray) -> None:
    """Cut staggered rows of crescents into each wide region. They point along the region's mean `orientation`.

    `orientation` is a unit orientation field at 1 pixel per design unit.
    """
    pitch = max(CONFIG.scale_pitch_units * motif_scale, CONFIG.min_scale_pitch_lines * line_width)
    half_length = (pitch - line_width) / 2
    arc = create_arc(-1j * half_length, 1j * half_length, -CONFIG.scale_bend)
    crescent = create_tapered_stroke(arc - arc.mean(), CONFIG.scale_width_pitches * pitch)
    labels, areas = label_components(clearance_map.clearance > CONFIG.scale_clearance_lines * line_width)
    for label in np.flatnonzero(areas > (pitch * PLAN_PIXELS_PER_UNIT) ** 2):
        region_mask = labels == label
        rows, columns = np.nonzero(region_mask)
        points = (columns + 1j * rows) / PLAN_PIXELS_PER_UNIT
        direction = np.exp(0.5j * np.angle(sample_at_points(orientation, points).mean()))
        if direction.imag < 0:  # Scales and feathers hang downward.
            direction = -direction
        origin = points.mean()
        centers = origin + direction * _create_staggered_grid(np.abs(points - origin).max(), pitch)
        centers = centers[sample_at_points(region_mask, centers, PLAN_PIXELS_PER_UNIT)]
        crescents = clearance_map.filter_fitting_shapes(
            [center + direction * crescent for center in centers], CONFIG.scale_margin_lines * line_width
        )
        if len(crescents) >= CONFIG.min_scales_per_region:
            clearance_map.cut_shapes(crescents)


def _create_staggered_grid(radius: float, pitch: float) -> np.ndarray:
    """Return complex points that cover a disk around 0, in rows along the imaginary axis."""
    row_pitch = CONFIG.scale_row_pitches * pitch
    indices = np.arange(-int(radius / row_pitch) - 1, int(radius / row_pitch) + 2)
    row_indices = indices[:, None]
    return (row_pitch * row_indices + 1j * pitch * (indices + row_indices % 2 / 2)).ravel()
