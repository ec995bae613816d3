"""Correct a selection with prompts and a brush layer, and detect the category and parts of the new subject."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from PIL import Image

from models.cut.category_config import SubjectCategory
from models.cut.selection.subject_mask import (
    Selection,
    flatten_building_base,
    get_top_category,
    is_single_solid_component,
    measure_distance_to,
    split_subjects,
)
from models.errors import UserError
from models.imaging.morphology import compute_bounding_box, compute_distance_transform, label_components
from models.imaging.resampling import resize_array
from models.inputs.masks import decode_keep_strokes
from models.pictures import Picture, require_aspect_ratio
from models.subject.detector import SubjectDetection, SubjectDetector


@dataclass(frozen=True)
class CorrectionConfig:
    """A `_fraction` of a length is relative to the longer side of the image."""

    min_subject_area_px: int = 64
    outline_tolerance_fraction: float = 0.012
    """How far SAM's outline may be from that of an alpha channel or of ink."""
    min_background_border_fraction: float = 0.5
    """In such an image, an object that covers this much of the image's border is the background."""
    sliver_half_width_fraction: float = 0.008
    """A thinner remainder along a removed area is a sliver."""
    min_remainder_area_ratio: float = 0.05
    """Of a component that a removal has detached, relative to the largest component."""
    background_opacity: float = 0.15
    """Of the unselected pixels over their mean color, in the detector's input."""
    max_classified_subject_count: int = 4


CONFIG = CorrectionConfig()


class PromptedObject(NamedTuple):
    mask: np.ndarray
    """Boolean, of the selection's size."""
    is_drop: bool


def compute_corrected_mask(
    selection: Selection, objects: Sequence[PromptedObject], layer: Picture | None
) -> np.ndarray:
    """Apply `objects` in order and then the brush `layer`, and remove the slivers. The result may be empty.

    If any object is kept, the kept objects replace the automatic mask. `layer` has the image's aspect ratio and any
    resolution.
    """
    height, width = selection.mask.shape
    is_line_art = selection.category == SubjectCategory.LINE_ART
    has_exact_outline = is_line_art or selection.is_user_supplied
    mask = _get_initial_mask(selection, objects)
    removed_mask = np.zeros_like(mask)
    for object_mask, is_drop in objects:
        if has_exact_outline:
            object_mask = _match_exact_outline(object_mask, selection.mask)
        removed_mask = removed_mask | (mask & object_mask) if is_drop else removed_mask & ~object_mask
        mask = mask & ~object_mask if is_drop else mask | object_mask

    painted_mask = np.zeros_like(mask)
    if layer:
        require_aspect_ratio(layer, (width, height), selection.name)
        strokes = resize_array(decode_keep_strokes(layer), (width, height))
        painted_mask = strokes > 0.5
        removed_mask |= mask & (strokes < -0.5)
        mask = (mask | painted_mask) & ~(strokes < -0.5)
    if is_line_art or not removed_mask.any():
        return mask
    return _remove_slivers(mask, removed_mask) | painted_mask


def apply_corrections(
    selection: Selection, objects: Sequence[PromptedObject], layer: Picture | None, detector: SubjectDetector
) -> Selection:
    """Return the selection with the mask of `compute_corrected_mask`, and with that mask's category and parts."""
    mask = compute_corrected_mask(selection, objects, layer)
    if mask.sum() < CONFIG.min_subject_area_px:
        if not layer and not any(is_drop for _, is_drop in objects):
            raise UserError(f"{selection.name}: no object was found at the given points")
        raise UserError(f"{selection.name}: the correction removes the whole subject")
    corrected = replace(
        selection,
        mask=mask,
        is_user_supplied=selection.is_user_supplied or layer is not None,
        is_fallback=False,
        level_base_mask=None,
    )
    if selection.category == SubjectCategory.LINE_ART:
        return corrected

    detection = _detect_isolated(selection.image, mask, detector)
    category = get_top_category(detection)
    subject_masks = split_subjects(mask)
    subject_categories = [category]
    if len(subject_masks) > 1:
        subject_categories = [
            get_top_category(_detect_isolated(selection.image, subject_mask, detector))
            for subject_mask in subject_masks[: CONFIG.max_classified_subject_count]
        ]
    if SubjectCategory.ANIMAL in subject_categories:
        category = SubjectCategory.ANIMAL  # A cut has one category, and only this one has faces.
    is_figure = _has_kept_object(objects) or selection.category == SubjectCategory.ILLUSTRATION
    if category == SubjectCategory.PATTERN and is_figure and is_single_solid_component(mask):
        category = SubjectCategory.ILLUSTRATION

    if SubjectCategory.ARCHITECTURE not in subject_categories and selection.level_base_mask is not None:
        # The level base was for a building that is no longer selected.
        trimmed_mask = compute_corrected_mask(replace(selection, mask=_remove_level_base(selection)), objects, layer)
        mask = trimmed_mask if trimmed_mask.sum() >= CONFIG.min_subject_area_px else mask
    elif not corrected.is_user_supplied and not any(is_drop for _, is_drop in objects):
        for subject_mask, subject_category in zip(subject_masks, subject_categories, strict=False):
            if subject_category == SubjectCategory.ARCHITECTURE:
                mask = mask | flatten_building_base(subject_mask)
    return replace(
        corrected, mask=mask, detection=detection, category=category, has_several_subjects=len(split_subjects(mask)) > 1
    )


def _has_kept_object(objects: Sequence[PromptedObject]) -> bool:
    return any(not is_drop for _, is_drop in objects)


def _get_initial_mask(selection: Selection, objects: Sequence[PromptedObject]) -> np.ndarray:
    if _has_kept_object(objects):
        return np.zeros_like(selection.mask)
    # A level base is background, so dropping its building would leave it behind.
    return _remove_level_base(selection) if objects else selection.mask


def _match_exact_outline(object_mask: np.ndarray, exact_mask: np.ndarray) -> np.ndarray:
    """Return the part of an alpha or ink mask that belongs to the object. It is empty for a click on the background."""
    border = np.r_[object_mask[0], object_mask[-1], object_mask[:, 0], object_mask[:, -1]]
    if border.mean() > CONFIG.min_background_border_fraction:
        return np.zeros_like(exact_mask)
    return exact_mask & (measure_distance_to(object_mask) <= CONFIG.outline_tolerance_fraction * max(exact_mask.shape))


def _remove_level_base(selection: Selection) -> np.ndarray:
    return selection.mask if selection.level_base_mask is None else selection.mask & ~selection.level_base_mask


def _remove_slivers(mask: np.ndarray, removed_mask: np.ndarray) -> np.ndarray:
    """Remove the thin strips of `mask` along `removed_mask`, and the small components that it has detached."""
    radius = CONFIG.sliver_half_width_fraction * max(mask.shape)
    removal_distances = measure_distance_to(removed_mask)
    # An opening, by distance transforms. The factor 1.5 exceeds the square root of 2, so right angles stay sharp.
    is_thick = measure_distance_to(compute_distance_transform(mask) > radius) <= 1.5 * radius
    thin_labels, thin_areas = label_components(mask & ~is_thick, connectivity=8)
    # A thin component that mostly extends away from the removed area is a leg or a stem.
    near_areas = np.bincount(thin_labels[removal_distances <= 2 * radius], minlength=len(thin_areas))
    is_sliver = (2 * near_areas > thin_areas) & (thin_areas > 0)
    mask = mask & ~is_sliver.take(thin_labels)

    labels, areas = label_components(mask, connectivity=8)
    is_detached = np.bincount(labels[removal_distances <= 2 * radius], minlength=len(areas)) > 0
    return mask & ~(is_detached & (areas < CONFIG.min_remainder_area_ratio * areas.max())).take(labels)


def _detect_isolated(image: Image.Image, mask: np.ndarray, detector: SubjectDetector) -> SubjectDetection:
    """Run the detector with the background faded, so that a removed object does not decide the category."""
    left, top, right, bottom = compute_bounding_box(mask, margin=0.1)
    background = np.asarray(image)[top:bottom, left:right][~mask[top:bottom, left:right]]
    if len(background):
        mean_color = Image.new("RGB", image.size, tuple(background.mean(0).round().astype(int)))
        faded = Image.blend(mean_color, image, CONFIG.background_opacity)
        image = Image.composite(image, faded, Image.fromarray(mask))
    return detector.detect_in_mask(image, mask)
