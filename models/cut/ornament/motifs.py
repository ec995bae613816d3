"""Round motifs. Each function returns holes within `radius` of the origin, about `line_width` apart."""

from collections.abc import Callable

import numpy as np

from models.cut.geometry.shapes import (
    Shape,
    compute_taper_profile,
    compute_unit_directions,
    create_arc,
    create_circle,
    create_petal,
    create_stroke_polygon,
    create_tapered_stroke,
)


def create_blossom(radius: float, line_width: float) -> list[Shape]:
    """Return a plum blossom: five round petals, and a round center if it fits."""
    center_radius = max(0.2 * radius, 0.9 * line_width)
    petal_width = max(0.82 * radius - line_width, 0.3 * radius)
    holes = [
        create_petal(center_radius * direction, radius * direction, petal_width)
        for direction in -1j * compute_unit_directions(5)
    ]
    if center_radius > 1.4 * line_width:
        holes.append(create_circle(0, center_radius - 0.7 * line_width))
    return holes


def create_chrysanthemum(radius: float, line_width: float) -> list[Shape]:
    """Return pointed petals around a round center, or around a blossom if `radius` is large."""
    if radius > 9 * line_width:
        outer_petals = [
            create_petal(0.52 * radius * direction, radius * direction, 0.41 * radius - line_width, pointed=True)
            for direction in compute_unit_directions(12)
        ]
        return outer_petals + create_blossom(0.52 * radius - 0.6 * line_width, line_width)
    petal_count = int(np.clip(radius / line_width * 1.5, 6, 10))
    petal_width = max(2 * np.pi * 0.66 * radius / petal_count - line_width, 0.2 * radius)
    holes = [
        create_petal(0.3 * radius * direction, radius * direction, petal_width, pointed=True)
        for direction in compute_unit_directions(petal_count)
    ]
    if radius > 5 * line_width:
        holes.append(create_circle(0, 0.3 * radius - 0.8 * line_width))
    return holes


def create_whorl(radius: float, line_width: float) -> list[Shape]:
    """Return crescents that spiral around the center, as on the haunches of paper-cut lions and oxen."""
    count = int(np.clip(radius / line_width * 1.3, 5, 9))
    progress = np.linspace(0, 1, 25)
    centerline = radius * (0.16 + 0.84 * progress) * np.exp(1.5j * progress)
    width = max(2.5 * radius / count - 0.7 * line_width, 0.14 * radius)
    return [create_tapered_stroke(centerline * rotation, width) for rotation in compute_unit_directions(count)]


def create_coin(radius: float, line_width: float) -> list[Shape]:
    """Return a Chinese coin: four lenses around a square hole with concave sides."""
    corners = radius * compute_unit_directions(4)
    lens_scale = 1 - 0.8 * line_width / radius
    holes = []
    for corner in corners:
        lens = create_tapered_stroke(create_arc(corner, 1j * corner, 0), 0.56 * radius - 0.6 * line_width)
        lens_center = (corner + 1j * corner) / 2
        holes.append(lens_center + (lens - lens_center) * lens_scale)
    square = np.concatenate([create_arc(corner, 1j * corner, 0.13) for corner in corners])
    return [*holes, square * max(0.62 - 1.2 * line_width / radius, 0.2)]


def create_cloud(radius: float, line_width: float) -> list[Shape]:
    """Return an auspicious cloud: a spiral with a tail, three arcs above it and one below."""
    progress = np.linspace(0, 1, 70)
    width = max(0.3 * radius - line_width, 0.13 * radius)
    spiral = 0.06 + 0.5 * (1 - 0.85 * progress) * np.exp(1j * np.pi * (0.5 - 3 * progress))
    tail = create_arc(-0.98 + 0.34j, spiral[0], -0.08, 20)[:-1]
    centerline = np.r_[tail, spiral] * radius
    holes = [create_stroke_polygon(centerline, width / 2 * compute_taper_profile(len(centerline), 0.55))]
    for start, end in [(-0.9 + 0.2j, -0.52 - 0.36j), (-0.48 - 0.48j, 0.28 - 0.64j), (0.4 - 0.6j, 0.76 + 0.22j)]:
        holes.append(create_tapered_stroke(create_arc(start * radius, end * radius, -0.27), 1.15 * width))
    holes.append(create_tapered_stroke(create_arc((-0.62 + 0.66j) * radius, (0.7 + 0.42j) * radius, 0.15), 0.9 * width))
    return holes


MEDALLIONS: dict[str, Callable[[float, float], list[Shape]]] = {
    "blossom": create_blossom,
    "chrysanthemum": create_chrysanthemum,
    "whorl": create_whorl,
    "coin": create_coin,
    "cloud": create_cloud,
}
"""By the names in `CutStyle.medallions`."""
