"""RGB training data for the paper-cut baselines: photos, real cuts, and synthetic pairs made from the cuts."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from models.cut.style.reference_mask import compute_silhouette, extract_paper_mask
from models.imaging.filters import apply_gaussian_blur
from models.imaging.resampling import resize_array
from models.pictures import scale_size_to_fit
from training.data.samples import DatasetSample, read_photos_and_cuts, read_samples, sample_random_crop

PAPER_COLOR = (214, 20, 30)
MAX_NOISE_STD_BY_CELL_SIZE_PX = {2: 0.03, 6: 0.04, 40: 0.12}


@dataclass(frozen=True)
class TransferSamplingConfig:
    photo_size_px: int = 448
    cut_size_px: int = 320
    plain_background_probability: float = 0.6
    """Paper 1's content images show a subject on a plain background."""
    line_art_repeat_count: int = 5
    """The `subjects` dataset is small, but has the only line art."""
    paper_green_threshold: int = 140
    """The green level midway between red paper and a white background."""
    style_candidate_count: int = 2
    max_grayscale_chroma: float = 8
    """A cut whose mean range across the 8-bit channels is below this is grayscale."""
    cache_size: int = 2500


CONFIG = TransferSamplingConfig()


class TransferData:
    """Unpaired photos and paper-cuts. All arrays are (height, width, 3) uint8."""

    def __init__(self, data_directory: Path, split: str) -> None:
        self.photos, self.cuts = read_photos_and_cuts(data_directory, split)
        if (data_directory / "subjects").is_dir():
            self.photos += read_samples(data_directory / "subjects", split) * CONFIG.line_art_repeat_count
        self.data_note = f"{len(set(self.photos)):,} photos and {len(self.cuts):,} real paper-cuts."
        self.get_photo = lru_cache(CONFIG.cache_size)(_load_photo)
        self.get_cut = lru_cache(CONFIG.cache_size)(_load_cut)

    def sample_content(self, crop_size: int, rng: np.random.Generator) -> np.ndarray:
        return sample_random_crop(self.get_photo(self.photos[rng.integers(len(self.photos))]), crop_size, rng)

    def sample_style(self, crop_size: int, rng: np.random.Generator) -> np.ndarray:
        """Return the candidate crop of a random cut that best balances paper and background."""
        cut = self._sample_cut(rng)
        candidates = [sample_random_crop(cut, crop_size, rng) for _ in range(CONFIG.style_candidate_count)]
        return min(candidates, key=lambda crop: abs(crop[..., 1].mean() - CONFIG.paper_green_threshold))

    def sample_pair(self, crop_size: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Return a crop of a real cut, degraded to resemble a photo, and the clean crop in red on white."""
        zoom = rng.uniform(0.7, 2)
        crop = sample_random_crop(self._sample_cut(rng), round(crop_size / zoom), rng)
        paper_coverage = resize_array(crop[..., 1] < CONFIG.paper_green_threshold, (crop_size, crop_size)).clip(0, 1)
        clean_cut = 255 + (2 * paper_coverage - 0.5).clip(0, 1)[..., None] * (np.array(PAPER_COLOR) - 255)
        return _synthesize_photo(paper_coverage, rng), clean_cut.astype(np.uint8)

    def _sample_cut(self, rng: np.random.Generator) -> np.ndarray:
        return self.get_cut(self.cuts[rng.integers(len(self.cuts))])


def load_colored_cut(sample: DatasetSample) -> Image.Image:
    """Load a paper-cut. Many are stored in black, and these are recolored to `PAPER_COLOR`."""
    image = sample.load_image()
    if np.ptp(np.asarray(image), axis=2).mean() < CONFIG.max_grayscale_chroma:
        return ImageOps.colorize(Image.fromarray(extract_paper_mask(image)).convert("L"), "white", PAPER_COLOR)
    return image


def _synthesize_photo(paper_coverage: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render a square coverage map in [0, 1] with random colors, blur and multi-scale noise."""
    size_px = len(paper_coverage)
    subject_alpha = apply_gaussian_blur(compute_silhouette(paper_coverage > 0.5), 1)[..., None]
    light_color = rng.uniform(0.45, 1) * (1 - rng.uniform(0, 0.6) * rng.random(3))
    dark_color = light_color * rng.uniform(0, 0.7) * (1 - rng.uniform(0, 0.5) * rng.random(3))
    blurred_coverage = apply_gaussian_blur(paper_coverage, rng.uniform(0.4, 2.2))
    photo = light_color + blurred_coverage[..., None] * (dark_color - light_color)
    for cell_size_px, max_std in MAX_NOISE_STD_BY_CELL_SIZE_PX.items():
        cell_count = size_px // cell_size_px + 1
        noise = rng.normal(0, rng.uniform(0, max_std), (cell_count, cell_count))
        photo += resize_array(noise, (size_px, size_px))[..., None]
    background_color = np.maximum(rng.uniform(0.8, 1), light_color) if rng.random() < 0.7 else light_color
    photo = subject_alpha * photo + (1 - subject_alpha) * background_color
    return (255 * photo.clip(0, 1)).astype(np.uint8)


def _load_photo(sample: DatasetSample) -> np.ndarray:
    image = sample.load_image()
    image = image.resize(scale_size_to_fit(image.size, CONFIG.photo_size_px), Image.Resampling.BICUBIC)
    rng = np.random.default_rng(list(sample.file.name.encode()))  # The same for every run and process.
    if rng.random() < CONFIG.plain_background_probability:
        gray_level = int(rng.integers(220, 256))
        background = Image.new("RGB", image.size, (gray_level, gray_level, gray_level))
        image = Image.composite(image, background, sample.load_matte(image.size))
    return np.asarray(image)


def _load_cut(sample: DatasetSample) -> np.ndarray:
    image = load_colored_cut(sample)
    return np.asarray(image.resize(scale_size_to_fit(image.size, CONFIG.cut_size_px), Image.Resampling.LANCZOS))
