"""Seeded synthetic damage: free-form inpainting masks, and the appearance of missing or stained cloth."""

from dataclasses import dataclass
from enum import StrEnum, auto

import cv2
import numpy as np
from PIL import Image

from models.imaging.filters import apply_gaussian_blur
from models.imaging.resampling import resize_array
from models.pictures import Picture

DAMAGE_REFERENCE_SIZE = 256
"""The side length, in pixels, of the image to which the shape sizes of `SyntheticDamageConfig` apply."""


class DamageShape(StrEnum):
    HOLE = auto()
    """An ellipse."""
    PATCH = auto()
    """A rectangle."""
    TEAR = auto()
    """A wide random walk."""
    CRACK = auto()
    """A narrow random walk."""
    STAIN = auto()
    """An ellipse with a wavy outline."""


@dataclass(frozen=True)
class SyntheticDamageConfig:
    """The distribution of the damage. Each range is sampled uniformly, and lengths scale with the image's size."""

    area_fraction_range: tuple[float, float] = (0.04, 0.28)
    shape_probabilities: tuple[float, ...] = (0.2, 0.25, 0.25, 0.15, 0.15)
    """In the order of `DamageShape`."""
    min_radius_px: float = 8
    base_max_radius_px: float = 18
    max_radius_px_per_area_fraction: float = 130
    """The maximum radius grows at this rate with the mask's area fraction, up to `radius_saturation_fraction`."""
    radius_saturation_fraction: float = 0.17
    segment_count_range: tuple[int, int] = (3, 9)
    """Of a random walk. The upper bound is exclusive."""
    segment_length_range_px: tuple[float, float] = (10, 35)
    turn_sigma_radians: float = 0.6
    tear_width_range_px: tuple[float, float] = (7, 18)
    crack_width_range_px: tuple[float, float] = (2, 6)
    stain_amplitude_sigma: float = 0.3
    """The amplitude of the outline's harmonic k, relative to the radius, has this standard deviation divided by k."""

    missing_cloth_probability: float = 0.5
    """Otherwise the damage is rendered as a stain."""
    backing_color: tuple[int, int, int] = (222, 210, 186)
    stain_color: tuple[int, int, int] = (92, 62, 30)
    stain_transmittance: float = 0.25
    brightness_noise_sigma: float = 0.06

    simulated_area_fraction: float = 0.1
    max_simulated_size_px: int = 1280
    """`simulate_damage` changes only a central crop of at most this width and height."""


DAMAGE_CONFIG = SyntheticDamageConfig()


def generate_damage_mask(
    size: tuple[int, int], rng: np.random.Generator, area_fraction: float | None = None
) -> np.ndarray:
    """Return a boolean (height, width) mask of random shapes.

    Args:
        size: (width, height).
        area_fraction: Shapes are added until they cover this fraction of the mask. It is random by default.
    """
    config = DAMAGE_CONFIG
    width, height = size
    area_fraction = area_fraction or rng.uniform(*config.area_fraction_range)
    scale = np.sqrt(width * height) / DAMAGE_REFERENCE_SIZE
    radius_growth = config.max_radius_px_per_area_fraction * min(area_fraction, config.radius_saturation_fraction)
    shapes = list(DamageShape)
    mask = np.zeros((height, width), np.uint8)
    while mask.mean() < area_fraction:
        shape = shapes[rng.choice(len(shapes), p=config.shape_probabilities)]
        center = rng.uniform(0, size)
        # Sampled for every shape: the seeded masks of the benchmarks depend on the order of the draws.
        radii = rng.uniform(config.min_radius_px, config.base_max_radius_px + radius_growth, 2) * scale
        if shape is DamageShape.TEAR:
            _draw_random_walk(mask, center, config.tear_width_range_px, scale, rng)
        elif shape is DamageShape.CRACK:
            _draw_random_walk(mask, center, config.crack_width_range_px, scale, rng)
        else:
            cv2.fillPoly(mask, [(center + _sample_unit_outline(shape, rng) * radii).astype(np.int32)], (1,))
    return mask > 0


def apply_damage(pixels: np.ndarray, mask: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a copy of the uint8 RGB `pixels` that shows a backing cloth or a stain inside the boolean `mask`."""
    config = DAMAGE_CONFIG
    height, width = mask.shape
    brightness = resize_array(rng.normal(1, config.brightness_noise_sigma, (12, 12)), (width, height))[..., None]
    if rng.random() < config.missing_cloth_probability:
        interior = apply_gaussian_blur(mask, max(width, height) / 150)[..., None]
        edge_shadow = 0.35 + 0.65 * interior
        damaged = np.array(config.backing_color, np.float32) * brightness * edge_shadow
    else:
        damaged = config.stain_transmittance * pixels + np.array(config.stain_color, np.float32) * brightness
    return np.where(mask[..., None], damaged.clip(0, 255).astype(np.uint8), pixels)


def simulate_damage(picture: Picture, rng: np.random.Generator) -> tuple[Picture, Picture]:
    """Return a damaged RGB copy of `picture`, and its mask, which is white where damaged."""
    width, height = picture.view.size
    crop_width = min(width, DAMAGE_CONFIG.max_simulated_size_px)
    crop_height = min(height, DAMAGE_CONFIG.max_simulated_size_px)
    left = (width - crop_width) // 2
    top = (height - crop_height) // 2
    crop = np.s_[top : top + crop_height, left : left + crop_width]

    mask = np.zeros((height, width), bool)
    mask[crop] = generate_damage_mask((crop_width, crop_height), rng, DAMAGE_CONFIG.simulated_area_fraction)
    pixels = np.array(picture.rgb)
    pixels[crop] = apply_damage(pixels[crop], mask[crop], rng)
    return Picture(picture.name, Image.fromarray(pixels)), Picture("the mask", Image.fromarray(mask).convert("RGB"))


def _draw_random_walk(
    mask: np.ndarray, start: np.ndarray, width_range_px: tuple[float, float], scale: float, rng: np.random.Generator
) -> None:
    initial_angle = rng.uniform(0, 2 * np.pi)
    segment_count = rng.integers(*DAMAGE_CONFIG.segment_count_range)
    angles = initial_angle + rng.normal(0, DAMAGE_CONFIG.turn_sigma_radians, segment_count).cumsum()
    lengths = rng.uniform(*DAMAGE_CONFIG.segment_length_range_px, (len(angles), 1))
    segments = np.c_[np.cos(angles), np.sin(angles)] * lengths * scale
    thickness = max(1, round(rng.uniform(*width_range_px) * scale))
    cv2.polylines(mask, [(start + segments.cumsum(0)).astype(np.int32)], False, (1,), thickness)


def _sample_unit_outline(shape: DamageShape, rng: np.random.Generator) -> np.ndarray:
    """Return the (vertices, 2) polygon of a patch, hole or stain of radius 1."""
    if shape is DamageShape.PATCH:
        return np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    angles = np.linspace(0, 2 * np.pi, 48, endpoint=False)
    outline = np.c_[np.cos(angles), np.sin(angles)]
    if shape is DamageShape.STAIN:
        harmonics = []
        for frequency in range(2, 9):
            amplitude = rng.normal(0, DAMAGE_CONFIG.stain_amplitude_sigma / frequency)
            phase = rng.uniform(0, 7)
            harmonics.append(amplitude * np.sin(frequency * angles + phase))
        outline *= 1 + np.sum(harmonics, axis=0)[:, None]
    return outline
