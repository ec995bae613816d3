"""Pseudo-labels of the structure scheme, from motif masks and Canny edges, since no public labels exist."""

from dataclasses import dataclass

import cv2
import numpy as np

from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import dilate_mask, remove_small_components
from models.segment.label_schemes import IGNORE_INDEX, STRUCTURE

TEXTURE_INDEX = STRUCTURE.classes.index("texture")
CONTOUR_INDEX = STRUCTURE.classes.index("contour")
SOBEL_GAIN = 8
"""The response of Canny's 3 x 3 Sobel kernel to a gradient of one gray level per pixel."""


@dataclass(frozen=True)
class StructureLabelConfig:
    blur_sigma_px: float = 2
    low_threshold_levels_per_px: float = 5
    high_threshold_levels_per_px: float = 10
    min_edge_length_px: int = 25
    contour_radius_px: float = 1.5


STRUCTURE_CONFIG = StructureLabelConfig()
STRUCTURE_RULE_NOTE = (
    f"Structure masks are derived by rule from the motif masks: contour is within {STRUCTURE_CONFIG.contour_radius_px} "
    f"px of a motif's outline, or of a Canny edge inside it (sigma {STRUCTURE_CONFIG.blur_sigma_px} px, thresholds of "
    f"{STRUCTURE_CONFIG.low_threshold_levels_per_px} and {STRUCTURE_CONFIG.high_threshold_levels_per_px} grey levels "
    f"a pixel, {STRUCTURE_CONFIG.min_edge_length_px} px or longer); texture is the rest of a motif."
)
"""Benchmark records store this text."""


def derive_structure_labels(pixels: np.ndarray, motif_classes: np.ndarray) -> np.ndarray:
    """Return uint8 (height, width) structure classes. Ignored pixels stay ignored.

    Args:
        pixels: uint8 (height, width, 3) RGB, at about the network's input resolution.
        motif_classes: uint8 (height, width) indices of the motif scheme.
    """
    config = STRUCTURE_CONFIG
    is_ignored = motif_classes == IGNORE_INDEX
    is_motif = motif_classes > 0
    blurred = apply_gaussian_blur(pixels, config.blur_sigma_px).round().astype(np.uint8)
    low_threshold = SOBEL_GAIN * config.low_threshold_levels_per_px
    high_threshold = SOBEL_GAIN * config.high_threshold_levels_per_px
    edges = cv2.Canny(blurred, low_threshold, high_threshold, L2gradient=True) > 0
    inner_edges = remove_small_components(edges, config.min_edge_length_px, connectivity=8) & is_motif
    eroded = cv2.erode(motif_classes, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3)))
    outline = (motif_classes != eroded) & ~is_ignored
    is_contour = dilate_mask(outline | inner_edges, config.contour_radius_px)
    return np.select([is_ignored, is_contour, is_motif], [IGNORE_INDEX, CONTOUR_INDEX, TEXTURE_INDEX]).astype(np.uint8)
