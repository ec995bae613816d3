"""Training data for the paper-cut generator: input features of photos' subjects, and real cuts at the same scale."""

from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from models.cut.network.input_features import GeneratorInput, compute_generator_input
from models.cut.style.reference_mask import (
    compute_silhouette,
    extract_paper_mask,
    extract_style_crop,
    rescale_paper_mask,
)
from models.cut.units import DESIGN_SIZE_UNITS
from models.errors import UserError
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import compute_bounding_box
from models.imaging.resampling import resize_array
from models.pictures import scale_size_to_fit
from training.data.samples import DatasetSample, flip_randomly, read_photos_and_cuts

MATTE_CHANNEL = GeneratorInput._fields.index("matte")
AUGMENTATION_SCALES = (0.9, 1.15)
NOISE_STD_BY_CELL_SIZE_PX = {2: 0.07, 5: 0.09, 30: 0.15}
CROP_CENTER_STRIDE_PX = 4
MIN_CROP_PADDING_PX = 8
CACHE_SIZE = 3000
"""Entries in each cache, of about 1 MB."""


class CutData:
    """Unpaired photos and paper-cuts.

    The `get_` attributes are cached. They return (height, width, channels) float16 arrays whose first channels are the
    fields of `GeneratorInput`.
    """

    def __init__(self, data_directory: Path, split: str) -> None:
        photos, self.cuts = read_photos_and_cuts(data_directory, split)
        self.photos = [sample for sample in photos if sample.mask] or photos
        self.get_photo_features = lru_cache(CACHE_SIZE)(self._compute_photo_features)
        self.get_degraded_cut = lru_cache(CACHE_SIZE)(self._create_degraded_cut)
        self.get_style_crop = lru_cache(CACHE_SIZE)(self._extract_style_crop)

    def _compute_photo_features(self, index: int, scale: float = 1) -> np.ndarray:
        sample = self.photos[index]
        image = sample.load_image().convert("L")
        matte = sample.load_matte(image.size)
        left, top, right, bottom = box = compute_bounding_box(np.asarray(matte) > 127)
        if right == left:
            raise UserError(f"{sample.file.name}: its mask {sample.mask} is empty")
        size = scale_size_to_fit((right - left, bottom - top), DESIGN_SIZE_UNITS * scale)
        gray = np.asarray(image.resize(size, Image.Resampling.BICUBIC, box)) / np.float32(255)
        subject_mask = apply_gaussian_blur(np.asarray(matte.resize(size, Image.Resampling.BICUBIC, box)), 1) > 127
        return compute_generator_input(gray, subject_mask).stack_channels().astype(np.float16)

    def _create_degraded_cut(self, index: int, scale: float = 1) -> np.ndarray:
        """Return the features of a cut with photo-like blur and noise, and the clean paper mask as the last channel."""
        paper_mask = _load_paper_mask(self.cuts[index], scale)
        height, width = paper_mask.shape
        rng = np.random.default_rng(index)
        gray = 1 - apply_gaussian_blur(paper_mask, rng.uniform(1, 2.4))
        for cell_size_px, std in NOISE_STD_BY_CELL_SIZE_PX.items():
            noise = rng.normal(0, std, (height // cell_size_px + 1, width // cell_size_px + 1))
            gray += resize_array(noise, (width, height))
        features = compute_generator_input(gray, compute_silhouette(paper_mask))
        return np.dstack([*features, paper_mask]).astype(np.float16)

    def _extract_style_crop(self, index: int) -> np.ndarray:
        """Return the features of the square style crop that the decoder attends to."""
        return extract_style_crop(_load_paper_mask(self.cuts[index], 1)).stack_channels().astype(np.float16)


def crop_around_subject(features: np.ndarray, crop_size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a randomly flipped, zero-padded square crop around a random point of the subject."""
    subject_points = np.argwhere(features[::CROP_CENTER_STRIDE_PX, ::CROP_CENTER_STRIDE_PX, MATTE_CHANNEL])
    center = np.zeros(2, int)
    if len(subject_points):
        center = subject_points[rng.integers(len(subject_points))] * CROP_CENTER_STRIDE_PX
    padding = np.maximum(MIN_CROP_PADDING_PX, (crop_size - np.array(features.shape[:2]) + 1) // 2)
    padded = np.pad(features, [(padding[0], padding[0]), (padding[1], padding[1]), (0, 0)])
    top, left = np.clip(center + padding - crop_size // 2, 0, np.array(padded.shape[:2]) - crop_size)
    return flip_randomly(padded[top : top + crop_size, left : left + crop_size], rng)


def _load_paper_mask(sample: DatasetSample, scale: float) -> np.ndarray:
    return rescale_paper_mask(extract_paper_mask(sample.load_image()), round(DESIGN_SIZE_UNITS * scale))
