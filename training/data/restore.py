"""Training data for inpainting: intact patterns with synthetic damage masks."""

from pathlib import Path

import cv2
import numpy as np

from models.imaging.resampling import resize_array
from models.restore.baselines import build_inpainting_condition
from models.restore.synthetic_damage import DAMAGE_REFERENCE_SIZE, generate_damage_mask
from training.data.samples import read_named_datasets, sample_random_crop

DATASET_WEIGHTS = {"batik": 0.55, "nitik": 0.3, "craft": 0.08, "papercut": 0.07}
CROP_STRIDE_PX = 32
"""Crops align with the coarsest segmentation features."""
DAMAGE_FRACTION_LIMITS = (1e-6, 0.5)
"""A crop's sampling weight is the square of its damaged fraction, clipped to these limits."""


class RestoreData:
    def __init__(self, data_directory: Path, split: str) -> None:
        datasets = read_named_datasets(data_directory, DATASET_WEIGHTS, split)
        self.datasets = list(datasets.values())
        weights = np.array([DATASET_WEIGHTS.get(name, 1) for name in datasets])
        self.dataset_probabilities = weights / weights.sum()
        self.sample_count = sum(map(len, self.datasets))
        self.data_note = f"{self.sample_count:,} patterns, with seeded synthetic damage."

    def sample_example(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return an intact uint8 RGB square and a boolean damage mask.

        Most squares span the image's shorter side, so that they include the pattern's repeats.
        """
        samples = self.datasets[rng.choice(len(self.datasets), p=self.dataset_probabilities)]
        pixels = np.asarray(samples[rng.integers(len(samples))].load_image())
        crop_size = round(min(pixels.shape[:2]) * min(1, rng.uniform(0.7, 1.7)))
        size = (DAMAGE_REFERENCE_SIZE, DAMAGE_REFERENCE_SIZE)
        pixels = resize_array(sample_random_crop(pixels, crop_size, rng), size).clip(0, 255).round().astype(np.uint8)
        return pixels, generate_damage_mask(size, rng)

    def sample_pair(self, crop_size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return the condition and the target for a paired baseline."""
        pixels, damage_mask = self.sample_example(rng)
        window = sample_damage_crop(damage_mask, crop_size, rng)
        return build_inpainting_condition(pixels[window], damage_mask[window]), pixels[window]


def sample_damage_crop(damage_mask: np.ndarray, crop_size: int, rng: np.random.Generator) -> tuple[slice, slice]:
    """Return the row and column slices of a square crop, with higher probability where there is more damage."""
    height, width = damage_mask.shape
    damage_fractions = cv2.boxFilter(damage_mask.astype(np.float32), -1, (crop_size, crop_size), anchor=(0, 0))
    candidates = damage_fractions[: height - crop_size + 1 : CROP_STRIDE_PX, : width - crop_size + 1 : CROP_STRIDE_PX]
    weights = candidates.astype(float).clip(*DAMAGE_FRACTION_LIMITS) ** 2
    flat_index = rng.choice(weights.size, p=weights.ravel() / weights.sum())
    top, left = np.multiply(np.unravel_index(flat_index, weights.shape), CROP_STRIDE_PX)
    return slice(top, top + crop_size), slice(left, left + crop_size)
