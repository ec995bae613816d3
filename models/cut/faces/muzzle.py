"""The template of the nose, mouth and whiskers of a cat or a rabbit in frontal view, which are too faint in a photo.

Template coordinates are complex numbers in eye distances, with the chin toward +j.
"""

from itertools import pairwise, product

import numpy as np

from models.cut.faces.eyes import Eye
from models.cut.geometry.shapes import (
    Shape,
    create_arc,
    create_circle,
    create_stroke_polygon,
    create_tapered_stroke,
    fill_polygons,
    sample_at_points,
)
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.filters import apply_gaussian_blur
from models.imaging.resampling import resize_array

NOSE_X_CANDIDATES = np.arange(-0.3, 0.31, 0.025)
NOSE_Y_CANDIDATES = np.arange(0.4, 1.0, 0.025)
EXPECTED_NOSE_Y = 0.66
"""The nose's position, from the midpoint of the eyes."""
NOSE_VERTICES = (-0.17 - 0.09j, 0.17 - 0.09j, 0.12j)
WHISKER_ENDPOINTS = ((0.3 - 0.02j, 0.9 - 0.14j), (0.32 + 0.08j, 0.92 + 0.1j), (0.24 + 0.18j, 0.8 + 0.34j))
"""From the nose."""
MAX_SCALE_RATIO = 0.45
"""The template's largest scale, relative to the square root of the face's area: a rabbit's eyes are far apart."""
MIN_EYE_DISTANCE_UNITS = 20


def draw_muzzle(constraints: np.ndarray, gray: np.ndarray, face: np.ndarray, eyes: list[Eye]) -> None:
    """Draw the template into `constraints`, unless the face is small or tilted, or the nose is outside it.

    `constraints` and `gray` have the fine resolution. `face` is a probability map at 1 px per design unit.
    """
    left_eye, right_eye = sorted((eye.center for eye in eyes), key=np.real)
    eye_axis = right_eye - left_eye
    if abs(eye_axis) < MIN_EYE_DISTANCE_UNITS or abs(eye_axis.imag) > 0.7 * eye_axis.real:
        return
    nose = _find_nose(resize_array(gray, face.shape[::-1]), (left_eye + right_eye) / 2, eye_axis)
    if sample_at_points(face, nose + 0.15j * eye_axis + np.array([-0.2, 0.2]) * eye_axis).min() < 0.4:
        return
    template_axis = eye_axis * min(1, MAX_SCALE_RATIO * np.sqrt(face.sum()) / abs(eye_axis))
    shapes = _create_muzzle_shapes(half_width=max(0.022, 0.8 / abs(template_axis)))
    unit_circle = create_circle(0, 1)
    opening = 0.74 * unit_circle.real + 1j * (0.05 + 0.4 * unit_circle.imag)
    muzzle = np.zeros_like(constraints)
    fill_polygons(muzzle, [nose + template_axis * opening], -1)
    fill_polygons(muzzle, [nose + template_axis * shape for shape in shapes], 1)
    fine_face_mask = (face > 0.4).repeat(FINE_PIXELS_PER_UNIT, 0).repeat(FINE_PIXELS_PER_UNIT, 1)
    np.copyto(constraints, muzzle, where=(muzzle != 0) & fine_face_mask)


def _create_muzzle_shapes(half_width: float) -> list[Shape]:
    """Return the paper shapes of the mouth, nose and whiskers, with the nose at the origin."""
    lip = 0.21j
    mouth_lines = [create_arc(0.05j, lip, 0), *(create_arc(lip, 0.25 * sign + 0.18j, 0.3 * sign) for sign in (1, -1))]
    shapes = [create_stroke_polygon(line, np.full(len(line), half_width)) for line in mouth_lines]
    nose_edges = pairwise([*NOSE_VERTICES, NOSE_VERTICES[0]])
    shapes.append(np.concatenate([create_arc(start, end, -0.13) for start, end in nose_edges]))
    for sign, (start, end) in product((1, -1), WHISKER_ENDPOINTS):
        whisker = create_arc(complex(sign * start.real, start.imag), complex(sign * end.real, end.imag), -0.07 * sign)
        shapes.append(create_tapered_stroke(whisker, 2.2 * half_width, 0.3))
    return shapes


def _find_nose(gray: np.ndarray, origin: complex, eye_axis: complex) -> complex:
    """Search a grid for a dark blob with a mirror-symmetric neighborhood, near the expected position."""
    detail = apply_gaussian_blur(gray, 0.05 * abs(eye_axis)) - apply_gaussian_blur(gray, 0.2 * abs(eye_axis))
    normalization_grid = 2 * NOSE_X_CANDIDATES + 1j * NOSE_Y_CANDIDATES[:, None]
    detail /= sample_at_points(detail, origin + eye_axis * normalization_grid).std() + 1e-3
    candidates = (NOSE_X_CANDIDATES + 1j * NOSE_Y_CANDIDATES[:, None]).ravel()
    offsets = (np.linspace(0.05, 0.35, 6) + 1j * np.linspace(-0.15, 0.3, 8)[:, None]).ravel()
    right_patches = sample_at_points(detail, origin + eye_axis * (candidates[:, None] + offsets))
    left_patches = sample_at_points(detail, origin + eye_axis * (candidates[:, None] - offsets.conj()))
    asymmetry = np.abs(right_patches - left_patches).mean(1)
    scores = -0.6 * sample_at_points(detail, origin + eye_axis * candidates) - asymmetry
    position_penalty = 12 * np.abs(candidates - 1j * EXPECTED_NOSE_Y) ** 2
    return complex(origin + eye_axis * candidates[(scores - position_penalty).argmax()])
