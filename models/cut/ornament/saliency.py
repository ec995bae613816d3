"""Saliency maps, which decide where the generator's detail is kept, and the orientation field that bands follow."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import center_of_mass

from models.cut.category_config import PLANT_CATEGORIES, SubjectCategory
from models.cut.feature_maps import FeatureMaps
from models.cut.features.part_boundaries import BOUNDARY_FALLOFF_RADIUS_UNITS
from models.cut.options import CutOptions
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import (
    compute_distance_transform,
    dilate_mask,
    erode_mask,
    label_components,
    remove_small_components,
)
from models.imaging.orientation import compute_orientation_field
from models.imaging.resampling import resize_array

DEFAULT_ORNAMENT = CutOptions().ornament
"""The ornament amount at which the stages' configured values apply unscaled."""


@dataclass(frozen=True)
class SaliencyConfig:
    core_depth_units: float = 5
    """Quantiles are taken over the pixels at least this far inside the silhouette."""

    # Accents: the strongest light and dark details.
    accent_fraction: float = 0.085
    """Of the core, for each sign."""
    min_accent_contrast: float = 0.008
    accent_ramp_start: float = 0.75
    accent_ramp_width: float = 0.4
    """Both are relative to the contrast at the quantile."""
    full_ornament_accent_weight: float = 0.35
    dark_line_threshold: float = -0.7
    min_dark_line_area_square_units: float = 10

    # The saliency threshold, below which ornament replaces detail.
    bare_replaced_fraction: float = 0.6
    coat_replaced_fraction: float = 0.8
    """Higher than on a bare subject, whose lines are its structure, because the lines of fur are noise."""
    flower_replaced_fraction: float = 0.72
    replaced_fraction_exponent: float = 0.6
    """The fractions scale with this power of the relative ornament amount."""
    coat_blur_sigma_units: float = 6
    min_threshold: float = 0.018
    max_threshold: float = 0.11
    max_threshold_base_factor: float = 0.4
    """The upper limit is `max_threshold` times the sum of this and the ornament amount."""
    detail_ramp_start: float = 0.85
    detail_ramp_width: float = 0.3
    """Both are relative to the threshold."""

    # Areas that are kept or replaced regardless of the threshold.
    face_gain: float = 2
    face_offset: float = 0.4
    min_stamen_accent: float = 0.45
    light_area_erosion_units: float = 3.5
    light_area_dilation_units: float = 6
    light_area_blur_sigma_units: float = 1.5
    hair_gain: float = 3
    hair_offset: float = 1
    hair_ornament_gain: float = 2
    face_blur_sigma_units: float = 2
    constraint_threshold: float = 0.2

    # Edges and part boundaries.
    boundary_edge_suppression: float = 1.6
    boundary_constraint_fade_units: float = 5
    boundary_ornament_gain: float = 4

    # The orientation field.
    outline_blur_sigma_units: float = 1
    outline_orientation_sigma_units: float = 6
    outline_magnitude_offset: float = 0.05
    detail_orientation_sigma_units: float = 4
    detail_magnitude_quantile: float = 0.6
    detail_orientation_weight: float = 1.2
    flower_outline_reduction: float = 0.7
    hair_orientation_weight: float = 6
    min_head_area_square_units: float = 200


CONFIG = SaliencyConfig()


@dataclass(frozen=True)
class SaliencyMaps:
    """Arrays of shape (height, width) at 1 pixel per design unit."""

    subject_mask: np.ndarray
    detail_weight: np.ndarray
    """1 where the generator's output is kept, and 0 where ornament replaces it."""
    accents: np.ndarray
    """The strongest details, which fade only at high ornament amounts: 1 where light, and -1 where dark."""
    color_edges: np.ndarray
    """The feature channel, suppressed in faces and hair and near part boundaries."""
    boundary_distance: np.ndarray
    """To the nearest part boundary, up to `BOUNDARY_FALLOFF_RADIUS`."""
    flower_centers: np.ndarray
    """The mask of the flower centers that get a rosette and seeds."""
    face_mask: np.ndarray
    """Faces and constrained pixels."""
    orientation: np.ndarray
    """A unit orientation field that follows the outline and the image's own lines."""
    is_flower: bool
    """A flower is an ornament itself: its petals stay solid, are separated by their contours, and get only slits."""

    @property
    def dark_lines(self) -> np.ndarray:
        """The mask of the dark accents that are larger than specks."""
        is_dark = self.accents < CONFIG.dark_line_threshold
        return remove_small_components(is_dark, CONFIG.min_dark_line_area_square_units)


def compute_saliency(features: FeatureMaps, ornament_amount: float) -> SaliencyMaps:
    """Decide which details to keep. A higher `ornament_amount`, from 0 to 1, keeps fewer."""
    channels = features.channels
    subject_mask = resize_array(channels.subject_mask, features.size) > 0.5
    edge_distance = compute_distance_transform(subject_mask)
    core_mask = edge_distance >= min(CONFIG.core_depth_units, edge_distance.max() / 2)
    is_flower = features.category == SubjectCategory.PLANT
    center_mask = (channels.flower_centers > 0.5) & is_flower & (ornament_amount > 0)
    face_weight = (CONFIG.face_gain * channels.face - CONFIG.face_offset).clip(0, 1)
    constraint_mask = resize_array(np.abs(channels.constraints), features.size) > CONFIG.constraint_threshold

    accents = _compute_accents(channels.detail, core_mask)
    stamen_mask = _find_salient_stamens(center_mask, accents)
    detail_weight = _compute_detail_weight(features, core_mask, np.maximum(face_weight, stamen_mask), ornament_amount)
    # Broad light areas, such as the side of a white van, are what a bare subject is recognized by.
    if features.category not in PLANT_CATEGORIES:
        detail_weight = np.maximum(detail_weight, _compute_light_area_weight(features, subject_mask, ornament_amount))
    if not features.category_config.keeps_texture:
        texture_weight = max(0, 1 - ornament_amount / DEFAULT_ORNAMENT)
        detail_weight = detail_weight * texture_weight
        accents = accents * texture_weight

    # Hair is solid paper into which strands are cut later. Its highlights would look like the folds of a hat.
    hair_weight = (CONFIG.hair_gain * channels.hair - CONFIG.hair_offset).clip(0, 1)
    non_hair_weight = 1 - hair_weight * min(1, CONFIG.hair_ornament_gain * ornament_amount)
    accent_weight = np.interp(ornament_amount, (DEFAULT_ORNAMENT, 1), (1, CONFIG.full_ornament_accent_weight))
    off_boundary_weight = (1 - CONFIG.boundary_edge_suppression * channels.part_boundaries).clip(0)
    return SaliencyMaps(
        subject_mask=subject_mask,
        detail_weight=detail_weight * non_hair_weight,
        accents=accents * np.maximum(non_hair_weight * accent_weight, face_weight),
        color_edges=channels.color_edges * (1 - face_weight) * non_hair_weight * off_boundary_weight,
        boundary_distance=_compute_boundary_distance(
            channels.part_boundaries * non_hair_weight, constraint_mask, ornament_amount
        ),
        flower_centers=center_mask & ~stamen_mask,
        face_mask=(apply_gaussian_blur(channels.face, CONFIG.face_blur_sigma_units) > 0.5) | constraint_mask,
        orientation=_compute_band_orientation(features, edge_distance, core_mask, center_mask),
        is_flower=is_flower,
    )


def _compute_accents(detail: np.ndarray, core_mask: np.ndarray) -> np.ndarray:
    """Soft-threshold the difference of Gaussians at its upper and lower quantiles, to the range [-1, 1]."""
    dark_level, light_level = np.quantile(detail[core_mask], (CONFIG.accent_fraction, 1 - CONFIG.accent_fraction))
    light_contrast = max(light_level, CONFIG.min_accent_contrast)
    dark_contrast = max(-dark_level, CONFIG.min_accent_contrast)
    strength = detail / np.where(detail > 0, light_contrast, dark_contrast)
    return np.sign(strength) * ((np.abs(strength) - CONFIG.accent_ramp_start) / CONFIG.accent_ramp_width).clip(0, 1)


def _find_salient_stamens(center_mask: np.ndarray, accents: np.ndarray) -> np.ndarray:
    """Return the flower centers that are among the strongest details, and so are kept instead of getting a rosette."""
    labels, areas = label_components(center_mask)
    accent_sums = np.bincount(labels.ravel(), np.abs(accents).ravel())
    return (accent_sums > CONFIG.min_stamen_accent * areas).take(labels) & center_mask


def _compute_detail_weight(
    features: FeatureMaps, core_mask: np.ndarray, min_weight: np.ndarray, ornament_amount: float
) -> np.ndarray:
    """Soft-threshold the saliency channel to the range from `min_weight` to 1."""
    threshold = _compute_saliency_threshold(features, core_mask, ornament_amount)
    if not ornament_amount or features.category_config.keeps_generator_output:
        return np.ones_like(threshold)
    weight = (features.channels.saliency / threshold - CONFIG.detail_ramp_start) / CONFIG.detail_ramp_width
    return np.maximum(weight.clip(0, 1), min_weight)


def _compute_saliency_threshold(features: FeatureMaps, core_mask: np.ndarray, ornament_amount: float) -> np.ndarray:
    """Return each pixel's threshold: a quantile of the saliency that depends on the material and the category."""
    core_saliency = features.channels.saliency[core_mask]
    relative_amount = ornament_amount / DEFAULT_ORNAMENT
    fraction_scale = relative_amount**CONFIG.replaced_fraction_exponent
    fractions = np.array([CONFIG.bare_replaced_fraction, CONFIG.coat_replaced_fraction]) * fraction_scale
    bare_threshold, coat_threshold = np.quantile(core_saliency, np.minimum(fractions, 1))
    coat_weight = apply_gaussian_blur(features.channels.coat, CONFIG.coat_blur_sigma_units).clip(0, 1)
    threshold = bare_threshold + coat_weight * (coat_threshold - bare_threshold)
    upper_limit = CONFIG.max_threshold * (CONFIG.max_threshold_base_factor + ornament_amount)
    threshold = threshold.clip(CONFIG.min_threshold * relative_amount, upper_limit) + 1e-6
    if features.category == SubjectCategory.PLANT:
        flower_fraction = min(1, CONFIG.flower_replaced_fraction * fraction_scale)
        return np.full_like(threshold, np.quantile(core_saliency, flower_fraction) + 1e-6)
    if features.category == SubjectCategory.FRUIT:  # its speckles carry little information
        return threshold * (1 + relative_amount)
    return threshold


def _compute_light_area_weight(features: FeatureMaps, subject_mask: np.ndarray, ornament_amount: float) -> np.ndarray:
    """Return the weight of the generator's broad holes outside fur. It falls to 0 at the highest ornament amount."""
    holes = resize_array(features.channels.paper_logits, features.size) < 0
    broad_holes = dilate_mask(erode_mask(holes, CONFIG.light_area_erosion_units), CONFIG.light_area_dilation_units)
    weight = apply_gaussian_blur(broad_holes & subject_mask, CONFIG.light_area_blur_sigma_units)
    return weight * (1 - features.channels.coat) * np.interp(ornament_amount, (DEFAULT_ORNAMENT, 1), (1, 0))


def _compute_boundary_distance(
    part_boundaries: np.ndarray, constraint_mask: np.ndarray, ornament_amount: float
) -> np.ndarray:
    """Convert the boundary channel to a distance. Boundaries fade near constraints and at low ornament amounts."""
    fade = (compute_distance_transform(~constraint_mask) / CONFIG.boundary_constraint_fade_units).clip(0, 1)
    proximity = part_boundaries * fade * min(1, CONFIG.boundary_ornament_gain * ornament_amount)
    return BOUNDARY_FALLOFF_RADIUS_UNITS * (1 - proximity)


def _compute_band_orientation(
    features: FeatureMaps, edge_distance: np.ndarray, core_mask: np.ndarray, center_mask: np.ndarray
) -> np.ndarray:
    """Blend the orientations of the outline, the details, a flower's petals and a person's hair into a unit field."""
    channels = features.channels
    smooth_distance = apply_gaussian_blur(edge_distance, CONFIG.outline_blur_sigma_units)
    outline = compute_orientation_field(smooth_distance, CONFIG.outline_orientation_sigma_units)
    outline_norm = np.abs(outline) + CONFIG.outline_magnitude_offset
    detail = compute_orientation_field(channels.detail, CONFIG.detail_orientation_sigma_units)
    detail_norm = np.abs(detail) + np.quantile(np.abs(detail[core_mask]), CONFIG.detail_magnitude_quantile) + 1e-9
    orientation = outline / outline_norm + CONFIG.detail_orientation_weight * detail / detail_norm
    if features.category == SubjectCategory.PLANT:
        radial = _compute_radial_orientation(edge_distance, center_mask)
        orientation = orientation - CONFIG.flower_outline_reduction * outline / outline_norm + radial
    _add_hair_orientation(orientation, channels.hair, channels.face)
    return np.exp(1j * np.angle(orientation))


def _compute_radial_orientation(edge_distance: np.ndarray, center_mask: np.ndarray) -> np.ndarray:
    """Return the orientation of rays from the nearest flower center, or at half weight from the innermost point."""
    labels, areas = label_components(center_mask)
    if center_mask.any():
        centers = center_of_mass(center_mask, labels, np.flatnonzero(areas))
        weight = 2
    else:
        centers = [np.unravel_index(edge_distance.argmax(), edge_distance.shape)]
        weight = 1
    rows, columns = np.indices(edge_distance.shape)
    offsets = np.stack([columns - column + 1j * (rows - row) for row, column in centers])
    nearest_offsets = np.take_along_axis(offsets, np.abs(offsets).argmin(0)[None], 0)[0]
    return weight * np.exp(2j * np.angle(nearest_offsets))


def _add_hair_orientation(orientation: np.ndarray, hair: np.ndarray, face: np.ndarray) -> None:
    """Add, in place, the orientation of hair: circles through the crown and a point below the chin."""
    labels, areas = label_components(hair + face > 0.5)
    for label in np.flatnonzero(areas > CONFIG.min_head_area_square_units):
        rows, columns = np.nonzero(labels == label)
        points = columns + 1j * rows
        is_face = face[rows, columns] > 0.5
        if not is_face.any():
            continue
        face_center = points[is_face].mean()
        crown = face_center.real + 1j * (rows.min() + 0.12 * (face_center.imag - rows.min()))
        tangents = (points - crown) * (points - face_center - 3 * (face_center - crown)) * 1j
        weights = CONFIG.hair_orientation_weight * hair[rows, columns]
        orientation[rows, columns] += weights * np.exp(2j * np.angle(tangents))
