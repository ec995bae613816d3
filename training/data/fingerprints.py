"""SHA-256 fingerprints of files and datasets, for resume checks and cache keys."""

import hashlib
from contextlib import suppress
from pathlib import Path

from models.errors import UserError
from models.pictures import IMAGE_SUFFIXES
from training.data.samples import MANIFEST_FILENAME, read_samples

DATASET_SUFFIXES = IMAGE_SUFFIXES | {".csv"}


def hash_file(path: Path) -> str:
    """Return the hexadecimal SHA-256 of a file's contents."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def list_visible_files(directory: Path) -> list[Path]:
    """List files recursively and through symbolic links, without hidden files and directories."""
    return [
        path
        for path in directory.rglob("*", recurse_symlinks=True)
        if path.is_file() and not any(part.startswith(".") for part in path.relative_to(directory).parts)
    ]


def fingerprint_dataset(data_directory: Path, excluded_directory: Path | None = None) -> dict[str, str]:
    """Hash the images and CSV files in `data_directory`, and the train and val files that its manifests list.

    Args:
        excluded_directory: Skipped if it is inside `data_directory`, as a cache directory can be.

    Returns:
        Each readable file's SHA-256, by its path relative to `data_directory`. A manifest's absolute paths to other
        directories stay absolute.
    """
    data_directory = data_directory.resolve()
    paths = {path for path in list_visible_files(data_directory) if path.suffix.lower() in DATASET_SUFFIXES}
    if excluded_directory and data_directory in (excluded_directory := excluded_directory.resolve()).parents:
        paths = {path for path in paths if excluded_directory not in path.parents}
    for manifest_path in [path for path in paths if path.name == MANIFEST_FILENAME]:
        paths.update(_list_manifest_files(manifest_path.parent))

    fingerprints = {}
    for path in sorted(paths):
        key = path.relative_to(data_directory) if path.is_relative_to(data_directory) else path
        with suppress(OSError):  # The data loaders report an unreadable file, if they use it.
            fingerprints[key.as_posix()] = hash_file(path)
    return fingerprints


def _list_manifest_files(directory: Path) -> list[Path]:
    try:
        samples = [*read_samples(directory, "train"), *read_samples(directory, "val")]
    except UserError:  # A recipe that reads an invalid manifest reports it.
        return []
    return [path for sample in samples for path in (sample.file, sample.mask) if path and path.is_file()]
