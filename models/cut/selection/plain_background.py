"""Background subtraction and Otsu thresholding for images on a plain background: drawings, scans, studio photos."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import (
    compute_bounding_box,
    compute_distance_transform,
    create_disk_kernel,
    dilate_mask,
    erode_mask,
    remove_small_components,
)
from models.pictures import scale_size_to_fit

BACKGROUND_TOLERANCE_LEVELS = 10
"""The pixels of a plain background differ from its color by less than this, in levels of 255."""


@dataclass(frozen=True)
class PlainBackgroundConfig:
    """Contrast is a pixel's largest channel difference from the background color, in levels of 255."""

    analysis_size_px: int = 480
    """The longer side of the subsampled image on which statistics are computed."""
    border_width_fraction: float = 1 / 16
    """The width of the border that is sampled for the background color, relative to the shorter side."""
    min_plain_border_fraction: float = 0.55
    foreground_contrast_levels: int = 3 * BACKGROUND_TOLERANCE_LEVELS
    ink_otsu_ratio: float = 0.8
    edge_otsu_ratio: float = 0.6
    """The thresholds of the ink's contrast and of the edges' morphological gradient, relative to Otsu's threshold."""
    max_speck_area_px: int = 16
    image_size_per_edge_radius: float = 250
    image_size_per_line_radius: float = 150
    """The image's longer side, divided by the gradient's radius and by the largest half-width of a thin line."""

    midtone_otsu_ratios: tuple[float, float] = (0.3, 1.25)
    max_flat_midtone_ratio: float = 0.08
    """The upper limit of the area of broad midtones in a flat drawing, relative to the area above Otsu's threshold."""
    max_flat_solid_fraction: float = 0.15
    max_flat_color_std_levels: float = 45
    """If solid areas cover more than that fraction of a flat drawing, their color varies by less than this."""

    min_shadow_aspect_ratio: float = 1.5
    shadow_height_fraction: float = 0.2
    """The centroid of a horizontal shadow is below the top of this bottom fraction of the subject."""
    shadow_margin_px: int = 8


CONFIG = PlainBackgroundConfig()


class PlainForeground(NamedTuple):
    """The foreground of an image on a plain background. The arrays are boolean masks of the image's size."""

    ink: np.ndarray
    """Pixels of high contrast."""
    mask: np.ndarray
    """All pixels that differ from the background."""
    edges: np.ndarray
    """Sharp edges, which the border of a soft shadow lacks."""
    is_flat: bool
    """Whether the foreground has about one tone, without shading."""


def measure_background_contrast(image: Image.Image) -> np.ndarray | None:
    """Return each pixel's largest channel difference from the background, as uint8, or None if that is not plain."""
    background_color = _find_background_color(_subsample_image(image))
    return None if background_color is None else _compute_contrast(np.asarray(image), background_color)


def extract_plain_foreground(image: Image.Image) -> PlainForeground | None:
    """Threshold an RGB image against its background. Return None if the background is not plain or there is no ink."""
    subsampled = _subsample_image(image)
    background_color = _find_background_color(subsampled)
    if background_color is None:
        return None
    subsampled_contrast = _compute_contrast(subsampled, background_color)
    otsu_threshold, _ = cv2.threshold(subsampled_contrast, 0, 255, cv2.THRESH_OTSU)
    ink_threshold = CONFIG.ink_otsu_ratio * otsu_threshold
    mask_threshold = min(ink_threshold, CONFIG.foreground_contrast_levels)

    contrast = _compute_contrast(np.asarray(image), background_color)
    ink = remove_small_components(contrast > ink_threshold, CONFIG.max_speck_area_px, connectivity=8)
    if not ink.any():
        return None
    kernel = create_disk_kernel(max(image.size) / CONFIG.image_size_per_edge_radius)
    return PlainForeground(
        ink=ink,
        mask=remove_small_components(contrast > mask_threshold, CONFIG.max_speck_area_px, connectivity=8),
        edges=cv2.morphologyEx(contrast, cv2.MORPH_GRADIENT, kernel) > CONFIG.edge_otsu_ratio * otsu_threshold,
        is_flat=_is_flat_drawing(subsampled, subsampled_contrast, otsu_threshold),
    )


def detect_shadow(foreground: PlainForeground, subject_mask: np.ndarray) -> np.ndarray:
    """Return the mask of cast shadows: thick ink that fades into the background, or lies flat at the subject's base."""
    candidates = _extract_thick_regions(foreground.ink & ~dilate_mask(subject_mask, 3))
    component_count, labels, stats, centroids = cv2.connectedComponentsWithStats(candidates.view(np.uint8))
    labels = np.asarray(labels, int)

    _, top, _, bottom = compute_bounding_box(subject_mask)
    is_horizontal = stats[:, cv2.CC_STAT_WIDTH] > CONFIG.min_shadow_aspect_ratio * stats[:, cv2.CC_STAT_HEIGHT]
    is_at_base = centroids[:, 1] > bottom - CONFIG.shadow_height_fraction * (bottom - top)
    is_at_base &= stats[:, cv2.CC_STAT_TOP] < bottom

    # A component is soft if less than half of its border with the background is a sharp edge.
    border = candidates & dilate_mask(~foreground.ink, 2) & ~dilate_mask(subject_mask, CONFIG.shadow_margin_px)
    is_soft = np.bincount(labels[border], foreground.edges[border] - 0.5, component_count) < 0

    is_shadow = (is_horizontal & is_at_base) | is_soft
    is_shadow[0] = False
    return dilate_mask(is_shadow[labels.astype(int)], CONFIG.shadow_margin_px)


def extract_thin_lines(ink: np.ndarray) -> np.ndarray:
    """Return the thin parts of a mask, slightly dilated, because an antenna is often 1 px wide and has gaps."""
    return dilate_mask(ink & ~_extract_thick_regions(ink), 1.5)


def _subsample_image(image: Image.Image) -> np.ndarray:
    return np.asarray(image.resize(scale_size_to_fit(image.size, CONFIG.analysis_size_px), Image.Resampling.NEAREST))


def _find_background_color(pixels: np.ndarray) -> list[float] | None:
    """Return the median RGB color of the image's border, or None if too little of the border has that color."""
    border = np.ones(pixels.shape[:2], bool)
    inset = max(1, int(CONFIG.border_width_fraction * min(border.shape)))
    border[inset:-inset, inset:-inset] = False
    color = np.median(pixels[border], axis=0).tolist()
    plain_fraction = np.mean(_compute_contrast(pixels, color)[border] < BACKGROUND_TOLERANCE_LEVELS)
    return color if plain_fraction >= CONFIG.min_plain_border_fraction else None


def _is_flat_drawing(pixels: np.ndarray, contrast: np.ndarray, otsu_threshold: float) -> bool:
    low_ratio, high_ratio = CONFIG.midtone_otsu_ratios
    midtones = (contrast > low_ratio * otsu_threshold) & (contrast < high_ratio * otsu_threshold)
    # Shading forms broad areas of midtones, whereas the antialiased edges of lines are narrow.
    broad_midtone_area = (apply_gaussian_blur(midtones, 1.5) > 0.9).sum()
    if broad_midtone_area >= CONFIG.max_flat_midtone_ratio * (contrast > otsu_threshold).sum():
        return False
    solid_pixels = pixels[erode_mask(contrast > CONFIG.foreground_contrast_levels, 3)]
    return bool(
        len(solid_pixels) < CONFIG.max_flat_solid_fraction * contrast.size
        or solid_pixels.std(axis=0).max() < CONFIG.max_flat_color_std_levels
    )


def _extract_thick_regions(mask: np.ndarray) -> np.ndarray:
    """Apply a morphological opening by distance transforms, with a dilation radius of 1.5 times the erosion's."""
    radius = max(mask.shape) / CONFIG.image_size_per_line_radius
    # The distance transform treats the array's edge as a boundary, so the padding must exceed the dilation radius.
    padding = 32
    outside_eroded = np.pad(compute_distance_transform(mask) <= radius, padding, constant_values=True)
    return compute_distance_transform(outside_eroded)[padding:-padding, padding:-padding] <= 1.5 * radius


def _compute_contrast(pixels: np.ndarray, background_color: list[float]) -> np.ndarray:
    red, green, blue = cv2.split(cv2.absdiff(pixels, np.array([*background_color, 0])))
    return cv2.max(cv2.max(red, green), blue)
