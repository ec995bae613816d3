"""Match each output to the real image that it depends on, for the paired FID and KID estimators."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from benchmarks.metrics.distributions import UNPAIRED
from models.inputs.case_directories import find_companion_files, find_content_images, normalize_case_name
from training.data.fingerprints import hash_file


def match_real_files(root: Path, reference_directories: Sequence[str], real_paths: Sequence[Path]) -> dict[str, int]:
    """Map case names to indices in `real_paths`, one to one.

    A case's real file is a copy of its file in `reference_directories` or of its input, or else the file with its stem.
    """
    contents = find_content_images(root)
    case_files = [*(find_companion_files(root / name, contents) for name in reference_directories), contents]
    index_by_stem = {normalize_case_name(path.stem): index for index, path in enumerate(real_paths)}
    indices_by_digest = defaultdict(list)
    for index, path in enumerate(real_paths):
        indices_by_digest[hash_file(path)].append(index)
    matches = {}
    for key, content in contents.items():
        copies = [index for files in case_files if key in files for index in indices_by_digest[hash_file(files[key])]]
        if copies and index_by_stem.get(key) not in copies:
            matches[content.stem] = copies[0]
        elif key in index_by_stem:
            matches[content.stem] = index_by_stem[key]
    case_counts = Counter(matches.values())
    return {name: index for name, index in matches.items() if case_counts[index] == 1}


def match_duplicates(outputs: np.ndarray, real: np.ndarray, real_indices: np.ndarray) -> np.ndarray:
    """Return `real_indices` with each output that equals a row of `real` paired with that row instead.

    `outputs` is (n, features), `real` is (m, features) and `real_indices` is (n,). No row is paired twice.
    """
    unused_by_features = defaultdict(list)
    for index, row in enumerate(real):
        unused_by_features[row.tobytes()].append(index)
    matched = np.full(len(outputs), UNPAIRED)
    for index, row in enumerate(outputs):
        if duplicates := unused_by_features[row.tobytes()]:
            matched[index] = real_indices[index] if real_indices[index] in duplicates else duplicates[0]
            duplicates.remove(matched[index])
    keeps_original_pair = (matched == UNPAIRED) & ~np.isin(real_indices, matched)
    return np.where(keeps_original_pair, real_indices, matched)
