"""Band motifs, which are holes along a centerline.

Each function takes a complex `centerline`, the `half_widths` that may be cut on either side of each of its points, and
the `line_width`, all in design units, and returns the holes.
"""

from collections.abc import Callable, Iterator

import numpy as np

from models.cut.geometry.shapes import (
    Shape,
    compute_arc_length,
    compute_normals,
    compute_taper_profile,
    create_arc,
    create_circle,
    create_sawtooth,
    create_tapered_stroke,
)


def create_crescent_band(centerline: np.ndarray, half_widths: np.ndarray, line_width: float) -> list[Shape]:
    """Return a row of crescents across the centerline."""
    width = np.clip(0.42 * half_widths.max(), 1.2 * line_width, 2.2 * line_width)
    holes = []
    for point, normal, half_width in _iter_band_samples(centerline, half_widths, width + 1.05 * line_width):
        if half_width > 1.4 * line_width:
            arc = create_arc(point - normal * half_width, point + normal * half_width, 0.26)
            holes.append(create_tapered_stroke(arc - 0.3j * normal * half_width, width))
    return holes


def create_leaf_band(centerline: np.ndarray, half_widths: np.ndarray, line_width: float) -> list[Shape]:
    """Return pairs of willow leaves along a stem of paper."""
    width = np.clip(0.5 * half_widths.max(), 1.2 * line_width, 3 * line_width)
    holes = []
    for point, normal, half_width in _iter_band_samples(centerline, half_widths, 1.35 * (width + line_width)):
        if half_width > 1.8 * line_width:
            for sign in (1, -1):
                base = point + sign * normal * 0.55 * line_width + 0.4j * normal * half_width
                tip = point + sign * normal * half_width - 0.6j * normal * half_width
                holes.append(create_tapered_stroke(create_arc(base, tip, 0.07 * sign), min(width, 0.55 * half_width)))
    return holes


def create_sawtooth_band(centerline: np.ndarray, half_widths: np.ndarray, line_width: float) -> list[Shape]:
    """Return one hole with teeth on the outside of the bend, or a willow band if teeth do not fit."""
    height = min(1.8 * np.quantile(half_widths, 0.65), 7 * line_width)
    if height < 2.4 * line_width or compute_arc_length(centerline) < 7 * line_width:
        return create_willow_band(centerline, half_widths, line_width)
    bends_left = ((centerline[len(centerline) // 2] - centerline[0]) / (centerline[-1] - centerline[0])).imag < 0
    if bends_left:
        centerline = centerline[::-1]
    smooth_edge = centerline - compute_normals(centerline) * 0.45 * height * compute_taper_profile(len(centerline), 0.7)
    return [create_sawtooth(smooth_edge, height, max(2.2 * line_width, 0.46 * height))]


def create_willow_band(centerline: np.ndarray, half_widths: np.ndarray, line_width: float) -> list[Shape]:
    """Return one long hole with pointed ends, or none if it would be too narrow."""
    width = min(2 * np.quantile(half_widths, 0.6), 0.3 * compute_arc_length(centerline), 3.5 * line_width)
    return [create_tapered_stroke(centerline, width)] if width > 0.8 * line_width else []


def create_strand_band(centerline: np.ndarray, half_widths: np.ndarray, line_width: float) -> list[Shape]:
    """Return narrow parallel slits, for hair and petals."""
    pitch = 3.3 * line_width
    count = max(1, int(2 * np.median(half_widths) / pitch))
    offsets = compute_normals(centerline) * np.minimum(1, half_widths / (np.median(half_widths) + 1e-6)) * pitch
    return [
        create_tapered_stroke(centerline + (index - (count - 1) / 2) * offsets, 1.35 * line_width)
        for index in range(count)
    ]


def create_dot_band(centerline: np.ndarray, half_widths: np.ndarray, line_width: float) -> list[Shape]:
    """Return a row of circles."""
    radius = min(half_widths.max(), 2 * line_width)
    return [
        create_circle(point, min(radius, half_width))
        for point, _, half_width in _iter_band_samples(centerline, half_widths, 2 * radius + line_width)
        if half_width > 0.6 * line_width
    ]


BANDS: dict[str, Callable[[np.ndarray, np.ndarray, float], list[Shape]]] = {
    "crescents": create_crescent_band,
    "leaves": create_leaf_band,
    "sawtooth": create_sawtooth_band,
    "willow": create_willow_band,
    "strands": create_strand_band,
    "dots": create_dot_band,
}
"""By the names in `CutStyle.bands`."""


def _iter_band_samples(
    centerline: np.ndarray, half_widths: np.ndarray, pitch: float
) -> Iterator[tuple[complex, complex, float]]:
    """Yield the point, the normal and the half width at intervals of about `pitch` along the centerline."""
    count = int(compute_arc_length(centerline) / pitch)
    sample_indices = (np.arange(count) + 0.5) / max(count, 1) * (len(centerline) - 1)
    points, normals, sampled_half_widths = (
        np.interp(sample_indices, np.arange(len(centerline)), values)
        for values in (centerline, compute_normals(centerline), half_widths)
    )
    return zip(points, normals, sampled_half_widths, strict=True)
