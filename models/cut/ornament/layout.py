"""Layout: warp the feature maps onto the sheet, mirrored, folded into a window flower, or scaled to fit a frame.

Points are complex, in design units from the center of the feature maps or of the sheet.
"""

from dataclasses import dataclass, replace
from functools import cache

import cv2
import numpy as np

from models.cut.category_config import PLANT_CATEGORIES, SubjectCategory
from models.cut.feature_maps import FeatureChannels, FeatureMaps
from models.cut.geometry.shapes import convert_to_xy
from models.cut.geometry.symmetry import (
    MirrorAxis,
    create_centered_grid,
    find_mirror_axis,
    fold_points,
    sample_centered,
)
from models.cut.units import DESIGN_SIZE_UNITS, FINE_PIXELS_PER_UNIT
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import compute_distance_transform
from models.imaging.resampling import resize_array

FRAME_WIDTH_UNITS = 17
RADIAL_CATEGORIES = (*PLANT_CATEGORIES, SubjectCategory.PATTERN, SubjectCategory.ILLUSTRATION, SubjectCategory.LINE_ART)
"""Symmetric subjects of these categories are folded about their centroid. Others are repeated whole in each petal."""


@dataclass(frozen=True)
class LayoutConfig:
    min_symmetry_score: float = 0.85
    """Below this, a mirrored half would look deformed, so the whole subject is doubled into a facing pair."""
    max_head_offset_units: float = 22
    """A subject whose head is farther from the mirror axis is not symmetric."""
    pair_overlap_units: float = 2.0
    logit_temperature: float = 4
    axis_tone_weight: float = 0.3
    """The weight of the generator's output against the silhouette, in the search for the mirror axis."""
    line_art_blur_sigma_units: float = 3
    tip_distance_weight: float = 0.15
    """How strongly an asymmetric subject's fold center moves from its thickest point away from its head."""
    wedge_tolerance_units: float = 1.5
    sheet_margin_units: int = 2
    canvas_padding_units: int = 3
    whole_image_inset_units: int = 3
    frame_overlap_units: int = 4
    """The subject is scaled to extend this far into the frame, so that they connect."""
    max_frame_overlap_units: int = 5


CONFIG = LayoutConfig()


def apply_layout(features: FeatureMaps, folds: int, frame: str) -> FeatureMaps:
    """Resample all channels onto a sheet with `folds` mirror axes, inside a `round` or `square` frame or `none`."""
    has_frame = frame != "none"
    if not folds and not has_frame:
        return features
    if folds == 1 and _locate_head(features, default=0j).real > 0:
        # The half to the right of the fold is kept, so a pair faces inward only if the subject faces left.
        flipped_channels = FeatureChannels._make(channel[:, ::-1].copy() for channel in features.channels)
        features = replace(features, channels=flipped_channels)
    subject_mask = resize_array(features.channels.subject_mask, features.size) > 0.5
    origin, rotation = _choose_fold_pose(features, subject_mask, folds)
    points = _mirror_wedge_points((create_centered_grid(*features.size)[subject_mask] - origin) / rotation, folds)
    offset = _compute_centering_offset(points, folds, frame)
    half_extents = _compute_half_extents(features, points - offset, folds, frame)
    margin = FRAME_WIDTH_UNITS - CONFIG.frame_overlap_units if has_frame else CONFIG.sheet_margin_units
    scale = (DESIGN_SIZE_UNITS / 2 - margin) / max(half_extents)
    if has_frame or folds > 1:
        width = height = DESIGN_SIZE_UNITS
    else:
        width, height = (2 * (int(extent * scale) + CONFIG.canvas_padding_units) for extent in half_extents)

    @cache
    def compute_source_points(pixels_per_unit: int) -> np.ndarray:
        sheet_points = fold_points(create_centered_grid(width * pixels_per_unit, height * pixels_per_unit), folds)
        return (sheet_points / scale + offset * pixels_per_unit) * rotation + origin * pixels_per_unit

    channels = FeatureChannels._make(
        sample_centered(channel, compute_source_points(round(channel.shape[1] / features.size[0])))
        for channel in features.channels
    )
    if has_frame or (folds > 1 and features.is_whole_image):
        channels = channels._replace(subject_mask=channels.subject_mask * _create_sheet_mask(frame))
    return replace(features, channels=channels, size=(width, height))


def compute_frame_distance(size: int, frame: str) -> np.ndarray:
    """Return each pixel's distance from the center of a square array: Chebyshev for `square`, else Euclidean."""
    points = create_centered_grid(size, size)
    return np.maximum(np.abs(points.real), np.abs(points.imag)) if frame == "square" else np.abs(points)


def _create_sheet_mask(frame: str) -> np.ndarray:
    """Return the area that the subject may cover, at the fine resolution. Without a frame it is a disk."""
    margin = CONFIG.sheet_margin_units if frame == "none" else FRAME_WIDTH_UNITS - CONFIG.max_frame_overlap_units
    distance = compute_frame_distance(DESIGN_SIZE_UNITS * FINE_PIXELS_PER_UNIT, frame)
    return distance < (DESIGN_SIZE_UNITS / 2 - margin) * FINE_PIXELS_PER_UNIT


def _choose_fold_pose(features: FeatureMaps, subject_mask: np.ndarray, folds: int) -> tuple[complex, complex]:
    """Return the point of the feature maps that goes to the fold center, and the rotation from sheet to maps."""
    if not folds or (features.is_whole_image and folds > 1):
        return 0j, 1
    axis = _find_subject_axis(features, subject_mask)
    points = create_centered_grid(*features.size)[subject_mask]
    axis_point = axis.point
    rotation = axis.up * 1j
    head = _locate_head(features, default=axis_point)
    head_offset = abs(((head - axis_point) / rotation).real)
    is_symmetric = axis.score > CONFIG.min_symmetry_score and head_offset < CONFIG.max_head_offset_units
    if is_symmetric and features.channels.face.max() > 0.5:
        # An error is most visible in a face, so the face sets the axis: vertical, as a head seldom tilts with the body.
        axis_point = head
        rotation = 1

    if folds == 1:
        if is_symmetric:
            return axis_point, rotation
        return (0j if features.is_whole_image else complex(points.real.min() + CONFIG.pair_overlap_units)), 1
    if is_symmetric and features.category in RADIAL_CATEGORIES:
        return complex(points.mean()), rotation
    if is_symmetric:
        # Each petal is the whole subject, with its base at the center.
        return axis_point + rotation * 1j * ((points - axis_point) / rotation).imag.max(), rotation
    # The axis runs from the body's interior through the head or the farthest tip, so that no wedge is empty.
    edge_distances = compute_distance_transform(subject_mask)[subject_mask]
    tip = _locate_head(features, default=points[np.abs(points - points[edge_distances.argmax()]).argmax()])
    origin = points[(edge_distances + CONFIG.tip_distance_weight * np.abs(points - tip)).argmax()]
    return complex(origin), 1j * np.exp(1j * np.angle(tip - origin))


def _find_subject_axis(features: FeatureMaps, subject_mask: np.ndarray) -> MirrorAxis:
    tone = np.tanh(resize_array(features.channels.paper_logits, features.size) / CONFIG.logit_temperature)
    if features.is_whole_image:
        pattern = subject_mask * tone
        return find_mirror_axis(pattern - pattern.mean())
    if features.category == SubjectCategory.LINE_ART:
        return find_mirror_axis(apply_gaussian_blur(subject_mask * tone, CONFIG.line_art_blur_sigma_units))
    return find_mirror_axis(subject_mask * (1 + CONFIG.axis_tone_weight * tone))


def _locate_head(features: FeatureMaps, default: complex) -> complex:
    """Return the centroid of the face, or `default` if there is no face."""
    face_mask = resize_array(features.channels.face, features.size) > 0.5
    return complex(create_centered_grid(*features.size)[face_mask].mean() if face_mask.any() else default)


def _mirror_wedge_points(points: np.ndarray, folds: int) -> np.ndarray:
    """Return the points in the fundamental wedge with their mirror images, or all points if the wedge has none."""
    if not folds:
        return points
    wedge_points = points[np.abs(fold_points(points, folds) - points) < CONFIG.wedge_tolerance_units]
    return np.r_[wedge_points, -wedge_points.conj()] if len(wedge_points) else points


def _compute_centering_offset(points: np.ndarray, folds: int, frame: str) -> complex:
    """Return the point that goes to the sheet's center. It lies on every mirror axis."""
    if folds > 1:
        return 0j
    if frame == "round":
        center = complex(*cv2.minEnclosingCircle(convert_to_xy(points).astype(np.float32))[0])
    else:
        center = complex(points.real.min() + points.real.max(), points.imag.min() + points.imag.max()) / 2
    return 1j * center.imag if folds else center


def _compute_half_extents(features: FeatureMaps, points: np.ndarray, folds: int, frame: str) -> tuple[float, float]:
    """Return the design's extent from its center in x and in y. A whole image is cropped to fill its frame."""
    if features.is_whole_image and (frame != "none" or folds > 1):
        radius = min(features.size) / 2 - CONFIG.whole_image_inset_units
        return radius, radius
    if frame == "round" or folds > 1:
        radius = np.abs(points).max() + 0.5
        return radius, radius
    return np.abs(points.real).max() + 0.5, np.abs(points.imag).max() + 0.5
