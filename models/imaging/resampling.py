"""Resizing and padding of arrays, and processing in horizontal strips. Each `size` is (width, height)."""

from collections.abc import Iterator

import cv2
import numpy as np

from models.imaging.morphology import Box


def resize_array(array: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resize an (H, W) or (H, W, C) array to float32: by area averaging if it gets narrower, else bicubically."""
    is_downsampling = size[0] < array.shape[1]
    interpolation = cv2.INTER_AREA if is_downsampling else cv2.INTER_CUBIC
    return cv2.resize(np.asarray(array, np.float32), size, interpolation=interpolation)


def iter_strip_boxes(size: tuple[int, int], strip_height: int) -> Iterator[Box]:
    """Yield the full-width strips that cover an image from the top, to process it in bounded memory."""
    width, height = size
    for top in range(0, height, strip_height):
        yield 0, top, width, min(height, top + strip_height)


def resample_strip(
    array: np.ndarray,
    size: tuple[int, int],
    box: Box,
    interpolation: int = cv2.INTER_LINEAR,
    border_mode: int = cv2.BORDER_REPLICATE,
) -> np.ndarray:
    """Return the rows of `box` from `array` upsampled to `size`, without computing the other rows."""
    _, top, _, bottom = box
    scale_x = array.shape[1] / size[0]
    scale_y = array.shape[0] / size[1]
    strip_to_source = np.array([[scale_x, 0, (scale_x - 1) / 2], [0, scale_y, (top + 0.5) * scale_y - 0.5]])
    flags = interpolation | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(array, strip_to_source, (size[0], bottom - top), flags=flags, borderMode=border_mode)


def pad_to_min_size(pixels: np.ndarray, height: int, width: int) -> np.ndarray:
    """Pad an (H, W, C) array by reflection, at the bottom and right, to at least `height` and `width`."""
    missing_rows = max(0, height - pixels.shape[0])
    missing_columns = max(0, width - pixels.shape[1])
    return np.pad(pixels, [(0, missing_rows), (0, missing_columns), (0, 0)], "symmetric")
