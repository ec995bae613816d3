"""Training data for segmentation: augmented real patterns, and composites of single motifs."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, partial
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from models.imaging.morphology import create_disk_kernel
from models.imaging.resampling import resize_array
from models.pictures import scale_size_to_fit
from models.segment.label_schemes import IGNORE_INDEX, MOTIF
from models.segment.preprocessing import apply_paper_preprocessing
from training.data.appearance import Appearance
from training.data.composites import (
    ANIMAL_INDEX,
    BACKGROUND_INDEX,
    GEOMETRIC_INDEX,
    MOTIF_CLASS_INDICES,
    PLANT_INDEX,
    CompositeCanvas,
    ImageLoader,
    MotifSampler,
    MotifSprite,
    create_motif_from_design,
    create_motif_from_photo,
    generate_composite,
)
from training.data.samples import DatasetSample, read_samples
from training.data.segment_discovery import LabeledPattern, compute_design_silhouette, discover_patterns

type SegmentView = tuple[np.ndarray, np.ndarray]
"""A (height, width, 3) uint8 image and its (height, width) uint8 label map."""

MASK_KIND_WEIGHTS = {"pure": 1.0, "allover": 0.7, "mixed": 4.0, "drawn": 5.0}
"""Sampling weights. Patterns with several classes are rare and the hardest, so they are oversampled."""
TWO_TONE_MASK_KINDS = ("pure", "mixed")
GEOMETRIC_BATIK_NAMES = ("ceplok", "parang", "kawung", "lereng", "truntum", "nitik", "udanliris")
CACHE_SIZE = 1500


@dataclass(frozen=True)
class SegmentSamplingConfig:
    composite_probability: float = 0.45
    composite_gaps_px: tuple[int, ...] = (0, 0, 2, 3, 4, 5)
    geometric_cloth_probability: float = 0.06
    photo_motif_probability: float = 0.25
    photo_motif_size_px: int = 360
    unmasked_motif_probability: float = 0.4
    unmasked_motif_size_px: int = 400
    line_drawing_probability: float = 0.35
    min_white_border_level: int = 225
    """An unmasked design counts as being on white if the median of its top and bottom rows exceeds this."""
    material_augmentation_probability: float = 0.5
    color_jitter_probability: float = 0.7
    inversion_probability: float = 0.2


CONFIG = SegmentSamplingConfig()


class SegmentData:
    """One split of a segmentation dataset, with the reference collection's auxiliary datasets where they exist."""

    def __init__(self, data_directory: Path, split: str) -> None:
        self.data_directory = data_directory
        self.split = split
        self.patterns = discover_patterns(data_directory, split)
        weights = np.array([MASK_KIND_WEIGHTS.get(pattern.sample.mask_kind, 1) for pattern in self.patterns])
        self.pattern_probabilities = weights / weights.sum()
        self._get_arrays = lru_cache(CACHE_SIZE)(LabeledPattern.load_arrays)
        self._get_motif = lru_cache(CACHE_SIZE)(self._load_motif)
        self._get_unmasked_motif = lru_cache(CACHE_SIZE)(_load_unmasked_motif)

    def sample_view(
        self,
        size_px: int,
        rng: np.random.Generator,
        composite_probability: float = CONFIG.composite_probability,
        include_unmasked: bool = False,
    ) -> SegmentView:
        """Return a square composite or augmented pattern.

        With `include_unmasked`, composites contain designs of unknown class under an arbitrary label. Their label maps
        then only separate motif from background.
        """
        if self.can_compose and rng.random() < composite_probability:
            appearance = Appearance.sample_random(rng)
            canvas = CompositeCanvas(size_px, appearance, rng, float(rng.choice(CONFIG.composite_gaps_px)))
            unmasked_probability = CONFIG.unmasked_motif_probability if include_unmasked else 0
            motif_samplers = self.create_motif_samplers(CONFIG.photo_motif_probability, unmasked_probability)
            return generate_composite(motif_samplers, self.geometric_cloth_loaders, canvas)
        if self.geometric_cloth_loaders and rng.random() < CONFIG.geometric_cloth_probability:
            pixels = self.geometric_cloth_loaders[rng.integers(len(self.geometric_cloth_loaders))]()
            labels = np.full(pixels.shape[:2], GEOMETRIC_INDEX, np.uint8)
            return _augment_pattern(pixels, labels, size_px, rng, is_two_tone=False)
        pattern = self.patterns[rng.choice(len(self.patterns), p=self.pattern_probabilities)]
        pixels, labels = self._get_arrays(pattern)
        is_two_tone = pattern.sample.mask_kind in TWO_TONE_MASK_KINDS
        return _augment_pattern(pixels, labels, size_px, rng, is_two_tone=is_two_tone)

    def load_unaugmented_view(self, index: int, size_px: int) -> SegmentView:
        """Return a pattern with paper 3's preprocessing and no augmentation, as that paper trains."""
        pixels, labels = self._get_arrays(self.patterns[index % len(self.patterns)])
        resized_labels = cv2.resize(labels, (size_px, size_px), interpolation=cv2.INTER_NEAREST_EXACT)
        return apply_paper_preprocessing(pixels, size_px), resized_labels

    def create_motif_samplers(
        self, photo_probability: float = 0, unmasked_probability: float = 0
    ) -> list[MotifSampler]:
        """Return a sampler for each class that has single-motif patterns.

        With the given probabilities, it returns a masked photo's subject or an unmasked design instead of a pattern.
        """
        return [
            partial(self._sample_motif, class_index, photo_probability, unmasked_probability)
            for class_index in MOTIF_CLASS_INDICES
            if self._single_motif_patterns[class_index]
        ]

    @cached_property
    def can_compose(self) -> bool:
        return bool(self._single_motif_patterns[ANIMAL_INDEX] and self._single_motif_patterns[PLANT_INDEX])

    @cached_property
    def geometric_cloth_loaders(self) -> list[ImageLoader]:
        """Loaders for nitik, and for unmasked batik whose traditional name is that of a geometric design."""
        geometric_batik = [
            sample
            for sample in self._read_optional_dataset("batik")
            if any(name in sample.label.casefold() for name in GEOMETRIC_BATIK_NAMES)
            and "bukan" not in sample.label  # Indonesian for "not".
            and not sample.mask
        ]
        return [partial(_load_pixels, sample) for sample in geometric_batik + self._read_optional_dataset("nitik")]

    @cached_property
    def unmasked_designs(self) -> list[DatasetSample]:
        """The designs on a white background that have no mask."""
        masked_files = {pattern.sample.file for pattern in self.patterns}
        samples = self._read_optional_dataset("papercut") + self._read_optional_dataset("craft")
        return [sample for sample in samples if sample.file not in masked_files and _has_white_border(sample)]

    @cached_property
    def _single_motif_patterns(self) -> dict[int, list[LabeledPattern]]:
        """The patterns whose `mask_kind` is `pure`, by their most frequent motif class."""
        patterns: dict[int, list[LabeledPattern]] = {class_index: [] for class_index in MOTIF_CLASS_INDICES}
        for pattern in self.patterns:
            if pattern.sample.mask_kind == "pure":
                _, labels = self._get_arrays(pattern)
                motif_pixel_counts = np.bincount(labels.ravel(), minlength=256)[list(MOTIF_CLASS_INDICES)]
                if motif_pixel_counts.any():
                    patterns[MOTIF_CLASS_INDICES[motif_pixel_counts.argmax()]].append(pattern)
        return patterns

    @cached_property
    def _masked_photos(self) -> dict[int, list[DatasetSample]]:
        photos = [sample for sample in self._read_optional_dataset("photos") if sample.mask]
        return {
            class_index: [sample for sample in photos if sample.label == MOTIF.classes[class_index]]
            for class_index in MOTIF_CLASS_INDICES
        }

    def _read_optional_dataset(self, name: str) -> list[DatasetSample]:
        directory = self.data_directory / name
        return read_samples(directory, self.split) if directory.is_dir() else []

    def _sample_motif(
        self, class_index: int, photo_probability: float, unmasked_probability: float, rng: np.random.Generator
    ) -> MotifSprite:
        if unmasked_probability and self.unmasked_designs and rng.random() < unmasked_probability:
            sample = self.unmasked_designs[rng.integers(len(self.unmasked_designs))]
            as_line_drawing = rng.random() < CONFIG.line_drawing_probability
            return self._get_unmasked_motif(sample, as_line_drawing)._replace(class_index=class_index)
        use_photo = photo_probability and rng.random() < photo_probability and self._masked_photos[class_index]
        sources = self._masked_photos[class_index] if use_photo else self._single_motif_patterns[class_index]
        return self._get_motif(sources[rng.integers(len(sources))], class_index)

    def _load_motif(self, source: LabeledPattern | DatasetSample, class_index: int) -> MotifSprite:
        if isinstance(source, LabeledPattern):
            pixels, labels = self._get_arrays(source)
            return create_motif_from_design(class_index, pixels, labels == class_index).crop_to_silhouette()
        image = source.load_image()
        image = image.resize(scale_size_to_fit(image.size, CONFIG.photo_motif_size_px))
        silhouette = np.asarray(source.load_matte(image.size)) > 127
        return create_motif_from_photo(class_index, np.asarray(image), silhouette).crop_to_silhouette()


def _load_pixels(sample: DatasetSample) -> np.ndarray:
    return np.asarray(sample.load_image())


def _has_white_border(sample: DatasetSample) -> bool:
    return bool(np.median(_load_pixels(sample)[[0, -1]].min(2)) > CONFIG.min_white_border_level)


def _load_unmasked_motif(sample: DatasetSample, as_line_drawing: bool) -> MotifSprite:
    """Create a sprite with a thresholded silhouette. Line drawings substitute for painted ceramics, which are rare."""
    image = sample.load_image()
    size = scale_size_to_fit(image.size, CONFIG.unmasked_motif_size_px)
    pixels = np.asarray(image.resize(size, Image.Resampling.BICUBIC))
    if as_line_drawing:
        pixels = 255 - cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, create_disk_kernel(1.5))
    return create_motif_from_design(BACKGROUND_INDEX, pixels, compute_design_silhouette(pixels)).crop_to_silhouette()


def _augment_pattern(
    pixels: np.ndarray, labels: np.ndarray, size_px: int, rng: np.random.Generator, *, is_two_tone: bool
) -> SegmentView:
    """Apply a random scale, rotation, translation and flip, and then a random material or color jitter."""
    scaled_size, transform = _sample_affine_transform(labels.shape, size_px, rng)
    column_step = rng.choice([-1, 1])
    pixels = resize_array(pixels, scaled_size)[:, ::column_step].copy()
    labels = cv2.resize(labels, scaled_size, interpolation=cv2.INTER_NEAREST_EXACT)[:, ::column_step].copy()
    if is_two_tone:
        has_background_and_motif = (labels == BACKGROUND_INDEX).any() and (labels != BACKGROUND_INDEX).any()
        if has_background_and_motif and rng.random() < CONFIG.material_augmentation_probability:
            pixels = _render_in_random_material(pixels, labels, rng)
    elif rng.random() < CONFIG.color_jitter_probability:
        pixels = _apply_color_jitter(pixels, rng)
    pixels = np.ascontiguousarray(pixels.clip(0, 255), np.uint8)
    warp = partial(cv2.warpAffine, M=transform, dsize=(size_px, size_px), borderMode=cv2.BORDER_REFLECT)
    return warp(pixels, flags=cv2.INTER_LINEAR), warp(labels, flags=cv2.INTER_NEAREST)


def _sample_affine_transform(
    shape: tuple[int, ...], output_size_px: int, rng: np.random.Generator
) -> tuple[tuple[int, int], np.ndarray]:
    """Return a (width, height) to resize to, and the 2 x 3 matrix that rotates and translates the resized image."""
    height, width = shape
    log_zoom = rng.uniform(-0.25, 0.4)
    if rng.random() < 0.12:
        log_zoom -= 0.5
    scale = output_size_px / np.sqrt(height * width) * np.exp(log_zoom)
    scaled_size = (round(width * scale * np.exp(rng.normal(0, 0.07))), round(height * scale))
    angle_degrees = rng.choice([0, rng.normal(0, 15), rng.uniform(-180, 180)], p=(0.55, 0.3, 0.15))
    transform = cv2.getRotationMatrix2D((scaled_size[0] / 2, scaled_size[1] / 2), angle_degrees, 1)
    size_difference = output_size_px - np.array(scaled_size)
    transform[:, 2] += size_difference / 2 + np.abs(size_difference) * rng.uniform(-0.5, 0.5, 2)
    return scaled_size, transform


def _render_in_random_material(pixels: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    appearance = Appearance.sample_random(rng)
    ink = create_motif_from_design(BACKGROUND_INDEX, pixels, labels != BACKGROUND_INDEX).ink
    line_color, fill_color = appearance.sample_motif_colors(rng)
    motif_mask = (labels != BACKGROUND_INDEX) & (labels != IGNORE_INDEX)
    flat_colors = np.where(motif_mask[..., None], fill_color, appearance.background_color)
    return appearance.apply_material(flat_colors + ink[..., None] / np.float32(255) * (line_color - flat_colors), rng)


def _apply_color_jitter(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Permute, scale and offset the channels of an image in [0, 255], and sometimes invert it."""
    pixels = pixels[..., rng.permutation(3)] * rng.uniform(0.75, 1.2, 3).astype(np.float32) + rng.normal(0, 12)
    return 255 - pixels if rng.random() < CONFIG.inversion_probability else pixels
