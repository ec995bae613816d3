"""`Picture`, the input image of every task, and `read_picture`, which decodes one from any supported file."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
from PIL import Image, UnidentifiedImageError

from models.errors import UserError
from models.io.color_conversion import render_view
from models.io.decoders import PILLOW_FORMATS, decode_image_file
from models.io.limits import MAX_MEGABYTES, PIXEL_LIMIT_MESSAGE
from models.io.raster import ColorModel, Raster

FORMATS = (*PILLOW_FORMATS, "TIFF")
IMAGE_SUFFIXES = frozenset(
    {".mpo"} | {suffix for suffix, file_format in Image.registered_extensions().items() if file_format in FORMATS}
)
ASPECT_RATIO_TOLERANCE = 0.01
"""Relative, and in addition to a rounding error of one pixel."""


@dataclass(frozen=True)
class Picture:
    """An image with its EXIF orientation applied: as a viewer displays it, and as its file stores it."""

    name: str
    view: Image.Image
    """8-bit sRGB; RGBA only if some of it is transparent."""
    native: Raster | None = None
    """The samples in the file's own depth and color space. None for a reduced or generated picture."""
    further_pages: Sequence[Raster] = ()
    """The other pages or animation frames of the file."""
    reduced_from: tuple[int, int] | None = None
    """The upright file's width and height, if the view is smaller."""

    @property
    def original_size(self) -> tuple[int, int]:
        """The upright width and height before any reduction."""
        return self.reduced_from or self.view.size

    @cached_property
    def raster(self) -> Raster:
        """The file's samples, or the view's if the picture has none."""
        return self.native or Raster.from_image(self.view)

    @property
    def is_indexed(self) -> bool:
        return self.raster.color_model is ColorModel.PALETTE

    @property
    def samples(self) -> np.ndarray:
        """Stored gray levels (0 is black), palette indices or RGB values, of shape (height, width, 1 or 3).

        The other color models give the view's 8-bit RGB values.
        """
        raster = self.raster
        if raster.color_model in (ColorModel.GRAY, ColorModel.PALETTE, ColorModel.RGB):
            return raster.color_samples
        if raster.color_model is ColorModel.INVERTED_GRAY and raster.max_value:
            return raster.max_value - raster.color_samples
        return np.asarray(self.view)[..., :3]

    def resize_nearest(self, size: tuple[int, int]) -> Self:
        """Resize the view and the stored samples to `size` (width, height) without creating new values."""
        rows, columns = (
            ((np.arange(target) + 0.5) * source / target).astype(int)
            for source, target in zip(self.view.size[::-1], size[::-1], strict=True)
        )
        selection = np.ix_(rows, columns)
        native = self.native and replace(self.native, samples=self.native.samples[selection])
        return type(self)(self.name, Image.fromarray(np.asarray(self.view)[selection]), native)

    @cached_property
    def rgb(self) -> Image.Image:
        """The view, composited on white."""
        return self._composite_on("white")

    @property
    def on_black(self) -> Image.Image:
        """The view, composited on black."""
        return self._composite_on("black")

    @cached_property
    def digest(self) -> str:
        """A cache key, which is equal only for an equal name and view."""
        return f"{self.name} {self.view.size} {hashlib.sha256(self.view.tobytes()).hexdigest()}"

    def downsample_to(self, max_size: int | None) -> Picture:
        """Limit the longer side to `max_size` pixels. A reduced picture has no native samples or further pages."""
        if not max_size or max(self.view.size) <= max_size:
            return self
        size = scale_size_to_fit(self.view.size, max_size)
        view = self.view.resize(size, Image.Resampling.LANCZOS, reducing_gap=2)
        return Picture(self.name, view, reduced_from=self.original_size)

    @property
    def alpha(self) -> Image.Image | None:
        return self.view.getchannel("A") if self.view.mode == "RGBA" else None

    def _composite_on(self, color: str) -> Image.Image:
        if self.view.mode == "RGB":
            return self.view
        return Image.alpha_composite(Image.new("RGBA", self.view.size, color), self.view).convert("RGB")


def read_picture(path: str | Path, max_size: int | None = None) -> Picture:
    """Read an image file, or raise a UserError that names the file and the cause.

    With `max_size`, the image is reduced to that many pixels on its longer side, which is much faster for JPEG.
    """
    path = Path(path)
    try:
        if path.stat().st_size > MAX_MEGABYTES * 2**20:
            raise UserError(f"the file is larger than the limit of {MAX_MEGABYTES} MB")
        first_page, *further_pages = decode_image_file(path, max_size)
        view = render_view(first_page)
    except Exception as error:  # on a damaged file, the decoders raise errors of almost any type
        raise UserError(f"{path.name}: {_describe_read_error(error)}") from error
    if max_size:
        return Picture(path.name, view, reduced_from=first_page.full_size).downsample_to(max_size)
    return Picture(path.name, view, first_page, further_pages)


def list_image_files(directory: Path) -> list[Path]:
    """List the image files in name order, without hidden ones such as macOS's AppleDouble (`._`) files."""
    return sorted(
        path
        for path in directory.iterdir()
        if path.is_file() and path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")
    )


def scale_size_to_fit(size: tuple[int, int], max_size: float) -> tuple[int, int]:
    """Scale `size` up or down, at a constant aspect ratio, so that its longer side is `max_size`."""
    scale = max_size / max(size)
    return max(1, round(size[0] * scale)), max(1, round(size[1] * scale))


def limit_size(size: tuple[int, int], max_size: float) -> tuple[int, int]:
    """Scale `size` down, at a constant aspect ratio, if its longer side exceeds `max_size`."""
    return scale_size_to_fit(size, min(max_size, max(size)))


def require_aspect_ratio(layer: Picture, size: tuple[int, int], image_name: str) -> None:
    """Raise a UserError unless a mask or brush `layer`, at any scale, has the aspect ratio of `size`."""
    width, height = layer.view.size
    log_ratio = np.log(width * size[1] / (height * size[0]))
    if abs(log_ratio) > ASPECT_RATIO_TOLERANCE + 1 / min(width, height, *size):
        raise UserError(
            f"{layer.name} is {width} x {height} px, which is another shape than {image_name} has "
            f"({size[0]} x {size[1]} px)"
        )


def _describe_read_error(error: Exception) -> str:
    match error:
        case UserError():
            return str(error)
        case Image.DecompressionBombError():
            return PIXEL_LIMIT_MESSAGE
        case UnidentifiedImageError():
            return "not a picture (use JPEG, PNG, WebP, HEIC, AVIF, TIFF, GIF or BMP)"
        case MemoryError():
            return "there is not enough memory to decode the picture"
        case OSError(strerror=str(cause)):
            return cause
    return f"the picture is damaged ({' '.join(str(error).split())})"
