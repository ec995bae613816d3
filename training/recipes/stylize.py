"""Training of the SPADE stylization generator, with paper 3's losses (its equation 21) and paper 2's feature loss."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.functional import gaussian_blur

from models.nn.backbones import VggFeatures
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import prepare_for_inference
from models.nn.tensors import convert_to_image
from models.stylize.content_maps import CONTOUR_CHANNEL, LUMA_WEIGHTS, ContentMaps
from models.stylize.network import (
    ABLATION_SWITCHES,
    FLAT_COLOR_CHANNELS,
    IMAGE_FLAG_CHANNELS,
    PROBABILITY_CHANNELS,
    SIZES,
    TONE_CHANNELS,
    StylizeNetwork,
    build_generator_input,
)
from models.stylize.patch_synthesis import synthesize_from_patches
from models.stylize.texture_style import TextureStyle
from training.ablation import resolve_ablation
from training.config import TrainingConfig
from training.data import stylize as stylize_data
from training.data.samples import stack_batch
from training.data.stylize import ContentSource, StylizeData, StylizeExample, sample_similar_crop
from training.discriminators import ProjectedDiscriminator
from training.losses import (
    compute_adversarial_loss,
    compute_discriminator_loss,
    compute_gram_loss,
    compute_perceptual_loss,
)
from training.recipes.base import OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.reports import create_contact_sheet

LOSS_WEIGHTS = {"adversarial": 1.0, "cycle": 10.0, "reconstruction": 5.0, "motif": 2.0, "style": 1.0, "feature": 1.0}
VGG_LAYER_INDICES = (1, 6, 11)
DISCRIMINATOR_FEATURE_CHANNELS = (128, 256)
"""The channel counts of `VGG_LAYER_INDICES[1:]`."""
EXAMPLES_PER_STEP = 2


@dataclass(frozen=True)
class StylizeHyperparameters:
    generator_learning_rate: float = 7e-4
    discriminator_learning_rate: float = 4e-4
    beta1: float = 0.8
    crop_size_px: int = 96
    # The papers give `LOSS_WEIGHTS`, but not the units of the losses. These factors set the units.
    adversarial_scale: float = 0.5
    gram_scale: float = 16.0
    motif_scale: float = 25.0
    cycle_scale: float = 0.15
    cycle_interval_steps: int = 2
    label_reconstruction_weight: float = 0.1
    """For content that is a label map, which does not determine the tones."""
    pooling_size_px: int = 8
    """Texture is not predictable per pixel, and a per-pixel loss would blur it, so reconstruction compares averages."""
    validation_count: int = 16
    validation_crop_size_px: int = 192


@dataclass(frozen=True)
class MotifLossConfig:
    """Gradients are luminance differences per pixel, for images in [-1, 1]."""

    fine_sigma_px: float = 0.9
    coarse_sigma_px: float = 1.8
    min_gradient_fraction: float = 0.75
    weakened_edge_tolerance: float = 0.02
    min_contour_gradient: float = 0.07
    spurious_edge_tolerance: float = 0.03
    image_edge_weight: float = 1.7
    label_edge_weight: float = 0.5
    spurious_edge_weight: float = 0.3
    image_spurious_edge_extra_weight: float = 0.7


HPARAMS = StylizeHyperparameters()
MOTIF_LOSS = MotifLossConfig()


class StylizeRecipe(TrainingRecipe):
    def __init__(self, config: TrainingConfig) -> None:
        self.loss_weights, disabled_parts = resolve_ablation(config, LOSS_WEIGHTS, ABLATION_SWITCHES)
        self.train_data = StylizeData(config.data_directory, "train")
        self.val_data = StylizeData(config.data_directory, "val")
        self.data_note = self.train_data.data_note
        if config.checkpoint:
            generator = StylizeNetwork.load(config.checkpoint).train()
        else:
            generator = StylizeNetwork(**SIZES[config.size or "compact"], without=disabled_parts)
        self.vgg = prepare_for_inference(VggFeatures(VGG_LAYER_INDICES))
        discriminator = ProjectedDiscriminator(DISCRIMINATOR_FEATURE_CHANNELS, image_channels=3)
        self.modules = [
            OptimizedModule.create_with_adam(generator, HPARAMS.generator_learning_rate, HPARAMS.beta1),
            OptimizedModule.create_with_adam(discriminator, HPARAMS.discriminator_learning_rate, HPARAMS.beta1),
        ]

    @override
    def prepare_training(self) -> None:
        self.train_data.set_sampled_count(EXAMPLES_PER_STEP * self.step)

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        """Sample two cloths. The batch is the first in its own style, and then each in the other's style."""
        generator, discriminator = self.modules
        first = self.train_data.sample_example(HPARAMS.crop_size_px, rng)
        second = self.train_data.sample_example(HPARAMS.crop_size_px, rng, ContentSource.IMAGE)
        inputs, references, real = _build_batch(first, second, rng)
        output = generator.network(inputs, references)
        output_features = self.vgg(output)
        real_features = self.vgg(real)
        fake_inputs = [output, *output_features[1:]]

        reconstruction_weight = HPARAMS.label_reconstruction_weight if first.content_maps.is_from_labels else 1
        losses = {
            "reconstruction": _compute_pooled_l1_loss(output[:1], real[:1]) * reconstruction_weight,
            "feature": compute_perceptual_loss(
                _pool_first_example(output_features), _pool_first_example(real_features)
            ),
            "style": HPARAMS.gram_scale * compute_gram_loss(output_features, real_features),
            "motif": HPARAMS.motif_scale * compute_motif_loss(output, inputs),
            "adversarial": HPARAMS.adversarial_scale * compute_adversarial_loss(discriminator.network(fake_inputs)),
        }
        if "cycle" in self.loss_weights and self.step % HPARAMS.cycle_interval_steps == 0:
            cycle_loss = self._compute_cycle_loss(output[2:], inputs[2:], first.style, second, rng)
            losses["cycle"] = HPARAMS.cycle_scale * cycle_loss
        weighted_losses = {name: weight * losses[name] for name, weight in self.loss_weights.items() if name in losses}
        yield OptimizerStep(generator, weighted_losses)

        discriminator_loss = compute_discriminator_loss(discriminator.network, [real, *real_features[1:]], fake_inputs)
        yield OptimizerStep(discriminator, {"critic": discriminator_loss})

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        rng = np.random.default_rng(0)
        self.val_data.set_sampled_count(0)
        examples = []
        for index in range(HPARAMS.validation_count):
            content_source = ContentSource.MOTIF_AND_CONTOUR_LABELS if index % 4 == 3 else ContentSource.IMAGE
            examples.append(self.val_data.sample_example(HPARAMS.validation_crop_size_px, rng, content_source))

        example_scores = []
        images = []
        # Gram matrices are sums over pixels, so both images are cropped to the same area.
        common_window = np.s_[..., : HPARAMS.validation_crop_size_px, : stylize_data.CONFIG.reference_width_px]
        for example, next_example in zip(examples, examples[1:] + examples[:1], strict=True):
            style = next_example.style
            inputs = stack_batch([sample_generator_input(example.content_maps, style, rng)])
            reference = stack_batch([style.pixels])
            output = network(inputs, reference)
            gram_loss = compute_gram_loss(self.vgg(output[common_window]), self.vgg(reference[common_window]))
            example_scores.append((gram_loss.item(), HPARAMS.motif_scale * compute_motif_loss(output, inputs).item()))
            images += [Image.fromarray(example.target), Image.fromarray(style.pixels), convert_to_image(output)]
        mean_gram_loss, mean_motif_loss = np.mean(example_scores, axis=0).tolist()
        scores = {"Gram loss": mean_gram_loss, "motif loss": mean_motif_loss}
        return ValidationResult(scores, create_contact_sheet(images, column_count=6))

    def _compute_cycle_loss(
        self,
        stylized: Tensor,
        inputs: Tensor,
        other_style: TextureStyle,
        example: StylizeExample,
        rng: np.random.Generator,
    ) -> Tensor:
        """Restyle `stylized`, which is `example` in `other_style`, in its own style, and compare it with the target.

        Building the generator's input is not differentiable, so the first pass's tone change is added afterwards.
        """
        other_palette_range = stylized.new_tensor(other_style.color_span).view(1, 3, 1, 1)
        own_palette_range = stylized.new_tensor(example.style.color_span).view(1, 3, 1, 1)
        color_change = gaussian_blur(stylized - inputs[:, FLAT_COLOR_CHANNELS], [5, 5])
        tone_change = _compute_luminance(color_change) / _compute_luminance(other_palette_range)
        if example.content_maps.is_reverse_of(other_style.content):
            tone_change = -tone_change
        draft = synthesize_from_patches(example.content_maps, example.style, rng)
        cycle_inputs = stack_batch([build_generator_input(example.content_maps, draft)])
        cycle_inputs[:, FLAT_COLOR_CHANNELS] += tone_change * own_palette_range
        cycle_inputs[:, TONE_CHANNELS] += tone_change
        reconstruction = self.modules[0].network(cycle_inputs, stack_batch([example.style.pixels]))
        return _compute_pooled_l1_loss(reconstruction, stack_batch([example.target]))


def sample_generator_input(content_maps: ContentMaps, style: TextureStyle, rng: np.random.Generator) -> np.ndarray:
    """Match the content's tone polarity to the style's, run patch synthesis, and return the generator's input."""
    if content_maps.is_reverse_of(style.content):
        content_maps = content_maps.invert_tones()
    return build_generator_input(content_maps, synthesize_from_patches(content_maps, style, rng))


def compute_motif_loss(output: Tensor, inputs: Tensor) -> Tensor:
    """Return an edge-preservation loss on luminance gradients, between `output` and the generator's `inputs`.

    It penalizes design edges that lose too much gradient, contours without an edge, and new edges away from contours.
    """
    config = MOTIF_LOSS
    contour = inputs[:, PROBABILITY_CHANNELS][:, CONTOUR_CHANNEL, None]
    has_tone = inputs[:, IMAGE_FLAG_CHANNELS]  # 1 if the content is an image, and 0 if it is a label map.
    with torch.autocast(output.device.type, enabled=False):
        luminance = _compute_luminance(torch.cat([output, inputs[:, FLAT_COLOR_CHANNELS]]))
        fine = gaussian_blur(luminance, [5, 5], [config.fine_sigma_px, config.fine_sigma_px])
        output_gradient, design_gradient = _compute_gradient(fine).chunk(2)
        coarse = gaussian_blur(fine, [9, 9], [config.coarse_sigma_px, config.coarse_sigma_px])
        coarse_output_magnitude, coarse_design_magnitude = _compute_magnitude(_compute_gradient(coarse)).chunk(2)

        design_magnitude = _compute_magnitude(design_gradient)
        required_gradient = config.min_gradient_fraction * design_magnitude
        aligned_gradient = (output_gradient * design_gradient).sum(1, keepdim=True) / (design_magnitude + 0.02)
        weakened = (required_gradient - aligned_gradient - config.weakened_edge_tolerance).relu()
        missing = (config.min_contour_gradient - coarse_output_magnitude).relu() * (contour - 0.5).relu()
        excess = coarse_output_magnitude - has_tone * coarse_design_magnitude - config.spurious_edge_tolerance
        spurious = excess.relu() * (1 - contour) ** 4
    return (
        config.image_edge_weight * has_tone * weakened
        + (1 - has_tone) * (missing + config.label_edge_weight * weakened)
        + spurious * (config.spurious_edge_weight + config.image_spurious_edge_extra_weight * has_tone)
    ).mean()


def _build_batch(
    first: StylizeExample, second: StylizeExample, rng: np.random.Generator
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the generator's inputs, the style references, and a real crop to compare each output with."""
    contents = [first.content_maps, first.content_maps, second.content_maps]
    styles = [first.style, second.style, first.style]
    inputs = [sample_generator_input(content, style, rng) for content, style in zip(contents, styles, strict=True)]
    similar_crops = [
        sample_similar_crop(style, (channels[..., TONE_CHANNELS.start] + 1) / 2, rng)
        for channels, style in zip(inputs, styles, strict=True)
    ]
    references = stack_batch(style.pixels for style in styles)
    return stack_batch(inputs), references, stack_batch([first.target, *similar_crops[1:]])


def _compute_luminance(images: Tensor) -> Tensor:
    return (images * images.new_tensor(LUMA_WEIGHTS)[:, None, None]).sum(1, keepdim=True)


def _compute_gradient(luminance: Tensor) -> Tensor:
    return torch.cat(torch.gradient(luminance, dim=(2, 3)), dim=1)


def _compute_magnitude(gradient: Tensor) -> Tensor:
    return (gradient.square().sum(1, keepdim=True) + 1e-6).sqrt()


def _pool_first_example(features: list[Tensor]) -> list[Tensor]:
    """Return the pooled deeper levels of the batch's first example, which is the only one with a true target."""
    output_size = HPARAMS.crop_size_px // HPARAMS.pooling_size_px
    return [functional.adaptive_avg_pool2d(level[:1], output_size) for level in features[1:]]


def _compute_pooled_l1_loss(output: Tensor, target: Tensor) -> Tensor:
    return functional.avg_pool2d(output - target, HPARAMS.pooling_size_px).abs().mean()
