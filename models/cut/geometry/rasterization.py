"""Antialiased rasterization of a paper-cut's rings, in a flat color or with a paper texture.

`rings` are (N, 2) arrays of x and y in millimeters: the holes, then the exterior. `size_mm` is their width and height.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
from PIL import Image

from models.cut.geometry.shapes import fill_polygons
from models.cut.units import NormalizedBox
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import Box

type Color = tuple[int, int, int]
"""Red, green and blue, from 0 to 255."""

SUPERSAMPLING_FACTOR = 3
TEXTURE_TILE_SIZE_PX = 512
TEXTURE_AMPLITUDE_LEVELS = 12
LIGHT_BACKGROUND_COLOR = (255, 255, 255)
DARK_BACKGROUND_COLOR = (40, 36, 34)
PALE_PAPER_MIN_LEVEL = 200


def rasterize_rings(rings: Sequence[np.ndarray], size_mm: tuple[float, float], pixels_per_mm: float) -> np.ndarray:
    """Return each pixel's paper coverage as uint8, from 0 to 255."""
    width, height = (max(1, round(length * pixels_per_mm)) for length in size_mm)
    canvas = np.zeros((height * SUPERSAMPLING_FACTOR, width * SUPERSAMPLING_FACTOR), np.uint8)
    scale = canvas.shape[1] / size_mm[0]
    *holes, exterior = (ring @ [1, 1j] for ring in rings)
    fill_polygons(canvas, [exterior], 255, scale)
    fill_polygons(canvas, holes, 0, scale)
    return cv2.resize(canvas, (width, height), interpolation=cv2.INTER_AREA)


def render_transparent(
    rings: Sequence[np.ndarray], size_mm: tuple[float, float], color: Color, pixels_per_mm: float
) -> Image.Image:
    """Render an RGBA image in one flat color."""
    alpha = Image.fromarray(rasterize_rings(rings, size_mm, pixels_per_mm))
    image = Image.new("RGB", alpha.size, color)
    image.putalpha(alpha)
    return image


def render_textured(
    rings: Sequence[np.ndarray], size_mm: tuple[float, float], color: Color, pixels_per_mm: float
) -> Image.Image:
    """Render an RGB image of fibrous paper on a plain background."""
    alpha = Image.fromarray(rasterize_rings(rings, size_mm, pixels_per_mm))
    tile = (np.array(color) + _create_fiber_texture()[..., None]).clip(0, 255).astype(np.uint8)
    tile_rows = -(-alpha.height // TEXTURE_TILE_SIZE_PX)
    tile_columns = -(-alpha.width // TEXTURE_TILE_SIZE_PX)
    paper = np.tile(tile, (tile_rows, tile_columns, 1))[: alpha.height, : alpha.width]
    background = Image.new("RGB", alpha.size, choose_background_color(color))
    return Image.composite(Image.fromarray(paper), background, alpha)


def render_centered(
    rings: Sequence[np.ndarray], size_mm: tuple[float, float], color: Color, size: tuple[int, int], margin: float
) -> tuple[Image.Image, Box]:
    """Render the textured cut centered in an image of `size`, and return it with the cut's box.

    `margin` is a fraction of the image's shorter side.
    """
    pixels_per_mm = min(
        (length_px - 2 * margin * min(size)) / length_mm for length_px, length_mm in zip(size, size_mm, strict=True)
    )
    paper = render_textured(rings, size_mm, color, pixels_per_mm)
    image = Image.new("RGB", size, choose_background_color(color))
    left = (size[0] - paper.width) // 2
    top = (size[1] - paper.height) // 2
    image.paste(paper, (left, top))
    return image, (left, top, left + paper.width, top + paper.height)


def render_in_box(
    rings: Sequence[np.ndarray], size_mm: tuple[float, float], color: Color, size: tuple[int, int], box: NormalizedBox
) -> Image.Image:
    """Render the textured cut so that it fills `box` of an image of `size`."""
    position, box_size = compute_paste_region(box, size)
    paper = render_textured(rings, size_mm, color, box_size[0] / size_mm[0])
    image = Image.new("RGB", size, choose_background_color(color))
    image.paste(paper.resize(box_size, Image.Resampling.BICUBIC), position)
    return image


def denormalize_box(box: NormalizedBox, size: tuple[int, int]) -> tuple[float, float, float, float]:
    """Convert `box` from fractions of an image's `size` to unrounded pixels."""
    left, top, right, bottom = box
    width, height = size
    return left * width, top * height, right * width, bottom * height


def compute_paste_region(box: NormalizedBox, size: tuple[int, int]) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the top left corner and the size of `box` in whole pixels. The size is at least 1 x 1."""
    left, top, right, bottom = map(round, denormalize_box(box, size))
    return (left, top), (max(1, right - left), max(1, bottom - top))


def choose_background_color(paper_color: Color) -> Color:
    """Return white, or charcoal if the paper is too pale to show on white."""
    return DARK_BACKGROUND_COLOR if min(paper_color) > PALE_PAPER_MIN_LEVEL else LIGHT_BACKGROUND_COLOR


@cache
def _create_fiber_texture() -> np.ndarray:
    """Return a seamless tile of brightness offsets: white noise filtered at two scales and in two directions."""
    size = TEXTURE_TILE_SIZE_PX
    rng = np.random.default_rng(0)
    noise = np.tile(rng.normal(size=(size, size)).astype(np.float32), (2, 2))
    texture = (
        5 * apply_gaussian_blur(noise, 0.9)
        + 30 * apply_gaussian_blur(noise, 9)
        + 7 * cv2.blur(noise, (17, 2))
        + 5 * cv2.blur(noise.T, (2, 13))
    )
    tile = texture[size // 2 : -size // 2, size // 2 : -size // 2]
    return tile.round().clip(-TEXTURE_AMPLITUDE_LEVELS, TEXTURE_AMPLITUDE_LEVELS)
