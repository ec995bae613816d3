"""Eye detection, and the eye template: an almond-shaped hole in a paper eyelid, with a pupil attached to the lid."""

from typing import NamedTuple

import numpy as np

from models.cut.geometry.shapes import create_arc, create_circle, create_tapered_stroke, fill_polygons
from models.imaging.morphology import label_components

MIN_EYE_RADIUS_UNITS = 3.8
"""A smaller animal eye is not recognizable."""
MIN_PAIRED_EYE_PROBABILITY = 0.1
MIN_EYE_RADIUS_RATIO = 0.055
MIN_PAIR_WIDTH_RATIO = 0.5
"""An eye's radius, and the width of two merged eyes, relative to the face's size: the square root of its area."""
EYE_ASPECT_RATIO = 1.3
PUPIL_RADIUS_RATIO = 0.9
"""The almond's length and the pupil's diameter, relative to the almond's height."""


class Eye(NamedTuple):
    """An eye, in design units."""

    center: complex
    radius: float
    direction: complex = 1
    """The unit direction of the line through both eyes."""


def find_eyes(probabilities: np.ndarray, gray: np.ndarray, face_size: float = 0) -> list[Eye]:
    """Find the blobs of the eye probability map, and center an eye on the darkest pixels of each.

    Both arrays have 1 px per design unit. `face_size` is the square root of the face's area.
    """
    # A face without a confident eye, such as that of a black horse, still gets its most probable one.
    probabilities = probabilities / np.clip(probabilities.max() / 0.7, 0.25, 1)
    labels, areas = label_components(probabilities > 0.35)
    eyes = []
    for label in range(1, len(areas)):
        rows, columns = np.nonzero(labels == label)
        weights = probabilities[rows, columns]
        if weights.max() < 0.6:
            continue
        points = columns + 1j * rows + 0.5 + 0.5j
        intensities = gray[rows, columns]
        darkness = weights * (0.02 + ((intensities.max() - intensities) / (np.ptp(intensities) + 0.05)) ** 4)
        for is_member in _split_merged_eyes(points, weights, face_size):
            center = complex(np.average(points[is_member], weights=darkness[is_member]))
            radius = 0.75 * float(np.sqrt(weights[is_member].sum() / np.pi))
            eyes.append(Eye(center, max(radius, MIN_EYE_RADIUS_RATIO * face_size)))
    return [_align_with_nearest_eye(eye, eyes) for eye in eyes]


def draw_eye(constraints: np.ndarray, eye: Eye, lid_width: float) -> None:
    """Draw the eye template in place, with 1 for paper and -1 for a hole.

    Args:
        constraints: A float array at the fine resolution.
        eye: The almond's center, half-height and direction.
        lid_width: In design units.
    """
    center, radius, direction = eye
    inner_corner = EYE_ASPECT_RATIO * radius * direction
    outer_corner = inner_corner + 2 * lid_width * direction
    lid_axis = create_arc(center - outer_corner, center + outer_corner, 0)
    almond_axis = create_arc(center - inner_corner, center + inner_corner, 0)
    fill_polygons(constraints, [create_tapered_stroke(lid_axis, 2 * (radius + lid_width), 0.62)], 1)
    fill_polygons(constraints, [create_tapered_stroke(almond_axis, 2 * radius, 0.62)], -1)
    pupil_center = center - 0.28j * radius * direction
    fill_polygons(constraints, [create_circle(pupil_center, PUPIL_RADIUS_RATIO * radius)], 1)
    if radius > 4:
        highlight = create_circle(pupil_center + radius * (0.2 - 0.15j), 0.22 * radius)
        fill_polygons(constraints, [highlight], -1)


def boost_paired_eye(probabilities: np.ndarray, face_size: float) -> np.ndarray:
    """Raise the probability of a low-confidence eye that is horizontally aligned with the most confident one."""
    peak_row, peak_column = np.unravel_index(probabilities.argmax(), probabilities.shape)
    rows, columns = np.indices(probabilities.shape)
    column_distances = np.abs(columns - peak_column)
    search_mask = (column_distances > 0.22 * face_size) & (column_distances < 0.8 * face_size)
    search_mask &= np.abs(rows - peak_row) < 0.4 * column_distances
    labels, _ = label_components(probabilities > MIN_PAIRED_EYE_PROBABILITY / 2)
    search_mask &= labels != labels[peak_row, peak_column]
    second_peak = probabilities.max(where=search_mask, initial=0)
    if second_peak <= MIN_PAIRED_EYE_PROBABILITY:
        return probabilities
    return np.where(search_mask, probabilities * max(1, 0.7 / second_peak), probabilities)


def _split_merged_eyes(points: np.ndarray, weights: np.ndarray, face_size: float) -> list[np.ndarray]:
    """Return one boolean index into `points` per eye: two if close-set eyes have merged into a wide blob."""
    offsets = points - np.average(points, weights=weights)
    # The normalized complex second moment: its magnitude is the elongation, and its angle twice the major axis's.
    moment = np.average(offsets**2, weights=weights) / (np.average(np.abs(offsets) ** 2, weights=weights) + 1e-6)
    projections = (offsets / np.sqrt(moment + 1e-9)).real
    is_pair = moment.real > 0.6 and np.ptp(projections * np.abs(moment) ** 0.5) > MIN_PAIR_WIDTH_RATIO * face_size
    return [projections < 0, projections >= 0] if is_pair else [np.ones(len(points), bool)]


def _align_with_nearest_eye(eye: Eye, eyes: list[Eye]) -> Eye:
    """Give `eye` the radius and direction that it shares with the other eye of its face, if there is one."""
    neighbors = [other for other in eyes if 0 < abs(other.center - eye.center) < 8 * (eye.radius + other.radius)]
    if not neighbors:
        return eye._replace(radius=max(0.9 * eye.radius, MIN_EYE_RADIUS_UNITS))
    nearest = min(neighbors, key=lambda other: abs(other.center - eye.center))
    offset = nearest.center - eye.center
    radius = min(max((eye.radius + nearest.radius) / 2, MIN_EYE_RADIUS_UNITS), 0.2 * abs(offset))
    return Eye(eye.center, radius, offset / abs(offset) * (1 if offset.real >= 0 else -1))
