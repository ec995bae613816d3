"""Training of every segmentation network, with cross-entropy and Dice losses on both label schemes."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, override

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from models.nn.backbones import DINO_REPOSITORY, DinoFeatures, load_dino
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import get_device
from models.nn.tensors import convert_to_batch
from models.pictures import Picture
from models.segment.label_schemes import ANY_MOTIF_INDEX, IGNORE_INDEX, MOTIF, SCHEMES
from models.segment.metrics import compute_confusion_matrix, compute_mean_iou, compute_pixel_accuracy
from models.segment.networks.model import SegmentNetwork
from models.segment.overlay import render_overlay
from models.segment.pipeline import SegmentationPipeline
from models.segment.structure_labels import derive_structure_labels
from training.config import TrainingConfig
from training.data.samples import move_to_cpu_cache, stack_batch
from training.data.segment import SegmentData
from training.recipes.base import Losses, OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.reports import create_contact_sheet

logger = logging.getLogger(__name__)

NO_PRETRAINING = "none"


@dataclass(frozen=True)
class BatchConfig:
    batch_size: int
    view_size_px: int
    preprocessed_size_px: int
    """The view size with `--preprocess`."""


@dataclass(frozen=True)
class SegmentHyperparameters:
    learning_rate: float = 1.5e-3
    pretrained_learning_rate: float = 5e-4
    """For a network that is trained end to end, from a pretrained encoder or a checkpoint."""
    dino_batch: BatchConfig = BatchConfig(batch_size=8, view_size_px=336, preprocessed_size_px=280)
    end_to_end_batch: BatchConfig = BatchConfig(batch_size=4, view_size_px=224, preprocessed_size_px=256)
    window_size_patches: int = 8
    """Decoding pixels dominates the step time, so the DINOv2 decoder does it in one window of each view."""
    ensemble_window_size_patches: int = 12
    structure_scheme_weight: float = 0.4
    dice_weight: float = 0.5
    dice_smoothing_fraction: float = 0.002
    boundary_radius_px: int = 3
    boundary_weight: float = 0.6
    initial_example_count: int = 24
    new_examples_per_step: float = 0.8
    max_extra_examples_per_step: float = 0.4
    steps_per_extra_example: float = 5e4
    """The rate of new examples increases by `step / steps_per_extra_example`, up to the maximum."""
    cache_size: int = 4000
    """Examples, of 1.9 MB each with DINOv2's features."""
    max_validation_count: int = 40


HPARAMS = SegmentHyperparameters()


class SegmentExample(NamedTuple):
    pixels: np.ndarray
    labels: np.ndarray
    """(2, height, width): the motif scheme, then the structure scheme."""
    patch_features: Tensor | None
    """From the frozen DINOv2 backbone, if the network uses it."""


class SegmentRecipe(TrainingRecipe):
    def __init__(self, config: TrainingConfig) -> None:
        self.train_data = SegmentData(config.data_directory, "train")
        self.val_data = SegmentData(config.data_directory, "val")
        network, pretraining = _create_network(config)
        if not config.checkpoint and not any(pattern.has_class_labels() for pattern in self.train_data.patterns):
            _handle_missing_class_labels(network, config)
        network.name = config.model
        self.uses_paper_preprocessing = network.preprocess
        self.is_ensemble_member = config.beside
        self.backbone = load_dino() if network.on_dino else None
        self.batch_config = HPARAMS.dino_batch if network.on_dino else HPARAMS.end_to_end_batch

        trains_pretrained_encoder = not network.on_dino and pretraining != NO_PRETRAINING
        learning_rate = HPARAMS.pretrained_learning_rate if trains_pretrained_encoder else HPARAMS.learning_rate
        self.modules = [OptimizedModule.create_with_adamw(network.train(), learning_rate)]
        uses_composites = self.train_data.can_compose and not self.uses_paper_preprocessing
        composites_note = ", and composites of their single motifs" if uses_composites else ""
        self.data_note = (
            f"{len(self.train_data.patterns):,} patterns with masks{composites_note}. Pretraining: {pretraining}."
        )
        self._get_example = lru_cache(HPARAMS.cache_size)(self._create_example)

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        (segmenter,) = self.modules
        pixels, label_maps, patch_features = zip(*map(self._get_example, self._sample_indices(rng)), strict=True)
        images = stack_batch(pixels)
        labels = torch.from_numpy(np.stack(label_maps)).to(get_device())
        if self.backbone:
            losses = self._compute_dino_losses(images, torch.cat(patch_features).to(get_device()), labels, rng)
        else:
            losses = _compute_scheme_losses(segmenter.network(images).logits[0], labels)
        yield OptimizerStep(segmenter, losses)

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        assert isinstance(network, SegmentNetwork)
        return validate_segmenter(SegmentationPipeline(network), self.val_data)

    def _sample_indices(self, rng: np.random.Generator) -> list[int]:
        batch_size = self.batch_config.batch_size
        if self.uses_paper_preprocessing:
            return rng.integers(len(self.train_data.patterns), size=batch_size).tolist()
        extra_rate = min(self.step / HPARAMS.steps_per_extra_example, HPARAMS.max_extra_examples_per_step)
        available_count = HPARAMS.initial_example_count + self.step * (HPARAMS.new_examples_per_step + extra_rate)
        return self.sample_example_indices(available_count, HPARAMS.cache_size, batch_size, rng)

    def _compute_dino_losses(
        self, images: Tensor, patch_features: Tensor, labels: Tensor, rng: np.random.Generator
    ) -> Losses:
        """Supervise the pixel logits in one random window, and the patch logits in the whole view."""
        patch_px = DinoFeatures.PATCH_SIZE
        window_size = HPARAMS.ensemble_window_size_patches if self.is_ensemble_member else HPARAMS.window_size_patches
        top, left = rng.integers(images.shape[2] // patch_px - window_size + 1, size=2).tolist()
        pixel_logits, patch_logits = self.modules[0].network(images, patch_features, (top, left, window_size)).logits
        height, width = pixel_logits.shape[2:]
        window_labels = labels[..., top * patch_px :, left * patch_px :][..., :height, :width]
        half_patch_logits = functional.interpolate(patch_logits, scale_factor=2, mode="bilinear")
        half_patch_centers = slice(patch_px // 4, None, patch_px // 2)

        losses = _compute_scheme_losses(pixel_logits, window_labels)
        losses["patches"] = _compute_cross_entropy(
            half_patch_logits[:, MOTIF.channels], labels[:, 0, half_patch_centers, half_patch_centers]
        )
        if self.is_ensemble_member:  # An ensemble gains most from members that are trained differently.
            boundary_labels = _keep_boundary_labels(window_labels[:, 0])
            boundary_loss = _compute_cross_entropy(pixel_logits[:, MOTIF.channels], boundary_labels)
            losses["boundary"] = HPARAMS.boundary_weight * boundary_loss
        return losses

    def _create_example(self, index: int) -> SegmentExample:
        if self.uses_paper_preprocessing:
            pixels, labels = self.train_data.load_unaugmented_view(index, self.batch_config.preprocessed_size_px)
        else:
            pixels, labels = self.train_data.sample_view(self.batch_config.view_size_px, np.random.default_rng(index))
        patch_features = None
        if self.backbone:
            with torch.no_grad():
                patch_features = move_to_cpu_cache(self.backbone(convert_to_batch(pixels)))
        return SegmentExample(pixels, np.stack([labels, derive_structure_labels(pixels, labels)]), patch_features)


def validate_segmenter(segmenter: SegmentationPipeline, data: SegmentData) -> ValidationResult:
    """Return the mean IoU and pixel accuracy on evenly spaced patterns of `data`, and their overlays."""
    confusion_matrices = []
    overlays = []
    for pattern in data.patterns[:: len(data.patterns) // HPARAMS.max_validation_count + 1]:
        pixels, labels = pattern.load_arrays()
        image = Image.fromarray(pixels)
        segmentation = segmenter(Picture(pattern.sample.file.name, image))
        confusion_matrices.append(compute_confusion_matrix(labels, segmentation.classes, len(MOTIF.classes)))
        overlays.append(render_overlay(image, segmentation))
    confusion_matrix = np.sum(confusion_matrices, axis=0)
    scores = {"mIoU": compute_mean_iou(confusion_matrix), "pixel accuracy": compute_pixel_accuracy(confusion_matrix)}
    return ValidationResult(scores, create_contact_sheet(overlays, column_count=8))


def _create_network(config: TrainingConfig) -> tuple[SegmentNetwork, str]:
    """Return the network, and the description of its pretraining for the data note."""
    if config.checkpoint:
        network = SegmentNetwork.load(config.checkpoint, config.model)
        return network.add_self_to_ensemble() if config.beside else network, "another checkpoint"
    architecture = "dino" if config.model == SegmentNetwork.name else config.model
    network = SegmentNetwork(architecture, config.size or "compact", config.preprocess)
    if network.on_dino:
        return network, f"{DINO_REPOSITORY}, frozen"
    return network, NO_PRETRAINING if config.from_scratch else network.body.load_pretrained_encoder()


def _handle_missing_class_labels(network: SegmentNetwork, config: TrainingConfig) -> None:
    """Initialize `segment` from the shipped weights, or warn that a baseline's classes will be arbitrary.

    Masks without classes only reinforce the class that the network already predicts, which is arbitrary for random
    weights. Only the shipped `body` is copied, so the state-dict keys stay those of any run without `--checkpoint`.
    """
    if network.on_dino:
        network.body.load_state_dict(SegmentNetwork.load().body.state_dict())
        logger.info(
            "%s: no mask names a motif class, so a new run starts from the shipped weights", config.data_directory
        )
    else:
        logger.warning(
            "%s: no mask names a motif class, so %s learns where motifs are, but its animal, plant and geometric "
            "labels are arbitrary; name the classes in classes.csv, or pass --checkpoint",
            config.data_directory,
            config.model,
        )


def _compute_scheme_losses(logits: Tensor, labels: Tensor) -> Losses:
    losses = {}
    for scheme_index, (name, scheme) in enumerate(SCHEMES.items()):
        scheme_logits = logits[:, scheme.channels].float().contiguous()
        cross_entropy = _compute_cross_entropy(scheme_logits, labels[:, scheme_index])
        dice_loss = _compute_dice_loss(scheme_logits, labels[:, scheme_index])
        weight = 1 if scheme is MOTIF else HPARAMS.structure_scheme_weight
        losses[name] = weight * (cross_entropy + HPARAMS.dice_weight * dice_loss)
    return losses


def _keep_boundary_labels(labels: Tensor) -> Tensor:
    """Set all labels to `IGNORE_INDEX`, except within `boundary_radius_px` of another class."""
    kernel_size = 2 * HPARAMS.boundary_radius_px + 1
    kernel = np.ones((kernel_size, kernel_size), np.uint8)
    gradient = np.stack([cv2.morphologyEx(label_map, cv2.MORPH_GRADIENT, kernel) for label_map in labels.cpu().numpy()])
    return torch.where(torch.from_numpy(gradient > 0).to(labels.device), labels, IGNORE_INDEX)


def _compute_cross_entropy(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the mean over labeled pixels. `ANY_MOTIF_INDEX` is pseudo-labeled with the most probable motif class."""
    labels = labels.long()
    unclassified_mask = labels == ANY_MOTIF_INDEX
    if unclassified_mask.any():
        labels = torch.where(unclassified_mask, logits[:, 1:].argmax(1) + 1, labels)
    loss_sum = functional.cross_entropy(logits.float(), labels, ignore_index=IGNORE_INDEX, reduction="sum")
    return loss_sum / (labels != IGNORE_INDEX).sum().clamp(min=1)


def _compute_dice_loss(logits: Tensor, labels: Tensor) -> Tensor:
    """Return the soft Dice loss of the whole batch, averaged over classes, on the pixels that have a class."""
    class_count = logits.shape[1]
    valid_mask = labels[:, None] < class_count
    one_hot = labels[:, None] == torch.arange(class_count, device=labels.device)[:, None, None]
    probabilities = logits.softmax(1) * valid_mask
    intersection = (probabilities * one_hot).sum((0, 2, 3))
    cardinality = probabilities.sum((0, 2, 3)) + one_hot.sum((0, 2, 3))
    smoothing = HPARAMS.dice_smoothing_fraction * labels.numel()
    return 1 - ((2 * intersection + smoothing) / (cardinality + smoothing)).mean()
