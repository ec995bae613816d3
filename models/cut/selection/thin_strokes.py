"""Extract drawings whose strokes are too thin, for the image's size, to survive a global threshold.

Downscaling turns a stroke narrower than one output pixel into a faint ridge, whose height varies with its sub-pixel
position. A top-hat transform isolates the ridges. Each is thresholded against its own height, with hysteresis, and
its skeleton is dilated to a traceable width.
"""

from dataclasses import dataclass

import cv2
import numpy as np
from skimage.morphology import skeletonize

from models.cut.selection.plain_background import BACKGROUND_TOLERANCE_LEVELS
from models.cut.units import DESIGN_SIZE_UNITS, FINE_PIXELS_PER_UNIT
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import compute_bounding_box, compute_distance_transform, dilate_mask, erode_mask

FINE_CANVAS_SIZE_PX = DESIGN_SIZE_UNITS * FINE_PIXELS_PER_UNIT
MIN_LINE_ART_SIGMA_PX = 1.2
"""The minimum Gaussian smoothing that line art gets on the fine canvas."""


@dataclass(frozen=True)
class ThinStrokeConfig:
    traceable_width_px: float = 3.5
    """On the fine canvas. A stroke of this width survives a blur of `MIN_LINE_ART_SIGMA_PX`."""
    thin_ink_ratio: float = 0.7
    thin_peak_ratio: float = 0.85
    """A stroke is thin if that blur leaves it under these fractions of the strongest ink's contrast and of its own."""
    denoising_sigma_px: float = 0.8
    max_ridge_width_px: int = 11
    min_ridge_height_levels: float = 2.0
    """Of 255, after denoising. A light gray stroke of 1 px, downscaled from 8,000 px, is 3 times as high."""
    noise_factor: float = 3.0
    """A ridge must also exceed this multiple of the median ridge height, which measures the background's noise."""
    hysteresis_factor: float = 2.0
    """Each connected ridge must exceed this multiple of both limits at some pixel."""
    ringing_ratio: float = 0.2
    ringing_window_px: int = 31
    """A ridge under `ringing_ratio` of the highest in this window is ringing. JPEG's chroma blocks are 16 px wide."""
    min_component_extent_px: int = 8
    min_thin_length_px: int = 100
    min_thin_length_ratio: float = 0.5
    """The minimum total length of thin strokes, relative to that of all other strokes and of filled areas' outlines."""


CONFIG = ThinStrokeConfig()


def extract_thin_drawing(contrast: np.ndarray) -> np.ndarray | None:
    """Return the boolean ink mask of a drawing in thin strokes, or None if the image is not such a drawing.

    `contrast` is uint8 of shape (height, width): each pixel's difference from a plain background, or its alpha.
    Thick strokes and solid areas of the drawing keep their shape.
    """
    denoised = apply_gaussian_blur(contrast, CONFIG.denoising_sigma_px)
    baseline = cv2.morphologyEx(denoised, cv2.MORPH_OPEN, np.ones((CONFIG.max_ridge_width_px,) * 2, np.uint8))
    ridges = _find_ridges(denoised - baseline)
    if not ridges.any():
        return None
    ink_contrast = max(float(np.quantile(contrast[ridges], 0.95)), float(baseline.max()))
    filled_areas = baseline > BACKGROUND_TOLERANCE_LEVELS + np.median(baseline)
    smoothed = apply_gaussian_blur(contrast, MIN_LINE_ART_SIGMA_PX * max(contrast.shape) / FINE_CANVAS_SIZE_PX)
    centerlines = skeletonize(ridges)
    is_thin = smoothed < np.minimum(
        CONFIG.thin_ink_ratio * ink_contrast, CONFIG.thin_peak_ratio * contrast.astype(np.float32)
    )
    # Ridges along a filled area or the image's border are halos and cropping artifacts, so they are not counted.
    is_isolated = compute_distance_transform(~filled_areas) > CONFIG.max_ridge_width_px / 2
    thin_centerlines = centerlines & is_thin & is_isolated
    other_length = np.count_nonzero((centerlines & ~thin_centerlines) | (filled_areas & ~erode_mask(filled_areas, 1)))
    if thin_centerlines.sum() < max(CONFIG.min_thin_length_px, CONFIG.min_thin_length_ratio * other_length):
        return None
    ink = ridges | (dilate_mask(filled_areas, 2) & (denoised > ink_contrast / 2))
    left, top, right, bottom = compute_bounding_box(ink)
    width_px = CONFIG.traceable_width_px * max(right - left, bottom - top) / FINE_CANVAS_SIZE_PX
    return ink | dilate_mask(centerlines, max(1, width_px / 2))


def _find_ridges(heights: np.ndarray) -> np.ndarray:
    """Return the mask of each ridge at half its height, without noise, ringing and specks."""
    peaks = cv2.dilate(heights, np.ones((5, 5), np.uint8))
    ringing = CONFIG.ringing_ratio * cv2.dilate(heights, np.ones((CONFIG.ringing_window_px,) * 2, np.uint8))
    noise = max(CONFIG.min_ridge_height_levels, CONFIG.noise_factor * float(np.median(heights)))
    ridges = (heights > peaks / 2) & (heights > np.maximum(ringing, noise))
    _, label_image, stats, _ = cv2.connectedComponentsWithStats(ridges.view(np.uint8), connectivity=8)
    labels = label_image.astype(int)
    extents = stats[:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1)
    has_peak = np.bincount(labels[heights > CONFIG.hysteresis_factor * noise], minlength=len(stats)) > 0
    return ridges & (has_peak & (extents >= CONFIG.min_component_extent_px)).take(labels)
