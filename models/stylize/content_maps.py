"""The content representation of a pattern: class probabilities, and a scalar tone map without texture.

Colors become tones by projection on a PCA-adjusted luma axis, and normalization by two-means clustering.
"""

from dataclasses import dataclass, replace
from enum import IntEnum
from typing import Self

import cv2
import numpy as np

from models.segment.label_schemes import MOTIF, STRUCTURE

CONTOUR_CHANNEL = STRUCTURE.channels.start + STRUCTURE.classes.index("contour")
MOTIF_CHANNELS = slice(1, MOTIF.channels.stop)
"""The motif classes without the background, which is channel 0."""
LUMA_WEIGHTS = np.array([0.3, 0.59, 0.11], np.float32)
TONE_RANGE = (-0.5, 1.5)
"""Tones are clipped to this range. 0 and 1 are a pattern's typical dark and light."""


@dataclass(frozen=True)
class ToneConfig:
    principal_axis_weight: float = 0.6
    """Relative to `LUMA_WEIGHTS`. It preserves a design of equal luma, such as red on green."""
    clustering_iterations: int = 6
    dark_quantile: float = 0.35
    light_quantile: float = 0.7
    """Of the dark and the light cluster. Thin lines are mostly edge pixels, which bias a cluster's median."""
    min_contrast_levels: float = 12
    """In 8-bit levels. Lower contrast is noise, and is not stretched into a design."""
    fallback_contrast_levels: float = 128
    bilateral_diameter_px: int = 5
    bilateral_sigma_tone: float = 0.22
    bilateral_sigma_px: float = 2
    overshoot_gain: float = 0.5
    """For tones outside [0, 1]."""
    s_curve_gain: float = 0.35
    min_background_fraction: float = 0.12
    """With less segmented background, the background tone is estimated from all pixels."""
    overall_light_fraction_range: tuple[float, float] = (0.25, 0.75)
    """In that estimate, these fractions of light pixels count as a wholly dark and a wholly light background."""
    max_light_fraction_of_dark_background: float = 0.2
    min_light_fraction_of_light_background: float = 0.8


CONFIG = ToneConfig()


class BackgroundTone(IntEnum):
    DARK = -1
    UNDEFINED = 0
    """An all-over pattern or a painting."""
    LIGHT = 1


@dataclass(frozen=True)
class ToneMapping:
    """An affine map from RGB to tone: the projections `dark` and `light` on `axis` become 0 and 1."""

    axis: np.ndarray
    dark: float
    light: float

    @classmethod
    def fit_to_pixels(cls, pixels: np.ndarray) -> Self:
        """Fit the map to uint8 `pixels` of shape (height, width, 3)."""
        colors = cv2.medianBlur(pixels, 3)[::3, ::3].reshape(-1, 3).astype(np.float32)
        principal_axis = np.linalg.eigh(np.cov(colors.T, bias=True)).eigenvectors[:, -1]
        axis = LUMA_WEIGHTS + CONFIG.principal_axis_weight * principal_axis * np.sign(principal_axis @ LUMA_WEIGHTS)
        axis = (axis / np.abs(axis).sum()).astype(np.float32)
        values = colors @ axis
        threshold = _compute_two_means_threshold(values)
        dark_values, light_values = _split_values(values, threshold)
        dark = float(np.quantile(dark_values, CONFIG.dark_quantile)) if dark_values.size else threshold
        light = float(np.quantile(light_values, CONFIG.light_quantile)) if light_values.size else threshold
        if light - dark < CONFIG.min_contrast_levels:
            if threshold > 127:
                dark = light - CONFIG.fallback_contrast_levels
            else:
                light = dark + CONFIG.fallback_contrast_levels
        return cls(axis, dark, light)

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        """Map 8-bit RGB `pixels` to float32 tones in `TONE_RANGE`, of shape (height, width)."""
        coefficients = np.concatenate((self.axis, [-self.dark]), dtype=np.float64) / (self.light - self.dark)
        return cv2.transform(pixels.astype(np.float32), coefficients[None]).clip(*TONE_RANGE)


@dataclass(frozen=True)
class ContentMaps:
    probabilities: np.ndarray
    """Of the motif classes and then the structure classes, of shape (height, width, 7)."""
    tone: np.ndarray
    """Shape (height, width), in `TONE_RANGE`."""
    is_from_labels: bool = False
    """Whether the tones are synthesized from a label map."""
    fill_mask: np.ndarray | None = None
    """Weights in [0, 1] of the motif interiors that are filled with the reference's ornament."""

    @classmethod
    def create_from_pixels(cls, pixels: np.ndarray, probabilities: np.ndarray, tone_mapping: ToneMapping) -> Self:
        """Create the maps at the size of `pixels`. `probabilities` may have any size."""
        height, width = pixels.shape[:2]
        return cls(cv2.resize(probabilities, (width, height)), remove_texture(tone_mapping(pixels)))

    @property
    def foreground_probability(self) -> np.ndarray:
        return 1 - self.probabilities[..., 0]

    @property
    def background_tone(self) -> BackgroundTone:
        if self.is_from_labels:
            return BackgroundTone.DARK
        is_light = self.tone[::2, ::2] > 0.5
        is_background = self.probabilities[::2, ::2, 0] > 0.5
        if is_background.mean() > CONFIG.min_background_fraction:
            light_fraction = is_light[is_background].mean()
        else:
            light_fraction = np.interp(is_light.mean(), CONFIG.overall_light_fraction_range, (0, 1))
        if light_fraction > CONFIG.min_light_fraction_of_light_background:
            return BackgroundTone.LIGHT
        if light_fraction < CONFIG.max_light_fraction_of_dark_background:
            return BackgroundTone.DARK
        return BackgroundTone.UNDEFINED

    def is_reverse_of(self, reference: ContentMaps) -> bool:
        """Return whether the tones must be inverted for the background to match that of `reference`."""
        if self.fill_mask is not None:
            return reference.background_tone != BackgroundTone.DARK
        return self.background_tone * reference.background_tone < 0

    def invert_tones(self) -> Self:
        return replace(self, tone=1 - self.tone)


def remove_texture(tone: np.ndarray) -> np.ndarray:
    """Remove the texture of the pattern's own material from a tone map, with a bilateral filter and an S-curve."""
    return compress_tones(
        cv2.bilateralFilter(tone, CONFIG.bilateral_diameter_px, CONFIG.bilateral_sigma_tone, CONFIG.bilateral_sigma_px)
    )


def compress_tones(tone: np.ndarray) -> np.ndarray:
    """Apply an S-curve that moves all tones toward 0 and 1."""
    clipped = tone.clip(0, 1)
    overshoot = CONFIG.overshoot_gain * (tone - clipped)
    return clipped + overshoot + CONFIG.s_curve_gain * clipped * (1 - clipped) * (2 * clipped - 1)


def _compute_two_means_threshold(values: np.ndarray) -> float:
    """Return the threshold between two clusters of `values`, by Ridler and Calvard's iteration (isodata)."""
    threshold = (values.min() + values.max() + 2 * values.mean()) / 4
    for _ in range(CONFIG.clustering_iterations):
        clusters = _split_values(values, threshold)
        dark_mean, light_mean = (float(cluster.mean()) if cluster.size else threshold for cluster in clusters)
        threshold = (dark_mean + light_mean) / 2
    return threshold


def _split_values(values: np.ndarray, threshold: float) -> tuple[np.ndarray, np.ndarray]:
    return values[values <= threshold], values[values > threshold]
