"""The working size, and guided upsampling from it: bicubic interpolation plus detail transfer along the edges."""

import cv2
import numpy as np
from PIL import Image

from models.imaging.filters import apply_gaussian_blur
from models.imaging.resampling import iter_strip_boxes, resample_strip
from models.stylize.content_maps import ToneMapping, compress_tones
from models.stylize.network import SIZE_MULTIPLE

MAX_WORKING_SIZES_PX = {"bold": 640, "fine": 1536}
"""By the `grain` option, as the side length of a square of the same area."""
MAX_LENGTH_FACTOR = 8
"""The longer side is at most this multiple of that size."""
STRIP_AREA_PX = 2**20
EDGE_SIGMA_PX = 0.7
EDGE_GAIN = 2.5
EDGE_OFFSET = 0.35
"""The weight of the transferred detail is `EDGE_GAIN` times the tone's 3 x 3 range, minus this offset."""


def compute_working_size(size: tuple[int, int], grain: str, wrap: bool) -> tuple[int, int]:
    """Return the (width, height) for rendering. A periodic image can't be padded, so it fits `SIZE_MULTIPLE`."""
    max_size = MAX_WORKING_SIZES_PX[grain]
    scale = min(1, max_size / np.sqrt(size[0] * size[1]), MAX_LENGTH_FACTOR * max_size / max(size))
    multiple = SIZE_MULTIPLE if wrap else 1
    width, height = (max(SIZE_MULTIPLE, round(length * scale / multiple) * multiple) for length in size)
    return width, height


def upsample_result(
    colors: np.ndarray,
    color_spans: np.ndarray,
    working_pixels: np.ndarray,
    image: Image.Image,
    tone_mapping: ToneMapping | None,
    wrap: bool,
) -> Image.Image:
    """Resize `colors` to the size of `image`, whose detail is restored along the design's edges but not its texture.

    Args:
        colors: The rendered RGB values in [0, 1], at the working size.
        color_spans: The change of `colors` per unit of tone, of the same shape.
        working_pixels: `image` at the working size, as uint8.
        image: The input at its full size.
        tone_mapping: That of the input. With None, no detail is transferred.
        wrap: Whether `colors` is periodic.
    """
    height, width = colors.shape[:2]
    if (width, height) == image.size:
        return _convert_to_image(colors)
    if tone_mapping is not None:
        tone = compress_tones(tone_mapping(working_pixels))
        tone_range = cv2.morphologyEx(apply_gaussian_blur(tone, EDGE_SIGMA_PX), cv2.MORPH_GRADIENT, np.ones((3, 3)))
        edge_weight = (EDGE_GAIN * tone_range - EDGE_OFFSET).clip(0, 1)
        color_spans = color_spans * edge_weight[..., None]
        colors = colors - color_spans * tone[..., None]
    border_mode = cv2.BORDER_WRAP if wrap else cv2.BORDER_REPLICATE
    result = Image.new("RGB", image.size)
    for box in iter_strip_boxes(image.size, max(1, STRIP_AREA_PX // image.width)):
        strip = resample_strip(colors, image.size, box, cv2.INTER_CUBIC, border_mode)
        if tone_mapping is not None:
            strip_tone = compress_tones(tone_mapping(np.asarray(image.crop(box))))
            strip_spans = resample_strip(color_spans, image.size, box, cv2.INTER_CUBIC, border_mode)
            strip += cv2.multiply(strip_spans, cv2.merge([strip_tone] * 3))
        result.paste(_convert_to_image(strip), box)
    return result


def _convert_to_image(colors: np.ndarray) -> Image.Image:
    return Image.fromarray(cv2.convertScaleAbs(np.maximum(colors, 0), alpha=255))
