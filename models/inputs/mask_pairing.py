"""Pair images with mask files by name. `NAME`, `NAME_mask` and `NAME_mask001` are masks of `NAME`, as in LaMa."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from models.errors import UserError
from models.io.files import get_file_id

MASK_TAGS = ("mask",)
LABEL_TAGS = ("mask", "label", "gt")
"""For segmentation data only: in inpainting data, `NAME_gt` is the undamaged image."""


def normalize_stem(stem: str) -> str:
    """Return a comparison key that ignores letter case and Unicode normalization, as macOS does."""
    return unicodedata.normalize("NFC", stem).casefold()


def strip_mask_tag(stem: str, tags: Sequence[str] = MASK_TAGS) -> str:
    """Return the normalized `stem` without a final tag such as `_mask`, `-mask` or `_mask001`."""
    return re.sub(rf"(?<=.)[_-](?:{'|'.join(tags)})(?:[_-]?\d+)?$", "", normalize_stem(stem))


def pair_masks(
    image_paths: Iterable[Path], mask_paths: Iterable[Path], tags: Sequence[str] = MASK_TAGS
) -> dict[Path, list[Path]]:
    """Map each image to its candidate masks, which may be none. The two arguments may list the same files.

    A file is never its own mask under any link, and a mask in the image's own directory must have a tag.
    Files of `image_paths` that are another image's mask are omitted from the keys.
    """
    pairs: dict[Path, list[Path]] = {path: [] for path in image_paths}
    images_by_stem = defaultdict(list)
    for image_path in pairs:
        images_by_stem[normalize_stem(image_path.stem)].append(image_path)
    for mask_path in mask_paths:
        stem = normalize_stem(mask_path.stem)
        matches = [path for path in images_by_stem[stem] if _is_separate_file(path, mask_path)]
        if not matches and (image_stem := strip_mask_tag(stem, tags)) != stem:
            matches = [path for path in images_by_stem[image_stem] if get_file_id(path) != get_file_id(mask_path)]
        for image_path in matches:
            pairs[image_path].append(mask_path)
    # `opera_mask.png` is an image, and not the mask of `opera.png`, if it has a mask of its own.
    masked_ids = {get_file_id(path) for path, candidates in pairs.items() if candidates}
    pairs = {
        path: [mask_path for mask_path in candidates if get_file_id(mask_path) not in masked_ids]
        for path, candidates in pairs.items()
    }
    mask_ids = {get_file_id(path) for candidates in pairs.values() for path in candidates}
    return {path: candidates for path, candidates in pairs.items() if get_file_id(path) not in mask_ids}


def is_mask_series(image_path: Path, mask_paths: Sequence[Path]) -> bool:
    """Return whether there are several candidates and each has a tag of its own, as `_mask001` and `_mask002` do."""
    tagged_stems = {normalize_stem(path.stem) for path in mask_paths} - {normalize_stem(image_path.stem)}
    return len(tagged_stems) == len(mask_paths) > 1


def get_single_mask(image_path: Path, mask_paths: Sequence[Path]) -> Path | None:
    """Return the only candidate, or None if there is none. Raise `UserError` if there are several."""
    if len(mask_paths) > 1:
        names = ", ".join(path.name for path in mask_paths)
        raise UserError(f"{image_path.name}: the mask is ambiguous, because several files match: {names}; keep one")
    return mask_paths[0] if mask_paths else None


def require_separate_mask(image_path: Path, mask_path: Path) -> None:
    """Raise `UserError` if both paths refer to one file."""
    if get_file_id(image_path) == get_file_id(mask_path):
        raise UserError(f"{image_path.name}: the mask {mask_path} is the image itself; pass a separate mask file")


def _is_separate_file(image_path: Path, mask_path: Path) -> bool:
    """Return whether the paths are different files in different directories."""
    is_same_file = get_file_id(image_path) == get_file_id(mask_path)
    return not is_same_file and get_file_id(image_path.parent) != get_file_id(mask_path.parent)
