"""The papers' joint fine-tuning of segmentation, restoration and stylization, from three trained checkpoints."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast, override

import numpy as np
import torch
from torch import Tensor, nn

from models.nn.backbones import load_dino
from models.nn.checkpoints import PretrainedNetwork, resolve_checkpoint_directory
from models.nn.tensors import convert_to_array, convert_to_image
from models.restore.matching.coarse_to_fine import FILL_CHANNELS
from models.restore.network.conditioning import resize_segmentation_features
from models.stylize.content_maps import ContentMaps, ToneMapping
from models.stylize.network import FLAT_COLOR_CHANNELS, PROBABILITY_CHANNELS, TONE_CHANNELS
from training.config import TrainingConfig
from training.data.samples import stack_batch
from training.recipes import restore, stylize
from training.recipes.base import (
    ADAM_BETA2,
    Losses,
    OptimizedModule,
    OptimizerStep,
    TrainingRecipe,
    ValidationResult,
)
from training.recipes.segment import SegmentRecipe
from training.reports import create_contact_sheet


@dataclass(frozen=True)
class JointHyperparameters:
    learning_rate: float = 1e-4
    beta1: float = 0.8
    segmentation_weight: float = 1.0
    crop_size_px: int = 224
    """A multiple of each of the three networks' strides."""
    steps_per_new_example: int = 4


HPARAMS = JointHyperparameters()


class JointNetworks(PretrainedNetwork):
    """The three networks. They are saved as sibling checkpoints, so that the directory is any job's `--checkpoint`."""

    name = "joint"

    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleDict()

    def forward(self, compute_losses: Callable[[], Losses]) -> Losses:
        """Call `compute_losses`. DistributedDataParallel only synchronizes the gradients of what runs in `forward`."""
        return compute_losses()

    def get_stage(self, name: str) -> PretrainedNetwork:
        return cast(PretrainedNetwork, self.stages[name])

    @override
    def save(self, directory: Path, card: str) -> None:
        for name in self.stages:
            self.get_stage(name).save(directory / name, card)


class JointRecipe(TrainingRecipe):
    """One optimizer updates the three stages. Their recipes' auxiliary networks keep their own optimizers."""

    def __init__(self, config: TrainingConfig) -> None:
        self.restore_recipe = restore.RestoreRecipe(_create_stage_config(config, "restore"))
        self.stylize_recipe = stylize.StylizeRecipe(_create_stage_config(config, "stylize"))
        self.recipes: dict[str, TrainingRecipe] = {
            "segment": SegmentRecipe(_create_stage_config(config, "segment")),
            "restore": self.restore_recipe,
            "stylize": self.stylize_recipe,
        }
        networks = JointNetworks()
        self.stages = networks.stages
        self.stages.update({name: recipe.modules[0].network for name, recipe in self.recipes.items()})
        parameters = [parameter for parameter in networks.parameters() if parameter.requires_grad]
        optimizer = torch.optim.Adam(parameters, HPARAMS.learning_rate, (HPARAMS.beta1, ADAM_BETA2), fused=True)
        auxiliary_modules = [module for recipe in self.recipes.values() for module in recipe.modules[1:]]
        self.modules = [OptimizedModule(networks, optimizer), *auxiliary_modules]
        self.data_note = " ".join(f"For {name}: {recipe.data_note}" for name, recipe in self.recipes.items())

    @override
    def prepare_training(self) -> None:
        for recipe in self.recipes.values():
            recipe.step = self.step
            recipe.seed = self.seed
            recipe.prepare_training()

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        for recipe in self.recipes.values():
            recipe.step = self.step
            recipe.budget_fraction = self.budget_fraction
        stage_steps = {name: recipe.compute_losses(rng) for name, recipe in self.recipes.items()}

        def compute_joint_losses() -> Losses:
            # Each recipe's first step is for its main network, which the joint optimizer updates instead.
            losses = {name: torch.stack(list(next(steps).losses.values())).sum() for name, steps in stage_steps.items()}
            losses["segment"] = HPARAMS.segmentation_weight * losses["segment"]
            return losses | self.compute_coupled_losses(rng)

        yield OptimizerStep(self.modules[0], self.modules[0].network(compute_joint_losses))
        for steps in stage_steps.values():
            yield from steps

    def compute_coupled_losses(self, rng: np.random.Generator) -> Losses:
        """Pass a damaged pattern through all three stages, and compare the outputs with the intact pattern."""
        batch = self._sample_damaged_pattern(rng)
        filled = (2 * batch.hints[:, FILL_CHANNELS] - 1).contiguous(memory_format=torch.channels_last)
        # Evaluation mode keeps a single image's statistics out of the batch normalization layers.
        segmentation = self.stages["segment"].eval()(filled, load_dino()(filled))
        self.stages["segment"].train()
        condition = resize_segmentation_features(segmentation, HPARAMS.crop_size_px, HPARAMS.crop_size_px)
        restored = self.stages["restore"](batch.hints, batch.color_statistics, condition)
        stylized, intact_input = self._stylize_restored(
            restored, batch.intact, segmentation.compute_probabilities(), rng
        )

        reconstruction_weight = stylize.LOSS_WEIGHTS["reconstruction"]
        motif_weight = stylize.LOSS_WEIGHTS["motif"] * stylize.HPARAMS.motif_scale
        return {
            "coupled reconstruction": reconstruction_weight * restore.compute_reconstruction_loss(restored, batch),
            "coupled motif": motif_weight * stylize.compute_motif_loss(stylized, intact_input),
        }

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        assert isinstance(network, JointNetworks)
        # The restorer's checkpoint embeds a copy of the segmenter.
        segmenter_state = network.stages.get_submodule("segment.body").state_dict()
        network.stages.get_submodule("restore.segmenter.body").load_state_dict(segmenter_state)
        results = [recipe.validate_model(network.get_stage(name)) for name, recipe in self.recipes.items()]
        scores = {name: score for result in results for name, score in result.scores.items()}
        sheets = [result.contact_sheet for result in results]
        return ValidationResult(scores, create_contact_sheet(sheets, column_count=3, cell_size_px=1024))

    def _sample_damaged_pattern(self, rng: np.random.Generator) -> restore.RestoreExample:
        """Return a batch of one, with `hints` and `intact` cropped to `crop_size_px`."""
        available_count = restore.HPARAMS.initial_example_count + self.step // HPARAMS.steps_per_new_example
        (index,) = self.sample_example_indices(available_count, restore.HPARAMS.cache_size, 1, rng)
        batch = restore.collate_examples([self.restore_recipe.get_example(self.restore_recipe.train_data, index)])
        size = HPARAMS.crop_size_px
        return batch._replace(hints=batch.hints[..., :size, :size], intact=batch.intact[..., :size, :size])

    def _stylize_restored(
        self, restored: Tensor, intact: Tensor, probabilities: Tensor, rng: np.random.Generator
    ) -> tuple[Tensor, Tensor]:
        """Return the stylization of `restored` in a random style, and the generator's input for `intact`.

        Building the input is not differentiable. It is therefore built from `intact`, and the restorer's error and the
        segmenter's `probabilities` are inserted afterwards, so that gradients reach both networks.
        """
        pixels = np.asarray(convert_to_image(2 * intact - 1))
        style = self.stylize_recipe.train_data.sample_example(stylize.HPARAMS.crop_size_px, rng).style
        tone_mapping: ToneMapping = ToneMapping.fit_to_pixels(pixels)
        content_maps: ContentMaps = ContentMaps.create_from_pixels(
            pixels, convert_to_array(probabilities.detach()), tone_mapping
        )
        intact_input = stack_batch([stylize.sample_generator_input(content_maps, style, rng)])

        tone_axis = intact.new_tensor(tone_mapping.axis).view(1, 3, 1, 1)
        palette_range = intact.new_tensor(style.color_span).view(1, 3, 1, 1)
        tone_range = tone_mapping.light - tone_mapping.dark
        tone_error = 2 * 255 * ((restored - intact) * tone_axis).sum(1, keepdim=True) / tone_range
        if content_maps.is_reverse_of(style.content):
            tone_error = -tone_error
        restored_input = intact_input.clone()
        restored_input[:, FLAT_COLOR_CHANNELS] += tone_error * palette_range
        restored_input[:, TONE_CHANNELS] += tone_error
        restored_input[:, PROBABILITY_CHANNELS] = probabilities
        return self.stages["stylize"](restored_input, stack_batch([style.pixels])), intact_input


def _create_stage_config(config: TrainingConfig, model: str) -> TrainingConfig:
    return replace(config, model=model, checkpoint=str(resolve_checkpoint_directory(config.checkpoint, model)))
