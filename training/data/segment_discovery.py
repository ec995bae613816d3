"""Discovery of the labeled patterns in a data directory: a manifest, the reference collection, or images and masks."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from models.errors import UserError
from models.imaging.morphology import dilate_mask, erode_mask, remove_small_components
from models.pictures import Picture, require_aspect_ratio
from models.segment.label_schemes import ANY_MOTIF_INDEX, IGNORE_INDEX, MOTIF, Color
from models.segment.mask_io import CLASS_TABLE_NAME, find_class_table, read_class_mask, read_class_table
from training.data.composites import MOTIF_CLASS_INDICES
from training.data.samples import (
    MANIFEST_FILENAME,
    SPLIT_SPELLINGS,
    DatasetSample,
    pair_images_with_masks,
    read_bundled_labels,
    read_samples,
)

COLLECTION_DATASETS = ("batik", "craft", "miao", "papercut")
SPLIT_SEED = 42
SPLIT_BOUNDARIES = (0.7, 0.85)
"""Paper 3's 70/15/15 split, as cumulative fractions."""
MIN_IMAGE_COUNT = 7
# Up to about these fractions of the image's area and side, the collection's masks include a hole in its motif.
MAX_HOLE_AREA_FRACTION = 0.008
MAX_SLIT_WIDTH_FRACTION = 0.016


@dataclass(frozen=True)
class LabeledPattern:
    """A sample with a class mask. Without a mask, it is one motif of class `sample.label` on a plain background."""

    sample: DatasetSample
    class_table: tuple[tuple[Color, int], ...] | None = None
    """The rows of the mask's classes.csv. With None, the file is looked up."""
    is_binary: bool = False
    """All masks of the dataset hold only 0 and 1, so 1 means any motif and is not a class index."""

    def load_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (height, width, 3) uint8 image and its (height, width) uint8 label map."""
        image = self.sample.load_image()
        pixels = np.asarray(image)
        if self.sample.mask is None:
            return pixels, compute_design_silhouette(pixels) * np.uint8(MOTIF.classes.index(self.sample.label))
        label_image = Image.fromarray(self._read_labels(self.sample.mask))
        require_aspect_ratio(Picture(self.sample.mask.name, label_image), image.size, self.sample.file.name)
        return pixels, np.array(label_image.resize(image.size, Image.Resampling.NEAREST))

    def has_class_labels(self) -> bool:
        """Return whether any pixel has a specific motif class, as opposed to `ANY_MOTIF_INDEX`."""
        return self.sample.mask is None or bool(np.isin(self._read_labels(self.sample.mask), MOTIF_CLASS_INDICES).any())

    def _read_labels(self, mask_path: Path) -> np.ndarray:
        """Read the mask. Motif pixels without a class get the class that `sample.label` starts with, if any."""
        labels = read_class_mask(mask_path, None if self.class_table is None else dict(self.class_table)).copy()
        unclassified_mask = labels == ANY_MOTIF_INDEX
        if self.is_binary:
            unclassified_mask |= labels == 1
        label_classes = (index for index in MOTIF_CLASS_INDICES if self.sample.label.startswith(MOTIF.classes[index]))
        labels[unclassified_mask] = next(label_classes, ANY_MOTIF_INDEX)
        return labels


def discover_patterns(data_directory: Path, split: str) -> list[LabeledPattern]:
    """Return the labeled patterns of `split`, or raise `UserError` if there are none."""
    if (data_directory / MANIFEST_FILENAME).exists():
        samples_by_split = {name: read_samples(data_directory, name) for name in SPLIT_SPELLINGS}
        patterns = _create_patterns(data_directory, samples_by_split).get(split, [])
    elif any((data_directory / name).is_dir() for name in COLLECTION_DATASETS):
        patterns = _read_collection_patterns(data_directory, split)
    else:
        patterns = _split_images_and_masks(data_directory)[split]
    if not patterns:
        raise UserError(f"{data_directory}: has no {split} images with masks")
    return patterns


def compute_design_silhouette(pixels: np.ndarray) -> np.ndarray:
    """Segment a dark design on a plain light background by Otsu thresholding, closing and filling small holes."""
    ink_mask = cv2.threshold(pixels.min(2), 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1].view(bool)
    radius_px = MAX_SLIT_WIDTH_FRACTION / 2 * np.sqrt(ink_mask.size) + 0.25
    closed_mask = erode_mask(dilate_mask(ink_mask, radius_px), radius_px)
    padding = 8  # Joins all background that touches the border into one large component.
    background_mask = np.pad(~closed_mask, padding, constant_values=True)
    background_mask = remove_small_components(background_mask, MAX_HOLE_AREA_FRACTION * ink_mask.size)
    return ~background_mask[padding:-padding, padding:-padding]


def _read_collection_patterns(data_directory: Path, split: str) -> list[LabeledPattern]:
    directories = [data_directory / name for name in COLLECTION_DATASETS if (data_directory / name).is_dir()]
    samples = [sample for directory in directories for sample in read_samples(directory, split) if sample.mask]
    if split == "train":
        for row in read_bundled_labels("motifs.csv"):
            if (path := data_directory / row["file"]).exists():
                samples.append(DatasetSample(path, label=row["class"], mask_kind="pure"))
    return [LabeledPattern(sample) for sample in samples]


@cache
def _split_images_and_masks(data_directory: Path) -> dict[str, list[LabeledPattern]]:
    """Split the `images` and `masks` directories at random. A sample's label is the name of its image's directory."""
    masks_by_image = pair_images_with_masks(data_directory)
    has_masks = (data_directory / "masks").is_dir() or any(masks_by_image.values())
    if len(masks_by_image) < MIN_IMAGE_COUNT or not has_masks:
        raise UserError(
            f"{data_directory}: needs a masks directory, and an images directory with at least {MIN_IMAGE_COUNT} "
            f"images (found {len(masks_by_image)})"
        )
    if unpaired_names := [path.name for path, mask_paths in masks_by_image.items() if not mask_paths]:
        raise UserError(
            f"{data_directory / 'masks'}: has no mask for {len(unpaired_names)} images, such as {unpaired_names[0]}"
        )
    # The masks of one image stay in one split.
    groups = [
        [DatasetSample(image_path, mask_path, label=image_path.parent.name.casefold()) for mask_path in mask_paths]
        for image_path, mask_paths in masks_by_image.items()
    ]
    permutation = np.random.default_rng(SPLIT_SEED).permutation(len(groups))
    split_indices = np.split(permutation, [round(fraction * len(groups)) for fraction in SPLIT_BOUNDARIES])
    samples_by_split = {
        split: [sample for index in indices for sample in groups[index]]
        for split, indices in zip(SPLIT_SPELLINGS, split_indices, strict=True)
    }
    return _create_patterns(data_directory, samples_by_split)


def _create_patterns(
    data_directory: Path, samples_by_split: dict[str, list[DatasetSample]]
) -> dict[str, list[LabeledPattern]]:
    """Return the samples that have a mask, by split. Every mask is read, so that a bad one fails before training."""
    mask_paths = [sample.mask for samples in samples_by_split.values() for sample in samples if sample.mask]
    root_table_path = data_directory / CLASS_TABLE_NAME if (data_directory / CLASS_TABLE_NAME).is_file() else None
    table_paths = {mask_path: find_class_table(mask_path) or root_table_path for mask_path in mask_paths}
    tables = {path: read_class_table(path) for path in set(table_paths.values())}
    label_values = {
        value for path in mask_paths for value in np.unique(read_class_mask(path, tables[table_paths[path]]))
    }
    is_binary = not any(tables.values()) and label_values <= {0, 1, IGNORE_INDEX}
    return {
        split: [
            LabeledPattern(sample, tuple(tables[table_paths[sample.mask]].items()), is_binary)
            for sample in samples
            if sample.mask
        ]
        for split, samples in samples_by_split.items()
    }
