"""Renderers of content maps in a style: the palette alone, patch synthesis, or that followed by the generator."""

from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_array, convert_to_batch
from models.stylize.content_maps import ContentMaps
from models.stylize.edge_constraints import (
    EdgeConstraint,
    compute_local_contrast,
    convert_to_gray,
    limit_texture_amplitude,
)
from models.stylize.gram_refinement import GramRefiner
from models.stylize.network import SIZE_MULTIPLE, StylizeNetwork, build_generator_input
from models.stylize.patch_synthesis import PatchComposite, synthesize_from_patches
from models.stylize.texture_style import TextureStyle, apply_palette

type Renderer = Callable[[ContentMaps, TextureStyle, np.random.Generator, bool], np.ndarray]
"""Returns float32 RGB in about [0, 1], of shape (height, width, 3). The last argument requests a periodic image."""

WRAP_PADDING_PX = 2 * SIZE_MULTIPLE
"""About the radius of the generator's receptive field."""
GENERATOR_BLEND_CONTRAST = 0.004
"""The patch composite's local RMS at which the generator's output has a weight of 0.5."""


def create_generator_renderer(network: StylizeNetwork) -> Renderer:
    """Create the full renderer: patch synthesis, then `network`, then Gram refinement unless the input is labels."""
    network = prepare_for_inference(network)
    refiner = GramRefiner()

    def render_with_generator(
        content: ContentMaps, style: TextureStyle, rng: np.random.Generator, wrap: bool
    ) -> np.ndarray:
        composite = synthesize_from_patches(content, style, rng, wrap)
        if wrap:
            composite = PatchComposite._make(map(add_wrap_padding, composite))
            content = replace(content, probabilities=add_wrap_padding(content.probabilities))
        inputs = build_generator_input(content, composite)
        with enter_inference_mode():
            output = network(convert_to_batch(inputs, SIZE_MULTIPLE), convert_to_batch(style.pixels, SIZE_MULTIPLE))
            colors = (convert_to_array(output, inputs) + 1) / 2
        if not content.is_from_labels:
            colors = _restore_uniform_areas(colors, composite.compose_colors())
            colors = limit_texture_amplitude(colors, composite.flat_colors, content).clip(0, 1)
            colors = refiner(colors, style, EdgeConstraint(composite.flat_colors, content))
        return remove_wrap_padding(colors) if wrap else colors

    return render_with_generator


def render_with_patches(content: ContentMaps, style: TextureStyle, rng: np.random.Generator, wrap: bool) -> np.ndarray:
    return synthesize_from_patches(content, style, rng, wrap).compose_colors()


def render_with_palette(content: ContentMaps, style: TextureStyle, rng: np.random.Generator, wrap: bool) -> np.ndarray:
    return apply_palette(content.tone, style.palette)


def add_wrap_padding(array: np.ndarray) -> np.ndarray:
    """Continue `array` periodically by `WRAP_PADDING_PX` on each side."""
    padding = WRAP_PADDING_PX
    return cv2.copyMakeBorder(array, padding, padding, padding, padding, cv2.BORDER_WRAP)


def remove_wrap_padding(array: np.ndarray) -> np.ndarray:
    return array[WRAP_PADDING_PX:-WRAP_PADDING_PX, WRAP_PADDING_PX:-WRAP_PADDING_PX]


def _restore_uniform_areas(generated_colors: np.ndarray, patch_colors: np.ndarray) -> np.ndarray:
    """Keep `patch_colors` where they are uniform, since the generator would tint a clean background."""
    weight = compute_local_contrast(convert_to_gray(patch_colors), GENERATOR_BLEND_CONTRAST)[..., None]
    return patch_colors + weight * (generated_colors - patch_colors)
