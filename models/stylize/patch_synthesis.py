"""Patch-based texture transfer: the content's tones in the reference's palette, plus the texture of matched patches."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from models.imaging.filters import apply_gaussian_blur
from models.stylize.content_maps import ContentMaps
from models.stylize.edge_constraints import compute_sobel_gradient
from models.stylize.patch_match import CELL_SIZE_PX, iter_patch_sources, match_patches
from models.stylize.texture_style import (
    TextureStyle,
    apply_palette,
    describe_content,
    describe_fill_regions,
    measure_edge_sharpness,
)

SHAPE_RESIDUAL_WEIGHT = 0.4
"""The fraction by which an edge moves toward that of its patch. The trained generator predicts an offset from it."""


@dataclass(frozen=True)
class PatchSynthesisConfig:
    texture_block_size_cells: int = 7
    texture_coherence_weight: float = 0.3
    fill_block_size_cells: int = 12
    fill_coherence_weight: float = 1.5
    sharpness_ratio_range: tuple[float, float] = (0.9, 2.2)
    """Limits the ratio of the reference's edge sharpness to the content's."""
    unsharp_gain: float = 1.5
    unsharp_sigma_px: float = 1.6
    sharpened_tone_range: tuple[float, float] = (-0.15, 1.15)
    vote_error_floor: float = 0.15
    """Is added to a patch's squared tone error, by which its weight is divided."""
    max_texture_slope: float = 0.03
    """In color differences per pixel, after a blur of `slope_sigma_px`."""
    slope_sigma_px: float = 2
    slope_window_px: int = 7
    coarse_texture_sigma_px: float = 1.3


CONFIG = PatchSynthesisConfig()


class PatchComposite(NamedTuple):
    """The layers of a synthesized image. All but `tone` have shape (height, width, 3), for colors in [0, 1]."""

    tone: np.ndarray
    flat_colors: np.ndarray
    """`tone`, mapped through the palette."""
    texture: np.ndarray
    shape_residual: np.ndarray
    """The palette colors of the patches' own tones, minus `flat_colors`."""

    def compose_colors(self) -> np.ndarray:
        return self.flat_colors + self.texture + SHAPE_RESIDUAL_WEIGHT * self.shape_residual


def synthesize_from_patches(
    content: ContentMaps, style: TextureStyle, rng: np.random.Generator, wrap: bool = False
) -> PatchComposite:
    """Transfer the texture of `style` to `content`, which is periodic if `wrap` is set."""
    tone = _match_edge_sharpness(content.tone, style)
    matches = match_patches(
        describe_content(content, CELL_SIZE_PX, wrap),
        style.patch_descriptors,
        block_size_cells=CONFIG.texture_block_size_cells,
        coherence_weight=CONFIG.texture_coherence_weight,
        rng=rng,
    )
    patch_tone, texture = _blend_patches(matches, style, tone, rng)
    flat_colors = apply_palette(tone, style.palette)
    shape_residual = apply_palette(patch_tone, style.palette) - flat_colors
    # Texture that is both coarse and steep would look like a contour of the design.
    gain = _compute_slope_limit_gain(texture + SHAPE_RESIDUAL_WEIGHT * shape_residual)[..., None]
    texture = texture - (1 - gain) * apply_gaussian_blur(texture, CONFIG.coarse_texture_sigma_px)
    composite = PatchComposite(tone, flat_colors, texture, gain * shape_residual)
    if content.fill_mask is None:
        return composite
    return _fill_motifs(composite, content, content.fill_mask, style, rng)


def _fill_motifs(
    composite: PatchComposite,
    content: ContentMaps,
    fill_mask: np.ndarray,
    style: TextureStyle,
    rng: np.random.Generator,
) -> PatchComposite:
    """Replace the tone and texture under `fill_mask` with ornament from the reference."""
    matches = match_patches(
        describe_fill_regions(content, CELL_SIZE_PX),
        style.fill_descriptors,
        block_size_cells=CONFIG.fill_block_size_cells,
        coherence_weight=CONFIG.fill_coherence_weight,
        rng=rng,
    )
    fill_tone, fill_texture = _blend_patches(matches, style, composite.tone, rng)
    tone = composite.tone + fill_mask * (fill_tone - composite.tone)
    return PatchComposite(
        tone=tone,
        flat_colors=apply_palette(tone, style.palette),
        texture=composite.texture + fill_mask[..., None] * (fill_texture - composite.texture),
        shape_residual=(1 - fill_mask[..., None]) * composite.shape_residual,
    )


def _match_edge_sharpness(tone: np.ndarray, style: TextureStyle) -> np.ndarray:
    """Apply an unsharp mask that brings the edges of `tone` toward the sharpness of the reference's."""
    ratio = np.clip(style.edge_sharpness / measure_edge_sharpness(tone), *CONFIG.sharpness_ratio_range)
    amount = np.float32(CONFIG.unsharp_gain * (ratio - 1))
    clipped = tone.clip(0, 1)
    sharpened = clipped + amount * (clipped - apply_gaussian_blur(clipped, CONFIG.unsharp_sigma_px))
    return tone - clipped + sharpened.clip(*CONFIG.sharpened_tone_range)


def _blend_patches(
    matches: np.ndarray, style: TextureStyle, tone: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the tone and the texture of the overlapping patches, by a vote that is weighted by their fit to `tone`."""
    height, width = tone.shape
    fine_sum = np.zeros((height, width, 4), np.float32)
    fine_weight_sum = np.zeros_like(tone)
    coarse_sum = np.zeros((height, width, 3), np.float32)
    coarse_weight_sum = np.zeros_like(tone)
    for source_positions, bilinear_weight in iter_patch_sources(matches, (width, height), rng):
        fine, coarse = (
            cv2.remap(layer, source_positions, None, cv2.INTER_NEAREST, borderMode=cv2.BORDER_REFLECT)
            for layer in style.texture_layers
        )
        tone_error = cv2.blur(np.square(fine[..., 0] - tone), (3, 3))
        coarse_weight = (bilinear_weight + 1e-3) / (CONFIG.vote_error_floor + tone_error)
        coarse_sum += coarse * coarse_weight[..., None]
        coarse_weight_sum += coarse_weight
        # An average would blur the fine texture. With the fourth power, the best patch gives nearly all of it.
        fine_weight = np.square(np.square(coarse_weight))
        fine_sum += fine * fine_weight[..., None]
        fine_weight_sum += fine_weight
    fine_mean = fine_sum / fine_weight_sum[..., None]
    return np.ascontiguousarray(fine_mean[..., 0]), fine_mean[..., 1:] + coarse_sum / coarse_weight_sum[..., None]


def _compute_slope_limit_gain(texture: np.ndarray) -> np.ndarray:
    """Return the smooth gain in [0, 1] that limits the slope of `texture` to `max_texture_slope`."""
    gradient_x, gradient_y = compute_sobel_gradient(apply_gaussian_blur(texture, CONFIG.slope_sigma_px))
    slope = np.sqrt(cv2.transform(gradient_x**2 + gradient_y**2, np.full((1, 3), 1 / 3)))
    peak_slope = cv2.dilate(slope, np.ones((CONFIG.slope_window_px, CONFIG.slope_window_px), np.uint8))
    return apply_gaussian_blur(np.minimum(1, CONFIG.max_texture_slope / (peak_slope + 1e-6)), CONFIG.slope_sigma_px)
