"""Visualization of a segmentation. Each class has a hatch pattern as well as a color, so it is legible in gray."""

import cv2
import numpy as np
from PIL import Image

from models.pictures import scale_size_to_fit
from models.segment.label_schemes import MOTIF, LabelScheme
from models.segment.result import Segmentation

DISPLAY_SIZE_RANGE_PX = (768, 1200)
"""The bounds of a rendering's longer side."""
HATCH_PERIOD_PX = 14
BACKGROUND_TINT = (235, 235, 235)
BOUNDARY_GRAY_LEVEL = 30
SWATCH_GRAY_LEVEL = 140


def render_overlay(image: Image.Image, segmentation: Segmentation) -> Image.Image:
    """Blend the class colors and hatch patterns over a grayscale copy of `image`, at display size."""
    size = _compute_display_size(image.size)
    classes = np.asarray(segmentation.render_aligned(size))
    if size[0] > image.width:  # The median filter removes the steps of nearest-neighbor upsampling.
        classes = cv2.medianBlur(classes, int(size[0] / image.width) * 2 + 1)
    gray = np.asarray(image.resize(size, Image.Resampling.BICUBIC, reducing_gap=2).convert("L"))
    pixels = _colorize_classes(gray, classes, segmentation.scheme)
    if segmentation.scheme is MOTIF:
        is_boundary = cv2.morphologyEx(classes, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)) > 0
        pixels[is_boundary] = BOUNDARY_GRAY_LEVEL
    return Image.fromarray(pixels)


def render_swatch(scheme: LabelScheme, class_index: int) -> Image.Image:
    """Render a class's color and hatch pattern, for a legend."""
    size = 2 * HATCH_PERIOD_PX + 3
    gray = np.full((size, size), SWATCH_GRAY_LEVEL, np.uint8)
    return Image.fromarray(_colorize_classes(gray, np.full((size, size), class_index), scheme))


def render_confidence(segmentation: Segmentation) -> Image.Image:
    """Render the selected class's probability in the cividis colormap: dark blue at 1, and yellow at 0.5 or less."""
    size = _compute_display_size(segmentation.image.size)
    uncertainty = 255 - cv2.resize(segmentation.confidence, size, interpolation=cv2.INTER_LINEAR)
    bgr = cv2.applyColorMap(cv2.convertScaleAbs(uncertainty, alpha=2), cv2.COLORMAP_CIVIDIS)
    return Image.fromarray(bgr[..., ::-1])


def _compute_display_size(size: tuple[int, int]) -> tuple[int, int]:
    return scale_size_to_fit(size, np.clip(max(size), *DISPLAY_SIZE_RANGE_PX))


def _colorize_classes(gray: np.ndarray, classes: np.ndarray, scheme: LabelScheme) -> np.ndarray:
    """Return uint8 RGB: the (height, width) `gray` image, tinted and hatched by class."""
    tints = np.array([BACKGROUND_TINT, *scheme.colors[1:]], np.uint8).take(classes, axis=0)
    pixels = cv2.addWeighted(tints, 0.64, cv2.cvtColor(gray, cv2.COLOR_GRAY2RGB), 0.36, 0)
    is_hatched = _create_hatch_mask(classes, scheme)
    pixels[is_hatched] = pixels[is_hatched] // 3 + 170
    return pixels


def _create_hatch_mask(classes: np.ndarray, scheme: LabelScheme) -> np.ndarray:
    rows = np.arange(classes.shape[0])[:, None]
    columns = np.arange(classes.shape[1])
    diagonals = (rows + columns) % HATCH_PERIOD_PX < 2
    if scheme is not MOTIF:
        return diagonals & (classes == scheme.classes.index("texture"))
    dots = (rows % HATCH_PERIOD_PX < 3) & (columns % HATCH_PERIOD_PX < 3)
    horizontals = rows % HATCH_PERIOD_PX < 2
    return np.choose(classes, [np.zeros_like(diagonals), diagonals, dots, horizontals])
