"""Training of the stylization baselines (pix2pix, diffusion and CycleGAN), on the same data as the SPADE generator."""

from collections.abc import Iterator
from functools import partial
from typing import override

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.stylize.baselines import (
    CONDITION_CHANNEL_COUNT,
    CONTENT_CHANNEL_COUNT,
    CycleGenerator,
    build_stylize_condition,
)
from training.config import TrainingConfig
from training.data.stylize import StylizeData
from training.discriminators import MultiScaleDiscriminator
from training.losses import compute_adversarial_loss, compute_discriminator_loss
from training.recipes.base import OptimizerStep
from training.recipes.paired import HPARAMS, PairedData, PairedRecipe, create_paired_recipe

CYCLE_WEIGHT = 10
EXAMPLES_PER_NEW_CLOTH = 60
"""The baselines sample several times as fast as `StylizeRecipe`. This equalizes the time spent on segmentation."""


class CycleGanRecipe(PairedRecipe):
    """A CycleGAN between content maps and cloth. They are unpaired, as they come from different halves of a batch."""

    def __init__(self, config: TrainingConfig, data: PairedData) -> None:
        networks = (
            CycleGenerator.load(config.checkpoint).train() if config.checkpoint else CycleGenerator(),
            CycleGenerator(3, CONTENT_CHANNEL_COUNT),
            MultiScaleDiscriminator(3),
            MultiScaleDiscriminator(CONTENT_CHANNEL_COUNT, base_channels=16),
        )
        super().__init__(data, *networks, learning_rate=HPARAMS.gan_learning_rate, beta1=HPARAMS.gan_beta1)

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        """Update each generator on both cycles in turn, and then the discriminators.

        The networks that a step does not update are called unwrapped, so that their gradients are not synchronized.
        """
        cloth_generator, map_generator, cloth_discriminator, map_discriminator = self.modules
        conditions, targets = self.sample_batch(rng)
        condition, cloth_condition = conditions.tensor_split(2)
        _, real_cloth = targets.tensor_split(2)
        real_maps = condition[:, :CONTENT_CHANNEL_COUNT]
        cloth_reference = cloth_condition[:, CONTENT_CHANNEL_COUNT:]
        split_sizes = [len(real_maps), len(real_cloth)]

        with torch.no_grad():
            fake_maps = map_generator.get_unwrapped_network()(real_cloth)
        inputs = torch.cat([condition, torch.cat([fake_maps, cloth_reference], dim=1)])
        fake_cloth, cycled_cloth = cloth_generator.network(inputs).split(split_sizes)
        adversarial_loss = compute_adversarial_loss(cloth_discriminator.get_unwrapped_network()(fake_cloth))
        cycled_maps = map_generator.get_unwrapped_network()(fake_cloth)
        cycle_loss = _compute_cycle_loss(cycled_maps, real_maps) + _compute_cycle_loss(cycled_cloth, real_cloth)
        yield OptimizerStep(cloth_generator, {"adversarial": adversarial_loss, "cycle": cycle_loss})

        cycled_maps, fake_maps = map_generator.network(torch.cat([fake_cloth.detach(), real_cloth])).split(split_sizes)
        adversarial_loss = compute_adversarial_loss(map_discriminator.get_unwrapped_network()(fake_maps))
        map_cycle_loss = _compute_cycle_loss(cycled_maps, real_maps)
        cycled_cloth = cloth_generator.get_unwrapped_network()(torch.cat([fake_maps, cloth_reference], dim=1))
        cycle_loss = map_cycle_loss + _compute_cycle_loss(cycled_cloth, real_cloth)
        yield OptimizerStep(map_generator, {"adversarial back": adversarial_loss, "cycle back": cycle_loss})

        cloth_loss = compute_discriminator_loss(cloth_discriminator.network, real_cloth, fake_cloth)
        yield OptimizerStep(cloth_discriminator, {"critic": cloth_loss})
        map_loss = compute_discriminator_loss(map_discriminator.network, real_maps, fake_maps)
        yield OptimizerStep(map_discriminator, {"critic back": map_loss})


def create_stylize_baseline_recipe(config: TrainingConfig) -> PairedRecipe:
    train_data = StylizeData(config.data_directory, "train", EXAMPLES_PER_NEW_CLOTH)
    val_data = StylizeData(config.data_directory, "val")
    data = PairedData(
        sample_train_pair=partial(_sample_pair, train_data),
        sample_val_pair=partial(_sample_pair, val_data),
        condition_channels=CONDITION_CHANNEL_COUNT,
        data_note=train_data.data_note,
        set_sampled_count=train_data.set_sampled_count,
    )
    return CycleGanRecipe(config, data) if config.model == CycleGenerator.name else create_paired_recipe(config, data)


def _sample_pair(data: StylizeData, crop_size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    example = data.sample_example(crop_size, rng)
    content_maps = example.content_maps
    if content_maps.is_from_labels and content_maps.is_reverse_of(example.style.content):
        content_maps = content_maps.invert_tones()
    return build_stylize_condition(content_maps, example.style), example.target


def _compute_cycle_loss(reconstruction: Tensor, original: Tensor) -> Tensor:
    return CYCLE_WEIGHT * functional.l1_loss(reconstruction, original)
