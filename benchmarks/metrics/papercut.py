"""Cuttability metrics of a raster paper-cut: half-tones, background residue, loose pieces, thin paper and symmetry."""

from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image

from models.imaging.morphology import compute_bounding_box, compute_distance_transform, dilate_mask, label_components
from models.imaging.resampling import resize_array
from models.pictures import scale_size_to_fit

SHAPE_METRICS = ("loose_pieces", "thin_paper", "symmetry_error")


@dataclass(frozen=True)
class ToneMetricConfig:
    raster_size_px: int = 256
    density_tolerance: float = 0.15
    """A density up to this is background, and one within this of 1 is paper."""
    paper_darkness_quantile: float = 0.75
    """The quantile of the foreground's darkness that is mapped to a density of 1."""
    min_paper_darkness: float = 0.5
    edge_window_px: int = 5
    min_edge_contrast: float = 0.6
    """A density range above this in the window marks an anti-aliased edge, which is not a half-tone."""
    subject_margin_px: int = 3


@dataclass(frozen=True)
class ShapeMetricConfig:
    raster_size_px: int = 1024
    min_paper_width_fraction: float = 0.8 / 200
    """Relative to the cut's width: 0.8 mm of 200 mm."""
    max_noise_area_px: int = 6
    """A connected component up to this area is image noise, and not a loose piece."""


TONE_CONFIG = ToneMetricConfig()
SHAPE_CONFIG = ShapeMetricConfig()


def compute_half_tone_fraction(image: Image.Image) -> float:
    """Return the fraction of the foreground that has an intermediate density and is not on an edge."""
    density = _compute_color_density(image, TONE_CONFIG.raster_size_px)
    kernel = np.ones((TONE_CONFIG.edge_window_px, TONE_CONFIG.edge_window_px), np.uint8)
    morphological_gradient = cv2.dilate(density, kernel) - cv2.erode(density, kernel)
    is_edge = morphological_gradient > TONE_CONFIG.min_edge_contrast
    is_foreground = density > TONE_CONFIG.density_tolerance
    is_half_tone = is_foreground & (density < 1 - TONE_CONFIG.density_tolerance) & ~is_edge
    return float(is_half_tone.sum() / max(1, int(is_foreground.sum())))


def compute_background_residue(image: Image.Image, subject_mask: np.ndarray) -> float:
    """Return the colored fraction of the area outside `subject_mask`, or NaN if there is no such area.

    `subject_mask` is boolean and spans the image, at any resolution.
    """
    density = _compute_color_density(image, TONE_CONFIG.raster_size_px)
    height, width = density.shape
    is_background = ~dilate_mask(resize_array(subject_mask, (width, height)) > 0.5, TONE_CONFIG.subject_margin_px)
    if not is_background.any():
        return np.nan
    return float((density[is_background] > TONE_CONFIG.density_tolerance).mean())


def compute_shape_metrics(image: Image.Image) -> dict[str, float]:
    """Compute the `SHAPE_METRICS`, which are NaN for a blank image.

    Returns:
        loose_pieces: The number of connected components other than the first.
        thin_paper: The fraction of the paper that a morphological opening by the minimum width removes.
        symmetry_error: 1 minus the IoU of the paper with its horizontal mirror image.
    """
    paper = _compute_color_density(image, SHAPE_CONFIG.raster_size_px) > 0.5
    if not paper.any():
        return dict.fromkeys(SHAPE_METRICS, np.nan)
    left, top, right, bottom = compute_bounding_box(paper)
    paper = paper[top:bottom, left:right]
    radius = SHAPE_CONFIG.min_paper_width_fraction * paper.shape[1] / 2
    opened = dilate_mask(compute_distance_transform(paper) > radius, radius + 1)
    component_areas = label_components(paper, connectivity=8)[1]
    piece_count = int((component_areas > SHAPE_CONFIG.max_noise_area_px).sum())
    mirrored = np.fliplr(paper)
    return {
        "loose_pieces": float(max(0, piece_count - 1)),
        "thin_paper": float((paper & ~opened).sum() / paper.sum()),
        "symmetry_error": float(1 - (paper & mirrored).sum() / (paper | mirrored).sum()),
    }


def _compute_color_density(image: Image.Image, max_size: int) -> np.ndarray:
    """Scale `image` to `max_size` px, and map it to [0, 1]: 0 for white, and 1 for the paper's typical darkness."""
    resized = image.convert("RGB").resize(scale_size_to_fit(image.size, max_size), Image.Resampling.BILINEAR)
    darkness = 1 - np.asarray(resized).min(axis=2) / np.float32(255)
    foreground = darkness[darkness > TONE_CONFIG.density_tolerance]
    paper_darkness = np.quantile(foreground, TONE_CONFIG.paper_darkness_quantile) if foreground.size else 1
    return (darkness / max(paper_darkness, TONE_CONFIG.min_paper_darkness)).clip(0, 1)
