"""Self-supervised stylization data: one crop of a cloth is the content and target, and another the style reference."""

from dataclasses import dataclass
from enum import StrEnum, auto
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from models.imaging.resampling import pad_to_min_size
from models.segment import pipeline
from models.stylize.content_maps import ContentMaps, ToneMapping
from models.stylize.label_maps import convert_labels_to_content_maps, convert_probabilities_to_labels
from models.stylize.reference_encoding import (
    REFERENCE_SEGMENTATION_SIZE_PX,
    predict_class_probabilities,
    rescale_reference,
)
from models.stylize.texture_style import TextureStyle
from training.data.samples import DatasetSample, read_named_datasets, sample_random_crop


class ContentSource(StrEnum):
    """What an example's content maps are derived from."""

    IMAGE = auto()
    MOTIF_AND_CONTOUR_LABELS = auto()
    MOTIF_LABELS = auto()


DATASET_WEIGHTS = {"batik": 0.36, "nitik": 0.14, "miao": 0.04, "craft": 0.16, "paintings": 0.18, "papercut": 0.12}
CONTENT_SOURCE_PROBABILITIES = {
    ContentSource.IMAGE: 0.68,
    ContentSource.MOTIF_AND_CONTOUR_LABELS: 0.24,
    ContentSource.MOTIF_LABELS: 0.08,
}


@dataclass(frozen=True)
class StylizeSamplingConfig:
    reference_height_px: int = 224
    reference_width_px: int = 128
    initial_cloth_count: int = 4
    """For each dataset."""
    examples_per_new_cloth: int = 12
    channel_shuffle_probability: float = 0.25
    content_candidate_count: int = 2
    """The candidate crop with the most contrast is used."""
    similar_crop_candidate_count: int = 6
    cache_size: int = 1500
    """Segmented cloths, of about 1.5 MB each."""


CONFIG = StylizeSamplingConfig()


class StylizeExample(NamedTuple):
    content_maps: ContentMaps
    target: np.ndarray
    """The uint8 RGB crop that `content_maps` describes."""
    style: TextureStyle
    """From another part of the same cloth."""


class StylizeData:
    """Samples examples from a pool of cloths that gains one for every `examples_per_new_cloth` examples.

    The pool grows slowly because segmenting a cloth costs more than a training step.
    """

    def __init__(
        self, data_directory: Path, split: str, examples_per_new_cloth: int = CONFIG.examples_per_new_cloth
    ) -> None:
        datasets = read_named_datasets(data_directory, DATASET_WEIGHTS, split)
        self.datasets = [np.random.default_rng(0).permutation(np.array(samples)) for samples in datasets.values()]
        self.dataset_weights = np.array([DATASET_WEIGHTS.get(name, 1) for name in datasets])
        self.data_note = f"{sum(map(len, self.datasets)):,} patterns and paintings, with the shipped segmenter's maps."
        self.examples_per_new_cloth = examples_per_new_cloth
        self.sampled_count = 0
        self.segmenter = pipeline.load_pipeline(None)
        self._get_segmented_cloth = lru_cache(CONFIG.cache_size)(self._segment_cloth)

    def set_sampled_count(self, example_count: int) -> None:
        """Set the pool of cloths to its size after `example_count` examples."""
        self.sampled_count = example_count

    def sample_example(
        self, crop_size: int, rng: np.random.Generator, content_source: ContentSource | None = None
    ) -> StylizeExample:
        """Return a square example. The default `content_source` is random."""
        cloth = self._sample_cloth(rng)
        content_region, reference_region = _split_cloth(cloth, crop_size)
        style = _sample_reference(reference_region, rng)
        candidates = [sample_random_crop(content_region, crop_size, rng) for _ in range(CONFIG.content_candidate_count)]
        pixels, probabilities = _split_channels(max(candidates, key=lambda crop: crop[::4, ::4, 1].std()))

        if content_source is None:
            sources = list(CONTENT_SOURCE_PROBABILITIES)
            content_source = sources[rng.choice(len(sources), p=list(CONTENT_SOURCE_PROBABILITIES.values()))]
        if content_source is ContentSource.IMAGE:
            tone_mapping = ToneMapping.fit_to_pixels(cloth[::2, ::2, :3].copy())
            content_maps = ContentMaps.create_from_pixels(pixels, probabilities, tone_mapping)
        else:
            include_contours = content_source is ContentSource.MOTIF_AND_CONTOUR_LABELS
            labels = convert_probabilities_to_labels(probabilities, include_contours)
            content_maps = convert_labels_to_content_maps(labels)
        return StylizeExample(content_maps, pixels, style)

    def _sample_cloth(self, rng: np.random.Generator) -> np.ndarray:
        """Return a segmented cloth from the current pool, randomly rotated and sometimes with shuffled colors."""
        self.sampled_count += 1
        dataset_index = rng.choice(len(self.datasets), p=self.dataset_weights / self.dataset_weights.sum())
        added_count = int(self.dataset_weights[dataset_index] * self.sampled_count / self.examples_per_new_cloth)
        pool = self.datasets[dataset_index][: CONFIG.initial_cloth_count + added_count]
        cloth = np.rot90(self._get_segmented_cloth(pool[rng.integers(len(pool))]), int(rng.integers(4)))
        if rng.random() < CONFIG.channel_shuffle_probability:
            cloth = cloth[..., [*rng.permutation(3), *range(3, cloth.shape[2])]]
        return cloth

    def _segment_cloth(self, sample: DatasetSample) -> np.ndarray:
        """Return a uint8 array with the RGB channels followed by the class probabilities."""
        image = rescale_reference(sample.load_image())
        probabilities = cv2.resize(
            predict_class_probabilities(image, self.segmenter, REFERENCE_SEGMENTATION_SIZE_PX), image.size
        )
        return np.dstack([np.asarray(image), (255 * probabilities).round().astype(np.uint8)])


def sample_similar_crop(style: TextureStyle, tone: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a reference crop with about the mean of `tone`, a square map in [0, 1], as a target for style losses."""
    size = len(tone)
    corners = rng.integers(np.array(style.pixels.shape[:2]) - size + 1, size=(CONFIG.similar_crop_candidate_count, 2))
    windows = [np.s_[top : top + size, left : left + size] for top, left in corners]
    mean_tone = tone[::4, ::4].mean()
    return style.pixels[min(windows, key=lambda window: abs(style.content.tone[window][::4, ::4].mean() - mean_tone))]


def _split_cloth(cloth: np.ndarray, crop_size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the right part for content and the left part for the reference. They overlap only in a narrow cloth."""
    width = cloth.shape[1]
    reference_stop = max(CONFIG.reference_width_px, min(width // 2, width - crop_size))
    content_start = min(reference_stop, max(0, width - crop_size))
    return cloth[:, content_start:], cloth[:, :reference_stop]


def _sample_reference(region: np.ndarray, rng: np.random.Generator) -> TextureStyle:
    """Crop the reference at the right edge of `region`, next to the content."""
    height = CONFIG.reference_height_px
    width = CONFIG.reference_width_px
    top = rng.integers(max(1, len(region) - height))
    return TextureStyle(*_split_channels(pad_to_min_size(region[top:, -width:], height, width)[:height, :width]))


def _split_channels(cloth: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the uint8 RGB pixels and the float32 class probabilities."""
    return np.ascontiguousarray(cloth[..., :3]), cloth[..., 3:] / np.float32(255)
