"""Convert line art to paper without the generator.

The drawing is already a design, so it only needs paper where its strokes are too thin to provide any. Dense hairlines
are inverted into slits in solid paper, and the cells of a sparse drawing are filled by two-coloring.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.segmentation import expand_labels

from models.cut.selection.thin_strokes import MIN_LINE_ART_SIGMA_PX
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import (
    compute_distance_transform,
    dilate_mask,
    fill_holes,
    label_components,
    remove_small_components,
)
from models.imaging.region_graph import build_adjacency_graph, compute_two_coloring


@dataclass(frozen=True)
class LineArtConfig:
    thin_stroke_quantile: float = 0.3
    smoothing_offset_px: float = 3
    """The smoothing sigma is that quantile of the strokes' half-widths, minus this."""
    min_bleed_ink_fraction: float = 0.04
    """A drawing is full-bleed if its ink touches all four edges of the image, and covers this fraction of them."""
    border_width_units: float = 5

    max_hairline_distance_units: float = 0.95
    """Strokes are hairlines if the mean of their distance transform is at most this."""
    closing_radius_units: float = 1.5
    min_enclosed_area_ratio: float = 1.8
    """The minimum area that hairlines enclose, relative to their own."""
    dense_distance_units: float = 9
    min_dense_fraction: float = 0.6
    """A drawing is dense if this fraction of the enclosed area is within that distance of a line."""
    open_cell_distance_units: float = 13.5
    """A cell with a point this far from every line stays a hole."""
    rim_width_units: float = 2.6
    slit_radius_units: float = 0.35
    outline_radius_units: float = 0.6

    hatching_quantile: float = 0.75
    max_hatching_distance_units: float = 1.1
    """A drawing is hatching if that quantile of the enclosed area's distance to a line is below this."""
    hatching_closing_radius_units: int = 4
    hatching_outset_units: float = 0.8
    hatching_rim_width_ratio: float = 1.15
    """Relative to `rim_width_units`."""

    cell_closing_radius_units: float = 0.7
    min_cell_area_square_units: float = 14
    max_sparse_ink_ratio: float = 0.5
    """With less ink than this, relative to the area of its cells, a drawing would be cut as a wire frame."""
    min_cell_border_length_units: float = 4
    max_solid_background_fraction: float = 0.35
    target_paper_fraction: float = 0.72
    """Before ornament is cut."""


CONFIG = LineArtConfig()


def convert_line_art(ink: np.ndarray, image_mask: np.ndarray) -> tuple[np.ndarray, bool]:
    """Return the paper as a float32 mask of `ink`'s shape, and whether the drawing is full-bleed.

    Args:
        ink: The ink coverage in [0, 1], cropped and resampled to the fine resolution.
        image_mask: The same ink as a boolean mask of the uncropped image.
    """
    paper = _invert_dense_hairlines(_smooth_strokes(ink))
    image_edges = (image_mask[0], image_mask[-1], image_mask[:, 0], image_mask[:, -1])
    is_full_bleed = bool(
        all(edge.any() for edge in image_edges) and np.concatenate(image_edges).mean() > CONFIG.min_bleed_ink_fraction
    )
    if is_full_bleed:
        # A border connects the strokes that end at the image's edge.
        edge_distances = compute_distance_transform(np.ones_like(paper)) / FINE_PIXELS_PER_UNIT
        paper = (paper | (edge_distances < CONFIG.border_width_units)) & (edge_distances > 1)
    return paper.astype(np.float32), is_full_bleed


def fill_alternate_cells(lines: np.ndarray, is_full_bleed: bool) -> np.ndarray:
    """Fill alternate cells of a sparse drawing, and cut its lines out of the filled areas as slits.

    `lines` is a boolean mask at the fine resolution. A dense or very simple drawing is returned unchanged.
    A cell's color depends only on its depth from the background, so a symmetric drawing stays symmetric.
    """
    min_cell_area_px = CONFIG.min_cell_area_square_units * FINE_PIXELS_PER_UNIT**2
    closed_lines = dilate_mask(lines, CONFIG.cell_closing_radius_units * FINE_PIXELS_PER_UNIT)
    padded_cells = remove_small_components(np.pad(~closed_lines, 1, constant_values=True), min_cell_area_px)
    padded_labels, areas = label_components(padded_cells)
    outside_label = padded_labels[0, 0]
    labels = padded_labels[1:-1, 1:-1]
    background_label = areas.argmax() if is_full_bleed else outside_label

    figures = (labels != background_label) & (labels != outside_label)
    if lines.sum() > CONFIG.max_sparse_ink_ratio * figures.sum():
        return lines
    # Letters and plain rings have few cells per figure, and are recognized by those cells being empty.
    _, figure_areas = label_components(figures)
    figure_count = (figure_areas > min_cell_area_px).sum()
    if len(areas) < 3 + 2.5 * figure_count**0.5:
        return lines

    nearest_labels = expand_labels(labels, max(lines.shape))
    border_lengths = build_adjacency_graph(nearest_labels, len(areas))
    graph = border_lengths > CONFIG.min_cell_border_length_units * FINE_PIXELS_PER_UNIT
    cell_colors = compute_two_coloring(graph, int(background_label))

    total_area = np.count_nonzero(labels != outside_label)
    has_large_background = is_full_bleed and areas[background_label] > CONFIG.max_solid_background_fraction * total_area
    # The background has color 0. If a large one were solid, its ornament would hide the scattered motifs.
    fill_colors = (1,) if has_large_background else (1, 0)
    candidates = [(cell_colors == color) & (np.arange(len(areas)) != outside_label) for color in fill_colors]
    expanded_areas = np.bincount(nearest_labels[~lines], minlength=len(areas))

    def measure_paper_fraction_error(is_filled: np.ndarray) -> float:
        return abs((expanded_areas[is_filled].sum() + lines.sum()) / total_area - CONFIG.target_paper_fraction)

    filled = min(candidates, key=measure_paper_fraction_error).take(nearest_labels)
    rim_width_px = CONFIG.rim_width_units * FINE_PIXELS_PER_UNIT
    is_interior = compute_distance_transform(filled) > compute_distance_transform(lines) + rim_width_px
    slits = dilate_mask(lines, CONFIG.slit_radius_units * FINE_PIXELS_PER_UNIT) & is_interior
    return (lines | filled) & ~slits


def _smooth_strokes(ink: np.ndarray) -> np.ndarray:
    """Remove the roughness of a rubbing or a scan, with the largest blur that the thinner strokes survive."""
    distances = compute_distance_transform(ink > 0.5)
    is_centerline = (distances > 0) & (distances == cv2.dilate(distances, np.ones((3, 3), np.uint8)))
    half_widths = distances[is_centerline]
    thin_half_width = float(np.quantile(half_widths, CONFIG.thin_stroke_quantile)) if half_widths.size else 0
    sigma = np.clip(thin_half_width - CONFIG.smoothing_offset_px, MIN_LINE_ART_SIGMA_PX, FINE_PIXELS_PER_UNIT)
    return apply_gaussian_blur(ink, sigma) > 0.5


def _invert_dense_hairlines(ink: np.ndarray) -> np.ndarray:
    """Turn a dense drawing in hairlines into solid shapes with the lines as slits. Return any other ink unchanged."""
    max_distance_px = CONFIG.max_hairline_distance_units * FINE_PIXELS_PER_UNIT
    if not ink.any() or compute_distance_transform(ink)[ink].mean() > max_distance_px:
        return ink
    margin = (CONFIG.hatching_closing_radius_units + 2) * FINE_PIXELS_PER_UNIT
    lines = np.pad(ink, margin)
    line_distances_px = cv2.distanceTransform((~lines).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    line_distances = line_distances_px / FINE_PIXELS_PER_UNIT
    dilated = fill_holes(line_distances < CONFIG.closing_radius_units)
    enclosed = compute_distance_transform(dilated) > CONFIG.closing_radius_units * FINE_PIXELS_PER_UNIT
    if enclosed.sum() < CONFIG.min_enclosed_area_ratio * ink.sum():
        return ink
    if (line_distances[enclosed] < CONFIG.dense_distance_units).mean() < CONFIG.min_dense_fraction:
        return ink
    if np.quantile(line_distances[enclosed], CONFIG.hatching_quantile) < CONFIG.max_hatching_distance_units:
        paper = _add_hatching_rim(lines, line_distances)
    else:
        paper = _cut_lines_as_slits(lines, line_distances, enclosed)
    return paper[margin:-margin, margin:-margin]


def _cut_lines_as_slits(lines: np.ndarray, line_distances: np.ndarray, enclosed: np.ndarray) -> np.ndarray:
    """Fill the small enclosed cells and cut the lines out, except along the rim. Distances are in design units."""
    labels, areas = label_components(enclosed & ~lines)
    is_open_cell = np.zeros(len(areas), bool)
    is_open_cell[labels[line_distances > CONFIG.open_cell_distance_units]] = True
    is_open_cell[0] = False
    solid = enclosed & ~is_open_cell.take(labels)
    is_interior = compute_distance_transform(solid) > CONFIG.rim_width_units * FINE_PIXELS_PER_UNIT
    slits = (line_distances < CONFIG.slit_radius_units) & is_interior
    outlines = (line_distances < CONFIG.outline_radius_units) & ~is_interior
    return apply_gaussian_blur(((solid | lines) & ~slits) | outlines, MIN_LINE_ART_SIGMA_PX) > 0.5


def _add_hatching_rim(lines: np.ndarray, line_distances: np.ndarray) -> np.ndarray:
    """Keep hatching as paper, with a rim that connects its ends. As slits, the lines would leave no paper between."""
    dilated = fill_holes(line_distances < CONFIG.hatching_closing_radius_units)
    erosion_radius_px = (CONFIG.hatching_closing_radius_units - CONFIG.hatching_outset_units) * FINE_PIXELS_PER_UNIT
    silhouette = apply_gaussian_blur(compute_distance_transform(dilated) > erosion_radius_px, 5) > 0.5
    rim_width_px = CONFIG.hatching_rim_width_ratio * CONFIG.rim_width_units * FINE_PIXELS_PER_UNIT
    rim = silhouette & (compute_distance_transform(silhouette) < rim_width_px)
    return apply_gaussian_blur(lines | rim, 1.5) > 0.5
