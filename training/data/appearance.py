"""Appearance augmentation: renders a two-tone design as cut paper, wax-dye, weaving, ceramic or multicolor cloth."""

import colorsys
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from models.imaging.filters import apply_gaussian_blur
from models.imaging.resampling import resize_array

type Range = tuple[float, float]

MATERIAL_PROBABILITIES = {"paper": 0.3, "wax-dye": 0.2, "woven": 0.12, "ceramic": 0.13, "multicolor": 0.25}
MIN_LINE_CONTRAST = 0.3
"""The smallest channel difference between a multicolor motif's lines and the background."""


@dataclass(frozen=True)
class Appearance:
    """A material, which is a key of `MATERIAL_PROBABILITIES`, and two RGB colors in [0, 1]."""

    material: str
    background_color: np.ndarray
    ink_color: np.ndarray

    @classmethod
    def sample_random(cls, rng: np.random.Generator, material: str | None = None) -> Self:
        """Sample colors that are typical of `material`, or of a random material."""
        material = material or str(rng.choice(list(MATERIAL_PROBABILITIES), p=list(MATERIAL_PROBABILITIES.values())))
        pale = _sample_color(rng, saturation=(0, 0.15), value=(0.8, 1))
        dark = _sample_color(rng, saturation=(0.3, 1), value=(0.1, 0.55))
        indigo = _sample_color(rng, hue=(0.56, 0.67), saturation=(0.45, 0.95), value=(0.2, 0.6))
        if material == "paper":
            red = _sample_color(rng, hue=(0.97, 1.02), saturation=(0.75, 1), value=(0.7, 1))
            off_white = np.full(3, 1 - rng.random() ** 4 / 6)
            return cls(material, off_white, red if rng.random() < 0.6 else np.zeros_like(red))
        if material == "ceramic":
            return cls(material, pale, indigo * 1.3)
        if material == "wax-dye":
            dark = indigo
        else:
            pale = _sample_color(rng, saturation=(0, 0.8), value=(0.75, 1))
        return cls(material, dark, pale) if rng.random() < 0.75 else cls(material, pale, dark)

    def sample_motif_colors(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return a motif's line color and fill color."""
        if self.material == "multicolor":
            line_color = self.ink_color if rng.random() < 0.4 else _sample_color(rng, saturation=(0.2, 1))
            if np.abs(line_color - self.background_color).max() <= MIN_LINE_CONTRAST:
                line_color = self.ink_color
            return line_color, _sample_color(rng, value=(0.2, 1))
        wash_opacity = rng.uniform(0, 0.5)
        has_wash = self.material != "paper" and rng.random() < 0.4
        return self.ink_color, self.blend_ink(wash_opacity if has_wash else 0.0)

    def blend_ink(self, opacity: float | np.ndarray) -> np.ndarray:
        """Interpolate from the background color at `opacity` 0 to the ink color at 1."""
        return self.background_color + opacity * (self.ink_color - self.background_color)

    def apply_material(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Add the material's texture, lighting and blur to a (height, width, 3) design in [0, 1]. Return uint8 RGB."""
        if self.material == "wax-dye":
            design = _add_dye_cracks(design, np.minimum(self.background_color, self.ink_color), rng)
        if self.material == "woven":
            design = _add_weave(design, rng)
        if self.material != "paper":
            design = _add_lighting_and_noise(design, rng)
        blur_sigma_px = rng.uniform(0.3, 0.7 if self.material == "paper" else 1.1)
        return (255 * apply_gaussian_blur(design, blur_sigma_px).clip(0, 1)).astype(np.uint8)


def generate_smooth_noise(size: tuple[int, int], cell_size_px: int, rng: np.random.Generator) -> np.ndarray:
    """Return value noise of `size` (width, height): a standard normal grid, upsampled about `cell_size_px` times."""
    width, height = size
    return resize_array(rng.standard_normal((height // cell_size_px + 2, width // cell_size_px + 2), np.float32), size)


def _sample_color(
    rng: np.random.Generator, hue: Range = (0, 1), saturation: Range = (0, 1), value: Range = (0, 1)
) -> np.ndarray:
    """Sample uniformly in HSV, and return RGB. The hue wraps around at 1."""
    rgb = colorsys.hsv_to_rgb(rng.uniform(*hue) % 1, rng.uniform(*saturation), rng.uniform(*value))
    return np.array(rgb, np.float32)


def _add_dye_cracks(design: np.ndarray, dye_color: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the zero crossings of smooth noise in `dye_color`, over part of the design."""
    size = (design.shape[1], design.shape[0])
    cracks = sum(np.exp(-np.abs(generate_smooth_noise(size, cell_px, rng)) * cell_px * 1.2) for cell_px in (25, 60))
    opacity = rng.uniform(0, 0.8) * cracks * (generate_smooth_noise(size, 50, rng) > -0.3)
    return design + opacity[..., None] * (dye_color - design)


def _add_weave(design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Pixelate the design at a random thread pitch, and shade the threads in a checkerboard."""
    height, width = design.shape[:2]
    pitch_px = int(rng.integers(2, 5))
    downsampled = resize_array(design, (width // pitch_px, height // pitch_px))
    rows, columns = np.indices((height, width)) // pitch_px
    shading = 0.07 * ((rows + columns) % 2) + np.take(rng.normal(0, 0.04, height), rows)
    return cv2.resize(downsampled, (width, height), interpolation=cv2.INTER_NEAREST_EXACT) * (1 - shading)[..., None]


def _add_lighting_and_noise(design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    size = (design.shape[1], design.shape[0])
    illumination = (
        1
        + rng.uniform(0, 0.1) * generate_smooth_noise(size, 150, rng)
        + rng.uniform(0, 0.05) * generate_smooth_noise(size, 8, rng)
    )
    return design * illumination[..., None] + rng.uniform(0, 0.035) * generate_smooth_noise(size, 1, rng)[..., None]
