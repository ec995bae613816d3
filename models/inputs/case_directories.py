"""Discovery of test cases: images that pair by stem across `content`, `style` or `mask`, `truth` and `methods/*`."""

from pathlib import Path

from models.errors import UserError
from models.inputs.mask_pairing import get_single_mask, normalize_stem, pair_masks, require_separate_mask
from models.pictures import list_image_files

MASK_DIRECTORY_NAME = "mask"
RESERVED_DIRECTORY_NAMES = ("content", "style", MASK_DIRECTORY_NAME, "truth", "real", "__MACOSX")
MAX_REPORTED_NAMES = 5
MAX_DIRECTORY_NAME_LENGTH = 80


def normalize_case_name(name: str) -> str:
    """Return the key of a case. macOS and Windows normalize accents differently, and ignore letter case."""
    return normalize_stem(name)


def index_by_case(directory: Path) -> dict[str, Path]:
    """Map each case key to its image. A missing `directory` has no cases."""
    files: dict[str, Path] = {}
    for path in list_image_files(directory) if directory.is_dir() else ():
        if (existing_path := files.setdefault(normalize_case_name(path.stem), path)) != path:
            raise UserError(
                f"{directory.name}: both {existing_path.name} and {path.name} would be the case {path.stem}"
            )
    return files


def find_content_images(root: Path) -> dict[str, Path]:
    """Map each case key to its image in `root / "content"`, which must have at least one."""
    if not (contents := index_by_case(root / "content")):
        raise UserError(f"{root.name}: needs a content folder with a picture for each case")
    # `content` and `mask` may be links to one directory that holds both, as LaMa's does.
    pairs = pair_masks(contents.values(), index_by_case(root / MASK_DIRECTORY_NAME).values())
    return {case: path for case, path in contents.items() if path in pairs}


def find_case_files(directory: Path, names: list[str]) -> dict[str, Path]:
    """Return `index_by_case(directory)`, or raise a UserError if it lacks one of `names`."""
    files = index_by_case(directory)
    if missing_names := [name for name in names if normalize_case_name(name) not in files]:
        listing = ", ".join(missing_names[:MAX_REPORTED_NAMES])
        if len(missing_names) > MAX_REPORTED_NAMES:
            listing += f" and {len(missing_names) - MAX_REPORTED_NAMES} more"
        raise UserError(f"the folder {directory.name} has no picture named {listing}")
    return files


def find_companion_files(directory: Path, contents: dict[str, Path]) -> dict[str, Path]:
    """Map case keys to the images in `directory`, which may have none, one for all cases, or one for each."""
    files = index_by_case(directory)
    if files and directory.name == MASK_DIRECTORY_NAME:
        return _pair_case_masks(contents, list(files.values()))
    if len(files) == 1 and not files.keys() & contents.keys():
        return dict.fromkeys(contents, *files.values())
    return find_case_files(directory, [path.stem for path in contents.values()]) if files else {}


def _pair_case_masks(contents: dict[str, Path], mask_paths: list[Path]) -> dict[str, Path]:
    """Map each case to its mask. A single mask that is named after no case applies to all."""
    pairs = pair_masks(contents.values(), mask_paths)
    is_shared = len(mask_paths) == 1 and not any(pairs.values())
    masks = {}
    for case, image_path in contents.items():
        if (mask_path := get_single_mask(image_path, mask_paths if is_shared else pairs[image_path])) is None:
            stem = image_path.stem
            raise UserError(f"the folder {MASK_DIRECTORY_NAME} has no separate picture named {stem} or {stem}_mask")
        require_separate_mask(image_path, mask_path)
        masks[case] = mask_path
    return masks


def list_method_directories(root: Path) -> list[Path]:
    """List the subdirectories of `root / "methods"`, or else those of `root` whose names are not reserved."""
    if (root / "methods").is_dir():
        directories = list((root / "methods").iterdir())
    else:
        directories = [path for path in root.iterdir() if path.name not in RESERVED_DIRECTORY_NAMES]
    return sorted(path for path in directories if path.is_dir() and not path.name.startswith((".", "__MACOSX")))


def sanitize_directory_name(label: str) -> str:
    """Convert a method's label to a name that is valid on every file system."""
    name = "".join(character if character.isalnum() or character in " -_=,'()" else "-" for character in label)
    return name.strip()[:MAX_DIRECTORY_NAME_LENGTH] or "method"
