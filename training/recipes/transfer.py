"""Training of the RGB style transfer baselines: paper 1 as published, S2WAT-like and StyTr2-like."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import override

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from models.cut.baselines.stytr2 import StyTr2Like
from models.cut.network.encoder import BRANCH_NAMES
from models.cut.network.transfer_decoder import STORED_STYLE_NAMES, STYLE_CROP_SIZE, TransferNetwork
from models.cut.network.transformer import ABLATION_SWITCHES, SIZES, PaperCutTransformer
from models.nn.backbones import VggFeatures
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import prepare_for_inference
from models.nn.tensors import convert_to_batch, convert_to_image
from training.ablation import resolve_ablation
from training.config import TrainingConfig
from training.data.samples import stack_batch
from training.data.transfer import TransferData
from training.losses import compute_content_loss, compute_contrastive_loss, compute_identity_loss, compute_style_loss
from training.recipes.base import Losses, OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.reports import create_contact_sheet

LOSS_WEIGHTS = {"content": 1.0, "style": 0.14, "identity": 20.0, "contrastive": 0.5}
OMITTED_BY_MODEL = {"paper1": (), "s2wat-like": (*BRANCH_NAMES, "contrastive"), "stytr2-like": ("contrastive",)}
"""The encoder branches and losses that each model does not have."""


@dataclass(frozen=True)
class TransferHyperparameters:
    learning_rate: float = 1e-3
    beta1: float = 0.9
    crop_and_batch_sizes: tuple[tuple[int, int], ...] = ((64, 4), (64, 4), (96, 2), (96, 2), (160, 1))
    warmup_budget_fraction: float = 0.15
    """Trains the identity loss alone, as a substitute for the papers' pretrained decoder."""
    style_candidate_count: int = 120
    stored_style_rank_range: tuple[int, int] = (5, 50)
    """Ranks by increasing redness, within the redder half of the candidates."""
    validation_photo_count: int = 12
    validation_style_size_px: int = 160


HPARAMS = TransferHyperparameters()


class TransferRecipe(TrainingRecipe):
    def __init__(self, config: TrainingConfig) -> None:
        loss_weights, disabled_parts = resolve_ablation(config, LOSS_WEIGHTS, ABLATION_SWITCHES)
        omitted_names = OMITTED_BY_MODEL[config.model]
        self.loss_weights = {name: weight for name, weight in loss_weights.items() if name not in omitted_names}
        disabled_parts += [name for name in omitted_names if name in BRANCH_NAMES]
        self.train_data = TransferData(config.data_directory, "train")
        self.val_data = TransferData(config.data_directory, "val")
        self.data_note = self.train_data.data_note
        self.vgg = prepare_for_inference(VggFeatures())
        network = _create_network(config, disabled_parts)
        network.name = config.model
        self.modules = [OptimizedModule.create_with_adam(network, HPARAMS.learning_rate, HPARAMS.beta1)]
        has_warmup = not config.checkpoint and "identity" in self.loss_weights
        self.warmup_budget_fraction = HPARAMS.warmup_budget_fraction if has_warmup else 0

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        (generator,) = self.modules
        crop_size, batch_size = HPARAMS.crop_and_batch_sizes[rng.integers(len(HPARAMS.crop_and_batch_sizes))]
        content = stack_batch(self.train_data.sample_content(crop_size, rng) for _ in range(batch_size))
        style = convert_to_batch(self.train_data.sample_style(crop_size, rng))
        # Each step computes one of the identity loss's two terms, which saves a forward pass.
        identity_image = (content if rng.random() < 0.5 else style)[:1]
        if self.budget_fraction < self.warmup_budget_fraction:
            images = torch.cat([content, style])
            identity_loss = compute_identity_loss(generator.network(images, images), images)
            yield OptimizerStep(generator, {"identity": self.loss_weights["identity"] * identity_loss})
            return

        style_indices = [0] * batch_size + [1]
        outputs = generator.network(
            torch.cat([content, identity_image]), torch.cat([style, identity_image]), style_indices
        )
        stylized, reconstruction = outputs.split(batch_size)
        losses = self._compute_vgg_losses(stylized, content, style)
        losses["identity"] = compute_identity_loss(reconstruction, identity_image)
        yield OptimizerStep(generator, {name: weight * losses[name] for name, weight in self.loss_weights.items()})

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        assert isinstance(network, TransferNetwork)
        rng = np.random.default_rng(0)
        self._store_style_embeddings(network, rng)
        photo_losses = []
        images = []
        stride = max(1, len(self.val_data.photos) // HPARAMS.validation_photo_count)
        for sample in self.val_data.photos[::stride][: HPARAMS.validation_photo_count]:
            photo = self.val_data.get_photo(sample)
            content = convert_to_batch(photo, network.size_multiple)
            style = convert_to_batch(self.val_data.sample_style(HPARAMS.validation_style_size_px, rng))
            stylized = network(content, style)
            photo_losses.append(self._compute_vgg_losses(stylized, content, style))
            images += [Image.fromarray(photo), convert_to_image(stylized, photo)]
        scores = {
            f"{name} loss": float(np.mean([losses[name].item() for losses in photo_losses]))
            for name in ("content", "style")
        }
        return ValidationResult(scores, create_contact_sheet(images, column_count=6, cell_size_px=300))

    def _store_style_embeddings(self, network: TransferNetwork, rng: np.random.Generator) -> None:
        """Store the embeddings of crops of real cuts at evenly spaced ranks of redness, as the built-in styles."""
        candidate_count = HPARAMS.style_candidate_count
        styles = stack_batch(self.train_data.sample_style(STYLE_CROP_SIZE, rng) for _ in range(candidate_count))
        redness = (styles[:, 0] - styles[:, 1]).mean((1, 2))
        redder_half = styles[redness.argsort()[candidate_count // 2 :]]
        ranks = np.linspace(*HPARAMS.stored_style_rank_range, len(STORED_STYLE_NAMES), dtype=int).tolist()
        network.stored_styles.copy_(network.embed_style(redder_half[ranks]))

    def _compute_vgg_losses(self, stylized: Tensor, content: Tensor, style: Tensor) -> Losses:
        output_features = self.vgg(stylized.contiguous(memory_format=torch.channels_last))
        content_features = self.vgg(content)
        # Style statistics are taken over the whole batch. Per crop, they would force a pattern into every blank crop.
        merged_features = [
            level.permute(0, 2, 3, 1).flatten(0, 1)[None].permute(0, 3, 1, 2) for level in output_features
        ]
        return {
            "content": compute_content_loss(output_features, content_features),
            "style": compute_style_loss(merged_features, self.vgg(style)),
            "contrastive": compute_contrastive_loss(output_features, content_features),
        }


def _create_network(config: TrainingConfig, disabled_parts: list[str]) -> TransferNetwork:
    is_stytr2 = config.model == StyTr2Like.name
    if config.checkpoint:
        network_class = StyTr2Like if is_stytr2 else PaperCutTransformer
        return network_class.load(config.checkpoint, config.model).train()
    if is_stytr2:
        return StyTr2Like()
    return PaperCutTransformer(**SIZES["paper" if config.size == "paper" else "colour"], without=disabled_parts)
