"""Polygon and polyline primitives, and their rasterization.

A point is the complex number x + iy with y down, so that a multiplication rotates and scales it. Polygons and polylines
are 1-D complex arrays.
"""

import cv2
import numpy as np

from models.cut.units import FINE_PIXELS_PER_UNIT

type Shape = np.ndarray
"""A polygon's complex vertices. The last one connects to the first."""

SUBPIXEL_BITS = 4


def convert_to_xy(points: np.ndarray) -> np.ndarray:
    """Convert N complex points to an (N, 2) array of x and y."""
    return np.c_[points.real, points.imag]


def convert_contour_to_points(contour: np.ndarray) -> np.ndarray:
    """Convert an (N, 1, 2) OpenCV contour to the complex centers of its pixels."""
    return contour[:, 0] @ [1, 1j] + 0.5 + 0.5j


def fill_polygons(canvas: np.ndarray, shapes: list[Shape], value: float, scale: float = FINE_PIXELS_PER_UNIT) -> None:
    """Fill `shapes` with `value` in place. `scale` is the canvas's pixels per unit of their coordinates."""
    pixels = canvas.view(np.uint8) if canvas.dtype == bool else canvas
    for shape in shapes:
        points = (convert_to_xy(shape) * scale - 0.5) * 2**SUBPIXEL_BITS
        cv2.fillPoly(pixels, [points.round().astype(np.int32)], (value,), shift=SUBPIXEL_BITS)


def compute_unit_directions(count: int) -> np.ndarray:
    """Return `count` evenly spaced unit vectors, clockwise from the x axis."""
    return np.exp(2j * np.pi * np.arange(count) / count)


def create_circle(center: complex, radius: float) -> Shape:
    return center + radius * compute_unit_directions(max(24, int(radius * 4)))


def compute_normals(polyline: np.ndarray) -> np.ndarray:
    """Return each point's unit normal, which is the tangent rotated clockwise."""
    tangents = np.gradient(polyline)
    return 1j * tangents / (np.abs(tangents) + 1e-9)


def compute_arc_length(polyline: np.ndarray) -> float:
    return float(np.abs(np.diff(polyline)).sum())


def resample_polyline(polyline: np.ndarray, count: int) -> np.ndarray:
    """Return `count` points at equal arc lengths, including both ends."""
    arc_lengths = np.r_[0, np.abs(np.diff(polyline)).cumsum()]
    return np.interp(np.linspace(0, arc_lengths[-1], count), arc_lengths, polyline)


def create_stroke_polygon(centerline: np.ndarray, half_widths: np.ndarray) -> Shape:
    """Return the outline of a variable-width stroke. `half_widths` has one value per point of `centerline`."""
    offsets = compute_normals(centerline) * half_widths
    return np.r_[centerline + offsets, (centerline - offsets)[::-1]]


def compute_taper_profile(count: int, exponent: float = 1) -> np.ndarray:
    """Sample a half sine wave, from 0 to 1 and back. An `exponent` below 1 makes the ends blunter."""
    return np.abs(np.sin(np.linspace(0, np.pi, count))) ** exponent


def create_tapered_stroke(centerline: np.ndarray, width: float, exponent: float = 0.85) -> Shape:
    """Return a stroke that is pointed at both ends: a willow leaf if `centerline` is straight, else a crescent."""
    return create_stroke_polygon(centerline, width / 2 * compute_taper_profile(len(centerline), exponent))


def create_arc(start: complex, end: complex, bend: float, count: int = 25) -> np.ndarray:
    """Return a parabolic polyline whose midpoint is offset along the chord's normal by `bend` chord lengths."""
    progress = np.linspace(0, 1, count)
    return start + (end - start) * (progress + 4j * bend * progress * (1 - progress))


def create_sawtooth(centerline: np.ndarray, height: float, pitch: float, skew: float = 0.25) -> Shape:
    """Return a shape that is smooth along `centerline` and toothed on its normal's side, as fur and feathers are cut.

    `pitch` is the distance between teeth. `skew` shifts each tip along the centerline, as a fraction of its height.
    """
    tooth_count = max(3, round(compute_arc_length(centerline) / pitch))
    points = resample_polyline(centerline, 2 * tooth_count + 1)
    offsets = compute_normals(points) * height
    envelope = compute_taper_profile(len(points), 0.5)
    toothed_edge = points + offsets * envelope * np.where(np.arange(len(points)) % 2, 1 - 1j * skew, 0.24)
    return np.r_[toothed_edge, centerline[::-1]]


def create_petal(base: complex, tip: complex, width: float, pointed: bool = False) -> Shape:
    """Return a petal that is narrow at `base`, and round or pointed at `tip`."""
    progress = (1 - np.cos(np.linspace(0, np.pi, 25))) / 2
    profile = np.sin(np.pi * progress**1.3) if pointed else progress**0.85 * np.sqrt(1 - progress**2).clip(0)
    return create_stroke_polygon(base + (tip - base) * progress, width / 2 * profile / profile.max())


def sample_at_points(array: np.ndarray, points: np.ndarray, pixels_per_unit: int = 1) -> np.ndarray:
    """Sample an (H, W) array at complex points in design units, by nearest neighbor with a clamped border."""
    rows = (points.imag * pixels_per_unit).astype(int)
    columns = (points.real * pixels_per_unit).astype(int)
    return array.take(np.ravel_multi_index((rows, columns), array.shape, mode="clip"))
