"""Make a paper mask cuttable: remove specks, thicken thin lines along the skeleton, and bridge the islands.

Bridges follow a minimum spanning tree over a Delaunay triangulation of the components' outlines. Lengths are in pixels.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial import Delaunay
from skimage.morphology import skeletonize

from models.cut.geometry.shapes import Shape, compute_taper_profile, create_arc, create_stroke_polygon, fill_polygons
from models.imaging.morphology import (
    compute_distance_transform,
    dilate_mask,
    erode_mask,
    label_components,
    remove_small_components,
)
from models.imaging.orientation import compute_orientation_field
from models.imaging.resampling import resize_array


@dataclass(frozen=True)
class ConnectivityConfig:
    """A `_widths` suffix means multiples of the minimum paper width."""

    speck_area_square_widths: float = 1.5
    speck_area_divisor: int = 20
    """A component is never a speck if it exceeds the paper's area divided by this."""
    max_tip_length_widths: float = 1.3
    """A tip may taper over this length. Anything longer is a line, and is thickened."""
    min_hole_area_px: int = 24
    min_hole_radius_px: float = 1.5
    min_anchor_spacing_px: int = 6
    """Between the outline points at which a bridge may end."""
    orientation_stride_px: int = 4
    orientation_sigma_strides: float = 2.5
    bridge_base_cost: float = 1.4
    """Per pixel of length."""
    bridge_alignment_discount: float = 0.4
    """Subtracted from that cost for a bridge that continues a line, and added for one across it."""
    min_leaf_to_bridge_area_ratio: float = 1.5
    """A smaller leaf of the spanning tree is dropped, since its bridge would be more visible than itself."""
    min_curved_bridge_length_widths: float = 3


CONFIG = ConnectivityConfig()


def enforce_connectivity(paper: np.ndarray, min_width: float, protected_mask: np.ndarray) -> np.ndarray:
    """Return `paper` as one connected component that is at least `min_width` pixels wide, except at its tips.

    A small outlying component is dropped instead of bridged, unless it overlaps `protected_mask`.
    """
    speck_area = min(CONFIG.speck_area_square_widths * min_width**2, paper.sum() / CONFIG.speck_area_divisor)
    paper = remove_small_components(paper, speck_area)
    paper = _thicken_lines(paper, min_width)
    paper = _bridge_components(paper, min_width, protected_mask)
    return fill_small_holes(paper)


def fill_small_holes(paper: np.ndarray) -> np.ndarray:
    """Fill the holes that are too small or too narrow for a blade."""
    labels, areas = label_components(~paper)
    is_wide = np.zeros(len(areas), bool)
    is_wide[labels[erode_mask(~paper, CONFIG.min_hole_radius_px)]] = True
    return ~(is_wide & (areas > CONFIG.min_hole_area_px)).take(labels)


def _thicken_lines(paper: np.ndarray, min_width: float) -> np.ndarray:
    """Dilate the skeleton where the paper is narrower than `min_width`, except at tips."""
    edge_distance = compute_distance_transform(paper)
    # Thinning takes one pass per pixel of thickness, so solid interiors, which need no change, are left out.
    skeleton = skeletonize(paper & (edge_distance <= min_width + 3))
    skeleton = _prune_skeleton(skeleton, round(CONFIG.max_tip_length_widths * min_width))
    return paper | dilate_mask(skeleton & (edge_distance < min_width / 2 + 0.5), min_width / 2)


def _prune_skeleton(skeleton: np.ndarray, length: int) -> np.ndarray:
    """Remove `length` pixels from each free end."""
    padded = np.pad(skeleton, 1)
    flat_indices = np.flatnonzero(padded)
    window_offsets = (np.arange(-1, 2)[:, None] * padded.shape[1] + np.arange(-1, 2)).ravel()
    clockwise_offsets = window_offsets[[0, 1, 2, 5, 8, 7, 6, 3]]
    for _ in range(length):
        neighbors = padded.take(flat_indices[:, None] + clockwise_offsets)
        crossing_number = (neighbors & ~np.roll(neighbors, 1, axis=1)).sum(axis=1)
        is_endpoint = (crossing_number == 1) & (neighbors.sum(axis=1) <= 2)
        padded.put(flat_indices[is_endpoint], False)
        flat_indices = flat_indices[~is_endpoint]
    return padded[1:-1, 1:-1]


def _bridge_components(paper: np.ndarray, width: float, protected_mask: np.ndarray) -> np.ndarray:
    """Join the components with bridges of `width` along a minimum spanning tree."""
    labels, areas = label_components(paper)
    label_count = len(areas)
    if label_count <= 2:  # the background and one component
        return paper
    anchors = _sample_bridge_anchors(paper, labels, label_count, width)
    anchor_labels = labels[anchors[:, 1], anchors[:, 0]]
    anchor_points = anchors @ [1, 1j] + 0.5 + 0.5j
    edges = _find_candidate_edges(anchors, anchor_labels)
    spans = anchor_points[edges[:, 1]] - anchor_points[edges[:, 0]]
    tree = _find_spanning_tree(anchor_labels[edges], _compute_bridge_costs(paper, anchors, edges, spans), label_count)

    degrees = np.bincount(np.ravel(list(tree)).astype(int), minlength=label_count)
    is_protected = np.bincount(labels[protected_mask & paper], minlength=label_count) > 0
    is_kept = areas > 0
    bridges = []
    for label_pair, edge_index in tree.items():
        smaller_label = min(label_pair, key=lambda label: areas[label])
        min_leaf_area = CONFIG.min_leaf_to_bridge_area_ratio * width * abs(spans[edge_index])
        if degrees[smaller_label] == 1 and not is_protected[smaller_label] and areas[smaller_label] < min_leaf_area:
            is_kept[smaller_label] = False
        else:
            start, end = anchor_points[edges[edge_index]]
            bridges.append(_create_bridge(start, end, width))
    paper = is_kept.take(labels)
    fill_polygons(paper, bridges, 1, scale=1)
    return paper


def _sample_bridge_anchors(paper: np.ndarray, labels: np.ndarray, label_count: int, width: float) -> np.ndarray:
    """Return the (N, 2) integer x and y of the outline pixels at which a bridge may end."""
    contours, _ = cv2.findContours(paper.view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)
    spacing = max(CONFIG.min_anchor_spacing_px, int(width))
    contour_anchors = np.concatenate([contour[::spacing, 0] for contour in contours])
    # Components that touch only at a corner share a contour, so each one also contributes one of its own pixels.
    flat_index_by_label = np.zeros(label_count, int)
    flat_index_by_label[labels[paper]] = np.flatnonzero(paper)
    rows, columns = np.unravel_index(flat_index_by_label[1:], paper.shape)
    return np.unique(np.r_[contour_anchors, np.c_[columns, rows]], axis=0)


def _find_candidate_edges(anchors: np.ndarray, anchor_labels: np.ndarray) -> np.ndarray:
    """Return the Delaunay edges between different components, as (E, 2) indices into `anchors`."""
    triangles = Delaunay(anchors, qhull_options="QJ").simplices
    edges = np.concatenate([triangles[:, pair] for pair in ([0, 1], [1, 2], [2, 0])])
    return edges[anchor_labels[edges[:, 0]] != anchor_labels[edges[:, 1]]]


def _compute_bridge_costs(paper: np.ndarray, anchors: np.ndarray, edges: np.ndarray, spans: np.ndarray) -> np.ndarray:
    """Return each edge's length, weighted to prefer bridges that continue the line at one of their ends."""
    stride = CONFIG.orientation_stride_px
    coarse_size = (-(-paper.shape[1] // stride), -(-paper.shape[0] // stride))
    orientation = compute_orientation_field(resize_array(paper, coarse_size), CONFIG.orientation_sigma_strides)
    anchor_orientations = orientation[anchors[:, 1] // stride, anchors[:, 0] // stride]
    alignment = np.cos(np.angle(anchor_orientations[edges]) - 2 * np.angle(spans)[:, None]).max(axis=1)
    return np.abs(spans) * (CONFIG.bridge_base_cost - CONFIG.bridge_alignment_discount * alignment)


def _find_spanning_tree(edge_labels: np.ndarray, costs: np.ndarray, label_count: int) -> dict[tuple[int, int], int]:
    """Map each pair of labels in the minimum spanning tree to the index of the cheapest edge between them."""
    order = costs.argsort()
    label_pairs, first_indices = np.unique(np.sort(edge_labels[order]), axis=0, return_index=True)
    cheapest_edges = order[first_indices]
    edge_by_pair = dict(zip(map(tuple, label_pairs), cheapest_edges, strict=True))
    graph = coo_array((costs[cheapest_edges], label_pairs.T), shape=(label_count, label_count))
    tree = minimum_spanning_tree(graph).tocoo()
    return {pair: edge_by_pair[min(pair), max(pair)] for pair in zip(tree.row, tree.col, strict=True)}


def _create_bridge(start: complex, end: complex, width: float) -> Shape:
    """Return a slightly curved strip that widens into the paper at both ends."""
    overlap = 0.6 * width * (end - start) / abs(end - start)
    is_curved = abs(end - start) > CONFIG.min_curved_bridge_length_widths * width
    centerline = create_arc(start - overlap, end + overlap, 0.07 if is_curved else 0)
    return create_stroke_polygon(centerline, width / 2 * (1.25 - 0.25 * compute_taper_profile(len(centerline))))
