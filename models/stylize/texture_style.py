"""Decomposition of a style reference into a palette (a gradient map), residual texture layers and patch descriptors."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from models.imaging.filters import apply_gaussian_blur
from models.stylize.content_maps import (
    CONTOUR_CHANNEL,
    LUMA_WEIGHTS,
    MOTIF_CHANNELS,
    TONE_RANGE,
    ContentMaps,
    ToneMapping,
)
from models.stylize.patch_match import PATCH_STRIDE_PX, compute_patch_descriptors

PALETTE_SIZE = 256
"""The entries span `TONE_RANGE`, and are indexed by uint8."""


@dataclass(frozen=True)
class DecompositionConfig:
    shape_median_size_px: int = 5
    """Detail that a median filter of this size removes is texture, and not design."""
    coarse_texture_sigma_px: float = 2.5
    palette_kernel_width_entries: float = 9
    palette_tail_width_entries: float = 4
    """A faint exponential tail extends the kernel to the entries that no pixel is near."""
    min_contrast: float = 0.36
    """The luma difference between the palette's dark and light. With less, a design would be illegible."""
    contrast_per_texture_std: float = 1.2
    """Strong texture raises `min_contrast`, up to `max_required_contrast`."""
    max_required_contrast: float = 0.58
    contrast_pivot_exponent: float = 1.5
    exposure_offset: float = 0.1
    """Lets an exposure gain lighten black."""


@dataclass(frozen=True)
class DescriptorConfig:
    tone_sigma_px: float = 1.3
    context_window_px: int = 21
    detail_window_px: int = 9
    context_mean_weight: float = 2
    context_std_weight: float = 3
    background_weight: float = 0.5
    motif_class_weight: float = 0.2
    fill_background_weight: float = 2
    fill_motif_class_weight: float = 0.4
    fill_density_weight: float = 4
    density_sigma_px: float = 6
    density_smoothing_sigma_px: float = 4
    max_contour_density: float = 0.4


DECOMPOSITION = DecompositionConfig()
DESCRIPTORS = DescriptorConfig()


class TextureLayers(NamedTuple):
    """The residual of a reference after its palette, in two frequency bands."""

    fine: np.ndarray
    """Shape (height, width, 4): the tone of the shapes, then the high-pass RGB residual."""
    coarse: np.ndarray
    """Shape (height, width, 3): the low-pass RGB residual, such as dye stains."""


@dataclass(frozen=True)
class TextureStyle:
    pixels: np.ndarray
    """Shape (height, width, 3), uint8."""
    probabilities: np.ndarray
    """Of the classes of `ContentMaps`, at any size."""

    @cached_property
    def content(self) -> ContentMaps:
        return ContentMaps.create_from_pixels(self.pixels, self.probabilities, self._tone_mapping)

    @cached_property
    def palette(self) -> np.ndarray:
        """The RGB color in [0, 1] of each tone, of shape (PALETTE_SIZE, 3), with enough contrast for a design."""
        config = DECOMPOSITION
        palette = self._measured_palette
        dark, light = _get_dark_and_light_colors(palette) @ LUMA_WEIGHTS
        texture_std = float((self.texture_layers.fine[::2, ::2, 1:] @ LUMA_WEIGHTS).std())
        required_contrast = config.min_contrast + config.contrast_per_texture_std * texture_std
        missing_contrast = max(0, min(required_contrast, config.max_required_contrast) - (light - dark))
        # The contrast is added as an exposure change, mostly at the end of the range that has headroom.
        tones = np.linspace(*TONE_RANGE, PALETTE_SIZE, dtype=np.float32)
        pivot_tone = np.clip((dark + light) / 2, 0, 1) ** config.contrast_pivot_exponent
        luma = palette @ LUMA_WEIGHTS
        target_luma = luma + missing_contrast * (tones.clip(0, 1) - pivot_tone)
        gain = ((target_luma + config.exposure_offset) / (luma + config.exposure_offset))[:, None]
        return ((palette + config.exposure_offset) * gain - config.exposure_offset).clip(0, 1).astype(np.float32)

    @property
    def color_span(self) -> np.ndarray:
        """The RGB difference between the palette's colors at tones 1 and 0."""
        dark, light = _get_dark_and_light_colors(self.palette)
        return light - dark

    @cached_property
    def texture_layers(self) -> TextureLayers:
        residual = self.pixels / np.float32(255) - apply_palette(self._shape_tone, self._measured_palette)
        coarse = apply_gaussian_blur(residual, DECOMPOSITION.coarse_texture_sigma_px)
        return TextureLayers(fine=np.dstack([self._shape_tone, residual - coarse]), coarse=coarse)

    @cached_property
    def edge_sharpness(self) -> float:
        return measure_edge_sharpness(self._tone_mapping(self.pixels))

    @cached_property
    def patch_descriptors(self) -> np.ndarray:
        return describe_content(self.content, PATCH_STRIDE_PX)

    @cached_property
    def fill_descriptors(self) -> np.ndarray:
        return describe_fill_regions(self.content, PATCH_STRIDE_PX)

    @cached_property
    def _tone_mapping(self) -> ToneMapping:
        return ToneMapping.fit_to_pixels(self.pixels)

    @cached_property
    def _shape_tone(self) -> np.ndarray:
        return cv2.medianBlur(self._tone_mapping(self.pixels), DECOMPOSITION.shape_median_size_px)

    @cached_property
    def _measured_palette(self) -> np.ndarray:
        """The kernel regression (Nadaraya-Watson) of color on tone."""
        indices = _quantize_tone(self._shape_tone[::2, ::2]).ravel()
        colors = self.pixels[::2, ::2].reshape(-1, 3) / 255
        # Three columns of color sums, and one of pixel counts.
        sums = np.stack([np.bincount(indices, weights, PALETTE_SIZE) for weights in (*colors.T, None)], axis=1)
        distances = np.abs(np.arange(PALETTE_SIZE) - np.arange(PALETTE_SIZE)[:, None])
        kernel = np.exp(-((distances / DECOMPOSITION.palette_kernel_width_entries) ** 2))
        kernel += 1e-6 * np.exp(-distances / DECOMPOSITION.palette_tail_width_entries)
        smoothed = kernel @ sums
        return (smoothed[:, :3] / smoothed[:, 3:]).astype(np.float32)


def apply_palette(tone: np.ndarray, palette: np.ndarray) -> np.ndarray:
    """Map a (height, width) tone map to (height, width, 3) colors."""
    return palette.take(_quantize_tone(tone), axis=0)


def describe_content(content: ContentMaps, stride_px: int, wrap: bool = False) -> np.ndarray:
    """Return the descriptors for texture matching: a patch's tones, their local statistics, and its classes."""
    config = DESCRIPTORS
    tone = apply_gaussian_blur(content.tone, config.tone_sigma_px)
    # Without the wider context, a uniform area would match the fringes of the reference's shapes.
    window = (config.context_window_px, config.context_window_px)
    detail = tone - cv2.blur(tone, (config.detail_window_px, config.detail_window_px))
    local_mean = cv2.blur(tone, window)
    local_std = np.sqrt(cv2.blur(np.square(detail), window).clip(0))
    probabilities = content.probabilities[::stride_px, ::stride_px]
    context = [
        config.context_mean_weight * local_mean[::stride_px, ::stride_px],
        config.context_std_weight * local_std[::stride_px, ::stride_px],
        config.background_weight * probabilities[..., 0],
        config.motif_class_weight * probabilities[..., MOTIF_CHANNELS],
    ]
    return compute_patch_descriptors(tone, np.dstack(context), stride_px, wrap)


def describe_fill_regions(content: ContentMaps, stride_px: int) -> np.ndarray:
    """Return the descriptors for choosing the ornament of an empty motif: its class, and the density of contours."""
    config = DESCRIPTORS
    probabilities = content.probabilities[::stride_px, ::stride_px]
    density = apply_gaussian_blur(probabilities[..., CONTOUR_CHANNEL], config.density_sigma_px / stride_px)
    density = np.minimum(density, config.max_contour_density)
    density = apply_gaussian_blur(density, config.density_smoothing_sigma_px / stride_px)
    return np.dstack(
        [
            config.fill_background_weight * probabilities[..., 0],
            config.fill_density_weight * density,
            config.fill_motif_class_weight * probabilities[..., MOTIF_CHANNELS],
        ]
    )


def measure_edge_sharpness(tone: np.ndarray) -> float:
    """Return the energy-weighted mean of the gradient magnitude, which does not depend on the number of edges."""
    clipped = tone.clip(0, 1)
    slope = cv2.magnitude(cv2.Sobel(clipped, -1, 1, 0, ksize=1), cv2.Sobel(clipped, -1, 0, 1, ksize=1))[::2, ::2]
    return float(((slope**3).sum() + 0.1) / ((slope**2).sum() + 0.2))


def _get_dark_and_light_colors(palette: np.ndarray) -> np.ndarray:
    return apply_palette(np.array([[0, 1]], np.float32), palette)[0]


def _quantize_tone(tone: np.ndarray) -> np.ndarray:
    """Return the uint8 palette index of each tone."""
    min_tone, max_tone = TONE_RANGE
    scale = (PALETTE_SIZE - 1) / (max_tone - min_tone)
    return cv2.convertScaleAbs(np.maximum(tone, min_tone), alpha=scale, beta=-min_tone * scale)
