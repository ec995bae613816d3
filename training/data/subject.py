"""Training data for the subject detector: photos with masks, images without a subject, and body-part annotations."""

from collections import defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance

from models.errors import UserError
from models.imaging.morphology import compute_bounding_box
from models.subject.head import HEAD_CATEGORIES, PART_NAMES, SUBJECT_INPUT_SIZE
from training.data.sam_pseudo_labels import load_part_outlines
from training.data.samples import MANIFEST_FILENAME, DatasetSample, read_bundled_labels, read_samples

PATTERN_DATASETS = ("batik", "nitik", "craft", "papercut")
PATTERNS_PER_DATASET = 40
UNLABELED_INDEX = 255
PART_MAP_SIZE_PX = SUBJECT_INPUT_SIZE // 4


@dataclass(frozen=True)
class SubjectAugmentationConfig:
    crop_margin_fraction_range: tuple[float, float] = (0.03, 0.25)
    max_trim_fraction: float = 0.04
    first_close_up_view_index: int = 3
    max_close_up_trim_fraction: float = 0.25
    saturation_range: tuple[float, float] = (0.3, 1.3)
    brightness_range: tuple[float, float] = (0.75, 1.3)
    plain_background_probability: float = 0.15
    plain_background_levels: tuple[int, ...] = (0, 200, 235, 255, 255)


AUGMENTATION = SubjectAugmentationConfig()


@dataclass(frozen=True)
class PartMark:
    """A disk on a body part. `x` and `radius` are fractions of the image's width, and `y` of its height."""

    part: str
    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class SubjectExample:
    sample: DatasetSample
    category: str
    marks: list[PartMark] = field(default_factory=list)

    @property
    def has_eyes(self) -> bool:
        return any(mark.part == "eye" for mark in self.marks)


@dataclass(frozen=True)
class SubjectView:
    """One augmentation of an example, as square uint8 arrays. Missing labels are None or `UNLABELED_INDEX`."""

    pixels: np.ndarray
    matte: np.ndarray | None
    category_index: int
    part_labels: np.ndarray
    outlines: np.ndarray | None


def read_masked_photos(data_directory: Path, split: str) -> list[DatasetSample]:
    """Return the photos that have a subject mask, from a collection of datasets or from a single dataset."""
    samples = [sample for sample in read_samples(_get_photos_directory(data_directory), split) if sample.mask]
    if not samples:
        raise UserError(
            f"{data_directory}: has no {split} images with masks (put them in images/ and masks/, paired by name)"
        )
    return samples


def read_portraits(data_directory: Path, split: str) -> list[DatasetSample]:
    """Return the masked photos of people and pets in the optional `portraits` dataset of a collection."""
    directory = data_directory / "portraits"
    return [sample for sample in read_samples(directory, split) if sample.mask] if directory.is_dir() else []


def read_training_examples(data_directory: Path) -> list[SubjectExample]:
    """Return the train photos. The reference collection adds part marks, animal portraits, scenes and patterns."""
    read_masked_photos(data_directory, "train")  # Raises if there is no mask.
    photos = read_samples(_get_photos_directory(data_directory), "train")
    collection_datasets = ("photos", "paintings", *PATTERN_DATASETS)
    if not all((data_directory / name / MANIFEST_FILENAME).exists() for name in collection_datasets):
        return [SubjectExample(sample, sample.label) for sample in photos]

    marks_by_path = _read_part_marks(data_directory)
    examples = [SubjectExample(sample, sample.label, marks_by_path.pop(sample.file, [])) for sample in photos]
    examples += [SubjectExample(DatasetSample(path), "animal", marks) for path, marks in marks_by_path.items()]
    for row in read_bundled_labels("scenes.csv"):
        examples.append(SubjectExample(DatasetSample(data_directory / row["file"]), "scene"))
    for name in PATTERN_DATASETS:
        patterns = read_samples(data_directory / name, "train")
        stride = max(1, len(patterns) // PATTERNS_PER_DATASET)
        examples += [SubjectExample(DatasetSample(sample.file), "pattern") for sample in patterns[::stride]]
    return examples


def create_view(
    example: SubjectExample, view_index: int, rng: np.random.Generator, include_outlines: bool = False
) -> SubjectView:
    """Return the whole image for `view_index` 0, or else a recolored crop of the subject. Odd views are flipped."""
    image = example.sample.load_image()
    matte = example.sample.load_matte(image.size)
    part_labels = _rasterize_part_labels(example, matte.size)
    outlines = load_part_outlines(image, matte) if include_outlines else None
    box: tuple[float, float, float, float] = (0, 0, *image.size)
    if view_index:
        box = _sample_crop_box(matte, view_index, rng)
        image = ImageEnhance.Color(image).enhance(rng.uniform(*AUGMENTATION.saturation_range))
        image = ImageEnhance.Brightness(image).enhance(rng.uniform(*AUGMENTATION.brightness_range))
        if example.sample.mask and rng.random() < AUGMENTATION.plain_background_probability:
            gray_level = int(rng.choice(AUGMENTATION.plain_background_levels))
            image = Image.composite(image, Image.new("L", image.size, gray_level).convert("RGB"), matte)
    column_step = -1 if view_index % 2 else 1

    def crop_layer(layer: Image.Image, resampling: Image.Resampling, size_px: int = SUBJECT_INPUT_SIZE) -> np.ndarray:
        return np.asarray(layer.resize((size_px, size_px), resampling, box))[:, ::column_step]

    has_category = example.category in HEAD_CATEGORIES
    return SubjectView(
        pixels=crop_layer(image, Image.Resampling.BICUBIC),
        matte=crop_layer(matte, Image.Resampling.BILINEAR) if example.sample.mask else None,
        category_index=HEAD_CATEGORIES.index(example.category) if has_category else UNLABELED_INDEX,
        part_labels=crop_layer(part_labels, Image.Resampling.NEAREST, PART_MAP_SIZE_PX),
        outlines=None if outlines is None else crop_layer(outlines, Image.Resampling.BILINEAR),
    )


def _sample_crop_box(
    matte: Image.Image, view_index: int, rng: np.random.Generator
) -> tuple[float, float, float, float]:
    margin_fraction = rng.uniform(*AUGMENTATION.crop_margin_fraction_range)
    left, top, right, bottom = compute_bounding_box(np.asarray(matte) > 127, margin_fraction)
    is_close_up = view_index >= AUGMENTATION.first_close_up_view_index
    max_trim = AUGMENTATION.max_close_up_trim_fraction if is_close_up else AUGMENTATION.max_trim_fraction
    trim_px = rng.uniform(0, max_trim, 4) * [right - left, bottom - top, right - left, bottom - top]
    return left + trim_px[0], top + trim_px[1], right - trim_px[2], bottom - trim_px[3]


def _read_part_marks(data_directory: Path) -> dict[Path, list[PartMark]]:
    marks_by_path = defaultdict(list)
    for row in read_bundled_labels("parts.csv"):
        mark = PartMark(row["part"], x=float(row["x"]), y=float(row["y"]), radius=float(row["radius"]))
        marks_by_path[data_directory / row["file"]].append(mark)
    return marks_by_path


def _rasterize_part_labels(example: SubjectExample, size: tuple[int, int]) -> Image.Image:
    width, height = size
    labels = Image.new("L", size, UNLABELED_INDEX)
    if example.category in ("plant", "architecture"):
        # These images have no body parts. Only a sparse grid is labeled, or they would outweigh the marks.
        grid_mask = (np.indices((height, width)) % 48 < 6).all(axis=0)
        labels.paste(PART_NAMES.index("other"), Image.fromarray(grid_mask))
    for mark in example.marks:
        ImageDraw.Draw(labels).circle(
            (mark.x * width, mark.y * height), mark.radius * width, PART_NAMES.index(mark.part)
        )
    return labels


def _get_photos_directory(data_directory: Path) -> Path:
    return data_directory / "photos" if (data_directory / "photos").is_dir() else data_directory
