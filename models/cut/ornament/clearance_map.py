"""A paper mask with an incrementally updated distance transform, for collision-free motif placement."""

import cv2
import numpy as np

from models.cut.geometry.shapes import Shape, fill_polygons, sample_at_points
from models.cut.units import FINE_PIXELS_PER_UNIT, PLAN_PIXELS_PER_UNIT
from models.imaging.morphology import compute_distance_transform

MAX_CLEARANCE_UNITS = 24
"""Larger distances are clipped, so that a cut changes only the window around it."""
STREAMLINE_STEP_UNITS = 2.0
STREAMLINE_LOOKAHEAD_UNITS = 3
STREAMLINE_PROBE_OFFSET_UNITS = 1.5
ORIENTATION_STEERING_GAIN = 0.25
CLEARANCE_STEERING_GAIN = 0.05


class ClearanceMap:
    """Tracks each point's clearance: its distance, in design units, to the nearest hole or reserved area."""

    def __init__(self, paper: np.ndarray, reserved_mask: np.ndarray) -> None:
        """`paper` is modified in place by cuts. `reserved_mask`, at the plan resolution, must stay uncut."""
        stride = FINE_PIXELS_PER_UNIT // PLAN_PIXELS_PER_UNIT
        distance = compute_distance_transform(paper[::stride, ::stride] & ~reserved_mask) / PLAN_PIXELS_PER_UNIT
        self.paper = paper
        self.clearance = np.minimum(distance, MAX_CLEARANCE_UNITS)

    def sample_clearance(self, points: np.ndarray) -> np.ndarray:
        return sample_at_points(self.clearance, points, PLAN_PIXELS_PER_UNIT)

    def cut_shapes(self, shapes: list[Shape]) -> None:
        """Cut `shapes` out of the paper, and update the clearance around them."""
        if not shapes:
            return
        fill_polygons(self.paper, shapes, 0)
        points = np.concatenate(shapes) * PLAN_PIXELS_PER_UNIT
        margin = MAX_CLEARANCE_UNITS * PLAN_PIXELS_PER_UNIT
        left = max(0, int(points.real.min()) - margin)
        top = max(0, int(points.imag.min()) - margin)
        window = self.clearance[top : int(points.imag.max()) + margin, left : int(points.real.max()) + margin]
        window_origin = complex(left, top) / PLAN_PIXELS_PER_UNIT
        uncut_mask = np.ones(window.shape, np.uint8)
        fill_polygons(uncut_mask, [shape - window_origin for shape in shapes], 0, PLAN_PIXELS_PER_UNIT)
        np.minimum(window, cv2.distanceTransform(uncut_mask, cv2.DIST_L2, 5) / PLAN_PIXELS_PER_UNIT, out=window)

    def filter_fitting_shapes(self, shapes: list[Shape], margin: float) -> list[Shape]:
        """Return the shapes whose vertices all have a clearance of at least `margin`."""
        return [shape for shape in shapes if self.sample_clearance(shape).min() >= margin]

    def trace_streamline(
        self, start: complex, orientation: np.ndarray, min_clearance: float, max_length: float
    ) -> np.ndarray:
        """Trace a polyline in both directions from `start`, along `orientation` and toward higher clearance.

        `orientation` is a unit orientation field at 1 pixel per design unit. Each end stops before the clearance falls
        below `min_clearance`.
        """
        heading = complex(np.sqrt(orientation[int(start.imag), int(start.real)]))
        step_count = int(max_length / 2 / STREAMLINE_STEP_UNITS)
        forward = self._trace_half_streamline(start, heading, orientation, min_clearance, step_count)
        backward = self._trace_half_streamline(start, -heading, orientation, min_clearance, step_count)
        return np.array([*backward[::-1], start, *forward])

    def _trace_half_streamline(
        self, point: complex, heading: complex, orientation: np.ndarray, min_clearance: float, step_count: int
    ) -> list[complex]:
        points = []
        for _ in range(step_count):
            # The square root halves the doubled angle. Of its two signs, take the one that continues the heading.
            direction = complex(orientation[int(point.imag), int(point.real)]) ** 0.5
            direction = direction if (direction * heading.conjugate()).real > 0 else -direction
            probe = point + STREAMLINE_LOOKAHEAD_UNITS * heading
            probe_offset = STREAMLINE_PROBE_OFFSET_UNITS * 1j * heading
            lateral_gradient = self._get_clearance(probe + probe_offset) - self._get_clearance(probe - probe_offset)
            heading += ORIENTATION_STEERING_GAIN * direction + CLEARANCE_STEERING_GAIN * 1j * lateral_gradient * heading
            heading /= abs(heading)
            point += STREAMLINE_STEP_UNITS * heading
            if self._get_clearance(point) < min_clearance:
                break
            points.append(point)
        return points

    def _get_clearance(self, point: complex) -> float:
        """Return one point's clearance, which is 0 outside the map."""
        row = int(point.imag * PLAN_PIXELS_PER_UNIT)
        column = int(point.real * PLAN_PIXELS_PER_UNIT)
        is_inside = 0 <= row < self.clearance.shape[0] and 0 <= column < self.clearance.shape[1]
        return self.clearance.item(row, column) if is_inside else 0.0
