"""Training of the subject detector's head on frozen DINOv2 features: matte, category and body parts."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import override

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from models.nn.backbones import load_dino
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import get_device
from models.nn.tensors import convert_to_batch, convert_to_tensor
from models.subject.detector import SubjectDetector, keep_main_components
from models.subject.head import PART_NAMES, SubjectHead, SubjectLogits
from models.subject.matte_refiner import MatteRefiner
from training.config import TrainingConfig
from training.data.samples import DatasetSample, move_to_cpu_cache, stack_batch
from training.data.subject import (
    UNLABELED_INDEX,
    SubjectExample,
    SubjectView,
    create_view,
    read_masked_photos,
    read_portraits,
    read_training_examples,
)
from training.recipes.base import OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.reports import create_contact_sheet

FEATURE_CACHE_SIZE = 5000
"""The frozen backbone costs more than the head, so its features are cached: 1.8 MB a view in bfloat16."""
PART_CLASS_WEIGHTS = {"eye": 6.0, "skin": 0.5, "other": 0.5}


@dataclass(frozen=True)
class SubjectHyperparameters:
    learning_rate: float = 1.5e-3
    fine_tuning_learning_rate: float = 5e-4
    batch_size: int = 8
    portraits_per_batch: int = 3
    """People are a few percent of the photos, and the most frequent subject of a cut."""
    views_per_example: int = 2
    views_per_oversampled_example: int = 8
    category_weight: float = 0.1
    parts_weight: float = 0.3
    contact_sheet_example_count: int = 32


HPARAMS = SubjectHyperparameters()


class SubjectRecipe(TrainingRecipe):
    def __init__(self, config: TrainingConfig) -> None:
        self.examples = read_training_examples(config.data_directory)
        portraits = read_portraits(config.data_directory, "train")
        self.portrait_indices = range(len(self.examples), len(self.examples) + len(portraits))
        self.examples += [SubjectExample(sample, "animal") for sample in portraits]
        self.val_samples = read_masked_photos(config.data_directory, "val")
        self.val_samples += read_portraits(config.data_directory, "val")
        self.indices_with_eyes = [index for index, example in enumerate(self.examples) if example.has_eyes]
        self.indices_with_masks = [index for index, example in enumerate(self.examples) if example.sample.mask]
        self.backbone = load_dino()
        if config.checkpoint:
            head = SubjectHead.load(config.checkpoint)
        elif self.indices_with_eyes:
            head = SubjectHead()
        else:
            # Without eye marks, the data has no labels for body parts, so the shipped head is fine-tuned.
            head = SubjectHead.load()
        learning_rate = HPARAMS.fine_tuning_learning_rate if config.checkpoint else HPARAMS.learning_rate
        self.modules = [OptimizedModule.create_with_adamw(head.train(), learning_rate, fused=None)]
        self.data_note = (
            f"{len(self.indices_with_masks):,} photos with masks, of {len(self.examples):,} train pictures."
        )
        self._get_encoded_view = lru_cache(FEATURE_CACHE_SIZE)(self._encode_view)

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        (head,) = self.modules
        views, patch_features = zip(*self._sample_encoded_views(rng), strict=True)
        images = stack_batch(view.pixels for view in views)
        output: SubjectLogits = head.network(images, torch.cat(patch_features).to(get_device()))

        mattes = {index: convert_to_tensor(view.matte) for index, view in enumerate(views) if view.matte is not None}
        true_matte = torch.stack(list(mattes.values())).to(get_device()) / 2 + 0.5
        matte_logits = output.matte[list(mattes)]
        intersection = (matte_logits.sigmoid() * true_matte).sum((1, 2, 3))
        union = (matte_logits.sigmoid() + true_matte).sum((1, 2, 3)) - intersection
        categories = np.array([view.category_index for view in views])
        part_labels = np.stack([view.part_labels for view in views])
        part_weights = matte_logits.new_tensor([PART_CLASS_WEIGHTS.get(part, 1.0) for part in PART_NAMES])
        losses = {
            "matte": functional.binary_cross_entropy_with_logits(matte_logits, true_matte),
            "overlap": 1 - ((intersection + 1) / (union + 1)).mean(),  # The soft IoU loss.
            "kind": HPARAMS.category_weight * _compute_masked_cross_entropy(output.category, categories),
            "parts": HPARAMS.parts_weight * _compute_masked_cross_entropy(output.parts, part_labels, part_weights),
        }
        yield OptimizerStep(head, losses)

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        assert isinstance(network, SubjectHead)
        return validate_detector(SubjectDetector(network, MatteRefiner.load()), self.val_samples)

    def _sample_encoded_views(self, rng: np.random.Generator) -> list[tuple[SubjectView, Tensor]]:
        """Sample a batch with at least one mask and, if the data has them, one example with eye marks and portraits."""
        indices = [rng.choice(self.indices_with_masks), rng.choice(self.indices_with_eyes or self.indices_with_masks)]
        if self.portrait_indices:
            indices += list(rng.choice(self.portrait_indices, HPARAMS.portraits_per_batch))
        indices += list(rng.integers(len(self.examples), size=HPARAMS.batch_size - len(indices)))
        encoded_views = []
        for index in indices:
            is_oversampled = self.examples[index].has_eyes or index in self.portrait_indices
            view_count = HPARAMS.views_per_oversampled_example if is_oversampled else HPARAMS.views_per_example
            encoded_views.append(self._get_encoded_view(int(index), int(rng.integers(view_count))))
        return encoded_views

    def _encode_view(self, example_index: int, view_index: int) -> tuple[SubjectView, Tensor]:
        view = create_view(self.examples[example_index], view_index, np.random.default_rng([example_index, view_index]))
        with torch.no_grad():
            patch_features = self.backbone(convert_to_batch(view.pixels))
        return view, move_to_cpu_cache(patch_features)


def validate_detector(detector: SubjectDetector, samples: list[DatasetSample]) -> ValidationResult:
    """Return the mean IoU on `samples`, and the cutouts with the lowest IoU."""
    ious = []
    cutouts = []
    for sample in samples:
        image = sample.load_image()
        predicted_mask = keep_main_components(detector.detect_subject(image).matte > 0.5)
        ious.append(compute_subject_iou(predicted_mask, sample))
        faded_image = image.point(lambda value: 200 + value // 5)
        cutouts.append(Image.composite(image, faded_image, Image.fromarray(predicted_mask)))
    worst_cutouts = [cutouts[index] for index in np.argsort(ious)[: HPARAMS.contact_sheet_example_count]]
    contact_sheet = create_contact_sheet(worst_cutouts, column_count=8, cell_size_px=192)
    return ValidationResult({"IoU": float(np.mean(ious))}, contact_sheet)


def compute_subject_iou(predicted_mask: np.ndarray, sample: DatasetSample) -> float:
    """Return the IoU of a boolean (height, width) mask with the sample's mask, which is resized to match."""
    height, width = predicted_mask.shape
    true_mask = np.asarray(sample.load_matte((width, height))) > 127
    return float((predicted_mask & true_mask).sum() / max(1, (predicted_mask | true_mask).sum()))


def _compute_masked_cross_entropy(logits: Tensor, labels: np.ndarray, class_weights: Tensor | None = None) -> Tensor:
    """Return the mean over the labeled elements, or zero instead of NaN if there are none."""
    target = torch.tensor(labels, dtype=torch.long, device=logits.device)
    loss_sum = functional.cross_entropy(
        logits.float(), target, class_weights, ignore_index=UNLABELED_INDEX, reduction="sum"
    )
    return loss_sum / (target != UNLABELED_INDEX).sum().clamp(min=1)
