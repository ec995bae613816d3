"""The interface between the training loop and a model's recipe."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from models.nn.checkpoints import PretrainedNetwork

type Losses = dict[str, Tensor]
"""Weighted scalar losses. The keys are stored in `losses.csv`, and many are `--without` values."""

ADAM_BETA2 = 0.99
ADAMW_WEIGHT_DECAY = 0.05
EXAMPLE_INDICES_PER_SEED = 10**9


@dataclass
class OptimizedModule:
    """A network and its optimizer. The loop replaces both with their Accelerate wrappers."""

    network: nn.Module
    optimizer: torch.optim.Optimizer
    peak_learning_rate: float = field(init=False)

    def __post_init__(self) -> None:
        self.peak_learning_rate = self.optimizer.defaults["lr"]

    @classmethod
    def create_with_adam(cls, network: nn.Module, learning_rate: float, beta1: float) -> Self:
        network = network.to(memory_format=torch.channels_last)
        return cls(network, torch.optim.Adam(network.parameters(), learning_rate, (beta1, ADAM_BETA2), fused=True))

    @classmethod
    def create_with_adamw(cls, network: nn.Module, learning_rate: float, fused: bool | None = True) -> Self:
        network = network.to(memory_format=torch.channels_last)
        optimizer = torch.optim.AdamW(network.parameters(), learning_rate, weight_decay=ADAMW_WEIGHT_DECAY, fused=fused)
        return cls(network, optimizer)

    def get_unwrapped_network(self) -> nn.Module:
        """Return the network without its DistributedDataParallel wrapper, which synchronizes gradients."""
        return getattr(self.network, "module", self.network)


class OptimizerStep(NamedTuple):
    """A request to update `module` by the gradient of the sum of `losses`."""

    module: OptimizedModule
    losses: Losses


class ValidationResult(NamedTuple):
    scores: dict[str, float]
    contact_sheet: Image.Image


class TrainingRecipe(ABC):
    """The model-specific part of training: data, networks, losses and validation.

    Attributes:
        modules: All trained networks. The moving average of the first is saved as the checkpoint. The resume state
            refers to them by index.
        data_note: Describes the data in the model card. It is also stored in `purpose.txt`, so a change of wording
            prevents earlier runs from resuming.
        seed: The run's seed, set by the loop.
        step: The number of completed steps, set by the loop.
        budget_fraction: The used fraction of the time or step budget, set by the loop.
    """

    modules: list[OptimizedModule]
    data_note: str
    seed: int = 0
    step: int = 0
    budget_fraction: float = 0

    def prepare_training(self) -> None:  # noqa: B027
        """Hook that the loop calls once, after it has restored any resume state and set `step`."""

    def sample_example_indices(
        self, available_count: float, cache_size: int, batch_size: int, rng: np.random.Generator
    ) -> list[int]:
        """Sample from the last `cache_size` of `available_count` example indices, offset by the run's seed.

        An index is the seed from which an example is generated. Generation costs more than a training step, so recipes
        cache examples and increase `available_count` slowly.
        """
        stop = int(available_count)
        indices = rng.integers(max(0, stop - cache_size), stop, size=batch_size)
        return (indices + self.seed * EXAMPLE_INDICES_PER_SEED).tolist()

    @abstractmethod
    def compute_losses(self, rng: np.random.Generator) -> Iterator[OptimizerStep]:
        """Sample a batch, and yield one `OptimizerStep` for each member of `modules` to update, `modules[0]` first.

        The loop applies each update before it resumes the generator, so later losses see the updated weights.
        All processes of a distributed run must yield the same modules in the same order.
        """

    @abstractmethod
    def validate_model(self, network: PretrainedNetwork) -> ValidationResult:
        """Evaluate the averaged `network` on the val split, and fill any buffers that its checkpoint needs."""
