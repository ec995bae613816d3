"""Size limits on input images, which are checked against the headers before any decoding."""

from collections.abc import Iterable

from models.errors import UserError

MAX_MEGAPIXELS = 100
MAX_MEGABYTES = 100
MAX_FULL_SIZE_CHANNELS = 5
"""CMYK and alpha. An image with more channels counts as proportionally more pixels."""
PIXEL_LIMIT_MESSAGE = f"the picture is larger than the limit of {MAX_MEGAPIXELS} megapixels"


def check_pixel_limit(page_sizes: Iterable[tuple[int, int]]) -> None:
    """Raise a UserError if the pages, each a (pixel count, channel count), together exceed MAX_MEGAPIXELS."""
    total_pixels = 0.0
    for page_count, (pixel_count, channel_count) in enumerate(page_sizes, start=1):
        total_pixels += pixel_count * max(1, channel_count / MAX_FULL_SIZE_CHANNELS)
        if total_pixels > MAX_MEGAPIXELS * 10**6:
            if page_count == 1:
                raise UserError(PIXEL_LIMIT_MESSAGE)
            raise UserError(f"its pages or frames together are larger than the limit of {MAX_MEGAPIXELS} megapixels")
