"""Conversion between a raster's stored samples and RGB colors."""

import io
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, Self

import imagecodecs
import numpy as np
from PIL import Image, ImageCms

from models.io.raster import UINT8_MAX, UINT16_MAX, ColorModel, Raster

type BuiltInProfile = Literal["srgb", "lab4"]

LAB_MODELS = (ColorModel.CIELAB, ColorModel.ICCLAB, ColorModel.ITULAB)
STRIP_PIXELS = 2**22
"""Images are converted in strips of this size, which bounds the floating-point intermediates."""
CONTAINED_BIT_DEPTHS = (8, 16, 24)
"""32-bit integer files usually contain samples of one of these depths."""
REC601_LUMA_COEFFICIENTS = (0.299, 0.587, 0.114)
ITULAB_DEFAULT_RANGES = (0, 100, -85, 85, -75, 125)


@dataclass(frozen=True)
class ColorConverter:
    """Converts rows of one raster's samples, of shape (pixels, channels), to and from float32 colors in [0, 1].

    Gray, palette, RGB and YCbCr colors are in the file's own color space. CMYK and Lab colors are sRGB.
    """

    raster: Raster
    black: float
    white: float
    transparent: float
    opaque: float

    @classmethod
    def from_raster(cls, raster: Raster, excluded: np.ndarray | None = None) -> Self:
        """Where the sample type has no fixed range, derive it from the pixels outside the boolean mask `excluded`."""
        if raster.max_value is not None:
            return cls(raster, 0, raster.max_value, 0, raster.max_value)
        selection = ... if excluded is None else ~excluded
        black, white = _measure_value_range(raster.color_samples[selection])
        if raster.alpha_index is None:
            return cls(raster, black, white, black, white)
        opaque = _measure_value_range(raster.samples[..., raster.alpha_index][selection])[1]
        is_signed_range = raster.samples.dtype.kind == "i" and black < 0
        return cls(raster, black, white, -opaque - 1 if is_signed_range else 0, opaque)

    def decode_alpha(self, samples: np.ndarray) -> np.ndarray:
        """Return the opacity in [0, 1], of shape (pixels, 1)."""
        if self.raster.alpha_index is not None:
            return _normalize_values(samples[:, [self.raster.alpha_index]], self.transparent, self.opaque)
        if self.raster.palette is not None:
            return _normalize_values(self.raster.palette[:, 3:], 0, UINT16_MAX)[samples[:, 0]]
        return np.ones((len(samples), 1), np.float32)

    def decode_colors(self, samples: np.ndarray) -> np.ndarray:
        """Return colors that are not premultiplied, of shape (pixels, 1) for gray and otherwise (pixels, 3)."""
        model = self.raster.color_model
        color_samples = samples[:, : model.channel_count]
        if self.raster.palette is not None:
            return _normalize_values(self.raster.palette[:, :3], 0, UINT16_MAX)[samples[:, 0]]
        if model in LAB_MODELS:
            scale, offset = self._get_lab_encoding()
            lab = color_samples.astype(np.float32)
            if self._has_unsigned_cielab_samples():
                lab[:, 1:] = color_samples[:, 1:].astype(f"i{samples.itemsize}")
            return _transform_colors(lab * scale + offset, "lab4", "srgb").clip(0, 1)
        if model is ColorModel.YCBCR:
            matrix, offset = self._get_ycbcr_encoding()
            return ((color_samples - offset) @ np.linalg.inv(matrix)).clip(0, 1).astype(np.float32)
        colors = _normalize_values(color_samples, self.black, self.white)
        if self.raster.is_premultiplied:
            alpha = self.decode_alpha(samples)
            colors = np.divide(colors, alpha, out=np.zeros_like(colors), where=alpha > 0).clip(0, 1)
        if model is ColorModel.CMYK:
            cmyk = Image.frombytes("CMYK", (len(colors), 1), _quantize_to_uint8(colors).tobytes())
            return np.asarray(_convert_to_srgb(cmyk, self.raster.profile))[0] / np.float32(UINT8_MAX)
        return 1 - colors if model is ColorModel.INVERTED_GRAY else colors

    def encode_colors(self, colors: np.ndarray) -> np.ndarray:
        """Return the color samples of opaque pixels with the RGB `colors`. The raster must not be a palette image."""
        model = self.raster.color_model
        dtype = self.raster.samples.dtype
        colors = colors.clip(0, 1).astype(np.float64)
        if model in LAB_MODELS:
            scale, offset = self._get_lab_encoding()
            values = (_transform_colors(colors, "srgb", "lab4") - offset) / scale
            if self._has_unsigned_cielab_samples():
                values[:, 1:] = _convert_to_dtype(values[:, 1:], np.dtype(f"i{dtype.itemsize}")).astype(dtype)
            return _convert_to_dtype(values, dtype)
        if model is ColorModel.YCBCR:
            matrix, offset = self._get_ycbcr_encoding()
            return _convert_to_dtype((colors @ matrix + offset).clip(self.black, self.white), dtype)
        if model is ColorModel.CMYK:
            colors = _convert_to_cmyk(_quantize_to_uint8(colors), self.raster.profile) / UINT8_MAX
        elif model is ColorModel.GRAY:
            colors = colors.mean(axis=1, keepdims=True)
        elif model is ColorModel.INVERTED_GRAY:
            colors = 1 - colors.mean(axis=1, keepdims=True)
        return _convert_to_dtype(self.black + colors * (self.white - self.black), dtype)

    def _has_unsigned_cielab_samples(self) -> bool:
        """Such samples hold a* and b* in two's complement."""
        return self.raster.color_model is ColorModel.CIELAB and self.raster.samples.dtype.kind == "u"

    def _get_lab_encoding(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the scale and offset, each of shape (3,), for which L*a*b* = samples * scale + offset."""
        dtype = self.raster.samples.dtype
        if dtype.kind == "f":
            return np.ones(3), np.zeros(3)
        max_value = 2**self.raster.bit_depth - 1
        chroma_scale = 2.0 ** (8 - self.raster.bit_depth)
        if self.raster.color_model is ColorModel.ITULAB:
            ranges = np.reshape(self.raster.tiff_color_tags.get("Decode", ITULAB_DEFAULT_RANGES), (3, 2))
            return (ranges[:, 1] - ranges[:, 0]) / max_value, ranges[:, 0]
        if self.raster.color_model is ColorModel.ICCLAB:
            return np.array([100 / UINT8_MAX, 1, 1]) * chroma_scale, np.array([0, -128, -128])
        return np.array([100 / min(max_value, np.iinfo(dtype).max), chroma_scale, chroma_scale]), np.zeros(3)

    def _get_ycbcr_encoding(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the (3, 3) matrix and the offset for which samples = RGB @ matrix + offset (TIFF 6.0, section 21)."""
        tags = self.raster.tiff_color_tags
        luma = np.array(tags.get("YCbCrCoefficients", REC601_LUMA_COEFFICIENTS))
        midpoint = (self.white + 1) // 2
        default_references = (0, self.white, midpoint, self.white, midpoint, self.white)
        references = np.reshape(tags.get("ReferenceBlackWhite", default_references), (3, 2))
        blue_difference = (np.array([0, 0, 1]) - luma) / (1 - luma[2])
        red_difference = (np.array([1, 0, 0]) - luma) / (1 - luma[0])
        matrix = np.stack([luma, blue_difference, red_difference], axis=1)
        return matrix * (references[:, 1] - references[:, 0]), references[:, 0]


def split_into_strips(raster: Raster) -> list[np.ndarray]:
    """Return the samples in row-major order, as arrays of shape (at most STRIP_PIXELS, channels)."""
    pixels = raster.samples.reshape(-1, raster.samples.shape[2])
    return [pixels[start : start + STRIP_PIXELS] for start in range(0, len(pixels), STRIP_PIXELS)]


def render_view(raster: Raster) -> Image.Image:
    """Return the raster as a viewer displays it: 8-bit sRGB, in mode RGBA only if a pixel is not opaque."""
    height, width = raster.samples.shape[:2]
    alpha = None
    if raster.color_model is ColorModel.CMYK and raster.max_value == UINT8_MAX and raster.alpha_index is None:
        cmyk = Image.frombytes("CMYK", (width, height), raster.color_samples.tobytes())
        return _convert_to_srgb(cmyk, raster.profile)
    is_direct = raster.color_model in (ColorModel.GRAY, ColorModel.RGB) and not raster.is_premultiplied
    if is_direct and raster.max_value == UINT8_MAX:
        colors = raster.color_samples
        if raster.alpha_index is not None:
            alpha = raster.samples[..., raster.alpha_index]
    else:
        converter = ColorConverter.from_raster(raster)
        strips = split_into_strips(raster)
        colors = np.concatenate([_quantize_to_uint8(converter.decode_colors(strip)) for strip in strips])
        colors = colors.reshape(height, width, -1)
        alpha = np.concatenate([_quantize_to_uint8(converter.decode_alpha(strip)) for strip in strips])
        alpha = alpha.reshape(height, width)
    is_srgb = raster.color_model in (ColorModel.CMYK, *LAB_MODELS)
    image = Image.fromarray(colors[..., 0] if colors.shape[2] == 1 else colors)
    view = _convert_to_srgb(image, None if is_srgb else raster.profile)
    if alpha is not None and alpha.min() < UINT8_MAX:
        view.putalpha(Image.fromarray(alpha))
    return view


def _measure_value_range(samples: np.ndarray) -> tuple[float, float]:
    """Return the values of black and white for signed, 32-bit or floating-point `samples`."""
    is_finite = np.isfinite(samples)
    minimum = float(samples.min(initial=0, where=is_finite))
    maximum = float(samples.max(initial=1, where=is_finite))
    if samples.dtype.kind == "f":
        return minimum, maximum
    type_range = np.iinfo(samples.dtype)
    contained_depths = CONTAINED_BIT_DEPTHS if type_range.bits > 16 else ()
    candidates = [*(2**depth - 1 for depth in contained_depths), type_range.max]
    white = next((value for value in candidates if max(maximum, -minimum - 1) <= value), type_range.max)
    return -white - 1 if minimum < 0 else 0, white


def _normalize_values(values: np.ndarray, black: float, white: float) -> np.ndarray:
    """Map [black, white] to float32 in [0, 1]. NaN becomes 0."""
    values = values.astype(np.promote_types(values.dtype, np.float32)).clip(black, white)
    return np.nan_to_num((values - black) / (white - black), copy=False).astype(np.float32, copy=False)


def _convert_to_dtype(values: np.ndarray, dtype: np.dtype) -> np.ndarray:
    if dtype.kind == "f":
        return values.astype(dtype)
    # float64 rounds the maximum of a 64-bit integer up, beyond the type's range.
    return np.rint(values).clip(np.iinfo(dtype).min, np.nextafter(np.iinfo(dtype).max + 1.0, 0)).astype(dtype)


def _quantize_to_uint8(values: np.ndarray) -> np.ndarray:
    return np.rint(values * UINT8_MAX).astype(np.uint8)


def _transform_colors(colors: np.ndarray, source_space: BuiltInProfile, target_space: BuiltInProfile) -> np.ndarray:
    """Convert `colors` of shape (pixels, 3) between two of Little CMS's built-in profiles."""
    profiles = (imagecodecs.cms_profile(source_space), imagecodecs.cms_profile(target_space))
    return imagecodecs.cms_transform(np.nan_to_num(colors[None].astype(np.float32)), *profiles, planar=False)[0]


def _convert_to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        # Like viewers, ignore a profile that is invalid or describes another color space.
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    image.info = {}
    return image if image.mode == "RGB" else image.convert("RGB")


def _convert_to_cmyk(colors: np.ndarray, profile: bytes | None) -> np.ndarray:
    """Separate uint8 sRGB `colors` of shape (pixels, 3). An unusable profile is ignored, as in `_convert_to_srgb`."""
    row = Image.fromarray(colors[None])
    if profile:
        with suppress(ImageCms.PyCMSError):
            srgb = ImageCms.createProfile("sRGB")
            row = ImageCms.profileToProfile(row, srgb, io.BytesIO(profile), outputMode="CMYK") or row
    return np.asarray(row.convert("CMYK"))[0]
