"""Human faces from the photo's own lines: a flow-based difference of Gaussians (FDoG) with a soft tone threshold.

Each head is resampled to a scale that its face's size sets, and is measured against its own skin tone and contrast.
The same filters therefore serve every face size, skin color and exposure. Geodesic paths along dark ridges connect
the strokes, so that a bridge follows a brow, the nose or a crease.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.ndimage import center_of_mass, distance_transform_edt, minimum_position
from skimage.graph import MCP_Geometric

from models.cut.geometry.contour_smoothing import smooth_contours
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.filters import apply_gaussian_blur, apply_masked_blur
from models.imaging.morphology import (
    compute_bounding_box,
    dilate_mask,
    erode_mask,
    fill_holes,
    label_components,
    remove_small_components,
)
from models.imaging.orientation import compute_orientation_field, smooth_along_orientation
from models.imaging.resampling import resize_array

INTENSITY_WEIGHTS = np.array([0.15, 0.85, 0], np.float32)
"""Of red, green and blue. Red separates skin from hair and eyes, and green separates it from lips."""


@dataclass(frozen=True)
class PortraitConfig:
    """A face's size is the square root of its area. A `_px` suffix means pixels of the resampled head."""

    # Face detection.
    min_face_area_square_units: float = 200
    min_mean_skin_probability: float = 0.4
    min_eye_probability: float = 0.25
    min_hair_probability: float = 0.4

    # The head's crop.
    face_size_px: int = 120
    min_pixels_per_unit: float = 1.15
    """A face that fills the design is resampled to more than `face_size_px`, and so gets finer lines."""
    max_hair_distance_face_sizes: float = 1
    head_margin_face_sizes: float = 0.12
    skin_margin_px: int = 8
    outline_width_units: float = 1.4

    # Lines. Their response is normalized to a root mean square (RMS) of 1.
    line_sigma_px: float = 1.8
    min_line_sigma_units: float = 0.52
    """Finer lines could not be cut."""
    surround_sigma_ratio: float = 2.2
    orientation_sigma_px: float = 4
    smoothing_step_px: float = 1.3
    smoothing_iterations: int = 3
    contrast_sigma_px: float = 14
    min_contrast: float = 0.012
    """The lower limit of the RMS, in log intensity, so that the noise of a flat area doesn't become lines."""
    line_threshold: float = 0.45

    # Solid areas. Darkness is the log intensity below that of the nearby skin.
    log_offset: float = 0.15
    skin_tone_sigma_px: float = 18
    darkness_threshold: float = 0.55
    darkness_gain: float = 4
    darkness_weight: float = 1.5
    hair_darkness: float = 0.33
    eye_weight: float = 0.3

    # Lines near the mouth are amplified, because lips have less contrast than eyes. Lengths are in half face sizes.
    mouth_y: float = 1
    mouth_radii: tuple[float, float] = (0.55, 0.32)
    mouth_gain: float = 2

    # Hair, whose lines are smoothed further, into long strands.
    strand_orientation_sigma_px: float = 9
    strand_step_px: float = 2.5
    strand_iterations: int = 10
    strand_gain: float = 1.5

    # Strokes.
    min_stroke_peak_score: float = 0.6
    min_stroke_area_px: int = 28
    min_hole_area_px: int = 14
    link_cost_gain: float = 1.2
    """A link's cost per pixel is the exponential of this times the negated paper score."""
    cheek_cost_gain: float = 2.5
    """Below the eyes, the cost also grows with the distance from the face's midline: a link there looks like a scar."""
    contour_sigma_px: float = 2.1
    tip_extension_units: float = 0.3


CONFIG = PortraitConfig()


class _Head(NamedTuple):
    """The resampled crop around one head. All arrays have the same (height, width)."""

    intensity: np.ndarray
    subject_mask: np.ndarray
    head_mask: np.ndarray
    skin_mask: np.ndarray
    hair_probability: np.ndarray
    eye_probability: np.ndarray
    pixels_per_unit: float


def find_human_faces(parts: dict[str, np.ndarray]) -> list[np.ndarray]:
    """Return a boolean mask for each region of skin that contains an eye. `parts` holds probability maps by name."""
    labels, areas = label_components(fill_holes(apply_gaussian_blur(parts["skin"] + parts["eye"], 1.5) > 0.5))
    masks = (labels == label for label in np.flatnonzero(areas > CONFIG.min_face_area_square_units))
    return [
        mask
        for mask in masks
        if parts["skin"][mask].mean() > CONFIG.min_mean_skin_probability
        and parts["eye"][mask].max() > CONFIG.min_eye_probability
    ]


def draw_portrait(
    constraints: np.ndarray,
    intensity: np.ndarray,
    subject_mask: np.ndarray,
    face_mask: np.ndarray,
    parts: dict[str, np.ndarray],
) -> None:
    """Draw one head in place.

    Args:
        constraints: Receives 1 for paper and -1 for a hole, at the fine resolution. A head that is already drawn keeps
            its pixels.
        intensity: The image in [0, 1], mixed by `INTENSITY_WEIGHTS`, at the fine resolution.
        subject_mask: The silhouette in [0, 1], at the fine resolution.
        face_mask: A result of `find_human_faces`.
        parts: Probability maps by part name, at 1 px per design unit.
    """
    face_size = float(np.sqrt(face_mask.sum()))
    head_mask = _find_head(face_mask, parts["hair"], face_size)
    left, top, right, bottom = box = compute_bounding_box(head_mask, 0.05)
    fine_left, fine_top, fine_right, fine_bottom = (FINE_PIXELS_PER_UNIT * coordinate for coordinate in box)
    region = np.s_[top:bottom, left:right]
    fine_region = np.s_[fine_top:fine_bottom, fine_left:fine_right]
    scale = max(CONFIG.face_size_px / face_size, CONFIG.min_pixels_per_unit)
    size = (round((right - left) * scale), round((bottom - top) * scale))
    inside = resize_array(subject_mask[fine_region], size) > 0.5
    head = _Head(
        intensity=resize_array(intensity[fine_region], size).clip(0),
        subject_mask=inside,
        head_mask=inside & (apply_gaussian_blur(resize_array(head_mask[region], size), scale) > 0.5),
        skin_mask=erode_mask(inside & (resize_array(face_mask[region], size) > 0.5), CONFIG.skin_margin_px),
        hair_probability=resize_array(parts["hair"][region], size),
        eye_probability=resize_array(parts["eye"][region], size),
        pixels_per_unit=scale,
    )
    if not head.skin_mask.any():
        return

    holes = remove_small_components(~_extract_strokes(head), CONFIG.min_hole_area_px)
    fine_size = (fine_right - fine_left, fine_bottom - fine_top)
    fine_holes = smooth_contours(
        resize_array(apply_gaussian_blur(holes, 0.8), fine_size) > 0.5,
        FINE_PIXELS_PER_UNIT,
        CONFIG.contour_sigma_px / scale,
        CONFIG.tip_extension_units,
    )
    target = constraints[fine_region]
    is_unassigned = (resize_array(head.head_mask, fine_size) > 0.5) & (target == 0)
    target[is_unassigned] = np.where(fine_holes, -1, 1)[is_unassigned]


def _find_head(face_mask: np.ndarray, hair_probability: np.ndarray, face_size: float) -> np.ndarray:
    """Return the mask of a face and the nearby hair, with a margin for the ears, the jaw and the rim of glasses."""
    is_near = distance_transform_edt(~face_mask) < CONFIG.max_hair_distance_face_sizes * face_size
    hair_mask = (hair_probability > CONFIG.min_hair_probability) & is_near
    return fill_holes(dilate_mask(face_mask | hair_mask, CONFIG.head_margin_face_sizes * face_size))


def _extract_strokes(head: _Head) -> np.ndarray:
    """Return the connected paper mask, by hysteresis thresholding of the paper score. It is True outside the head."""
    score = _compute_paper_score(head)
    interior = erode_mask(np.pad(head.head_mask, 1), CONFIG.outline_width_units * head.pixels_per_unit)[1:-1, 1:-1]
    labels, areas = label_components((score > 0) | ~interior)
    is_strong = np.isin(labels, labels[score > CONFIG.min_stroke_peak_score])
    strokes = is_strong & (areas > CONFIG.min_stroke_area_px).take(labels)
    return _link_strokes(strokes | ~interior, _compute_link_costs(head, score))


def _compute_paper_score(head: _Head) -> np.ndarray:
    """Return a score that is positive for paper: on dark lines, and in areas that are much darker than the skin."""
    relative_intensity = head.intensity / np.float32(np.median(head.intensity[head.skin_mask]) + 1e-3)
    tone = np.log(cv2.bilateralFilter(relative_intensity, 7, 0.1, 3) + CONFIG.log_offset)
    # The silhouette's edge is mixed with the background, which must not draw a second outline.
    weights = erode_mask(head.subject_mask, CONFIG.outline_width_units * head.pixels_per_unit).astype(np.float32)
    sigma = max(CONFIG.line_sigma_px, CONFIG.min_line_sigma_units * head.pixels_per_unit)
    center = apply_masked_blur(tone, weights, sigma)
    surround = apply_masked_blur(tone, weights, CONFIG.surround_sigma_ratio * sigma)
    lines = _compute_line_response((surround - center) * weights, weights, head.skin_mask)
    strand_orientation = compute_orientation_field(lines, CONFIG.strand_orientation_sigma_px)
    strands = smooth_along_orientation(lines, strand_orientation, CONFIG.strand_step_px, CONFIG.strand_iterations)
    lines += head.hair_probability * (CONFIG.strand_gain * strands - lines)

    darkness = _estimate_skin_tone(tone, head) - center + CONFIG.hair_darkness * head.hair_probability
    is_dark = (1 + np.tanh(CONFIG.darkness_gain * (darkness - CONFIG.darkness_threshold))) / 2
    score = lines - CONFIG.line_threshold + CONFIG.darkness_weight * is_dark + CONFIG.eye_weight * head.eye_probability
    x, y = _compute_face_coordinates(head)
    mouth_weight = np.exp(-((x / CONFIG.mouth_radii[0]) ** 2) - ((y - CONFIG.mouth_y) / CONFIG.mouth_radii[1]) ** 2)
    return apply_gaussian_blur(score + CONFIG.mouth_gain * mouth_weight * lines.clip(0), 0.7)


def _compute_line_response(band_pass: np.ndarray, weights: np.ndarray, skin_mask: np.ndarray) -> np.ndarray:
    """Smooth `band_pass` along its orientation, and divide it by the mean of its local and its facial RMS."""
    orientation = compute_orientation_field(band_pass, CONFIG.orientation_sigma_px)
    lines = smooth_along_orientation(band_pass, orientation, CONFIG.smoothing_step_px, CONFIG.smoothing_iterations)
    face_rms = np.sqrt(np.mean(lines[skin_mask] ** 2))
    local_rms = np.sqrt(apply_masked_blur(lines**2, weights, CONFIG.contrast_sigma_px))
    return lines / np.maximum((face_rms + local_rms) / 2, CONFIG.min_contrast)


def _estimate_skin_tone(tone: np.ndarray, head: _Head) -> np.ndarray:
    """Return the local mean of `tone` over the skin, which follows side lighting. Far from skin it is the median."""
    median_tone = np.median(tone[head.skin_mask])
    weights = head.skin_mask * (1 - 3 * head.eye_probability).clip(0, 1)
    weighted_sum = apply_gaussian_blur((tone - median_tone) * weights, CONFIG.skin_tone_sigma_px)
    return median_tone + weighted_sum / (apply_gaussian_blur(weights, CONFIG.skin_tone_sigma_px) + 0.05)


def _compute_face_coordinates(head: _Head) -> tuple[np.ndarray, np.ndarray]:
    """Return each pixel's x and y from the midpoint of the eyes, in half face sizes."""
    eye_row, eye_column = center_of_mass((head.eye_probability + 1e-6) * head.skin_mask)
    half_size = np.sqrt(head.skin_mask.sum()) / 2
    rows, columns = np.indices(head.skin_mask.shape, np.float32)
    return (columns - eye_column) / half_size, (rows - eye_row) / half_size


def _compute_link_costs(head: _Head, score: np.ndarray) -> np.ndarray:
    """Return the cost of a link through each pixel, which is lowest on dark ridges and on the face's midline."""
    x, y = _compute_face_coordinates(head)
    cheek_weight = (y > 1 / 3) * np.abs(x).clip(0, 1)
    return np.exp(-CONFIG.link_cost_gain * score.clip(-2, 0)) * (1 + CONFIG.cheek_cost_gain * cheek_weight)


def _link_strokes(paper: np.ndarray, costs: np.ndarray) -> np.ndarray:
    """Connect each component to the paper at pixel (0, 0) by a minimum-cost path (Dijkstra). Paper is free to cross."""
    search = MCP_Geometric(np.where(paper, 1e-3, costs))
    path_costs, _ = search.find_costs([(0, 0)])
    labels, areas = label_components(paper)
    links = np.zeros_like(paper)
    for end_position in minimum_position(path_costs, labels, np.flatnonzero(areas)):
        links[*np.transpose(search.traceback(end_position))] = True
    return paper | dilate_mask(links & ~paper, 1)
