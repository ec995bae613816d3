"""Decoding of class masks saved as indices, palettes, binary images or colors, and encoding as a palette image."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, ImageColor

from models.errors import UserError
from models.inputs.masks import has_hard_edges
from models.io.dataset_tables import read_dataset_table
from models.pictures import Picture, read_picture
from models.segment.label_schemes import ANY_MOTIF_INDEX, IGNORE_INDEX, MOTIF, Color

BLACK = (0, 0, 0)
DEFAULT_CLASS_TABLE: dict[Color, int] = {
    **{color: index for index, color in enumerate(MOTIF.colors)},
    # Red, green and blue, at half and at full intensity.
    (128, 0, 0): 1,
    (0, 128, 0): 2,
    (0, 0, 128): 3,
    (255, 0, 0): 1,
    (0, 255, 0): 2,
    (0, 0, 255): 3,
    (128, 128, 0): 3,  # PASCAL VOC's third class. Its first two are the half-intensity red and green.
    (255, 255, 255): ANY_MOTIF_INDEX,
}
"""The class index of each color, for a mask without a `classes.csv`."""
MAX_LOSSLESS_COLOR_COUNT = 8
"""A mask with at most this many colors was saved losslessly."""
MAX_COLOR_DISTANCE_LEVELS = 48
"""In a lossy mask, a color that differs more in any channel from every class color is an outlier."""
MAX_OUTLIER_FRACTION = 0.1
"""JPEG and antialiasing leave mixed colors along edges. Up to this fraction of pixels take the nearest class."""
MIN_CLASS_FRACTION = 0.002
"""Of a lossy mask's pixels. A rarer color is an artifact."""
MAX_REPORTED_VALUE_COUNT = 8
CLASS_TABLE_NAME = "classes.csv"
CLASS_INDICES = {name: index for index, name in enumerate(MOTIF.classes)} | {"ignore": IGNORE_INDEX}


class UnknownValuesError(UserError):
    """A mask has values that map to no class."""

    def __init__(self, name: str, values: np.ndarray, counts: np.ndarray) -> None:
        """`values` has shape (n, 3), and `counts` has the pixel count of each."""
        most_frequent = values[counts.argsort()[::-1][:MAX_REPORTED_VALUE_COUNT]].tolist()
        names = ", ".join(f"{r:.10g}" if r == g == b else f"#{r:02x}{g:02x}{b:02x}" for r, g, b in most_frequent)
        super().__init__(
            f"{name}: can't tell which classes the values {names} stand for. Use 0 to 3, or black and white"
        )


def read_class_mask(path: Path, class_table: dict[Color, int] | None = None) -> np.ndarray:
    """Return the class indices of a mask file. `class_table` defaults to the mask's `classes.csv`, if it has one."""
    if class_table is None:
        class_table = read_class_table(find_class_table(path))
    try:
        return decode_class_mask(read_picture(path), class_table)
    except UnknownValuesError as error:
        raise UserError(f"{error}; on the command line, a classes.csv in the mask's directory can name them") from error


def find_class_table(mask_path: Path) -> Path | None:
    """Return the nearest `classes.csv`: in the mask's directory, its parent, or above `masks` or `methods`."""
    directory = mask_path.absolute().parent
    directories = [directory, directory.parent]
    if directory.parent.name in ("masks", "methods"):
        directories.append(directory.parent.parent)
    return next(filter(Path.is_file, (candidate / CLASS_TABLE_NAME for candidate in directories)), None)


def read_class_table(path: Path | None) -> dict[Color, int]:
    """Return the class index of each value in a `classes.csv`. A gray level or palette index `v` has the key
    `(v, v, v)`."""
    table: dict[Color, int] = {}
    if path is None:
        return table
    for row, cells in read_dataset_table(path, ("value", "class")).iterrows():
        value = cells["value"]
        class_name = cells["class"]
        try:
            red, green, blue = (int(value),) * 3 if value.lstrip("-").isdigit() else ImageColor.getrgb(value)[:3]
        except ValueError as error:
            raise UserError(
                f"{path.name}, row {row}: value must be a gray level or a color like #ff8000, not {value!r}"
            ) from error
        if class_name.casefold() not in CLASS_INDICES:
            raise UserError(
                f"{path.name}, row {row}: class must be one of {', '.join(CLASS_INDICES)}, not {class_name!r}"
            )
        table[red, green, blue] = CLASS_INDICES[class_name.casefold()]
    return table


def decode_class_mask(picture: Picture, class_table: dict[Color, int] | None = None) -> np.ndarray:
    """Return uint8 (height, width) class indices of a mask saved as indices, as black and white, or in colors.

    `class_table` maps values to class indices. A mask that has none of its values is read as if there were no table.
    """
    values = _get_scalar_values(picture)
    if class_table and (classes := _apply_class_table(picture, values, class_table)) is not None:
        return classes
    # An image editor may reorder a palette, so a file in the scheme's colors is decoded by color and not by index.
    if values is not None and not (picture.is_indexed and _has_only_colors(picture, MOTIF.colors)):
        unique_values = set(np.unique(values).tolist())
        is_bilevel = unique_values <= {0, 1} and picture.raster.max_value == 1
        if unique_values <= set(CLASS_INDICES.values()) and unique_values - {0, IGNORE_INDEX} and not is_bilevel:
            return values.astype(np.uint8)
        if _has_high_bit_depth_labels(picture, values):
            return _map_exact_values(picture.name, values, DEFAULT_CLASS_TABLE)
    return _map_nearest_colors(picture.name, np.asarray(picture.on_black), DEFAULT_CLASS_TABLE)


def _get_scalar_values(picture: Picture) -> np.ndarray | None:
    """Return the (height, width) gray levels or palette indices at their own bit depth, or None for a color image."""
    samples = picture.samples
    if not (samples == samples[..., :1]).all():
        return None
    if picture.alpha is None or picture.is_indexed:
        return samples[..., 0]
    return np.where(np.asarray(picture.alpha) > 0, samples[..., 0], 0)


def _has_only_colors(picture: Picture, colors: Iterable[Color]) -> bool:
    return {color for _, color in picture.rgb.getcolors() or ()} <= set(colors)


def _has_high_bit_depth_labels(picture: Picture, values: np.ndarray) -> bool:
    """Return whether `values` are integer labels of over 8 bits, which conversion to 8 bits would merge or change."""
    return values.dtype.kind in "iu" and values.itemsize > 1 and np.asarray(picture.view).max() < 255


def _apply_class_table(picture: Picture, values: np.ndarray | None, table: dict[Color, int]) -> np.ndarray | None:
    """Return the classes by `table`, in which 0 defaults to background; or None if the mask uses none of its values."""
    named_colors = np.array([color for color in table if color != BLACK]).reshape(-1, 3)
    table = {BLACK: 0} | table
    has_scheme_palette = picture.is_indexed and _has_only_colors(picture, MOTIF.colors)
    if values is not None and not has_scheme_palette and (picture.is_indexed or values.itemsize > 1):
        unique_values = {(value,) * 3 for value in np.unique(values).tolist()}
        if unique_values <= table.keys() or (not picture.is_indexed and unique_values & table.keys() - {BLACK}):
            return _map_exact_values(picture.name, values, table)
    pixels = np.asarray(picture.on_black)
    try:
        return _map_nearest_colors(picture.name, pixels, table)
    except UnknownValuesError:
        if any((pixels == color).all(axis=2).mean() > MIN_CLASS_FRACTION for color in named_colors):
            raise
        return None


def _map_exact_values(name: str, values: np.ndarray, table: dict[Color, int]) -> np.ndarray:
    unique_values, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    keys = [(value, value, value) for value in unique_values.tolist()]
    if not table.keys() >= set(keys):
        raise UnknownValuesError(name, np.array(keys), counts)
    return np.array([table[key] for key in keys], np.uint8)[inverse].reshape(values.shape)


def _map_nearest_colors(name: str, pixels: np.ndarray, table: dict[Color, int]) -> np.ndarray:
    """Return the class of the nearest color in `table`, by Chebyshev distance, for uint8 RGB `pixels`."""
    packed, inverse, counts = np.unique(pixels @ np.array([65536, 256, 1]), return_inverse=True, return_counts=True)
    unique_colors = (packed[:, None] >> [16, 8, 0]) & 255
    distances = np.abs(unique_colors[:, None] - np.array(list(table))).max(2)
    nearest_distances = distances.min(1)

    # A file with few values or with hard edges was saved losslessly, so each of its values must match exactly.
    if len(unique_colors) <= MAX_LOSSLESS_COLOR_COUNT or has_hard_edges(pixels.max(axis=2)):
        max_distance = 0
        max_outlier_count = 0.0
        min_class_area = 1.0
    else:
        max_distance = MAX_COLOR_DISTANCE_LEVELS
        max_outlier_count = MAX_OUTLIER_FRACTION * counts.sum()
        min_class_area = MIN_CLASS_FRACTION * counts.sum()
    if counts[nearest_distances > max_distance].sum() > max_outlier_count:
        raise UnknownValuesError(name, unique_colors, counts)

    # Only a table color that covers an area is a candidate, or the gray between black and white would become a class.
    close_counts = np.where(nearest_distances <= MAX_COLOR_DISTANCE_LEVELS / 2, counts, 0)
    areas = np.bincount(distances.argmin(1), weights=close_counts, minlength=len(table))
    distances[:, areas < min_class_area] = np.iinfo(distances.dtype).max
    class_indices = np.array(list(table.values()), np.uint8)
    return class_indices[distances.argmin(1)][inverse].reshape(pixels.shape[:2])


def create_palette_image(classes: np.ndarray, colors: tuple[Color, ...] = MOTIF.colors) -> Image.Image:
    """Return a mode P image of the (height, width) indices `classes`. Indices beyond `colors` are white."""
    image = Image.fromarray(classes.astype(np.uint8))
    image.putpalette([*np.ravel(colors).tolist(), *[255] * 3 * (256 - len(colors))])
    return image
