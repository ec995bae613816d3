"""Training of the pix2pix and conditional diffusion baselines, on any task's (condition, target) pairs."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import override

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.baselines.diffusion import Denoiser
from models.baselines.pix2pix import UNet
from models.nn.checkpoints import PretrainedNetwork
from models.nn.tensors import convert_to_image
from training.config import TrainingConfig
from training.data.restore import RestoreData
from training.data.samples import stack_batch
from training.data.transfer import TransferData
from training.discriminators import MultiScaleDiscriminator
from training.losses import compute_adversarial_loss, compute_discriminator_loss
from training.recipes.base import OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.reports import create_contact_sheet

type PairSampler = Callable[[int, np.random.Generator], tuple[np.ndarray, np.ndarray]]
"""Takes a crop size. Returns a condition, whose first three channels are an RGB image, and its target."""


@dataclass(frozen=True)
class PairedHyperparameters:
    crop_and_batch_sizes: tuple[tuple[int, int], ...] = ((96, 8), (128, 5), (192, 2))
    gan_learning_rate: float = 6e-4
    gan_beta1: float = 0.5
    l1_weight: float = 100
    diffusion_learning_rate: float = 1e-3
    diffusion_beta1: float = 0.9
    timestep_exponent: float = 0.4
    """Biases timesteps towards high noise, where the condition determines the image and few-step sampling starts."""
    validation_crop_size_px: int = 256
    validation_batch_size: int = 16
    contact_sheet_example_count: int = 8


HPARAMS = PairedHyperparameters()


@dataclass(frozen=True)
class PairedData:
    sample_train_pair: PairSampler
    sample_val_pair: PairSampler
    condition_channels: int
    data_note: str
    set_sampled_count: Callable[[int], None] | None = None
    """Receives the approximate number of pairs that a resumed run has already sampled."""


class PairedRecipe(TrainingRecipe):
    def __init__(self, data: PairedData, *networks: nn.Module, learning_rate: float, beta1: float) -> None:
        self.data = data
        self.data_note = data.data_note
        self.modules = [OptimizedModule.create_with_adam(network, learning_rate, beta1) for network in networks]

    @override
    def prepare_training(self) -> None:
        if self.data.set_sampled_count:
            batch_sizes = [batch_size for _, batch_size in HPARAMS.crop_and_batch_sizes]
            self.data.set_sampled_count(self.step * sum(batch_sizes) // len(batch_sizes))

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        rng = np.random.default_rng(0)
        condition, target = _sample_pairs(
            self.data.sample_val_pair, HPARAMS.validation_crop_size_px, HPARAMS.validation_batch_size, rng
        )
        output = network.sample_image(condition) if isinstance(network, Denoiser) else network(condition)
        images = [
            convert_to_image(batch[index, None, :3])
            for index in range(HPARAMS.contact_sheet_example_count)
            for batch in (condition, output, target)
        ]
        scores = {"mean absolute error": functional.l1_loss(output, target).item() / 2}  # On a [0, 1] scale.
        return ValidationResult(scores, create_contact_sheet(images, column_count=6))

    def sample_batch(self, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """Return train conditions and targets of a random crop size."""
        crop_size, batch_size = HPARAMS.crop_and_batch_sizes[rng.integers(len(HPARAMS.crop_and_batch_sizes))]
        return _sample_pairs(self.data.sample_train_pair, crop_size, batch_size, rng)


class Pix2PixRecipe(PairedRecipe):
    def __init__(self, config: TrainingConfig, data: PairedData) -> None:
        if config.checkpoint:
            generator = UNet.load(config.checkpoint, config.model, data.condition_channels).train()
        else:
            generator = UNet(data.condition_channels)
        generator.name = config.model
        discriminator = MultiScaleDiscriminator(data.condition_channels + 3)
        super().__init__(
            data, generator, discriminator, learning_rate=HPARAMS.gan_learning_rate, beta1=HPARAMS.gan_beta1
        )

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        generator, discriminator = self.modules
        condition, target = self.sample_batch(rng)
        output = generator.network(condition)
        fake = torch.cat([condition, output], dim=1)
        real = torch.cat([condition, target], dim=1)
        losses = {
            "l1": HPARAMS.l1_weight * functional.l1_loss(output, target),
            "adversarial": compute_adversarial_loss(discriminator.network(fake)),
        }
        yield OptimizerStep(generator, losses)
        yield OptimizerStep(discriminator, {"critic": compute_discriminator_loss(discriminator.network, real, fake)})


class DiffusionRecipe(PairedRecipe):
    """The denoiser predicts the clean target, not the noise."""

    def __init__(self, config: TrainingConfig, data: PairedData) -> None:
        if config.checkpoint:
            denoiser = Denoiser.load(config.checkpoint, config.model, data.condition_channels).train()
        else:
            denoiser = Denoiser(data.condition_channels)
        denoiser.name = config.model
        self.noise_schedule = denoiser.scheduler
        super().__init__(data, denoiser, learning_rate=HPARAMS.diffusion_learning_rate, beta1=HPARAMS.diffusion_beta1)

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        (denoiser,) = self.modules
        condition, target = self.sample_batch(rng)
        noise_levels = rng.random(len(target)) ** HPARAMS.timestep_exponent
        timesteps = torch.tensor(len(self.noise_schedule) * noise_levels).long().to(target.device)
        noisy_target = self.noise_schedule.add_noise(target, torch.randn_like(target), timesteps)
        prediction = denoiser.network(condition, noisy_target, timesteps)
        yield OptimizerStep(denoiser, {"denoising": functional.mse_loss(prediction, target)})


def create_paired_recipe(config: TrainingConfig, data: PairedData) -> PairedRecipe:
    return Pix2PixRecipe(config, data) if config.model.endswith("pix2pix") else DiffusionRecipe(config, data)


def create_restore_baseline_recipe(config: TrainingConfig) -> PairedRecipe:
    train_data = RestoreData(config.data_directory, "train")
    val_data = RestoreData(config.data_directory, "val")
    data = PairedData(
        train_data.sample_pair, val_data.sample_pair, condition_channels=4, data_note=train_data.data_note
    )
    return create_paired_recipe(config, data)


def create_cut_baseline_recipe(config: TrainingConfig) -> PairedRecipe:
    train_data = TransferData(config.data_directory, "train")
    val_data = TransferData(config.data_directory, "val")
    data_note = f"Pairs made from {len(train_data.cuts):,} real paper-cuts."
    data = PairedData(train_data.sample_pair, val_data.sample_pair, condition_channels=3, data_note=data_note)
    return create_paired_recipe(config, data)


def _sample_pairs(
    sample_pair: PairSampler, crop_size: int, batch_size: int, rng: np.random.Generator
) -> tuple[Tensor, Tensor]:
    conditions, targets = zip(*(sample_pair(crop_size, rng) for _ in range(batch_size)), strict=True)
    return stack_batch(conditions), stack_batch(targets)
