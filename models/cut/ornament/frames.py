"""Round and square frames, with paper blossoms that are packed greedily into the background to hold the subject."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.cut.feature_maps import FeatureMaps
from models.cut.geometry.shapes import (
    Shape,
    compute_unit_directions,
    create_arc,
    create_circle,
    create_tapered_stroke,
    fill_polygons,
)
from models.cut.ornament.layout import FRAME_WIDTH_UNITS, compute_frame_distance
from models.cut.ornament.motifs import create_blossom, create_chrysanthemum
from models.cut.units import DESIGN_SIZE_UNITS, FINE_PIXELS_PER_UNIT
from models.imaging.morphology import compute_distance_transform, dilate_mask, fill_holes
from models.imaging.resampling import resize_array

OUTER_RADIUS_UNITS = DESIGN_SIZE_UNITS / 2 - 1
INNER_RADIUS_UNITS = DESIGN_SIZE_UNITS / 2 - FRAME_WIDTH_UNITS
FRAME_CENTER = DESIGN_SIZE_UNITS / 2 * (1 + 1j)


@dataclass(frozen=True)
class FrameConfig:
    scallop_count: int = 48
    """A multiple of every number of folds."""
    square_side_crescent_count: int = 16
    max_crescent_line_width_units: float = 4
    """With wider lines, the frame has no crescents."""
    max_blossom_count: int = 40
    """At an ornament amount of 1."""
    large_blossom_count: int = 8
    large_blossom_radius_units: float = 26
    small_blossom_radius_units: float = 18
    min_blossom_radius_lines: float = 4.5
    blossom_fit_tolerance_units: float = 1.5
    blossom_spacing_units: float = 3
    blossom_outline_width_lines: float = 1.2
    chrysanthemum_period: int = 3
    """One blossom in this many is a chrysanthemum, if it is large enough."""
    min_chrysanthemum_radius_units: float = 15


CONFIG = FrameConfig()


def add_frame(
    paper: np.ndarray, features: FeatureMaps, frame: str, line_width: float, ornament_amount: float
) -> np.ndarray:
    """Return the square mask `paper` clipped to a `round` or `square` frame, with the frame and its blossoms."""
    distance = compute_frame_distance(DESIGN_SIZE_UNITS * FINE_PIXELS_PER_UNIT, frame) / FINE_PIXELS_PER_UNIT
    inside_frame = distance < INNER_RADIUS_UNITS
    framed_paper = _draw_border(distance, frame, line_width, has_crescents=ornament_amount > 0) | (paper & inside_frame)
    if not features.is_whole_image:
        background = resize_array(inside_frame & ~fill_holes(paper), features.size) > 0.5
        _pack_blossoms(framed_paper, background, line_width, round(CONFIG.max_blossom_count * ornament_amount))
    return framed_paper


def _draw_border(distance: np.ndarray, frame: str, line_width: float, has_crescents: bool) -> np.ndarray:
    """Return the frame's paper mask. `distance` is each pixel's frame distance in design units."""
    points, normals = _sample_border(frame)
    outside_opening = distance >= INNER_RADIUS_UNITS
    if frame == "round":
        border = distance < OUTER_RADIUS_UNITS - 6
        scallops = [create_circle(point - 1.5 * normal, 9.5) for point, normal in zip(points, normals, strict=True)]
        fill_polygons(border, scallops, 1)
    else:
        border = distance < OUTER_RADIUS_UNITS
    border &= outside_opening
    if has_crescents and line_width < CONFIG.max_crescent_line_width_units:
        crescent = create_tapered_stroke(create_arc(-7j, 7j, -0.25), 5.6 - 0.8 * line_width) - 1.8
        fill_polygons(border, [point + normal * crescent for point, normal in zip(points, normals, strict=True)], 0)
    return border


def _sample_border(frame: str) -> tuple[np.ndarray, np.ndarray]:
    """Return evenly spaced points on the border's centerline, and their outward normals."""
    radius = (INNER_RADIUS_UNITS + OUTER_RADIUS_UNITS) / 2
    if frame == "round":
        normals = compute_unit_directions(CONFIG.scallop_count)
        return FRAME_CENTER + radius * normals, normals
    normals = compute_unit_directions(4)
    offsets = np.linspace(-INNER_RADIUS_UNITS + 8, INNER_RADIUS_UNITS - 8, CONFIG.square_side_crescent_count)
    return FRAME_CENTER + np.outer(normals, radius + 1j * offsets).ravel(), np.repeat(normals, len(offsets))


def _pack_blossoms(paper: np.ndarray, background: np.ndarray, line_width: float, max_count: int) -> None:
    """Add blossoms in the widest gaps of `background`, each next to existing paper so that its bridges are short.

    Both masks are modified in place. `background` has 1 pixel per design unit.
    """
    for index in range(max_count):
        clearance = compute_distance_transform(background)
        is_large = index < CONFIG.large_blossom_count
        max_radius = CONFIG.large_blossom_radius_units if is_large else CONFIG.small_blossom_radius_units
        radius = min(clearance.max(), max_radius)
        if radius < CONFIG.min_blossom_radius_lines * line_width:
            return
        # Of the positions at which it just fits, take the outermost.
        rows, columns = np.nonzero((clearance >= radius) & (clearance < radius + CONFIG.blossom_fit_tolerance_units))
        candidates = columns + 1j * rows + 0.5 + 0.5j
        center = candidates[np.abs(candidates - FRAME_CENTER).argmax()]
        is_chrysanthemum = index % CONFIG.chrysanthemum_period == 0 and radius >= CONFIG.min_chrysanthemum_radius_units
        create_motif = create_chrysanthemum if is_chrysanthemum else create_blossom
        holes = [center + shape * np.exp(1j * index) for shape in create_motif(radius - line_width, line_width)]
        _draw_outlined_motif(paper, holes, center, radius, line_width)
        occupied_radius = int(radius + CONFIG.blossom_spacing_units)
        cv2.circle(background.view(np.uint8), (int(center.real), int(center.imag)), occupied_radius, (0,), -1)


def _draw_outlined_motif(
    paper: np.ndarray, holes: list[Shape], center: complex, radius: float, line_width: float
) -> None:
    """Add paper around and between `holes`, which lie within `radius` of `center`."""
    padding = 4
    left = max(0, int(FINE_PIXELS_PER_UNIT * (center.real - radius - padding)))
    top = max(0, int(FINE_PIXELS_PER_UNIT * (center.imag - radius - padding)))
    size = int(FINE_PIXELS_PER_UNIT * (2 * radius + 2 * padding))
    window = paper[top : top + size, left : left + size]
    hole_mask = np.zeros_like(window, order="C")
    fill_polygons(hole_mask, [hole - complex(left, top) / FINE_PIXELS_PER_UNIT for hole in holes], 1)
    outline_width = CONFIG.blossom_outline_width_lines * line_width * FINE_PIXELS_PER_UNIT
    window |= fill_holes(dilate_mask(hole_mask, outline_width)) & ~hole_mask
