"""Training of the boundary refiner (`outliner`), which corrects the shipped segmenter's background predictions."""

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

from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import get_device
from models.nn.tensors import convert_to_array
from models.segment.label_schemes import IGNORE_INDEX, MOTIF
from models.segment.networks.boundary_refiner import BoundaryRefiner, build_refiner_input
from models.segment.networks.model import SegmentNetwork
from models.segment.pipeline import DINO_INPUT_SIZE, REFINER_INPUT_SIZE, SegmentationPipeline
from training.config import TrainingConfig
from training.data.composites import BACKGROUND_INDEX
from training.data.segment import SegmentData
from training.recipes.base import OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.recipes.segment import validate_segmenter


@dataclass(frozen=True)
class BoundaryRefinerHyperparameters:
    learning_rate: float = 2e-3
    batch_size: int = 6
    view_size_px: int = 448
    crop_size_px: int = 160
    composite_probability: float = 0.8
    initial_example_count: int = 12
    new_examples_per_step: float = 0.2
    cache_size: int = 2500
    """Examples, of 2.6 MB each."""
    boundary_anchor_count: int = 100
    random_anchor_count: int = 25
    logit_scale_range: tuple[float, float] = (0.7, 1)
    """Softens the segmenter's predictions, which are overconfident on its own training motifs."""
    boundary_tolerance_px: int = 2
    boundary_pixel_extra_weight: float = 3
    boundary_f1_weight: float = 0.7


HPARAMS = BoundaryRefinerHyperparameters()


class RefinerExample(NamedTuple):
    channels: np.ndarray
    """(height, width, channels) uint8: the refiner's input, followed by the label map."""
    crop_anchors: np.ndarray
    """(count, 2) rows and columns, mostly on class boundaries. Each crop contains one."""


class BoundaryRefinerRecipe(TrainingRecipe):
    def __init__(self, config: TrainingConfig) -> None:
        self.train_data = SegmentData(config.data_directory, "train")
        self.val_data = SegmentData(config.data_directory, "val")
        self.segmenter = SegmentationPipeline(SegmentNetwork.load())
        refiner = BoundaryRefiner.load(config.checkpoint) if config.checkpoint else BoundaryRefiner()
        self.modules = [OptimizedModule.create_with_adamw(refiner.train(), HPARAMS.learning_rate)]
        self.data_note = (
            f"{len(self.train_data.patterns):,} patterns with masks, and composites of their single motifs "
            f"and of {len(self.train_data.unmasked_designs)} designs with masks by rule."
        )
        self._get_example = lru_cache(HPARAMS.cache_size)(self._create_example)

    @override
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        (refiner,) = self.modules
        available_count = HPARAMS.initial_example_count + HPARAMS.new_examples_per_step * self.step
        indices = self.sample_example_indices(available_count, HPARAMS.cache_size, HPARAMS.batch_size, rng)
        crops = torch.from_numpy(np.stack([_sample_crop(self._get_example(index), rng) for index in indices]))
        crops = crops.to(get_device()).permute(0, 3, 1, 2)
        inputs = (crops[:, :-1] / 127.5 - 1).contiguous(memory_format=torch.channels_last)
        logits = refiner.network(inputs)

        true_background = (crops[:, -1:] == BACKGROUND_INDEX).float()
        valid_mask = (crops[:, -1:] != IGNORE_INDEX).float()
        true_boundary = _compute_soft_boundary(true_background) * valid_mask
        predicted_boundary = _compute_soft_boundary((2 * logits).sigmoid()) * valid_mask
        true_boundary_band = _dilate_boundary(true_boundary)
        precision = (predicted_boundary * true_boundary_band).sum() / (1 + predicted_boundary.sum())
        recall = (true_boundary * _dilate_boundary(predicted_boundary)).sum() / (1 + true_boundary.sum())
        pixel_weights = valid_mask * (1 + HPARAMS.boundary_pixel_extra_weight * true_boundary_band)
        losses = {
            "ground": functional.binary_cross_entropy_with_logits(logits, true_background, pixel_weights),
            "boundary": HPARAMS.boundary_f1_weight * (1 - 2 * precision * recall / (precision + recall + 1e-6)),
        }
        yield OptimizerStep(refiner, losses)

    @override
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        assert isinstance(network, BoundaryRefiner)
        return validate_segmenter(SegmentationPipeline(self.segmenter.network, network), self.val_data)

    def _create_example(self, index: int) -> RefinerExample:
        rng = np.random.default_rng(index)
        size_px = HPARAMS.view_size_px
        pixels, labels = self.train_data.sample_view(size_px, rng, HPARAMS.composite_probability, include_unmasked=True)
        segmenter_input = self.segmenter.preprocess_image(
            Image.fromarray(pixels), size_px * DINO_INPUT_SIZE // REFINER_INPUT_SIZE
        )
        logits = self.segmenter.run_network(segmenter_input).logits[0][:, MOTIF.channels].float()
        probabilities = convert_to_array((logits * rng.uniform(*HPARAMS.logit_scale_range)).softmax(1))
        boundary_points = np.argwhere(cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8)))
        boundary_anchors = rng.permutation(boundary_points)[: HPARAMS.boundary_anchor_count]
        random_anchors = rng.integers(size_px, size=(HPARAMS.random_anchor_count, 2))
        return RefinerExample(
            channels=np.dstack([build_refiner_input(pixels, probabilities), labels]),
            crop_anchors=np.concatenate([boundary_anchors, random_anchors]),
        )


def _sample_crop(example: RefinerExample, rng: np.random.Generator) -> np.ndarray:
    """Return a randomly flipped and rotated crop around one of the example's anchors."""
    size = HPARAMS.crop_size_px
    anchor = rng.choice(example.crop_anchors)
    top, left = (anchor - rng.integers(size // 8, size - size // 8, size=2)).clip(0, HPARAMS.view_size_px - size)
    crop = example.channels[top : top + size, left : left + size]
    return np.rot90(crop[:: rng.choice([-1, 1])], int(rng.integers(4)))


def _compute_soft_boundary(mask: Tensor) -> Tensor:
    """Return the larger absolute forward difference: a differentiable form of boundary F1's boundary map."""
    padded = functional.pad(mask, (0, 1, 0, 1), mode="replicate")
    return torch.maximum((padded[..., 1:, :-1] - mask).abs(), (padded[..., :-1, 1:] - mask).abs())


def _dilate_boundary(boundary: Tensor) -> Tensor:
    """Apply a separable maximum filter of radius `boundary_tolerance_px` to square maps."""
    radius = HPARAMS.boundary_tolerance_px
    size = boundary.shape[-1]
    for axis, padding in ((2, (0, 0, radius, radius)), (3, (radius, radius))):
        padded = functional.pad(boundary, padding)
        boundary = torch.stack([padded.narrow(axis, start, size) for start in range(2 * radius + 1)]).amax(0)
    return boundary
