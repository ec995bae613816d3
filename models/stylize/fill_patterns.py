"""Procedural folk fill patterns for a label map: scales on animals, blossoms on plants, and diamonds on the rest."""

import numpy as np

from models.imaging.resampling import resize_array

TILE_SIZE_PX = 32
SUPERSAMPLING_FACTOR = 4


def draw_fill_pattern(labels: np.ndarray) -> np.ndarray:
    """Return the ink coverage in [0, 1] for (height, width) `labels`: background, animal, plant, geometric, texture."""
    resolution = SUPERSAMPLING_FACTOR * TILE_SIZE_PX
    y, x = (np.indices((resolution, resolution)) + 0.5) / resolution
    diamonds = _draw_diamonds(x, y)
    tiles_by_label = (np.zeros_like(x), _draw_scales(x, y), _draw_blossom(x, y), diamonds, diamonds)
    tiles = np.stack([resize_array(tile, (TILE_SIZE_PX, TILE_SIZE_PX)) for tile in tiles_by_label])
    rows, columns = np.ogrid[: labels.shape[0], : labels.shape[1]]
    return tiles[labels, rows % TILE_SIZE_PX, columns % TILE_SIZE_PX]


def _draw_scales(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    row_index = np.floor(2 * y)
    radius = np.hypot((x + row_index / 2) % 1 - 0.5, y - row_index / 2)
    return (np.abs(radius - 0.46) > 0.05) & (np.abs(radius - 0.2) > 0.06)


def _draw_blossom(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    radius = np.hypot(x - 0.5, y - 0.5)
    angle = np.arctan2(y - 0.5, x - 0.5)
    petals = (radius < 0.46 * np.abs(np.cos(3 * angle)) ** 0.4) & (radius > 0.13)
    return petals | (radius < 0.06) | (radius > 0.62)


def _draw_diamonds(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return (np.abs(x - 0.5) + np.abs(y - 0.5) + 1 / 12) * 3 % 1 < 0.5
