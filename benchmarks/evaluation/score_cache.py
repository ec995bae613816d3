"""A content-addressed disk cache of scores. Keys cover the code, libraries, weights and inputs, so none is stale."""

import hashlib
import io
from collections.abc import Callable, Iterable
from functools import cache
from importlib.metadata import distributions
from importlib.resources import files
from pathlib import Path

import numpy as np

from benchmarks.evaluation.scores import FAILURES_KEY, Scores
from models.io.files import write_file_atomically
from models.nn.checkpoints import resolve_checkpoint_directory
from models.registry import METHODS
from training.data.fingerprints import fingerprint_dataset, hash_file, list_visible_files

NUMERICAL_LIBRARIES = frozenset(
    [
        "accelerate",
        "contourpy",
        "diffusers",
        "lpips",
        "numpy",
        "opencv-python-headless",
        "pillow",
        "pypatchmatch",
        "scikit-image",
        "scipy",
        "shapely",
        "timm",
        "torch",
        "torchvision",
        "transformers",
    ]
)
"""The distributions whose version can change an output, a score or trained weights."""
NON_SOURCE_DIRECTORIES = frozenset({"__pycache__", "results", "weights"})
"""Bytecode, benchmark records, and the bundled weights, which `HERITAGE_WEIGHTS` can replace."""
CHECKPOINT_SUFFIXES = (".json", ".safetensors", ".txt")


class ScoreCache:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.environment_digest = compute_environment_digest("benchmarks")

    def get_or_compute(self, key: object, compute_scores: Callable[[], Scores]) -> Scores:
        """Return the scores under `key`. On a miss, compute them, and store them unless a metric failed."""
        path = self.directory / f"{compute_digest((self.environment_digest, key))}.npz"
        if not path.exists():
            scores = compute_scores()
            if FAILURES_KEY in scores:
                return scores
            buffer = io.BytesIO()
            np.savez(buffer, **scores)
            write_file_atomically(path, buffer.getvalue())
        with np.load(path) as stored:
            return {name: stored[name] for name in stored}


def compute_digest(key: object) -> str:
    return hashlib.sha256(repr(key).encode()).hexdigest()[:32]


def compute_environment_digest(package: str) -> str:
    """Digest `package`, the `models` package, the library versions and the default weights.

    Backbone revisions are pinned in the source. Methods, metrics and recipes all load the products' default weights.
    """
    sources = [compute_source_digest(Path(str(files(name)))) for name in ("models", package)]
    weight_names = sorted({name for method in METHODS if method.role == "product" for name in method.weights})
    weights = [compute_checkpoint_digest(resolve_checkpoint_directory(None, name)) for name in weight_names]
    return compute_digest((sources, get_library_versions(), weights))


@cache
def compute_source_digest(package_directory: Path) -> str:
    """Digest a package's code and data files. It is cached, since a later edit doesn't affect imported modules."""
    paths = [
        path
        for path in list_visible_files(package_directory)
        if path.suffix != ".md" and NON_SOURCE_DIRECTORIES.isdisjoint(path.relative_to(package_directory).parts[:-1])
    ]
    return _compute_files_digest(package_directory, paths)


def compute_checkpoint_digest(directory: Path) -> str:
    """Digest the weights, configuration and vocabulary files of a checkpoint or a diffusers pipeline."""
    paths = [path for path in list_visible_files(directory) if path.suffix in CHECKPOINT_SUFFIXES]
    return _compute_files_digest(directory, paths)


def compute_data_digest(data_directory: Path, cache_directory: Path) -> str:
    """Digest a dataset's images, tables and manifest-listed files, without a nested `cache_directory`."""
    return compute_digest(sorted(fingerprint_dataset(data_directory, cache_directory).items()))


@cache
def get_library_versions() -> list[tuple[str, str]]:
    installed = {(str(package.name).lower(), package.version) for package in distributions()}
    return sorted((name, version) for name, version in installed if name in NUMERICAL_LIBRARIES)


def _compute_files_digest(root: Path, paths: Iterable[Path]) -> str:
    return compute_digest(sorted((path.relative_to(root).as_posix(), hash_file(path)) for path in paths))
