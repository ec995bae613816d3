"""Constraints that keep a design legible under its texture: a local amplitude limiter, and gradient-domain bounds.

Colors are float32 in [0, 1], and slopes are gray differences per pixel.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from models.imaging.filters import apply_gaussian_blur
from models.stylize.content_maps import CONTOUR_CHANNEL, LUMA_WEIGHTS, ContentMaps


@dataclass(frozen=True)
class EdgeConstraintConfig:
    max_coarse_texture_rms: float = 0.02
    max_texture_rms: float = 0.075
    """Of the coarse band and of all texture, away from contours. Stronger texture would look like a design."""
    rms_window_sigma_px: float = 5
    coarse_texture_sigma_px: float = 0.8
    coarse_band_sigmas_px: tuple[float, float] = (1, 5)
    edge_band_sigmas_px: tuple[float, float] = (0.6, 1.8)
    gradient_sigma_px: float = 2
    min_contour_slope: float = 0.05
    faint_contour_slope: float = 0.012
    """Where the design's own slope is lower, `min_contour_slope` is reduced in proportion."""
    retained_slope_fraction: float = 0.75
    max_retained_slope: float = 0.08
    """A contour also keeps `retained_slope_fraction` of the design's slope, counted up to this value."""
    max_texture_slope: float = 0.013
    """The slope that texture may add to the design's."""
    motif_slope_reduction: float = 0.2
    contour_slope_allowance: float = 0.3
    update_weight_sigma_px: float = 1.5
    correction_gain: float = 13
    correction_sigma_px: float = 1.3
    blur_window_sigma_px: float = 4
    blur_suppression_fraction: float = 0.65
    max_blur_coefficient: float = 1.5


CONFIG = EdgeConstraintConfig()


def limit_texture_amplitude(colors: np.ndarray, flat_colors: np.ndarray, content: ContentMaps) -> np.ndarray:
    """Limit the local RMS of the texture, which is `colors - flat_colors`, away from the contours of `content`."""
    weight = 1 - apply_gaussian_blur(_dilate_contours(content), 1)
    weight_sum = apply_gaussian_blur(weight, CONFIG.rms_window_sigma_px) + 0.05

    def compute_attenuation(band: np.ndarray, max_rms: float) -> np.ndarray:
        mean_square = apply_gaussian_blur(band * band * weight, CONFIG.rms_window_sigma_px) / weight_sum
        rms = np.sqrt(mean_square.clip(1e-8))
        return (weight * (1 - max_rms / rms).clip(0))[..., None]

    texture = colors - flat_colors
    coarse_texture = apply_gaussian_blur(texture, CONFIG.coarse_texture_sigma_px)
    coarse_band = _compute_difference_of_gaussians(convert_to_gray(coarse_texture), CONFIG.coarse_band_sigmas_px)
    texture -= compute_attenuation(coarse_band, CONFIG.max_coarse_texture_rms) * coarse_texture
    return flat_colors + texture * (1 - compute_attenuation(convert_to_gray(texture), CONFIG.max_texture_rms))


class EdgeConstraint:
    """Per-pixel slope bounds, which steepen the design's faded contours and flatten those that texture has added."""

    def __init__(self, flat_colors: np.ndarray, content: ContentMaps) -> None:
        design = convert_to_gray(flat_colors)
        self.edge_band = _compute_difference_of_gaussians(design, CONFIG.edge_band_sigmas_px)
        gradient_x, gradient_y = _compute_smoothed_gradient(design)
        slope = cv2.magnitude(gradient_x, gradient_y) + 1e-5
        self.normal_x = gradient_x / slope
        self.normal_y = gradient_y / slope

        contour = content.probabilities[..., CONTOUR_CHANNEL]
        ridge_strength = (contour > 0.5) * slope / cv2.dilate(slope, np.ones((5, 5), np.uint8))
        self.min_slope = np.maximum(
            CONFIG.min_contour_slope * ridge_strength**2 * np.minimum(1, slope / CONFIG.faint_contour_slope),
            CONFIG.retained_slope_fraction * contour * slope.clip(0, CONFIG.max_retained_slope),
        )
        contour_proximity = _dilate_contours(content)
        self.max_slope = (
            CONFIG.max_texture_slope
            + slope * (1 - CONFIG.motif_slope_reduction * content.foreground_probability)
            + CONFIG.contour_slope_allowance * contour_proximity**2
        )
        self.update_weight = 0.5 + 0.5 * apply_gaussian_blur(contour_proximity, CONFIG.update_weight_sigma_px)
        """Scales an optimizer's step. It is lower away from contours, where a change would add to the design."""

    def __call__(self, gray: np.ndarray) -> np.ndarray:
        """Take one gradient descent step on the violation of the slope bounds by `gray`."""
        gradient_x, gradient_y = _compute_smoothed_gradient(gray)
        deficit = np.maximum(self.min_slope - gradient_x * self.normal_x - gradient_y * self.normal_y, 0)
        deficit *= self.min_slope > 0
        excess = np.maximum(1 - self.max_slope / (cv2.magnitude(gradient_x, gradient_y) + 1e-6), 0)
        correction_x = deficit * self.normal_x - excess * gradient_x
        correction_y = deficit * self.normal_y - excess * gradient_y
        divergence = cv2.Sobel(correction_x, -1, 1, 0, scale=1 / 8) + cv2.Sobel(correction_y, -1, 0, 1, scale=1 / 8)
        return gray - CONFIG.correction_gain * apply_gaussian_blur(divergence, CONFIG.correction_sigma_px)

    def suppress_edge_blur(self, gray_change: np.ndarray) -> np.ndarray:
        """Remove most of the component of `gray_change` that is locally anticorrelated with the design's edges."""
        correlation = apply_gaussian_blur(gray_change * self.edge_band, CONFIG.blur_window_sigma_px)
        edge_energy = apply_gaussian_blur(self.edge_band**2, CONFIG.blur_window_sigma_px) + 1e-4
        blur_coefficient = (-correlation / edge_energy).clip(0, CONFIG.max_blur_coefficient)
        return gray_change + CONFIG.blur_suppression_fraction * blur_coefficient * self.edge_band


def convert_to_gray(colors: np.ndarray) -> np.ndarray:
    return cv2.transform(colors, LUMA_WEIGHTS[None])


def compute_local_contrast(gray: np.ndarray, half_saturation_rms: float) -> np.ndarray:
    """Return the local high-pass energy in [0, 1): 0 in uniform areas, and 0.5 at an RMS of `half_saturation_rms`."""
    variance = apply_gaussian_blur(np.square(gray - apply_gaussian_blur(gray, 2)), 2.5)
    return variance / (variance + half_saturation_rms**2)


def compute_sobel_gradient(array: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the x and y derivatives of each channel, per pixel."""
    return cv2.Sobel(array, -1, 1, 0, scale=1 / 8), cv2.Sobel(array, -1, 0, 1, scale=1 / 8)


def _compute_smoothed_gradient(gray: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return compute_sobel_gradient(apply_gaussian_blur(gray, CONFIG.gradient_sigma_px))


def _compute_difference_of_gaussians(gray: np.ndarray, sigmas_px: tuple[float, float]) -> np.ndarray:
    return apply_gaussian_blur(gray, sigmas_px[0]) - apply_gaussian_blur(gray, sigmas_px[1])


def _dilate_contours(content: ContentMaps) -> np.ndarray:
    return cv2.dilate(np.ascontiguousarray(content.probabilities[..., CONTOUR_CHANNEL]), np.ones((3, 3), np.uint8))
