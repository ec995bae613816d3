"""Adjustments of the paper logits for subjects that are recognized by their shading, such as buildings and objects."""

from dataclasses import dataclass

import numpy as np

from models.cut.category_config import CategoryConfig
from models.cut.feature_maps import FeatureChannels
from models.cut.network.input_features import GeneratorInput
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import dilate_mask, erode_mask, open_mask
from models.imaging.resampling import resize_array


@dataclass(frozen=True)
class ShadingConfig:
    texture_sigma_units: float = 3
    texture_range: tuple[float, float] = (0.04, 0.16)
    generator_weights: tuple[float, float] = (0.15, 1)
    """The generator's weight is interpolated from the local mean of the absolute detail, over `texture_range`."""
    max_generator_logit: float = 3
    max_smooth_generator_weight: float = 0.9
    min_solid_radius_units: float = 15
    solid_logit: float = 3
    """In a category with a lattice, a smooth area that contains a disk of that radius gets this logit as its bias."""

    plinth_opening_radius_units: float = 4
    plinth_slit_width_units: float = 2.5
    plinth_logit: float = 9
    plinth_slit_logit_offset: float = 30


CONFIG = ShadingConfig()


def apply_shading(
    paper_logits: np.ndarray, generator_input: GeneratorInput, category_config: CategoryConfig
) -> np.ndarray:
    """Bias `paper_logits` by the low-frequency tone: dark toward paper, light toward holes. The shape is unchanged.

    The generator's output is attenuated in smooth areas, where it would follow the image's noise.
    """
    texture = apply_gaussian_blur(np.abs(generator_input.detail), CONFIG.texture_sigma_units)
    generator_weight = np.interp(texture, CONFIG.texture_range, CONFIG.generator_weights)
    hole_bias = category_config.shading_weight * generator_input.tone
    if category_config.has_lattice:
        # Otherwise a large smooth area, such as the opening of a cup, would become one hole.
        is_smooth = (generator_weight < CONFIG.max_smooth_generator_weight) & (generator_input.matte > 0)
        radius = CONFIG.min_solid_radius_units
        is_solid = dilate_mask(erode_mask(is_smooth, radius), 2 * radius) & is_smooth
        hole_bias = np.where(is_solid, -CONFIG.solid_logit, hole_bias)
    size = paper_logits.shape[::-1]
    limit = CONFIG.max_generator_logit
    return limit * resize_array(generator_weight, size) * np.tanh(paper_logits / limit) - resize_array(hole_bias, size)


def add_plinth(channels: FeatureChannels, base_mask: np.ndarray) -> FeatureChannels:
    """Make the area that flattens a building's base solid paper, separated from the building by a slit.

    `base_mask` is boolean, at 1 px per design unit. It covers background, whose texture would be clutter.
    """
    radius = CONFIG.plinth_opening_radius_units
    plinth = open_mask(base_mask, radius)
    building = (resize_array(channels.subject_mask, base_mask.shape[::-1]) > 0.5) & ~plinth
    logits = channels.paper_logits
    size = logits.shape[::-1]
    slit = resize_array(plinth & dilate_mask(building, CONFIG.plinth_slit_width_units), size)
    plinth_weight = resize_array(plinth, size).clip(0, 1)
    return channels._replace(
        paper_logits=logits + plinth_weight * (CONFIG.plinth_logit - logits) - CONFIG.plinth_slit_logit_offset * slit,
        detail=channels.detail * ~plinth,
        saliency=channels.saliency * ~plinth,
        color_edges=channels.color_edges * ~plinth,
    )
