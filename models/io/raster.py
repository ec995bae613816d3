"""The samples of one image as its file stores them, with the metadata that defines their meaning."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import Enum, StrEnum
from typing import Literal, NamedTuple, Self

import numpy as np
from PIL import Image

UINT8_MAX = 255
UINT16_MAX = 65535
DIRECT_PILLOW_MODES = ("1", "L", "LA", "P", "RGB", "RGBA", "RGBa", "CMYK", "I", "I;16", "F")
"""The Pillow modes whose samples a Raster takes without conversion."""


class ColorModel(StrEnum):
    GRAY = "grayscale"
    INVERTED_GRAY = "inverted grayscale"
    PALETTE = "palette"
    RGB = "RGB"
    CMYK = "CMYK"
    YCBCR = "YCbCr"
    CIELAB = "CIELab"
    ICCLAB = "ICCLab"
    ITULAB = "ITULab"

    @property
    def channel_count(self) -> int:
        if self in (ColorModel.GRAY, ColorModel.INVERTED_GRAY, ColorModel.PALETTE):
            return 1
        return 4 if self is ColorModel.CMYK else 3


class ExtraSample(Enum):
    """The meaning of a channel after the color channels. The values are those of TIFF's ExtraSamples tag."""

    UNSPECIFIED = 0
    ASSOCIATED_ALPHA = 1
    UNASSOCIATED_ALPHA = 2


class Resolution(NamedTuple):
    """Pixels per `unit`. With the unit "none", only the ratio of `x` to `y` has a meaning."""

    x: float
    y: float
    unit: Literal["none", "inch", "centimeter"]


@dataclass(frozen=True, eq=False)
class Raster:
    """One page or frame of an image file."""

    samples: np.ndarray
    """Shape (height, width, channels): the color channels, then one channel for each of `extra_samples`."""
    color_model: ColorModel
    max_value: int | None
    """The sample value of full intensity. None for signed, floating-point and wider than 16-bit samples."""
    bit_depth: int
    """The bits per sample of an output file. Its range may exceed `max_value`, as for a PGM with maxval 1000."""
    extra_samples: tuple[ExtraSample, ...] = ()
    palette: np.ndarray | None = None
    """Shape (entries, 4), uint16 RGBA."""
    profile: bytes | None = None
    resolution: Resolution | None = None
    png_color_chunks: Mapping[bytes, bytes] = field(default_factory=dict)
    """The data of gAMA, cHRM, sRGB, cICP and related chunks, by chunk type."""
    tiff_color_tags: Mapping[str, tuple[float, ...]] = field(default_factory=dict)
    """The values of YCbCrCoefficients, ReferenceBlackWhite and related tags, by tag name."""
    duration_ms: float | None = None
    """Set for a frame of an animation."""
    play_count: int = 0
    """How often the animation plays; 0 is endless."""
    full_size: tuple[int, int] | None = None
    """The width and height in the file, if the decoder has reduced the samples."""

    @classmethod
    def from_samples(cls, samples: np.ndarray, max_value: int | None) -> Self:
        """Wrap gray, gray+alpha, RGB or RGBA `samples` of shape (height, width) or (height, width, channels)."""
        samples = np.atleast_3d(samples)
        color_model = ColorModel.GRAY if samples.shape[2] < 3 else ColorModel.RGB
        extra_samples = (ExtraSample.UNASSOCIATED_ALPHA,) * (samples.shape[2] - color_model.channel_count)
        return cls(samples, color_model, max_value, 8 * samples.itemsize, extra_samples)

    @classmethod
    def from_image(cls, image: Image.Image) -> Self:
        """Copy the samples of a Pillow image. A color key becomes an alpha channel."""
        if image.mode in ("1", "L") and image.has_transparency_data:
            image = image.convert("LA")
        elif image.mode not in DIRECT_PILLOW_MODES or (image.mode == "RGB" and image.has_transparency_data):
            image = image.convert("RGBA" if image.has_transparency_data else "RGB")
        samples = np.atleast_3d(np.asarray(image))
        match image.mode:
            case "1":
                return cls(samples.astype(np.uint8), ColorModel.GRAY, 1, 1)
            case "P":
                return cls(samples, ColorModel.PALETTE, UINT8_MAX, 8, palette=_extract_palette(image, samples))
            case "CMYK":
                return cls(samples, ColorModel.CMYK, UINT8_MAX, 8)
            case "RGBa":
                return cls(samples, ColorModel.RGB, UINT8_MAX, 8, (ExtraSample.ASSOCIATED_ALPHA,))
            case "I" | "F":
                return cls.from_samples(samples, None)
        return cls.from_samples(samples, np.iinfo(samples.dtype).max)

    @property
    def color_samples(self) -> np.ndarray:
        return self.samples[..., : self.color_model.channel_count]

    @property
    def alpha_index(self) -> int | None:
        """The channel index of the first alpha sample."""
        extra_samples = enumerate(self.extra_samples, start=self.color_model.channel_count)
        return next((index for index, sample in extra_samples if sample is not ExtraSample.UNSPECIFIED), None)

    @property
    def is_premultiplied(self) -> bool:
        return ExtraSample.ASSOCIATED_ALPHA in self.extra_samples

    def apply_orientation(self, orientation: int) -> Self:
        """Return the upright raster, given the EXIF or TIFF `orientation` (1 to 8) of this one."""
        samples = self.samples
        resolution = self.resolution
        full_size = self.full_size
        if orientation in (5, 6, 7, 8):
            samples = samples.swapaxes(0, 1)
            resolution = resolution and Resolution(resolution.y, resolution.x, resolution.unit)
            full_size = full_size and full_size[::-1]
        if orientation in (3, 4, 7, 8):
            samples = samples[::-1]
        if orientation in (2, 3, 6, 7):
            samples = samples[:, ::-1]
        return replace(self, samples=samples, resolution=resolution, full_size=full_size)

    def expand_palette(self) -> Self:
        """Convert a raster with an 8-bit palette to RGBA."""
        assert self.palette is not None
        rgba = (self.palette >> 8).astype(np.uint8)[self.samples[..., 0]]
        extra_samples = (ExtraSample.UNASSOCIATED_ALPHA,)
        return replace(self, samples=rgba, color_model=ColorModel.RGB, extra_samples=extra_samples, palette=None)

    def rescale_samples(self, bit_depth: int) -> np.ndarray:
        """Return the samples scaled so that `max_value` is the maximum of `bit_depth` (1 to 16) bits."""
        target_max = 2**bit_depth - 1
        if self.max_value is None or self.max_value == target_max:
            return self.samples
        table = np.rint(np.linspace(0, target_max, self.max_value + 1)).astype(np.min_scalar_type(target_max))
        return table[np.minimum(self.samples, self.max_value)]


def _extract_palette(image: Image.Image, indices: np.ndarray) -> np.ndarray:
    """Return uint16 RGBA entries for all `indices`. Entries that the file lacks are black."""
    entry_count = max(len(image.getpalette() or ()) // 3, int(indices.max()) + 1)
    swatch = image.crop((0, 0, entry_count, 1))
    swatch.frombytes(bytes(range(entry_count)))
    return np.asarray(swatch.convert("RGBA"))[0].astype(np.uint16) * (UINT16_MAX // UINT8_MAX)
