"""PNG encoding of rasters, and the chunks that define a PNG's colors."""

import io
import struct
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import imagecodecs
import numpy as np
from PIL import Image
from PIL.PngImagePlugin import putchunk

from models.io.color_conversion import ColorConverter, render_view, split_into_strips
from models.io.raster import UINT8_MAX, UINT16_MAX, ColorModel, ExtraSample, Raster
from models.results import MM_PER_INCH, SOFTWARE_NAME

SIGNATURE_SIZE = 8
HEADER_SIZE = 33
"""The signature and the IHDR chunk."""
COLOR_CHUNK_TYPES = (b"gAMA", b"cHRM", b"sRGB", b"cICP", b"mDCV", b"cLLI", b"sBIT")
COMPRESSION_LEVEL = 2
FIXED_POINT_SCALE = 100_000
"""The scale of the values in gAMA and cHRM."""
UNITS_PER_METER = {"inch": 1000 / MM_PER_INCH, "centimeter": 100}
SRGB_CHROMATICITIES = (0.3127, 0.329, 0.64, 0.33, 0.3, 0.6, 0.15, 0.06)
"""The x and y of white, red, green and blue, in the order of cHRM."""
SRGB_GAMMA = 2.2
CICP_CHROMATICITIES = {
    9: (0.3127, 0.329, 0.708, 0.292, 0.17, 0.797, 0.131, 0.046),
    11: (0.314, 0.351, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
    12: (0.3127, 0.329, 0.68, 0.32, 0.265, 0.69, 0.15, 0.06),
}
"""BT.2020, DCI-P3 and Display P3, by their ITU-T H.273 code. The other codes in use are close to sRGB."""
CICP_GAMMAS = {5: 2.8, 8: 1.0, 17: 2.6}
"""The H.273 transfer characteristics that are power functions and differ from sRGB's."""
CICP_HDR_TRANSFERS = (16, 18)
"""PQ and HLG, which an ICC tone curve cannot express."""


def read_color_chunks(content: bytes) -> dict[bytes, bytes]:
    """Return the data of a PNG file's color chunks, by chunk type."""
    chunks: dict[bytes, bytes] = {}
    offset = SIGNATURE_SIZE
    while True:
        size, chunk_type = struct.unpack_from(">I4s", content, offset)
        if chunk_type == b"IDAT":
            return chunks
        if chunk_type in COLOR_CHUNK_TYPES:
            chunks[chunk_type] = content[offset + 8 : offset + 8 + size]
        offset += size + 12


def has_hdr_transfer(raster: Raster) -> bool:
    cicp = raster.png_color_chunks.get(b"cICP", b"")
    return len(cicp) == 4 and cicp[1] in CICP_HDR_TRANSFERS


def create_equivalent_profile(raster: Raster) -> bytes | None:
    """Return an ICC profile for the raster's PNG color chunks, or None if they describe sRGB."""
    chunks = raster.png_color_chunks
    chromaticities: tuple[float, ...] = SRGB_CHROMATICITIES
    gamma = SRGB_GAMMA
    if len(cicp := chunks.get(b"cICP", b"")) == 4:
        chromaticities = CICP_CHROMATICITIES.get(cicp[0], SRGB_CHROMATICITIES)
        gamma = CICP_GAMMAS.get(cicp[1], SRGB_GAMMA)
    elif b"sRGB" not in chunks:
        if len(data := chunks.get(b"cHRM", b"")) == 32 and all(values := struct.unpack(">8I", data)):
            chromaticities = tuple(value / FIXED_POINT_SCALE for value in values)
        if inverse_gamma := int.from_bytes(chunks.get(b"gAMA", b"")):
            gamma = FIXED_POINT_SCALE / inverse_gamma
    has_srgb_gamma = np.isclose(gamma, SRGB_GAMMA, atol=0.03)
    if has_srgb_gamma and np.allclose(chromaticities, SRGB_CHROMATICITIES, atol=0.001):
        return None
    options: dict[str, Any] = {"transferfunction": "srgb"} if has_srgb_gamma else {"gamma": gamma}
    if raster.color_model is ColorModel.GRAY:
        return imagecodecs.cms_profile("gray", whitepoint=chromaticities[:2], **options)
    return imagecodecs.cms_profile("rgb", whitepoint=chromaticities[:2], primaries=chromaticities[2:], **options)


def find_png_obstacle(rasters: Sequence[Raster]) -> str | None:
    """Describe the part of `rasters` that a PNG file would lose, or return None."""
    first = rasters[0]
    is_animation = all(raster.duration_ms is not None for raster in rasters[1:]) and first.bit_depth <= 8
    if len(rasters) > 1 and not is_animation:
        return f"{len(rasters)} pages"
    if first.color_model in (ColorModel.CMYK, ColorModel.CIELAB, ColorModel.ICCLAB, ColorModel.ITULAB):
        return f"{first.color_model} pixels"
    if first.max_value is None:
        return f"{first.samples.dtype} pixels"
    if len(first.extra_samples) > 1 or ExtraSample.UNSPECIFIED in first.extra_samples:
        return f"{first.samples.shape[2]} channels"
    return None


def is_png_conversion_required(raster: Raster) -> bool:
    """Return whether PNG holds the raster's colors only after they are converted to plain gray or RGB."""
    if raster.palette is None:
        return raster.is_premultiplied or raster.color_model is ColorModel.YCBCR
    high_bytes, low_bytes = np.divmod(raster.palette, 256)
    has_8bit_entries = ((low_bytes == high_bytes) | (low_bytes == 0)).all()
    return raster.bit_depth > 8 or bool(raster.extra_samples) or not has_8bit_entries


def encode_png(rasters: Sequence[Raster]) -> bytes:
    """Return a PNG file, animated if there are several `rasters`. `find_png_obstacle` must accept them."""
    first = rasters[0]
    content = _encode_animation(rasters) if len(rasters) > 1 else _encode_samples(first)
    chunks = io.BytesIO()
    for chunk_type, data in _create_metadata_chunks(first, is_animation=len(rasters) > 1).items():
        putchunk(chunks, chunk_type, data)
    return content[:HEADER_SIZE] + chunks.getvalue() + content[HEADER_SIZE:]


def _encode_samples(raster: Raster) -> bytes:
    if is_png_conversion_required(raster):
        raster = _convert_to_direct_color(raster)
    if raster.palette is not None:
        entries = (raster.palette[: UINT8_MAX + 1] >> 8).astype(np.uint8)
        image = Image.fromarray(raster.samples[..., 0])
        image.putpalette(entries[:, :3].tobytes())
        return _save_image(image, transparency=entries[:, 3].tobytes().rstrip(b"\xff") or None)
    samples = raster.rescale_samples(8 if raster.bit_depth <= 8 else 16)
    if raster.color_model is ColorModel.INVERTED_GRAY:
        samples = np.dstack([np.invert(samples[..., :1]), samples[..., 1:]])
    if raster.bit_depth == 1 and samples.shape[2] == 1:
        return _save_image(Image.fromarray(samples[..., 0] > 0))
    return bytes(imagecodecs.png_encode(np.ascontiguousarray(samples), level=COMPRESSION_LEVEL))


def _convert_to_direct_color(raster: Raster) -> Raster:
    converter = ColorConverter.from_raster(raster)
    max_value = UINT8_MAX if raster.bit_depth <= 8 and raster.palette is None else UINT16_MAX
    strips = []
    for strip in split_into_strips(raster):
        values = converter.decode_colors(strip)
        if raster.alpha_index is not None:
            values = np.hstack([values, converter.decode_alpha(strip)])
        strips.append(np.rint(values * max_value).astype(np.min_scalar_type(max_value)))
    return Raster.from_samples(np.concatenate(strips).reshape(*raster.samples.shape[:2], -1), max_value)


def _encode_animation(rasters: Sequence[Raster]) -> bytes:
    # The profile is written as a chunk, so it must not be applied to the frames as well.
    frames = [render_view(replace(raster, profile=None)).convert("RGBA") for raster in rasters]
    return _save_image(
        frames[0],
        save_all=True,
        append_images=frames[1:],
        default_image=rasters[0].duration_ms is None,
        duration=[raster.duration_ms for raster in rasters if raster.duration_ms is not None],
        loop=rasters[0].play_count,
    )


def _save_image(image: Image.Image, **options: Any) -> bytes:
    file = io.BytesIO()
    image.save(file, "PNG", compress_level=COMPRESSION_LEVEL, **options)
    return file.getvalue()


def _create_metadata_chunks(raster: Raster, is_animation: bool) -> dict[bytes, bytes]:
    chunks = {b"tEXt": f"Software\0{SOFTWARE_NAME}".encode(), **raster.png_color_chunks}
    significant_bits = chunks.pop(b"sBIT", b"")
    channel_count = raster.samples.shape[2] if raster.palette is None else 3
    source_depth = (raster.max_value or 0).bit_length()
    is_widened = raster.max_value == 2**source_depth - 1 and source_depth not in (1, 8, 16)
    if is_widened and not significant_bits and raster.palette is None:
        significant_bits = bytes([source_depth]) * channel_count
    if len(significant_bits) == channel_count and not is_animation:
        chunks[b"sBIT"] = significant_bits
    if raster.profile:
        chunks.pop(b"sRGB", None)
        chunks[b"iCCP"] = b"ICC Profile\0\0" + zlib.compress(raster.profile)
    if raster.resolution:
        x, y, unit = raster.resolution
        has_integer_ratio = float(x).is_integer() and float(y).is_integer()
        scale = UNITS_PER_METER.get(unit, 1 if has_integer_ratio else FIXED_POINT_SCALE / max(x, y))
        densities = np.rint(np.array([x, y]) * scale).clip(1, 2**31 - 1).astype(">u4")
        chunks[b"pHYs"] = densities.tobytes() + (b"\0" if unit == "none" else b"\1")
    return chunks
