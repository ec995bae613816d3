"""Training of the inpainting network, as a CycleGAN between damaged and intact patterns."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.nn.backbones import VggFeatures
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import get_device, prepare_for_inference
from models.nn.tensors import convert_to_image, convert_to_tensor
from models.restore.matching.coarse_to_fine import (
    CANDIDATE_CHANNELS,
    FILL_CHANNELS,
    HINT_CHANNEL_COUNT,
    compute_second_pass_hints,
    iter_hint_blocks,
)
from models.restore.matching.pyramid import PyramidLevel
from models.restore.network.conditioning import compute_color_statistics, compute_segmentation_condition
from models.restore.network.generator import Generator
from models.restore.network.model import ABLATION_SWITCHES, SIZES, RestoreNetwork
from models.restore.synthetic_damage import apply_damage
from models.segment.networks.model import SegmentNetwork
from models.segment.pipeline import SegmentationPipeline
from training.ablation import resolve_ablation
from training.config import TrainingConfig
from training.data.restore import RestoreData, sample_damage_crop
from training.discriminators import MultiScaleDiscriminator, ReplayBuffer
from training.losses import compute_adversarial_loss, compute_hinge_loss, compute_perceptual_loss
from training.recipes.base import Losses, OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.reports import create_contact_sheet

LOSS_WEIGHTS = {"reconstruction": 5.0, "perceptual": 12.0, "adversarial": 0.03, "cycle": 0.5}
# The names of the two image domains are state-dict keys in the resume state.
INTACT_DOMAIN = "whole"
DAMAGED_DOMAIN = "spoiled"


@dataclass(frozen=True)
class RestoreHyperparameters:
    generator_learning_rate: float = 8e-4
    fine_tuning_learning_rate: float = 3e-4
    discriminator_learning_rate: float = 4e-4
    beta1: float = 0.8
    crop_size_px: int = 96
    batch_size: int = 4
    adversarial_batch_size: int = 2
    cycle_batch_size: int = 1
    damage_adversarial_weight: float = 0.02
    warmup_budget_fraction: float = 0.08
    """Trains the reconstruction loss alone, which is several times as fast."""
    channel_shuffle_probability: float = 0.4
    first_pass_interval: int = 4
    """In fine-tuning, one example in this many has first-pass hints. The others have second-pass hints."""
    initial_example_count: int = 30
    new_examples_per_step: float = 0.3
    max_extra_examples_per_step: float = 0.2
    steps_per_extra_example: float = 1e5
    """The rate of new examples increases by `step / steps_per_extra_example`, up to the maximum."""
    cache_size: int = 2500
    """Examples, of about 3 MB each."""
    max_validation_count: int = 16
    max_validation_examples_per_image: int = 4


HPARAMS = RestoreHyperparameters()


class RestoreExample(NamedTuple):
    """One example, in which only `segmentation` has a batch axis, or a collated batch. Images are RGB in [0, 1]."""

    hints: Tensor
    """The patch matcher's output. The last channel is the damage mask."""
    intact: Tensor
    damaged: Tensor
    color_statistics: Tensor
    """The known pixels' mean RGB and their standard deviation."""
    segmentation: list[Tensor]

    @property
    def damage_mask(self) -> Tensor:
        return self.hints[..., -1:, :, :]


class DomainDiscriminators(nn.Module):
    """One discriminator for each domain. They share one `forward`, as DistributedDataParallel requires."""

    def __init__(self) -> None:
        super().__init__()
        self.critics = nn.ModuleDict(
            {
                INTACT_DOMAIN: MultiScaleDiscriminator(4, scale_count=3, base_channels=24),
                DAMAGED_DOMAIN: MultiScaleDiscriminator(4, scale_count=3, base_channels=8),
            }
        )

    def forward(self, batches: dict[str, Tensor]) -> list[Tensor]:
        """Return the logits of every scale of every domain."""
        return [logits for domain, batch in batches.items() for logits in self.critics[domain](batch)]


class RestoreRecipe(TrainingRecipe):
    """Trains the restorer, a reverse generator that damages the masked pixels, and their discriminators."""

    def __init__(self, config: TrainingConfig) -> None:
        self.loss_weights, disabled_parts = resolve_ablation(config, LOSS_WEIGHTS, ABLATION_SWITCHES)
        self.train_data = RestoreData(config.data_directory, "train")
        self.val_data = RestoreData(config.data_directory, "val")
        self.data_note = self.train_data.data_note
        restorer = _create_restorer(config, disabled_parts)
        self.segmenter = SegmentationPipeline(restorer.segmenter) if restorer.segmenter else None
        self.uses_patch_matching = restorer.matched
        self.is_fine_tuning = bool(config.checkpoint)
        has_warmup = not self.is_fine_tuning and "reconstruction" in self.loss_weights
        self.warmup_budget_fraction = HPARAMS.warmup_budget_fraction if has_warmup else 0

        self.vgg = prepare_for_inference(VggFeatures(VggFeatures.LAST_RELU_INDICES))
        self.damage_generator = Generator(4, 3, (16, 24), 1)
        self.discriminators = DomainDiscriminators()
        restorer_rate = HPARAMS.fine_tuning_learning_rate if self.is_fine_tuning else HPARAMS.generator_learning_rate
        self.modules = [
            OptimizedModule.create_with_adam(restorer, restorer_rate, HPARAMS.beta1),
            OptimizedModule.create_with_adam(self.damage_generator, HPARAMS.generator_learning_rate, HPARAMS.beta1),
            OptimizedModule.create_with_adam(self.discriminators, HPARAMS.discriminator_learning_rate, HPARAMS.beta1),
        ]
        self.replay_buffer = ReplayBuffer()
        self.get_example = lru_cache(HPARAMS.cache_size)(self._create_example)

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        restorer, damage_generator, discriminators = self.modules
        batch = self._sample_batch(rng)
        restored = restorer.network(batch.hints, batch.color_statistics, batch.segmentation)
        if self.budget_fraction < self.warmup_budget_fraction:
            loss = self.loss_weights["reconstruction"] * compute_reconstruction_loss(restored, batch)
            yield OptimizerStep(restorer, {"reconstruction": loss})
            return
        yield OptimizerStep(restorer, self._compute_restorer_losses(restored, batch))

        # The restorer never sees the pixels under the mask, so the intact-damaged-intact cycle loss would only repeat
        # its reconstruction loss.
        mask = batch.damage_mask
        real_damaged = batch.damaged[: HPARAMS.cycle_batch_size]
        fake_damaged = _generate_damage(damage_generator.network, batch.intact[: HPARAMS.cycle_batch_size], mask)
        l1_loss = functional.l1_loss(fake_damaged, real_damaged)
        fake_logits = self.discriminators.critics[DAMAGED_DOMAIN](_append_mask(fake_damaged, mask))
        damage_loss = l1_loss + HPARAMS.damage_adversarial_weight * compute_adversarial_loss(fake_logits)
        yield OptimizerStep(damage_generator, {"damage": damage_loss})

        real_intact = _append_mask(batch.intact[: HPARAMS.adversarial_batch_size], mask)
        fake_intact = _append_mask(restored[: HPARAMS.adversarial_batch_size], mask)
        real_and_fake = {
            INTACT_DOMAIN: torch.cat([real_intact, self.replay_buffer.mix_with_history(fake_intact, rng)]),
            DAMAGED_DOMAIN: torch.cat([_append_mask(real_damaged, mask), _append_mask(fake_damaged.detach(), mask)]),
        }
        halves = [logits.chunk(2) for logits in discriminators.network(real_and_fake)]
        hinge_loss = compute_hinge_loss([real for real, _ in halves], [fake for _, fake in halves])
        yield OptimizerStep(discriminators, {"critics": hinge_loss})

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        example_scores = []
        images = []
        available_count = HPARAMS.max_validation_examples_per_image * self.val_data.sample_count
        for index in range(min(HPARAMS.max_validation_count, available_count)):
            batch = collate_examples([self.get_example(self.val_data, index)])
            restored = network(batch.hints, batch.color_statistics, batch.segmentation).clamp(0, 1)
            hole_mse = (restored - batch.intact).square().mean() / batch.damage_mask.mean()
            psnr_db = -10 * hole_mse.clamp(min=1e-6).log10().item()
            perceptual_loss = compute_perceptual_loss(self.vgg(2 * restored - 1), self.vgg(2 * batch.intact - 1))
            example_scores.append((psnr_db, perceptual_loss.item()))
            for image in (batch.damaged, batch.hints[:, FILL_CHANNELS], restored):
                images.append(convert_to_image(2 * image - 1))
        mean_psnr_db, mean_perceptual_loss = np.mean(example_scores, axis=0).tolist()
        scores = {"PSNR in the hole": mean_psnr_db, "perceptual loss": mean_perceptual_loss}
        return ValidationResult(scores, create_contact_sheet(images, column_count=6))

    def _sample_batch(self, rng: np.random.Generator) -> RestoreExample:
        extra_rate = min(self.step / HPARAMS.steps_per_extra_example, HPARAMS.max_extra_examples_per_step)
        available_count = HPARAMS.initial_example_count + self.step * (HPARAMS.new_examples_per_step + extra_rate)
        indices = self.sample_example_indices(available_count, HPARAMS.cache_size, HPARAMS.batch_size, rng)
        return collate_examples([_crop_and_augment(self.get_example(self.train_data, index), rng) for index in indices])

    def _compute_restorer_losses(self, restored: Tensor, batch: RestoreExample) -> Losses:
        """Return the weighted losses. The other networks are unwrapped, to skip their gradient synchronization."""
        mask = batch.damage_mask
        losses = {"reconstruction": compute_reconstruction_loss(restored, batch)}
        if "perceptual" in self.loss_weights:
            output_features = self.vgg(_append_mask(restored, mask)[:, :3])
            target_features = self.vgg(_append_mask(batch.intact, mask)[:, :3])
            losses["perceptual"] = compute_perceptual_loss(output_features, target_features)
        redamaged = _generate_damage(self.damage_generator, restored[: HPARAMS.cycle_batch_size], mask)
        losses["cycle"] = functional.l1_loss(redamaged, batch.damaged[: HPARAMS.cycle_batch_size])
        fake_intact = _append_mask(restored[: HPARAMS.adversarial_batch_size], mask)
        losses["adversarial"] = compute_adversarial_loss(self.discriminators.critics[INTACT_DOMAIN](fake_intact))
        return {name: weight * losses[name] for name, weight in self.loss_weights.items()}

    def _create_example(self, data: RestoreData, index: int) -> RestoreExample:
        rng = np.random.default_rng(index)
        pixels, damage_mask = data.sample_example(rng)
        intact = (convert_to_tensor(pixels) + 1) / 2
        damaged = (convert_to_tensor(apply_damage(pixels, damage_mask, rng)) + 1) / 2
        level = PyramidLevel.create_from_colors(intact, torch.from_numpy(~damage_mask), torch.from_numpy(damage_mask))
        with torch.no_grad(), torch.autocast("cpu", enabled=False):
            hints = next(iter_hint_blocks(level, self.uses_patch_matching)).hints
            if self.is_fine_tuning and self.uses_patch_matching and index % HPARAMS.first_pass_interval != 0:
                hints = compute_second_pass_hints(level, hints[FILL_CHANNELS])
        segmentation = compute_segmentation_condition(hints, self.segmenter)
        return RestoreExample(
            hints=hints.half(),
            intact=intact.half(),
            damaged=damaged.half(),
            color_statistics=compute_color_statistics(level),
            segmentation=[features.half().cpu().clone() for features in segmentation],
        )


def compute_reconstruction_loss(restored: Tensor, batch: RestoreExample) -> Tensor:
    """Return the mean of each image's RMSE in the hole, divided by the image's contrast."""
    hole_mse = (restored - batch.intact).square().mean((1, 2, 3)) / (batch.damage_mask.mean((1, 2, 3)) + 1e-3)
    return ((hole_mse + 1e-6).sqrt() / (4 * batch.color_statistics[:, 3].flatten())).mean()


def collate_examples(examples: list[RestoreExample]) -> RestoreExample:
    """Combine examples of one size into a float32 batch on the training device."""
    *tensor_fields, segmentations = zip(*examples, strict=True)
    hints, intact, damaged, color_statistics = (
        torch.stack([tensor.float() for tensor in tensors]).to(get_device()) for tensors in tensor_fields
    )
    segmentation = [
        torch.cat([features.float() for features in level]).to(get_device())
        for level in zip(*segmentations, strict=True)
    ]
    return RestoreExample(hints, intact, damaged, color_statistics, segmentation)


def _create_restorer(config: TrainingConfig, disabled_parts: list[str]) -> RestoreNetwork:
    if config.checkpoint:
        return RestoreNetwork.load(config.checkpoint).train()
    restorer = RestoreNetwork(**SIZES[config.size or "compact"], without=disabled_parts)
    if restorer.segmenter:
        restorer.segmenter.body.load_state_dict(SegmentNetwork.load().body.state_dict())
    return restorer


def _append_mask(images: Tensor, masks: Tensor) -> Tensor:
    """Rescale `images` to [-1, 1], and append the first `len(images)` of `masks` as a fourth channel."""
    return torch.cat([2 * images - 1, masks[: len(images)]], dim=1).contiguous(memory_format=torch.channels_last)


def _generate_damage(damage_generator: nn.Module, images: Tensor, masks: Tensor) -> Tensor:
    return images + masks[: len(images)] * damage_generator(_append_mask(images, masks))


def _crop_and_augment(example: RestoreExample, rng: np.random.Generator) -> RestoreExample:
    """Apply one random crop, flip, transposition and RGB permutation to all tensors of `example`."""
    rows, columns = sample_damage_crop(example.damage_mask[0].numpy() > 0, HPARAMS.crop_size_px, rng)
    flip_axes = [axis for axis in (-1, -2) if rng.random() < 0.5]
    should_transpose = rng.random() < 0.5
    rgb_order = rng.permutation(3)
    if rng.random() >= HPARAMS.channel_shuffle_probability:
        rgb_order = np.arange(3)

    def transform_tensor(tensor: Tensor, color_channel_count: int = 0) -> Tensor:
        """The first `color_channel_count` channels are RGB triples."""
        stride = example.hints.shape[-1] // tensor.shape[-1]
        crop = tensor[..., rows.start // stride : rows.stop // stride, columns.start // stride : columns.stop // stride]
        if color_channel_count:
            color_channels = (np.arange(0, color_channel_count, 3)[:, None] + rgb_order).ravel().tolist()
            crop = crop[[*color_channels, *range(color_channel_count, len(crop))]]
        return (crop.mT if should_transpose else crop).flip(flip_axes)

    has_candidates = len(example.hints) == HINT_CHANNEL_COUNT
    return RestoreExample(
        hints=transform_tensor(example.hints, CANDIDATE_CHANNELS.stop if has_candidates else 3),
        intact=transform_tensor(example.intact, 3),
        damaged=transform_tensor(example.damaged, 3),
        color_statistics=example.color_statistics[[*rgb_order.tolist(), 3]],
        segmentation=[transform_tensor(features) for features in example.segmentation],
    )
