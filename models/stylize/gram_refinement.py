"""Gram-matrix style optimization (Gatys et al.) of an image's luma, for a few steps on shallow ResNet-18 features.

This turns a line into Nitik's beads, for example. Its statistics are global, unlike the generator's receptive field.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval

from models.imaging.filters import apply_gaussian_blur
from models.nn.backbones import create_resnet
from models.nn.device import create_autocast, prepare_for_inference
from models.nn.tensors import convert_to_array, convert_to_batch
from models.stylize.edge_constraints import EdgeConstraint, compute_local_contrast, convert_to_gray
from models.stylize.texture_style import TextureStyle

IMAGENET_GRAY_MEAN = 0.45
IMAGENET_GRAY_STD = 0.226


@dataclass(frozen=True)
class GramRefinementConfig:
    step_count: int = 5
    learning_rate: float = 0.065
    """Of the first step, as a fraction of the gray range."""
    learning_rate_decay: float = 0.6
    """The fraction by which the rate falls, linearly, over all steps."""
    distance_gain: float = 3
    """The rate is scaled by the Gram distance times this gain, up to 1."""
    momentum: float = 0.5
    mean_loss_weight: float = 0.5
    gradient_sigma_px: float = 0.9
    """The blur removes the checkerboard artifacts of the network's strides."""
    max_normalized_gradient: float = 3
    half_saturation_contrast: float = 0.02
    """The local RMS at which a pixel gets half of a step. Uniform areas get none."""
    gray_range_quantiles: tuple[float, float] = (0.002, 0.998)
    gray_range_margin: float = 0.08
    min_palette_contrast: float = 0.1


CONFIG = GramRefinementConfig()


class FeatureStatistics(NamedTuple):
    mean: Tensor
    centered_features: Tensor
    """Shape (positions, channels)."""
    gram: Tensor
    """Normalized to a Frobenius norm of 1, so that it does not depend on the density of the design."""
    gram_norm: Tensor


class GramRefiner:
    def __init__(self) -> None:
        resnet = create_resnet(pretrained=True).eval()
        stem = fuse_conv_bn_eval(resnet.conv1, resnet.bn1)
        stem.weight = nn.Parameter(stem.weight.sum(1, keepdim=True) / IMAGENET_GRAY_STD)  # For one input channel.
        block_conv = fuse_conv_bn_eval(resnet.layer1[0].conv1, resnet.layer1[0].bn1)
        block_conv.padding = (0, 0)
        levels = [nn.Sequential(stem, nn.MaxPool2d(2), nn.ReLU()), nn.Sequential(block_conv, nn.ReLU(inplace=True))]
        self.levels = prepare_for_inference(nn.ModuleList(levels))

    def __call__(self, colors: np.ndarray, style: TextureStyle, constraint: EdgeConstraint) -> np.ndarray:
        """Move the luma of `colors`, in [0, 1], toward the statistics of `style`. `constraint` follows each step."""
        initial_gray = convert_to_gray(colors)
        refined_gray = self._optimize_gray(initial_gray, convert_to_gray(style.pixels / np.float32(255)), constraint)
        # The change is applied along the mean of the gray axis and the palette's axis from dark to light.
        palette_contrast = max(CONFIG.min_palette_contrast, convert_to_gray(style.color_span[None, None]).item())
        tint = (1 + style.color_span / palette_contrast) / 2
        return colors + constraint.suppress_edge_blur(refined_gray - initial_gray)[..., None] * tint

    def _optimize_gray(self, gray: np.ndarray, reference: np.ndarray, constraint: EdgeConstraint) -> np.ndarray:
        """Run normalized gradient descent with momentum."""
        targets = [_compute_statistics(features) for features in self._extract_features(convert_to_batch(reference))]
        gray_samples = np.append(reference[::4, ::4], gray[::4, ::4])
        low, high = np.quantile(gray_samples, CONFIG.gray_range_quantiles).tolist()
        gray_limits = (max(0, low - CONFIG.gray_range_margin), min(1, high + CONFIG.gray_range_margin))
        update_weight = compute_local_contrast(gray, CONFIG.half_saturation_contrast) * constraint.update_weight
        velocity = np.float32(0)
        for step in range(CONFIG.step_count):
            gradient, distance = self._compute_gradient(gray, targets, step)
            gradient = apply_gaussian_blur(gradient, CONFIG.gradient_sigma_px) * update_weight
            gradient /= np.sqrt(np.square(gradient).mean() / (np.square(update_weight).mean() + 1e-12)) + 1e-12
            gradient = gradient.clip(-CONFIG.max_normalized_gradient, CONFIG.max_normalized_gradient)
            velocity = CONFIG.momentum * velocity + gradient
            learning_rate = CONFIG.learning_rate * (1 - CONFIG.learning_rate_decay * step / CONFIG.step_count)
            step_size = learning_rate * min(1, CONFIG.distance_gain * distance) * (high - low)
            gray = constraint(gray - step_size * velocity).clip(*gray_limits)
        return gray

    def _extract_features(self, gray: Tensor) -> list[Tensor]:
        features = gray - IMAGENET_GRAY_MEAN
        with create_autocast():
            return [features := level(features) for level in self.levels]

    @torch.enable_grad()
    def _compute_gradient(
        self, gray: np.ndarray, targets: list[FeatureStatistics], step: int
    ) -> tuple[np.ndarray, float]:
        """Return the style loss's gradient and the Gram distance. `step` jitters the image against the stride grid."""
        pixels = convert_to_batch(gray).requires_grad_()
        feature_maps = self._extract_features(pixels[..., step % 4 :, 3 * step // 2 % 4 :])
        feature_gradients = []
        squared_distance = 0.0
        for features, target in zip(feature_maps, targets, strict=True):
            # The analytic gradient with respect to the features takes half the time of autograd.
            current = _compute_statistics(features)
            gram_error = current.gram - target.gram
            squared_distance += gram_error.square().sum().item()
            gram_gradient = (gram_error - current.gram * (gram_error * current.gram).sum()) / current.gram_norm
            target_energy = target.mean.square().sum() + target.gram_norm
            mean_gradient = CONFIG.mean_loss_weight * (current.mean - target.mean) / target_energy
            gradient = torch.addmm(mean_gradient.to(features), current.centered_features, gram_gradient.to(features))
            feature_gradients.append(gradient.unflatten(0, features.shape[2:]).permute(2, 0, 1)[None])
        (pixel_gradient,) = torch.autograd.grad(feature_maps, pixels, feature_gradients)
        return convert_to_array(pixel_gradient)[..., 0], squared_distance**0.5


def _compute_statistics(features: Tensor) -> FeatureStatistics:
    vectors = features.detach()[0].permute(1, 2, 0).flatten(0, 1)
    mean = vectors.mean(0)
    centered = vectors - mean
    gram = (centered.T @ centered).float() / len(vectors)
    gram_norm = gram.norm() + 1e-6
    return FeatureStatistics(mean=mean.float(), centered_features=centered, gram=gram / gram_norm, gram_norm=gram_norm)
