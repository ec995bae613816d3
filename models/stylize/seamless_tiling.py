"""Seamless tiling: seam detection, offset-and-inpaint, and feathering of opposite edges."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from PIL import Image

from models.pictures import Picture
from models.restore.result import Restoration


@dataclass(frozen=True)
class SeamConfig:
    """A step is the mean absolute difference between two adjacent rows or columns."""

    inpaint_radius_px: int = 12
    """From each edge, at the working size."""
    feather_radius_px: int = 3
    """Also at the working size. A seam that remains after rendering is blended over this distance."""
    max_sample_count: int = 2048
    """A longer seam is subsampled to about this many pixels."""
    global_step_quantile: float = 0.9
    global_step_ratio: float = 1.5
    """A seam is visible above this multiple of that quantile of all steps."""
    local_step_count: int = 3
    local_step_ratio: float = 1.3
    """It is also visible above this multiple of the largest of `local_step_count` steps on each side of it."""
    step_tolerance_levels: float = 1
    repeat_error_ratio: float = 0.25
    """The edge lines repeat two interior lines if they differ from them by less than this fraction of their step."""


CONFIG = SeamConfig()


def has_visible_seam(pixels: np.ndarray, axis: int) -> bool:
    """Return whether uint8 `pixels` of shape (height, width, 3) show a seam when they are repeated along `axis`."""
    lines = np.moveaxis(pixels, axis, 0)
    lines = lines[:, :: max(1, lines.shape[1] // CONFIG.max_sample_count)].astype(np.int16)
    if len(lines) < 2:
        return False
    steps = np.abs(np.diff(lines, axis=0)).mean((1, 2))
    seam_step = np.abs(lines[0] - lines[-1]).mean()
    local_step = max(steps[: CONFIG.local_step_count].max(), steps[-CONFIG.local_step_count :].max())
    global_step = np.quantile(steps, CONFIG.global_step_quantile)
    max_step = min(CONFIG.global_step_ratio * global_step, CONFIG.local_step_ratio * local_step)
    if seam_step <= max_step + CONFIG.step_tolerance_levels:
        return False
    # The border of a checkerboard or of stripes lies on an edge of the design, which recurs in the interior.
    repeat_errors = (np.abs(lines[:-1] - lines[-1]) + np.abs(lines[1:] - lines[0])).mean((1, 2))
    return bool(repeat_errors.min() > CONFIG.repeat_error_ratio * seam_step)


def inpaint_seams(
    pixels: np.ndarray, restorer: Callable[[Picture, None, Picture], Restoration], scale: float = 1
) -> tuple[np.ndarray, np.ndarray]:
    """Inpaint the visible seams of uint8 RGB `pixels`. Return the tile and the boolean mask of the inpainted pixels.

    `scale` is the size of `pixels` relative to the working size.
    """
    offset = np.array(pixels.shape[:2]) // 2
    hole = np.zeros(pixels.shape[:2], bool)
    for axis, center in enumerate(offset):
        if has_visible_seam(pixels, axis):
            radius = min(round(CONFIG.inpaint_radius_px * scale), center // 2)
            np.moveaxis(hole, axis, 0)[center - radius : center + radius] = True
    if not hole.any():
        return pixels, hole
    shifted = Picture("seams", Image.fromarray(np.roll(pixels, offset, (0, 1))))
    restoration = restorer(shifted, None, Picture("mask", Image.fromarray(hole).convert("RGB")))
    return np.roll(np.asarray(restoration.repaired.rgb), -offset, (0, 1)), np.roll(hole, -offset, (0, 1))


def feather_seams(image: Image.Image, scale: float) -> Image.Image:
    """Cross-fade the opposite edges of an RGB image where a seam is visible. `scale` is as for `inpaint_seams`."""
    pixels = np.array(image)
    for axis in (0, 1):
        if has_visible_seam(pixels, axis):
            lines = np.moveaxis(pixels, axis, 0)
            radius = min(round(CONFIG.feather_radius_px * scale), len(lines) // 2)
            for index in range(radius):
                weight = 0.5 * (1 - (index + 0.5) / radius)
                pair = lines[[index, -1 - index]].astype(np.float32)
                lines[[index, -1 - index]] = (pair + weight * (pair[::-1] - pair)).round()
    return Image.fromarray(pixels)


def blend_opposite_edges(array: np.ndarray) -> np.ndarray:
    """Make a smooth (height, width, channels) array periodic, by cross-fading its borders with their mirror images."""
    for axis in (0, 1):
        positions = np.arange(array.shape[axis], dtype=np.float32)
        edge_distance = np.minimum(positions, positions[::-1])
        weight = np.expand_dims(0.5 * (1 - edge_distance / CONFIG.inpaint_radius_px).clip(0), (1 - axis, 2))
        array = array + weight * (np.flip(array, axis) - array)
    return array
