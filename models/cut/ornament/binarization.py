"""Binarization of the generator's logits into a paper mask. Areas of low saliency stay solid, to take ornament.

A paper score is positive for paper and negative for a hole. Holes are decided at `PLAN_PIXELS_PER_UNIT`.
"""

from dataclasses import dataclass

import numpy as np

from models.cut.category_config import SubjectCategory
from models.cut.feature_maps import FeatureMaps
from models.cut.geometry.contour_smoothing import smooth_contours
from models.cut.ornament.saliency import SaliencyMaps
from models.cut.style.presets import CutStyle
from models.cut.units import FINE_PIXELS_PER_UNIT, PLAN_PIXELS_PER_UNIT
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import compute_distance_transform, dilate_mask, erode_mask, remove_small_components
from models.imaging.orientation import compute_orientation_field, smooth_along_orientation
from models.imaging.resampling import resize_array


@dataclass(frozen=True)
class BinarizationConfig:
    """A `_px` suffix means plan pixels."""

    rim_width_lines: float = 1.6
    """Paper this close to the silhouette's edge is never cut."""

    # The paper score.
    logit_temperature: float = 3
    solid_area_bias: float = 2
    """Added where ornament replaces the generator's output."""
    accent_weight: float = 2.3
    face_accent_reduction: float = 0.3
    line_width_bias_per_unit: float = 0.45
    """Lines that are wider than the default make holes smaller."""
    line_width_bias_range: tuple[float, float] = (-0.35, 0.55)
    orientation_sigma_px: float = 5
    smoothing_step_px: float = 2
    smoothing_iterations: int = 3

    # Slits along part boundaries.
    boundary_blur_sigma_units: float = 0.7
    slit_half_width_units: float = 0.45
    slit_ramp_units: tuple[float, float] = (0.3, 0.6)
    """The distances from a boundary at which a slit's paper score is -1 and 1."""
    slit_accent_sigma_units: float = 0.8
    slit_border_width_lines: float = 1.4
    light_area_sigma_units: float = 3
    min_light_fraction: float = 0.35

    # Faces.
    face_slit_depth_units: int = 3
    """Slits continue this far into a face."""
    face_interior_depth_units: int = 7
    face_outline_margin_units: int = 2
    min_face_line_radius_units: float = 1.8
    min_face_piece_fraction: float = 0.004
    """Of the face's area. Smaller pieces of paper are removed, since each would get a bridge."""
    min_face_hole_area_square_units: int = 7

    # Hole contours.
    hole_blur_sigma_px: float = 0.7
    hole_threshold: float = 0.47
    tip_extension_units: float = 1
    face_tip_extension_units: float = 0.6
    face_sizes_units: tuple[float, float] = (60, 200)
    face_smoothing_sigmas_units: tuple[float, float] = (1.5, 3)
    """At each of `face_sizes_units`, which are square roots of the face's area."""


CONFIG = BinarizationConfig()


def binarize_paper(features: FeatureMaps, saliency: SaliencyMaps, line_width: float) -> np.ndarray:
    """Return the boolean paper mask before ornament: the silhouette without the holes."""
    channels = features.channels
    silhouette = channels.subject_mask > 0.5
    if features.category == SubjectCategory.LINE_ART:
        return silhouette
    if not features.is_whole_image:
        category_config = features.category_config
        silhouette = smooth_contours(
            silhouette,
            FINE_PIXELS_PER_UNIT,
            category_config.smoothing_length_units,
            polygonal=category_config.has_straight_contours,
        )
    inside_rim = compute_distance_transform(silhouette) > CONFIG.rim_width_lines * line_width * FINE_PIXELS_PER_UNIT

    face_mask = _resize_to_plan(channels.face, features) > 0.5
    boundary_distance = _resize_to_plan(
        apply_gaussian_blur(saliency.boundary_distance, CONFIG.boundary_blur_sigma_units), features
    )
    paper_score = _compute_paper_score(features, saliency, line_width)
    slit_score, near_boundary = _compute_slit_score(features, saliency, boundary_distance, line_width)
    near_boundary &= ~erode_mask(face_mask, CONFIG.face_slit_depth_units * PLAN_PIXELS_PER_UNIT)
    holes = np.where(near_boundary, slit_score, paper_score) < 0
    holes = _refine_face_holes(holes, face_mask, boundary_distance < CONFIG.slit_half_width_units)
    holes &= _resize_to_plan(saliency.flower_centers, features) < 0.5
    stride = FINE_PIXELS_PER_UNIT // PLAN_PIXELS_PER_UNIT
    holes &= inside_rim[::stride, ::stride]
    holes = _remove_small_holes(holes, face_mask, features.category_config.min_hole_area_per_line_width * line_width)

    height, width = silhouette.shape
    holes = _upsample_holes(holes, (width, height), features, face_mask)
    holes = np.where(np.abs(channels.constraints) > 0.5, channels.constraints < 0, holes)
    return silhouette & ~(holes & inside_rim)


def _resize_to_plan(array: np.ndarray, features: FeatureMaps) -> np.ndarray:
    width, height = features.size
    return resize_array(array, (width * PLAN_PIXELS_PER_UNIT, height * PLAN_PIXELS_PER_UNIT))


def _compute_paper_score(features: FeatureMaps, saliency: SaliencyMaps, line_width: float) -> np.ndarray:
    """Combine the logits with the saliency and the color edges, and smooth the sum along its own orientation."""
    channels = features.channels
    solid_bias = CONFIG.solid_area_bias * (1 - saliency.detail_weight) * (1 - saliency.accents.clip(0))
    accent_bias = CONFIG.accent_weight * saliency.accents * (1 - CONFIG.face_accent_reduction * channels.face)
    bias = solid_bias - accent_bias
    line_width_excess = line_width - CutStyle.line_width
    # In a face, this bias would turn faint fur into blotches.
    bias += (1 - channels.face) * np.clip(
        CONFIG.line_width_bias_per_unit * line_width_excess, *CONFIG.line_width_bias_range
    )
    score = np.tanh(_resize_to_plan(channels.paper_logits, features) / CONFIG.logit_temperature)
    score = (score + _resize_to_plan(bias, features)).clip(-1, 1)
    score = (score + _resize_to_plan(features.category_config.color_edge_weight * saliency.color_edges, features)).clip(
        -1, 1
    )
    orientation = compute_orientation_field(score, CONFIG.orientation_sigma_px)
    return smooth_along_orientation(score, orientation, CONFIG.smoothing_step_px, CONFIG.smoothing_iterations)


def _compute_slit_score(
    features: FeatureMaps, saliency: SaliencyMaps, boundary_distance: np.ndarray, line_width: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the paper score that cuts a slit along each part boundary, and the mask in which it applies.

    A slit has a border of paper on both sides, unless an accent overrides it.
    """
    accents = _resize_to_plan(apply_gaussian_blur(saliency.accents, CONFIG.slit_accent_sigma_units), features)
    score = np.interp(boundary_distance, CONFIG.slit_ramp_units, (-1, 1)) - CONFIG.accent_weight * accents
    near_boundary = boundary_distance < CONFIG.slit_half_width_units + CONFIG.slit_border_width_lines * line_width
    if features.category_config.has_paper_boundaries:
        # Light areas are cut away, so a boundary in them is a line of paper instead.
        is_hole = _resize_to_plan(features.channels.paper_logits, features) < 0
        light_fraction = apply_gaussian_blur(is_hole, CONFIG.light_area_sigma_units * PLAN_PIXELS_PER_UNIT)
        is_light = light_fraction > CONFIG.min_light_fraction
        score = np.where(is_light, 1, score)
        near_boundary = np.where(is_light, boundary_distance < CONFIG.slit_half_width_units, near_boundary)
    return score, near_boundary


def _refine_face_holes(holes: np.ndarray, face_mask: np.ndarray, on_boundary: np.ndarray) -> np.ndarray:
    """Make paper lines of the boundaries around a face and of the widest ones in it, and remove its specks of paper."""
    face_interior = erode_mask(face_mask, CONFIG.face_interior_depth_units * PLAN_PIXELS_PER_UNIT)
    face_outline = dilate_mask(face_mask, CONFIG.face_outline_margin_units * PLAN_PIXELS_PER_UNIT) & ~face_interior
    wide_boundaries = dilate_mask(erode_mask(on_boundary, CONFIG.min_face_line_radius_units * PLAN_PIXELS_PER_UNIT), 1)
    holes = holes & ~(face_interior & wide_boundaries) & ~(face_outline & on_boundary)
    large_pieces = remove_small_components(~holes, CONFIG.min_face_piece_fraction * face_mask.sum())
    return holes | (face_mask & ~large_pieces)


def _remove_small_holes(holes: np.ndarray, face_mask: np.ndarray, min_area_square_units: float) -> np.ndarray:
    """Remove the holes up to this area, which are noise. A face has its own limit."""
    face_holes = remove_small_components(holes, CONFIG.min_face_hole_area_square_units * PLAN_PIXELS_PER_UNIT**2)
    return remove_small_components(holes, min_area_square_units * PLAN_PIXELS_PER_UNIT**2) | (face_holes & face_mask)


def _upsample_holes(
    holes: np.ndarray, size: tuple[int, int], features: FeatureMaps, face_mask: np.ndarray
) -> np.ndarray:
    """Resize `holes` to the fine `size` and smooth their contours, in a face by an amount that suits its size."""
    holes = resize_array(apply_gaussian_blur(holes, CONFIG.hole_blur_sigma_px), size) > CONFIG.hole_threshold
    smooth_holes = smooth_contours(
        holes,
        FINE_PIXELS_PER_UNIT,
        features.category_config.smoothing_length_units,
        tip_extension=CONFIG.tip_extension_units,
        polygonal=features.category_config.has_straight_contours,
    )
    if not face_mask.any():
        return smooth_holes
    face_size = np.sqrt(face_mask.sum()) / PLAN_PIXELS_PER_UNIT
    face_sigma = np.interp(face_size, CONFIG.face_sizes_units, CONFIG.face_smoothing_sigmas_units)
    face_holes = smooth_contours(holes, FINE_PIXELS_PER_UNIT, face_sigma, CONFIG.face_tip_extension_units)
    return np.where(resize_array(features.channels.face, size) > 0.5, face_holes, smooth_holes)
