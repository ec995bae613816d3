"""Dataset readers for a directory with a manifest, or a plain directory of images; and shared batching helpers."""

import zlib
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from models.errors import UserError
from models.imaging.resampling import pad_to_min_size
from models.inputs.mask_pairing import LABEL_TAGS, get_single_mask, is_mask_series, pair_masks, require_separate_mask
from models.inputs.masks import decode_mask
from models.io.csv_tables import read_table
from models.io.dataset_tables import read_dataset_table
from models.nn.device import has_fast_bfloat16
from models.nn.tensors import convert_to_batch
from models.pictures import list_image_files, read_picture, require_aspect_ratio

MANIFEST_FILENAME = "manifest.csv"
MAX_IMAGE_SIZE_PX = 768
VAL_FRACTION = 0.1
SPLIT_SPELLINGS = {
    "train": ("train", "training", "trn", "训练", "训练集"),
    "val": ("val", "valid", "validation", "validate", "dev", "验证", "验证集"),
    "test": ("test", "testing", "tst", "测试", "测试集"),
}
"""The spellings of each split that a manifest may use."""
LABELS_DIRECTORY = Path(__file__).parents[1] / "labels"


@dataclass(frozen=True)
class DatasetSample:
    """An image file and its annotations. The fields are named after the manifest's columns."""

    file: Path
    mask: Path | None = None
    label: str = ""
    mask_kind: str = ""

    def load_image(self) -> Image.Image:
        """Return the image in RGB, with a longer side of at most `MAX_IMAGE_SIZE_PX`."""
        return read_picture(self.file, MAX_IMAGE_SIZE_PX).rgb

    def load_matte(self, size: tuple[int, int]) -> Image.Image:
        """Return an 8-bit image of `size` that is white at every label of the mask, or everywhere if there is none."""
        if self.mask is None:
            return Image.new("L", size, 255)
        mask = read_picture(self.mask)
        require_aspect_ratio(mask, size, self.file.name)
        return Image.fromarray(decode_mask(mask)).convert("L").resize(size, Image.Resampling.BILINEAR)


def read_samples(directory: Path, split: str) -> list[DatasetSample]:
    """Return one split of a dataset.

    Without a manifest, `VAL_FRACTION` of the images are `val`, selected by a hash of the filename, and none are `test`.
    """
    if not directory.is_dir():
        raise UserError(f"{directory}: no such directory")
    if (directory / MANIFEST_FILENAME).exists():
        return _read_manifest(directory, split)
    mask_paths = pair_images_with_masks(directory) or _pair_directory(directory, [directory])
    image_paths = sorted(mask_paths, key=lambda path: zlib.crc32(path.name.encode()))
    if len(image_paths) < 2:
        raise UserError(
            f"{directory}: training needs at least 2 images, there or in its images directory; found {len(image_paths)}"
        )
    val_count = max(1, round(VAL_FRACTION * len(image_paths)))
    split_paths = {"val": image_paths[:val_count], "train": image_paths[val_count:]}.get(split, [])
    samples = []
    for path in split_paths:
        samples += [DatasetSample(path, mask_path) for mask_path in mask_paths[path]] or [DatasetSample(path)]
    return samples


def require_samples(directory: Path, split: str) -> list[DatasetSample]:
    """Return `read_samples(directory, split)`, or raise `UserError` if the split is empty."""
    if not (samples := read_samples(directory, split)):
        raise UserError(f"{directory}: has no {split} images; without a manifest.csv, there are only train and val")
    return samples


def _read_manifest(directory: Path, split: str) -> list[DatasetSample]:
    """Return the samples of `split`. Raise UserError if any row of the manifest has an unknown split."""
    manifest_path = directory / MANIFEST_FILENAME
    split_by_spelling = {spelling: name for name, spellings in SPLIT_SPELLINGS.items() for spelling in spellings}
    samples = []
    for row_number, row in read_dataset_table(manifest_path, ("file", "split")).to_dict("index").items():
        row_split = split_by_spelling.get(row["split"].casefold())
        if row_split is None:
            raise UserError(
                f"{manifest_path}, row {row_number}: split must be train, val or test, not {row['split']!r}"
            )
        if row_split == split:
            image_path = directory / row["file"]
            mask_path = directory / row["mask"] if row.get("mask") else None
            if mask_path and mask_path.exists():
                require_separate_mask(image_path, mask_path)
            samples.append(
                DatasetSample(image_path, mask_path, label=row.get("label", ""), mask_kind=row.get("mask_kind", ""))
            )
    return samples


def read_named_datasets(data_directory: Path, names: Iterable[str], split: str) -> dict[str, list[DatasetSample]]:
    """Read the subdirectories that `names` lists, or `data_directory` as one dataset if it has none of them."""
    directories = [data_directory / name for name in names if (data_directory / name).is_dir()] or [data_directory]
    datasets = {directory.name: samples for directory in directories if (samples := read_samples(directory, split))}
    if not datasets:
        raise UserError(f"{data_directory}: has no {split} images")
    return datasets


def read_photos_and_cuts(data_directory: Path, split: str) -> tuple[list[DatasetSample], list[DatasetSample]]:
    """Read the `photos` and `papercut` datasets, which are unpaired."""
    if not all((data_directory / name).is_dir() for name in ("photos", "papercut")):
        raise UserError(f"{data_directory}: needs a photos directory and a papercut directory")
    return require_samples(data_directory / "photos", split), require_samples(data_directory / "papercut", split)


def pair_images_with_masks(root: Path) -> dict[Path, list[Path]]:
    """Map each image in `images` and its subdirectories to its masks, from `masks` or from the image's directory."""
    mask_directories = {path.name.casefold(): path for path in _list_subdirectories(root / "masks")}
    pairs = _pair_directory(root / "images", [root / "masks", root / "images"])
    for directory in _list_subdirectories(root / "images"):
        matching_directory = mask_directories.get(directory.name.casefold(), root / "masks")
        pairs |= _pair_directory(directory, [matching_directory, root / "masks", directory])
    return pairs


def _pair_directory(image_directory: Path, mask_directories: list[Path]) -> dict[Path, list[Path]]:
    """Map each image to its masks in the first of `mask_directories` that has any.

    Only a numbered series, such as `NAME_mask001` and `NAME_mask002`, gives an image several masks.
    """
    image_paths = list_image_files(image_directory) if image_directory.is_dir() else []
    pairings = [
        pair_masks(image_paths, list_image_files(path), LABEL_TAGS) for path in mask_directories if path.is_dir()
    ]
    pairs = {}
    for image_path in image_paths:
        if all(image_path in pairing for pairing in pairings):
            mask_paths = next((pairing[image_path] for pairing in pairings if pairing[image_path]), [])
            if not is_mask_series(image_path, mask_paths):
                mask_path = get_single_mask(image_path, mask_paths)
                mask_paths = [mask_path] if mask_path else []
            pairs[image_path] = mask_paths
    return pairs


def _list_subdirectories(root: Path) -> list[Path]:
    return sorted(path for path in root.iterdir() if path.is_dir()) if root.is_dir() else []


def read_bundled_labels(filename: str) -> list[dict[Hashable, str]]:
    """Return the rows of a CSV file in `training/labels`. They annotate the reference collection's train files."""
    return read_table(LABELS_DIRECTORY / filename, ["file"]).to_dict("records")


def flip_randomly(image: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Flip a (height, width, ...) array horizontally with probability 0.5."""
    return image[:, :: rng.choice([-1, 1])]


def sample_random_crop(image: np.ndarray, crop_size: int, rng: np.random.Generator) -> np.ndarray:
    """Return a randomly flipped square crop of a (height, width, channels) array, reflect-padded if it is too small."""
    image = pad_to_min_size(image, crop_size, crop_size)
    top, left = rng.integers(np.array(image.shape[:2]) - crop_size + 1)
    return flip_randomly(image[top : top + crop_size, left : left + crop_size], rng)


def stack_batch(arrays: Iterable[np.ndarray]) -> Tensor:
    """Convert (height, width, channels) arrays of one size to a (batch, channels, height, width) tensor."""
    return torch.cat([convert_to_batch(array) for array in arrays])


def move_to_cpu_cache(tensor: Tensor) -> Tensor:
    """Move a tensor to the CPU in the compute dtype, for example caches that would not fit in GPU memory."""
    return tensor.to("cpu", torch.bfloat16 if has_fast_bfloat16() else torch.float32)
