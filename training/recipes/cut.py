"""Training of the paper-cut generator on unpaired photos and cuts, with VGG, projected GAN and guidance losses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, override

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional
from torchvision.transforms.functional import gaussian_blur

from models.cut.network.input_features import MAX_EDGE_DISTANCE_UNITS, GeneratorInput
from models.cut.network.transfer_decoder import STORED_STYLE_NAMES
from models.cut.network.transformer import ABLATION_SWITCHES, PaperCutTransformer
from models.cut.style.presets import DEFAULT_PAPER_COLOR
from models.cut.units import RIM_WIDTH_UNITS
from models.nn.backbones import ResNetFeatures, VggFeatures
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import prepare_for_inference
from models.nn.tensors import convert_to_array, convert_to_batch
from training.ablation import resolve_ablation
from training.config import TrainingConfig
from training.data.cut import AUGMENTATION_SCALES, MATTE_CHANNEL, CutData, crop_around_subject
from training.data.samples import stack_batch
from training.discriminators import ProjectedDiscriminator
from training.losses import (
    compute_adversarial_loss,
    compute_content_loss,
    compute_contrastive_loss,
    compute_discriminator_loss,
    compute_identity_loss,
    compute_style_loss,
)
from training.recipes.base import Losses, OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.reports import create_contact_sheet

LOSS_WEIGHTS = {
    "content": 0.05,
    "style": 0.03,
    "identity": 2.0,
    "contrastive": 0.05,
    "adversarial": 0.35,
    "detail": 2.5,
    "tone": 2.0,
    "rim": 1.0,
}
VGG_LOSSES = {"content", "style", "contrastive"}


@dataclass(frozen=True)
class CutHyperparameters:
    learning_rate: float = 5e-4
    beta1: float = 0.0
    crop_and_batch_sizes: tuple[tuple[int, int], ...] = ((96, 10), (128, 6), (128, 6), (192, 3))
    """The crop size varies, because strip attention, the Fourier branch and the decoder all span the whole input."""
    sub_batch_divisor: int = 3
    """The identity and VGG losses use the batch size divided by this, to save time."""
    straight_through_gain: float = 4
    edge_detail_weight: float = 0.8
    edge_line_weight: float = 0.55
    edge_threshold: float = 0.2
    edge_ramp_width: float = 0.5
    max_edge_weight: float = 1.5
    tone_gain: float = 0.35
    paper_fraction_limits: tuple[float, float] = (0.2, 0.95)
    tone_window_px: int = 32
    tone_stride_px: int = 16
    style_candidate_count: int = 200
    stored_style_quantile_range: tuple[float, float] = (0.12, 0.88)
    validation_photo_count: int = 24
    strong_detail_threshold: float = 0.6


HPARAMS = CutHyperparameters()


class CutBatch(NamedTuple):
    """`real_paper` has one channel in [0, 1]. The other tensors have the channels of `GeneratorInput`."""

    content: Tensor
    degraded_cuts: Tensor
    real_paper: Tensor
    style: Tensor


class CutRecipe(TrainingRecipe):
    def __init__(self, config: TrainingConfig) -> None:
        self.loss_weights, disabled_parts = resolve_ablation(config, LOSS_WEIGHTS, ABLATION_SWITCHES)
        self.train_data = CutData(config.data_directory, "train")
        self.val_data = CutData(config.data_directory, "val")
        self.vgg = prepare_for_inference(VggFeatures())
        self.resnet = prepare_for_inference(ResNetFeatures())
        if config.checkpoint:
            generator = PaperCutTransformer.load(config.checkpoint).train()
        else:
            generator = PaperCutTransformer(without=disabled_parts)
        self.modules = [OptimizedModule.create_with_adam(generator, HPARAMS.learning_rate, HPARAMS.beta1)]
        if "adversarial" in self.loss_weights:
            discriminator = ProjectedDiscriminator(ResNetFeatures.WIDTHS)
            self.modules.append(OptimizedModule.create_with_adam(discriminator, HPARAMS.learning_rate, HPARAMS.beta1))
        self.data_note = (
            f"{len(self.train_data.photos):,} photos and {len(self.train_data.cuts):,} real paper-cuts, unpaired."
        )

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        generator = self.modules[0]
        batch = self._sample_batch(rng)
        batch_size = len(batch.content)
        sub_batch = slice(max(1, batch_size // HPARAMS.sub_batch_divisor))
        all_logits = generator.network(
            torch.cat([batch.content, batch.degraded_cuts[sub_batch]]), torch.cat([batch.style, batch.style[sub_batch]])
        )
        logits = all_logits[:batch_size]
        reconstruction = all_logits[batch_size:].sigmoid() * batch.degraded_cuts[sub_batch, MATTE_CHANNEL, None]
        paper = _binarize_straight_through(logits) * batch.content[:, MATTE_CHANNEL, None]

        losses = _compute_guidance_losses(logits, batch.content, _compute_paper_fraction(batch.style))
        losses["identity"] = compute_identity_loss(reconstruction, batch.real_paper[sub_batch])
        if self.loss_weights.keys() & VGG_LOSSES:
            losses |= self._compute_vgg_losses(paper[sub_batch], batch.content[sub_batch], batch.real_paper[sub_batch])
        if "adversarial" not in self.loss_weights:
            yield OptimizerStep(generator, self._apply_loss_weights(losses))
            return

        discriminator = self.modules[1]
        fake_inputs = self._build_discriminator_inputs(paper)
        losses["adversarial"] = compute_adversarial_loss(discriminator.network(fake_inputs))
        yield OptimizerStep(generator, self._apply_loss_weights(losses))

        real_inputs = self._build_discriminator_inputs(batch.real_paper)
        discriminator_loss = compute_discriminator_loss(discriminator.network, real_inputs, fake_inputs)
        yield OptimizerStep(discriminator, {"critic": discriminator_loss})

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        assert isinstance(network, PaperCutTransformer)
        self._store_style_embeddings(network)
        agreements = []
        images = []
        photo_count = len(self.val_data.photos)
        photo_indices = range(0, photo_count, max(1, photo_count // HPARAMS.validation_photo_count))
        for position, photo_index in enumerate(photo_indices):
            channels = self.val_data.get_photo_features(photo_index)
            features = GeneratorInput(*np.moveaxis(channels, 2, 0))
            style_embedding = network.stored_styles[None, position % len(STORED_STYLE_NAMES)]
            logits = network.generate_image(convert_to_batch(channels, network.size_multiple), style_embedding)
            paper_mask = (convert_to_array(logits, channels)[..., 0] > 0) & (features.matte > 0)
            strong_detail_mask = np.abs(features.detail) > HPARAMS.strong_detail_threshold
            agreements.append((paper_mask == (features.detail < 0))[strong_detail_mask])
            images.append(Image.fromarray(np.where(paper_mask[..., None], DEFAULT_PAPER_COLOR, 255).astype(np.uint8)))
        scores = {"agreement with strong details": float(np.concatenate(agreements).mean())}
        return ValidationResult(scores, create_contact_sheet(images, column_count=7, cell_size_px=280))

    def _sample_batch(self, rng: np.random.Generator) -> CutBatch:
        data = self.train_data
        crop_size, batch_size = HPARAMS.crop_and_batch_sizes[rng.integers(len(HPARAMS.crop_and_batch_sizes))]
        photo_indices = rng.integers(len(data.photos), size=batch_size).tolist()
        cut_indices = rng.integers(len(data.cuts), size=batch_size).tolist()
        content = stack_batch(
            crop_around_subject(data.get_photo_features(index, rng.choice(AUGMENTATION_SCALES)), crop_size, rng)
            for index in photo_indices
        )
        cuts = stack_batch(
            crop_around_subject(data.get_degraded_cut(index, rng.choice(AUGMENTATION_SCALES)), crop_size, rng)
            for index in cut_indices
        )
        style = stack_batch(data.get_style_crop(index) for index in cut_indices)
        return CutBatch(content=content, degraded_cuts=cuts[:, :-1], real_paper=cuts[:, -1:], style=style)

    def _apply_loss_weights(self, losses: Losses) -> Losses:
        return {name: weight * losses[name] for name, weight in self.loss_weights.items()}

    def _compute_vgg_losses(self, paper: Tensor, content: Tensor, real_paper: Tensor) -> Losses:
        features = GeneratorInput(*content.split(1, dim=1))
        photo_on_white = (features.gray + 1 - features.matte).clamp(-1, 1).expand(-1, 3, -1, -1)
        output_features, content_features, style_features = (
            self.vgg(functional.avg_pool2d(images, 2))
            for images in (_colorize_paper(paper), photo_on_white, _colorize_paper(real_paper))
        )
        return {
            "content": compute_content_loss(output_features, content_features),
            "style": compute_style_loss(output_features, style_features),
            "contrastive": compute_contrastive_loss(output_features, content_features),
        }

    def _build_discriminator_inputs(self, paper: Tensor) -> list[Tensor]:
        # The blur prevents the discriminator from separating real and fake by aliased edges.
        blurred = gaussian_blur(paper.float(), [3, 3], [0.7, 0.7]).float()
        return [2 * blurred - 1, *self.resnet(_colorize_paper(blurred))]

    def _store_style_embeddings(self, network: PaperCutTransformer) -> None:
        """Store the embeddings of real cuts at evenly spaced quantiles of paper fraction, as the built-in styles."""
        candidate_count = min(HPARAMS.style_candidate_count, len(self.train_data.cuts))
        styles = stack_batch(self.train_data.get_style_crop(index) for index in range(candidate_count))
        sorted_indices = _compute_paper_fraction(styles).flatten().argsort()
        quantiles = np.linspace(*HPARAMS.stored_style_quantile_range, len(STORED_STYLE_NAMES))
        selected_indices = sorted_indices[[int(quantile * candidate_count) for quantile in quantiles]]
        network.stored_styles.copy_(network.embed_style(styles[selected_indices]))


def _compute_guidance_losses(logits: Tensor, content: Tensor, paper_fraction: Tensor) -> Losses:
    """Return the losses that make the paper follow the photo's strong edges and coarse tone, and keep a solid rim."""
    _, tone, detail, lines, matte, edge_distance = content.split(1, dim=1)
    rim = matte * (edge_distance * MAX_EDGE_DISTANCE_UNITS <= RIM_WIDTH_UNITS)
    interior = matte - rim
    subject_fraction = matte.mean() + 1e-3

    edge_response = HPARAMS.edge_detail_weight * detail + HPARAMS.edge_line_weight * lines  # Negative is dark: paper.
    edge_strength = (edge_response.abs() - HPARAMS.edge_threshold) / HPARAMS.edge_ramp_width
    edge_weights = edge_strength.clamp(0, HPARAMS.max_edge_weight) * interior
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, (edge_response < 0).float(), reduction="none")
    detail_loss = (edge_weights * cross_entropy).mean() / subject_fraction

    target_fraction = (paper_fraction - HPARAMS.tone_gain * tone).clamp(*HPARAMS.paper_fraction_limits)
    tone_error = (_binarize_straight_through(logits) - target_fraction) * interior
    local_tone_error = functional.avg_pool2d(tone_error, HPARAMS.tone_window_px, HPARAMS.tone_stride_px)
    return {
        "detail": detail_loss,
        "tone": local_tone_error.abs().mean() / subject_fraction,
        "rim": (functional.softplus(-logits) * rim).sum() / (rim.sum() + 1),
    }


def _binarize_straight_through(logits: Tensor) -> Tensor:
    """Apply a straight-through estimator: a steep sigmoid with the gradient of a plain one.

    The nearly binary output keeps half-tones from fooling the discriminator. The wide gradient lets edges move.
    """
    probabilities = logits.sigmoid()
    return probabilities + ((HPARAMS.straight_through_gain * logits).sigmoid() - probabilities).detach()


def _compute_paper_fraction(styles: Tensor) -> Tensor:
    """Return the fraction of each style crop's silhouette that is paper, as (batch, 1, 1, 1)."""
    gray = styles[:, :1]
    matte = styles[:, MATTE_CHANNEL, None]
    threshold = (gray.amax((2, 3), keepdim=True) + gray.amin((2, 3), keepdim=True)) / 2
    return ((gray < threshold) * matte).sum((2, 3), keepdim=True) / (matte.sum((2, 3), keepdim=True) + 1)


def _colorize_paper(paper: Tensor) -> Tensor:
    """Convert paper coverage in [0, 1] to red-on-white RGB in [-1, 1]."""
    red_minus_white = paper.new_tensor(DEFAULT_PAPER_COLOR)[:, None, None] / 127.5 - 2
    return (1 + paper * red_minus_white).contiguous(memory_format=torch.channels_last)
