"""Choose the foreground mask: the alpha channel, the detected subject, the ink of a drawing, or the whole image."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from models.cut.category_config import SubjectCategory
from models.cut.options import MAX_INPUT_SIZE
from models.cut.selection.plain_background import (
    PlainForeground,
    detect_shadow,
    extract_plain_foreground,
    extract_thin_lines,
    measure_background_contrast,
)
from models.cut.selection.thin_strokes import extract_thin_drawing
from models.errors import UserError
from models.imaging.morphology import (
    compute_bounding_box,
    compute_distance_transform,
    dilate_mask,
    label_components,
    remove_small_components,
)
from models.pictures import Picture, scale_size_to_fit
from models.subject.detector import (
    MIN_SUBJECT_FRACTION,
    SubjectDetection,
    SubjectDetector,
    add_thin_parts,
    keep_main_components,
)

MAX_ASPECT_RATIO = 30


@dataclass(frozen=True)
class SelectionConfig:
    """A relative thickness is defined by `_measure_relative_thickness`."""

    working_size_range_px: tuple[int, int] = (640, MAX_INPUT_SIZE)
    """Images are resized so that their longer side is in this range."""
    min_contrast_levels: int = 12
    """An image is blank if the range of each blurred channel is smaller, in levels of 255."""
    min_whole_image_fraction: float = 0.98
    min_subject_area_ratio: float = 0.04
    """Of a component that can be a subject of its own, relative to the largest."""
    max_detached_part_area_ratio: float = 0.25
    max_detached_part_gap_fraction: float = 0.08
    """A detected component that is this small, and this close to the largest relative to that one's longer side, is a
    part of it, such as a tail behind a branch."""
    max_subject_count: int = 12

    min_transparent_fraction: float = 0.02
    """Less transparency, such as a stray pixel, is not a subject mask."""
    max_alpha_speck_area_px: int = 16
    opaque_area_per_fragment_area: float = 500
    """Opaque components that are this many times smaller than the total are removed."""
    min_framed_photo_fill_fraction: float = 0.93
    min_framed_photo_entropy_bits: float = 5

    min_mean_matte_probability: float = 0.8
    max_extension_gap_px: int = 6
    """Ink on a plain background joins the subject across a gap of this width."""
    min_solid_thickness: float = 0.012
    max_line_art_thickness: float = 0.005
    min_patterned_ink_fraction: float = 0.7
    min_patterned_thickness_ratio: float = 2
    """Ink that covers that fraction of a subject, which is this many times thicker, is its coat and not line art."""
    min_illustration_component_fraction: float = 0.85
    building_base_height_fraction: float = 0.3


CONFIG = SelectionConfig()


@dataclass(frozen=True)
class Selection:
    """The region of an image that is cut."""

    name: str
    """The image's name, for error messages."""
    image: Image.Image
    """The RGB image at the working size."""
    mask: np.ndarray
    """Boolean, of the working size. For line art it is the ink itself."""
    detection: SubjectDetection
    category: SubjectCategory
    is_user_supplied: bool = False
    """Whether the mask comes from the user's alpha channel or brush, in which case it gets no accessories."""
    has_several_subjects: bool = False
    """Whether the mask has separate subjects, which need a shared base or a frame."""
    is_fallback: bool = False
    """Whether the whole image is selected only because no subject was detected."""
    level_base_mask: np.ndarray | None = None
    """The background pixels that `mask` includes to give a detected building a level base."""

    @property
    def is_whole_image(self) -> bool:
        return bool(self.mask.mean() > CONFIG.min_whole_image_fraction)


def select_subject(picture: Picture, detector: SubjectDetector, use_whole_image: bool = False) -> Selection:
    """Return the mask and the category of the region to cut.

    The first source that applies is used: a drawing in thin strokes, the alpha channel, or the detector's matte.
    With `use_whole_image`, the mask is the whole image unless the image is line art.
    """
    size = scale_size_to_fit(picture.view.size, np.clip(max(picture.view.size), *CONFIG.working_size_range_px))
    if max(size) > MAX_ASPECT_RATIO * min(size):
        raise UserError(
            f"{picture.name}: the picture is {max(size) / min(size):.1f} times as long as it is wide, "
            f"and the limit is {MAX_ASPECT_RATIO}"
        )
    image = picture.rgb.resize(size, Image.Resampling.BICUBIC)
    alpha = None if picture.alpha is None else np.asarray(picture.alpha.resize(size, Image.Resampling.BICUBIC))

    if (ink := _find_thin_drawing(image, alpha)) is not None:
        return Selection(picture.name, image, ink, detector.detect_in_mask(image, ink), SubjectCategory.LINE_ART)

    opaque_mask = None if alpha is None else _threshold_alpha(alpha)
    if opaque_mask is None and _is_blank(image):
        raise UserError(f"{picture.name}: the picture is blank, so there is nothing to cut")
    if opaque_mask is None or use_whole_image:
        return _select_by_detection(picture.name, image, detector, use_whole_image)
    if _is_framed_photo(image, opaque_mask):
        return _select_in_framed_photo(picture.name, image, detector, opaque_mask)
    return _select_by_alpha(picture.name, image, detector, opaque_mask)


def split_subjects(mask: np.ndarray) -> list[np.ndarray]:
    """Return a mask for each component that is large enough to be a subject of its own, the largest first."""
    labels, areas = label_components(mask, connectivity=8)
    subject_count = min(np.count_nonzero(areas > CONFIG.min_subject_area_ratio * areas.max()), CONFIG.max_subject_count)
    return [labels == label for label in np.argsort(-areas)[:subject_count]]


def measure_distance_to(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's distance to `mask`. Unlike in `compute_distance_transform`, the border has no effect."""
    return cv2.distanceTransform((~mask).view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)


def _select_by_alpha(name: str, image: Image.Image, detector: SubjectDetector, opaque_mask: np.ndarray) -> Selection:
    detection = detector.detect_in_mask(image, opaque_mask)
    if _measure_relative_thickness(opaque_mask) < CONFIG.min_solid_thickness:
        return Selection(name, image, opaque_mask, detection, SubjectCategory.LINE_ART)
    # An eraser tool leaves small fragments, each of which would get a bridge.
    mask = remove_small_components(opaque_mask, opaque_mask.sum() / CONFIG.opaque_area_per_fragment_area)
    return Selection(name, image, mask, detection, get_top_category(detection), is_user_supplied=True)


def _select_in_framed_photo(
    name: str, image: Image.Image, detector: SubjectDetector, opaque_mask: np.ndarray
) -> Selection:
    detection = detector.detect_subject(image)
    subject_mask = _threshold_matte(detection)
    mask = subject_mask & opaque_mask
    category = get_top_category(detection)
    if not _has_subject(detection, subject_mask) or not mask.any():
        return Selection(name, image, opaque_mask, detection, category, is_fallback=True)
    return Selection(name, image, mask, detection, category, has_several_subjects=_has_several_subjects(mask))


def _select_by_detection(name: str, image: Image.Image, detector: SubjectDetector, use_whole_image: bool) -> Selection:
    detection = detector.detect_subject(image)
    category = get_top_category(detection)
    subject_mask = _threshold_matte(detection)
    has_subject = _has_subject(detection, subject_mask)
    if has_subject and category == SubjectCategory.ANIMAL:
        subject_mask = add_thin_parts(detection)
    use_subject = has_subject and not use_whole_image
    mask = subject_mask if use_subject else np.ones_like(subject_mask)

    foreground = extract_plain_foreground(image)
    level_base_mask = None
    if foreground is None:
        if category == SubjectCategory.ARCHITECTURE:
            level_base_mask = flatten_building_base(mask) & ~mask
            mask = mask | level_base_mask
    elif foreground.is_flat and (not has_subject or _is_line_art(subject_mask, foreground.ink)):
        mask = foreground.ink
        category = SubjectCategory.LINE_ART
    elif category == SubjectCategory.PATTERN and not use_whole_image:
        mask = foreground.mask
        if is_single_solid_component(mask):
            category = SubjectCategory.ILLUSTRATION
    elif use_subject:
        mask = _extend_with_ink(subject_mask, foreground, category)
    return Selection(
        name,
        image,
        mask,
        detection,
        category,
        has_several_subjects=use_subject and category != SubjectCategory.LINE_ART and _has_several_subjects(mask),
        is_fallback=not (has_subject or use_whole_image) and bool(mask.all()),
        level_base_mask=level_base_mask,
    )


def _extend_with_ink(subject_mask: np.ndarray, foreground: PlainForeground, category: SubjectCategory) -> np.ndarray:
    """Add the connected ink on a plain background: the stems, leaves and antennae that the detector misses."""
    if category == SubjectCategory.ANIMAL:
        # Thick ink next to an animal is its shadow.
        ink = extract_thin_lines(foreground.ink)
    else:
        ink = foreground.ink & ~detect_shadow(foreground, subject_mask)
    labels, _ = label_components(dilate_mask(subject_mask, CONFIG.max_extension_gap_px) | ink, connectivity=8)
    return np.isin(labels, np.unique(labels[subject_mask])) & (subject_mask | ink)


def _find_thin_drawing(image: Image.Image, alpha: np.ndarray | None) -> np.ndarray | None:
    """Return the ink mask of thin strokes on transparency or on a plain background, or None for any other image."""
    if alpha is not None and np.mean(alpha <= alpha.max() / 2) > CONFIG.min_transparent_fraction:
        return extract_thin_drawing(alpha)
    contrast = measure_background_contrast(image)
    return None if contrast is None else extract_thin_drawing(contrast)


def _threshold_alpha(alpha: np.ndarray) -> np.ndarray | None:
    """Return the mask of opaque pixels, or None if it is empty or covers nearly the whole image."""
    mask = remove_small_components(alpha > alpha.max() / 2, CONFIG.max_alpha_speck_area_px)
    return mask if mask.any() and mask.mean() < 1 - CONFIG.min_transparent_fraction else None


def _threshold_matte(detection: SubjectDetection) -> np.ndarray:
    return keep_main_components(detection.matte > 0.5)


def get_top_category(detection: SubjectDetection) -> SubjectCategory:
    probabilities = detection.category_probabilities
    return SubjectCategory(max(probabilities, key=lambda category: probabilities[category]))


def _has_subject(detection: SubjectDetection, subject_mask: np.ndarray) -> bool:
    if get_top_category(detection) in (SubjectCategory.PATTERN, SubjectCategory.SCENE):
        return False
    return bool(
        subject_mask.mean() >= MIN_SUBJECT_FRACTION
        and detection.matte[subject_mask].mean() >= CONFIG.min_mean_matte_probability
    )


def _has_several_subjects(mask: np.ndarray) -> bool:
    subject_masks = split_subjects(mask)
    if len(subject_masks) < 2:
        return False
    largest_mask, *other_masks = subject_masks
    left, top, right, bottom = compute_bounding_box(largest_mask)
    max_gap = CONFIG.max_detached_part_gap_fraction * max(right - left, bottom - top)
    distances = measure_distance_to(largest_mask)
    return any(
        other_mask.sum() > CONFIG.max_detached_part_area_ratio * largest_mask.sum()
        or distances[other_mask].min() > max_gap
        for other_mask in other_masks
    )


def _is_blank(image: Image.Image) -> bool:
    channels = cv2.blur(np.asarray(image), (3, 3)).reshape(-1, 3).T.copy()
    return bool(np.ptp(channels, axis=1).max() < CONFIG.min_contrast_levels)


def _is_framed_photo(image: Image.Image, opaque_mask: np.ndarray) -> bool:
    """Return whether the transparency is only a photo's rounded corners or a screenshot's margin."""
    box = compute_bounding_box(opaque_mask)
    left, top, right, bottom = box
    return bool(
        opaque_mask[top:bottom, left:right].mean() > CONFIG.min_framed_photo_fill_fraction
        and image.crop(box).convert("L").entropy() > CONFIG.min_framed_photo_entropy_bits
    )


def _is_line_art(subject_mask: np.ndarray, ink: np.ndarray) -> bool:
    ink_thickness = _measure_relative_thickness(ink)
    if ink_thickness >= CONFIG.max_line_art_thickness:
        return False
    # A giraffe's patches are as thin as pen strokes, but they fill its body.
    is_coat_pattern = (
        ink[subject_mask].mean() > CONFIG.min_patterned_ink_fraction
        and _measure_relative_thickness(subject_mask) > CONFIG.min_patterned_thickness_ratio * ink_thickness
    )
    return not is_coat_pattern


def is_single_solid_component(mask: np.ndarray) -> bool:
    _, areas = label_components(mask)
    return bool(
        areas.max() > CONFIG.min_illustration_component_fraction * mask.sum()
        and _measure_relative_thickness(mask) > CONFIG.min_solid_thickness
    )


def flatten_building_base(mask: np.ndarray) -> np.ndarray:
    """Extend the mask's tall columns down to its lowest row.

    The detector leaves a ragged base, or a foreground object such as a fountain that hangs from a wall.
    """
    _, top, _, bottom = compute_bounding_box(mask)
    base_height = CONFIG.building_base_height_fraction * (bottom - top)
    base_rows = np.s_[round(bottom - base_height) : bottom]
    flattened = mask.copy()
    flattened[base_rows] |= np.logical_or.accumulate(mask[base_rows]) & (mask.sum(0) > base_height)
    return flattened


def _measure_relative_thickness(mask: np.ndarray) -> float:
    """Return the mean distance transform over the bounding box's longer side: near 0 for lines, about 0.1 if solid."""
    left, top, right, bottom = compute_bounding_box(mask)
    distances = compute_distance_transform(mask[top:bottom, left:right])
    return float(distances.sum() / mask.sum() / max(right - left, bottom - top))
