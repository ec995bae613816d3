"""Vectorization of a paper mask by marching squares, and repair until it is one polygon with no thin neck."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from shapely import affinity

from models.cut.geometry.necks import find_necks
from models.cut.geometry.shapes import compute_arc_length, convert_to_xy, resample_polyline
from models.cut.geometry.symmetry import unfold_geometry
from models.errors import UserError
from models.imaging.contours import MASK_LEVEL, create_contour_generator

COORDINATE_DECIMALS = 3
"""Of millimeters. Necks are measured at the precision at which files are written."""


@dataclass(frozen=True)
class VectorizationConfig:
    """A `_widths` suffix means multiples of the minimum paper width."""

    padding_px: int = 3
    blur_sigma_px: float = 0.6
    min_hole_vertex_count: int = 13
    min_ring_vertex_count: int = 9
    smoothing_sigma_px: float = 2.5
    corner_radius_px: int = 4
    """A vertex's turning angle is measured between the chords to the vertices this far before and after it."""
    corner_onset_rad: float = 0.7
    corner_ramp_rad: float = 0.5
    """Smoothing fades out over this range of turning angles, from `corner_onset_rad` upward."""
    corner_window_px: int = 5
    corner_blend_sigma_px: float = 1
    simplify_tolerance_px: float = 0.12
    max_repair_attempts: int = 12
    bridge_radius_widths: float = 0.6
    patch_radius_widths: float = 0.56
    """Of the disk that reinforces a thin neck."""
    patch_growth_widths: float = 0.04
    """Added to that radius at each attempt."""
    max_sliver_size_px: float = 5
    """A hole is a sliver up to the area of a square of half this side, or of half the minimum width if that is less."""


CONFIG = VectorizationConfig()


def vectorize_mask(paper: np.ndarray) -> shapely.Geometry:
    """Trace a boolean mask into valid, smooth polygons, in pixels from the mask's center."""
    generator = create_contour_generator(paper, CONFIG.padding_px, CONFIG.blur_sigma_px)
    padded_height, padded_width = (length + 2 * CONFIG.padding_px for length in paper.shape)
    center = complex(padded_width - 1, padded_height - 1) / 2
    polygons = []
    for points, ring_offsets in zip(*generator.filled(MASK_LEVEL, 2), strict=True):
        shell, *holes = (points[start:end] @ [1, 1j] - center for start, end in pairwise(ring_offsets))
        smooth_holes = [_smooth_ring(hole) for hole in holes if len(hole) >= CONFIG.min_hole_vertex_count]
        polygons.append(shapely.Polygon(_smooth_ring(shell), smooth_holes))
    geometry = shapely.simplify(shapely.MultiPolygon(polygons), CONFIG.simplify_tolerance_px, preserve_topology=False)
    return geometry if geometry.is_valid else shapely.make_valid(geometry, method="structure", keep_collapsed=False)


def enforce_min_width(geometry: shapely.Geometry, folds: int, width_mm: float, min_width_mm: float) -> shapely.Polygon:
    """Make `geometry` exactly symmetric, join its pieces, reinforce its necks and scale it to millimeters.

    Args:
        geometry: Polygons in pixels from the center of symmetry.
        folds: The number of mirror axes.
        width_mm: The result's width. Its bounding box starts at the origin.
        min_width_mm: No neck of the result is thinner, after its coordinates are rounded for export.
    """
    for attempt in range(CONFIG.max_repair_attempts):
        geometry = unfold_geometry(geometry, folds)
        left, top, right, _ = geometry.bounds
        scale = width_mm / (right - left)
        min_width_px = min_width_mm / scale
        pieces = [piece for piece in shapely.get_parts(geometry) if piece.area > min_width_px**2]
        if len(pieces) > 1:
            geometry = _join_pieces(pieces, min_width_px)
            continue
        if not pieces:
            break
        if len(pieces) < shapely.get_num_geometries(geometry):
            geometry = pieces[0]  # dropping specks can change the bounds, and so the scale
            continue
        paper = affinity.affine_transform(pieces[0], [scale, 0, 0, scale, -left * scale, -top * scale])
        paper = shapely.set_precision(paper, 10**-COORDINATE_DECIMALS)
        neck_positions = find_necks(paper, min_width_mm).positions / scale + (left, top)
        if not len(neck_positions) and isinstance(paper, shapely.Polygon):
            return shapely.orient_polygons(paper)
        patch_radius = min_width_px * (CONFIG.patch_radius_widths + CONFIG.patch_growth_widths * attempt)
        patches = shapely.buffer(shapely.points(neck_positions), patch_radius, quad_segs=6)
        geometry = _fill_sliver_holes(geometry.union(shapely.union_all(patches)), min_width_px)
    raise UserError(
        f"this design can't be cut {width_mm:g} mm wide with paper of at least {min_width_mm:g} mm: "
        "increase the width (--width-mm) or reduce the thinnest paper (--min-width-mm)"
    )


def _join_pieces(pieces: list[shapely.Polygon], min_width: float) -> shapely.Geometry:
    """Bridge each piece to the largest one along the shortest line."""
    largest = max(pieces, key=lambda piece: piece.area)
    lines = shapely.shortest_line(largest, [piece for piece in pieces if piece is not largest])
    bridges = shapely.buffer(lines, CONFIG.bridge_radius_widths * min_width)
    return shapely.union_all([*pieces, *bridges])


def _fill_sliver_holes(geometry: shapely.Geometry, min_width: float) -> shapely.Geometry:
    """Fill the tiny holes that a patch encloses beside itself."""
    sliver_area = min(min_width, CONFIG.max_sliver_size_px) ** 2 / 4
    pieces = []
    for piece in shapely.get_parts(geometry):
        holes = [hole for hole in piece.interiors if shapely.Polygon(hole).area > sliver_area]
        pieces.append(shapely.Polygon(piece.exterior, holes))
    return shapely.union_all(pieces)


def _smooth_ring(ring: np.ndarray) -> np.ndarray:
    """Remove the pixel staircase from a closed complex ring, except at corners, and return its (N, 2) x and y."""
    points = resample_polyline(ring, max(CONFIG.min_ring_vertex_count, round(compute_arc_length(ring))))[:-1]
    radius = CONFIG.corner_radius_px
    turning_angle = np.abs(np.angle((np.roll(points, -radius) - points) * (points - np.roll(points, radius)).conj()))
    corner_weight = ((turning_angle - CONFIG.corner_onset_rad) / CONFIG.corner_ramp_rad).clip(0, 1)
    corner_weight = maximum_filter1d(corner_weight, CONFIG.corner_window_px, mode="wrap")
    corner_weight = gaussian_filter1d(corner_weight, CONFIG.corner_blend_sigma_px, mode="wrap")
    smooth_points = gaussian_filter1d(points, CONFIG.smoothing_sigma_px, mode="wrap")
    return convert_to_xy(corner_weight * points + (1 - corner_weight) * smooth_points)
