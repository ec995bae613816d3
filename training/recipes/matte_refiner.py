"""Training of the matte refiner (`tracer`), which sharpens the shipped head's matte and predicts part boundaries."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, override

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.nn.backbones import DinoFeatures, load_dino
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import get_device, prepare_for_inference
from models.nn.layers import PatchWindow, crop_window
from models.nn.tensors import convert_to_batch
from models.subject.detector import SubjectDetector
from models.subject.head import SUBJECT_INPUT_SIZE, SubjectHead
from models.subject.matte_refiner import MatteRefiner
from training.config import TrainingConfig
from training.data.sam_pseudo_labels import TEACHER_REPOSITORY
from training.data.samples import move_to_cpu_cache
from training.data.subject import SubjectExample, create_view, read_masked_photos
from training.recipes.base import OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.recipes.subject import FEATURE_CACHE_SIZE, validate_detector


@dataclass(frozen=True)
class MatteRefinerHyperparameters:
    learning_rate: float = 2e-3
    batch_size: int = 8
    views_per_photo: int = 2
    window_size_patches: int = 12
    window_overshoot_patches: int = 2
    """Window positions are sampled this far beyond the image and clipped, so that borders are covered more often."""
    matte_edge_extra_weight: float = 6
    outline_base_weight: float = 0.1
    outline_subject_extra_weight: float = 2
    outline_positive_weight: float = 2.5
    max_validation_count: int = 40


HPARAMS = MatteRefinerHyperparameters()


class MatteExample(NamedTuple):
    """Tensors with a batch axis."""

    images: Tensor
    patch_features: Tensor
    coarse_logits: Tensor
    targets: Tensor
    """The matte and the teacher's outlines, in [-1, 1]."""


class MatteRefinerRecipe(TrainingRecipe):
    def __init__(self, config: TrainingConfig) -> None:
        self.train_samples = read_masked_photos(config.data_directory, "train")
        self.val_samples = read_masked_photos(config.data_directory, "val")
        self.backbone = load_dino()
        self.head = prepare_for_inference(SubjectHead.load())
        refiner = MatteRefiner.load(config.checkpoint) if config.checkpoint else MatteRefiner()
        self.modules = [OptimizedModule.create_with_adamw(refiner.train(), HPARAMS.learning_rate)]
        self.data_note = (
            f"{len(self.train_samples):,} photos with masks, "
            f"and their parts' outlines as {TEACHER_REPOSITORY} sees them."
        )
        self._get_example = lru_cache(FEATURE_CACHE_SIZE)(self._create_example)

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        (refiner,) = self.modules
        indices = rng.integers((len(self.train_samples), HPARAMS.views_per_photo), size=(HPARAMS.batch_size, 2))
        examples = [self._get_example(sample_index, view_index) for sample_index, view_index in indices.tolist()]
        batch = MatteExample(*(torch.cat(tensors).to(get_device()) for tensors in zip(*examples, strict=True)))
        window = _sample_window(rng)
        matte_logits, outline_logits = refiner.network(
            batch.images.float(), batch.patch_features, batch.coarse_logits.float(), window
        )

        targets = crop_window(batch.targets, window, DinoFeatures.PATCH_SIZE).float() / 2 + 0.5
        true_matte, true_outlines = targets.chunk(2, dim=1)
        pooled_matte = functional.avg_pool2d(true_matte, kernel_size=16, stride=4, padding=6)
        blurred_matte = functional.interpolate(pooled_matte, scale_factor=4, mode="bilinear")
        # Edges and thin parts differ most from their local mean.
        matte_weights = 1 + HPARAMS.matte_edge_extra_weight * (true_matte - blurred_matte).abs()
        # The teacher was prompted only on the subject, so its labels elsewhere are incomplete.
        outline_weights = HPARAMS.outline_base_weight + HPARAMS.outline_subject_extra_weight * blurred_matte
        positive_weight = true_outlines.new_tensor(HPARAMS.outline_positive_weight)
        losses = {
            "matte": functional.binary_cross_entropy_with_logits(matte_logits, true_matte, matte_weights),
            "outlines": functional.binary_cross_entropy_with_logits(
                outline_logits, true_outlines, outline_weights, pos_weight=positive_weight
            ),
        }
        yield OptimizerStep(refiner, losses)

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        assert isinstance(network, MatteRefiner)
        stride = len(self.val_samples) // HPARAMS.max_validation_count + 1
        return validate_detector(SubjectDetector(self.head, network), self.val_samples[::stride])

    def _create_example(self, sample_index: int, view_index: int) -> MatteExample:
        example = SubjectExample(self.train_samples[sample_index], category="")
        rng = np.random.default_rng([sample_index, view_index])
        view = create_view(example, 1 + view_index, rng, include_outlines=True)  # View 0 is not cropped to the subject.
        assert view.matte is not None
        assert view.outlines is not None
        images = convert_to_batch(view.pixels)
        with torch.no_grad():
            patch_features = self.backbone(images)
            coarse_logits = self.head(images, patch_features).matte
        targets = convert_to_batch(np.dstack([view.matte, view.outlines]))
        return MatteExample(*map(move_to_cpu_cache, (images, patch_features, coarse_logits, targets)))


def _sample_window(rng: np.random.Generator) -> PatchWindow:
    max_offset = SUBJECT_INPUT_SIZE // DinoFeatures.PATCH_SIZE - HPARAMS.window_size_patches
    overshoot = HPARAMS.window_overshoot_patches
    top, left = rng.integers(-overshoot, max_offset + overshoot + 1, size=2).clip(0, max_offset)
    return int(top), int(left), HPARAMS.window_size_patches
