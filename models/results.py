"""The result protocol that all tasks share, its plain raster implementation, and PNG encoding."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from PIL import Image
from PIL.PngImagePlugin import PngInfo

if TYPE_CHECKING:
    from _typeshed import DataclassInstance

MM_PER_INCH = 25.4
SOFTWARE_NAME = "Heritage Pattern Studio"
"""Every exported file contains this string, by which the commands distinguish their outputs from originals."""


class Result(Protocol):
    """The return value of a predictor."""

    def render_aligned(self, size: tuple[int, int]) -> Image.Image:
        """Render at `size` (width, height), registered with the input. Metrics and comparisons use this image."""

    def render_preview(self, shape: tuple[int, int]) -> Image.Image:
        """Render for display, at any resolution, with about the aspect ratio of `shape` (width, height)."""

    @property
    def report(self) -> DataclassInstance:
        """Measurements of the result. The fields are the keys of the HTTP report, and `str` gives a summary line."""


@dataclass(frozen=True)
class SizeReport:
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width} x {self.height} px"


@dataclass(frozen=True)
class Rendered:
    """A result that is only a raster image."""

    image: Image.Image

    def render_aligned(self, size: tuple[int, int]) -> Image.Image:
        # For a palette image, Pillow substitutes nearest-neighbor resampling, which preserves class indices.
        return self.image.resize(size, Image.Resampling.LANCZOS)

    def render_preview(self, shape: tuple[int, int]) -> Image.Image:
        return self.image

    @property
    def report(self) -> SizeReport:
        return SizeReport(width=self.image.width, height=self.image.height)


def encode_png(image: Image.Image, **save_options: Any) -> bytes:
    """Encode `image` with a `Software` text chunk and none of its source's metadata.

    `save_options` go to `Image.save`, for example `dpi`, `icc_profile` or `compress_level`.
    """
    text_chunks = PngInfo()
    text_chunks.add_text("Software", SOFTWARE_NAME)
    default_options = {"compress_level": 2, "icc_profile": None}
    buffer = io.BytesIO()
    image.save(buffer, "PNG", pnginfo=text_chunks, **(default_options | save_options))
    return buffer.getvalue()
