"""Neck detection: local minima of the paper's width, from vertex-to-edge distances that a k-d tree preselects.

A neck lies between two wider parts. A tip only tapers, so it is not a neck. Lengths are in the geometry's own unit.
"""

from typing import NamedTuple

import numpy as np
import shapely
from scipy.spatial import KDTree

from models.cut.geometry.shapes import convert_to_xy

MIN_PERIMETER_TO_WIDTH_RATIO = 5
"""A protrusion whose perimeter is less than this many times the width of its base is a bump, and has no neck."""
RIGHT_ANGLE_COSINE_TOLERANCE = 1e-6
SEARCH_RADIUS_FACTOR = 1.42
"""Just over sqrt(2): a vertex within d of an edge no longer than d is within sqrt(2) d of the edge's start."""


class Necks(NamedTuple):
    positions: np.ndarray
    """The (N, 2) x and y of each neck's midpoint."""
    widths: np.ndarray


class _Boundary(NamedTuple):
    """All rings of a geometry. Each array has one entry per vertex; points and vectors are complex."""

    vertices: np.ndarray
    outgoing_edges: np.ndarray
    incoming_edges: np.ndarray
    ring_indices: np.ndarray
    ring_lengths: np.ndarray

    def is_distance_minimum(self, vertex_indices: np.ndarray, chords: np.ndarray) -> np.ndarray:
        """Return whether both edges at each vertex lead away from the other end of its chord."""
        outgoing_cosine = _compute_cosine(self.outgoing_edges[vertex_indices], chords)
        incoming_cosine = _compute_cosine(-self.incoming_edges[vertex_indices], chords)
        return (outgoing_cosine <= RIGHT_ANGLE_COSINE_TOLERANCE) & (incoming_cosine <= RIGHT_ANGLE_COSINE_TOLERANCE)


def find_necks(paper: shapely.Geometry, max_width: float) -> Necks:
    """Find every local minimum below `max_width` of the distance across paper from a vertex to an edge."""
    boundary = _extract_boundary(paper, max_width)
    vertices = boundary.vertices
    edges = boundary.outgoing_edges
    pairs = KDTree(convert_to_xy(vertices)).query_pairs(SEARCH_RADIUS_FACTOR * max_width, output_type="ndarray")
    vertex_indices, edge_indices = np.r_[pairs, pairs[:, ::-1]].T

    # A chord runs from a vertex to its projection on an edge, which lies at this fraction of the edge.
    fractions = ((vertices[vertex_indices] - vertices[edge_indices]) / edges[edge_indices]).real.clip(0)
    chords = vertices[edge_indices] + edges[edge_indices] * fractions - vertices[vertex_indices]
    arc_positions = np.abs(edges).cumsum() - np.abs(edges)
    perimeters = np.abs(
        arc_positions[vertex_indices] - arc_positions[edge_indices] - fractions * np.abs(edges[edge_indices])
    )
    perimeters = np.minimum(perimeters, boundary.ring_lengths[vertex_indices] - perimeters)
    joins_two_rings = boundary.ring_indices[vertex_indices] != boundary.ring_indices[edge_indices]
    exceeds_bump = perimeters > MIN_PERIMETER_TO_WIDTH_RATIO * np.abs(chords) + 1e-6
    is_candidate = (fractions < 1) & (np.abs(chords) < max_width) & (joins_two_rings | exceeds_bump)
    vertex_indices, edge_indices, fractions, chords = (
        values[is_candidate] for values in (vertex_indices, edge_indices, fractions, chords)
    )

    is_minimum = boundary.is_distance_minimum(vertex_indices, chords)
    is_minimum &= (fractions > 0) | boundary.is_distance_minimum(edge_indices, -chords)
    chords = chords[is_minimum]
    midpoints = vertices[vertex_indices[is_minimum]] + chords / 2
    shapely.prepare(paper)
    crosses_paper = shapely.intersects_xy(paper, midpoints.real, midpoints.imag)
    return Necks(positions=convert_to_xy(midpoints)[crosses_paper], widths=np.abs(chords[crosses_paper]))


def measure_thinnest_neck(paper: shapely.Geometry, initial_limit: float) -> float | None:
    """Return the thinnest neck's width, or None if `paper` has no neck, like a plain disk.

    The search starts with the widths below `initial_limit`, and doubles the limit until it finds a neck.
    """
    extent = max(np.subtract(paper.bounds[2:], paper.bounds[:2]))
    limit = initial_limit
    while not (widths := find_necks(paper, limit).widths).size:
        if limit > extent:
            return None
        limit *= 2
    return float(widths.min())


def _extract_boundary(paper: shapely.Geometry, max_edge_length: float) -> _Boundary:
    subdivided = shapely.segmentize(shapely.remove_repeated_points(paper), max_edge_length)
    rings = shapely.get_rings(shapely.get_parts(subdivided))
    coordinates, ring_indices = shapely.get_coordinates(rings, return_index=True)
    starts_edge = ring_indices[:-1] == ring_indices[1:]
    points = coordinates @ [1, 1j]
    ring_indices = ring_indices[:-1][starts_edge]
    outgoing_edges = np.diff(points)[starts_edge]
    incoming_edges = np.roll(outgoing_edges, 1)
    ring_starts = np.flatnonzero(np.diff(ring_indices, prepend=-1))
    incoming_edges[ring_starts] = outgoing_edges[np.r_[ring_starts[1:], len(outgoing_edges)] - 1]
    return _Boundary(
        vertices=points[:-1][starts_edge],
        outgoing_edges=outgoing_edges,
        incoming_edges=incoming_edges,
        ring_indices=ring_indices,
        ring_lengths=shapely.length(rings)[ring_indices],
    )


def _compute_cosine(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first * second.conj()).real / (np.abs(first * second) + 1e-18)
