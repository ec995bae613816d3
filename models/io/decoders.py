"""Decoding of image files into rasters.

Pillow parses the headers of all formats but TIFF. It also decodes the samples, unless it would change their depth.
"""

import logging
import re
import warnings
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageFile, MpoImagePlugin, TiffImagePlugin

from models.io.limits import check_pixel_limit
from models.io.png import read_color_chunks
from models.io.raster import UINT8_MAX, ColorModel, ExtraSample, Raster, Resolution
from models.io.tiff import decode_tiff

# Named, because Pillow would otherwise hand an upload to any decoder it has, Ghostscript included.
PILLOW_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "JPEG2000", "PPM")
ANIMATION_FORMATS = ("PNG", "WEBP", "AVIF", "GIF")
PNG_BIT_DEPTH_OFFSET = 24
MPO_ENTRIES_TAG = 0xB002
JPEG2000_CODESTREAM_START = b"\xff\x4f\xff\x51"
JPEG2000_PRECISION_OFFSET = 42
"""From the start of the codestream to the first component's Ssiz field."""
AV1_HIGH_BIT_DEPTH_FLAG = 0x40
AV1_TWELVE_BIT_FLAG = 0x20
SRGB_LIKE_PRIMARIES = (1, 2)
SRGB_LIKE_TRANSFERS = (1, 2, 6, 13)
"""ITU-T H.273 codes that viewers display as sRGB. 2 means unspecified."""

pillow_heif.register_heif_opener()
warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # check_pixel_limit applies a limit of its own
# libpng logs a warning for each irregular ancillary chunk, which has no effect on the samples.
logging.getLogger("imagecodecs").addHandler(logging.NullHandler())


def decode_image_file(path: Path, draft_size: int | None = None) -> list[Raster]:
    """Return the upright pages or frames of a file, the primary one first.

    With `draft_size`, the further pages are skipped, and a JPEG may be reduced to no less than that longer side.
    """
    with path.open("rb") as file:
        if file.read(4) in TiffImagePlugin.PREFIXES:
            return decode_tiff(path, first_page_only=bool(draft_size))
    with Image.open(path, formats=PILLOW_FORMATS) as image:
        check_pixel_limit([(image.width * image.height, len(image.getbands()))])
        frame_indices = [image.tell()] if draft_size else _list_frame_indices(image)
        check_pixel_limit(_get_frame_size(image, index) for index in frame_indices)
        stored_size = image.size
        if draft_size:
            scale = draft_size / max(image.size)
            image.draft(None, (max(1, int(image.width * scale)), max(1, int(image.height * scale))))
        full_size = None if image.size == stored_size else stored_size
        content = path.read_bytes()
        rasters = _decode_exact_frames(image, content, frame_indices)
        color_chunks = _read_color_description(image, content)
        frames = []
        for position, index in enumerate(frame_indices):
            image.seek(index)
            raster = rasters[position] if rasters else Raster.from_image(image)
            is_animated = len(frame_indices) > 1 and image.format in ANIMATION_FORMATS
            if is_animated:
                raster = _add_timing(raster, image)
            profile = image.info.get("icc_profile") or _read_jpeg2000_profile(image, content)
            raster = replace(raster, profile=profile, resolution=_get_resolution(image), png_color_chunks=color_chunks)
            raster = replace(raster, full_size=full_size)
            frames.append(raster.apply_orientation(image.getexif().get(ExifTags.Base.Orientation, 1)))
        return frames


def _list_frame_indices(image: ImageFile.ImageFile) -> list[int]:
    primary_index = image.tell()
    further_indices = [index for index in range(getattr(image, "n_frames", 1)) if index != primary_index]
    if isinstance(image, MpoImagePlugin.MpoImageFile) and image.mpinfo:
        # Cameras also store previews and gain maps of the primary image as MPO frames.
        types = [entry["Attribute"]["MPType"] for entry in image.mpinfo[MPO_ENTRIES_TAG]]
        further_indices = [index for index in further_indices if types[index].startswith("Multi-Frame")]
    return [primary_index, *further_indices]


def _get_frame_size(image: ImageFile.ImageFile, index: int) -> tuple[int, int]:
    """Return a frame's pixel count and channel count, without decoding it."""
    if image.format not in ANIMATION_FORMATS:  # these share one canvas, and seeking decodes their earlier frames
        image.seek(index)
    return image.width * image.height, len(image.getbands())


def _decode_exact_frames(image: ImageFile.ImageFile, content: bytes, frame_indices: list[int]) -> list[Raster] | None:
    """Decode the formats and depths whose samples Pillow would rescale. Return None for all others."""
    match image.format:
        case "PNG" if content[PNG_BIT_DEPTH_OFFSET] == 16:
            frames = imagecodecs.apng_decode(content) if len(frame_indices) > 1 else [imagecodecs.png_decode(content)]
            return [Raster.from_samples(samples, 2**16 - 1) for samples in frames]
        case "PNG" if image.mode == "L" and content[PNG_BIT_DEPTH_OFFSET] < 8 and len(frame_indices) == 1:
            max_value = 2 ** content[PNG_BIT_DEPTH_OFFSET] - 1
            return [Raster.from_samples(imagecodecs.png_decode(content) // (UINT8_MAX // max_value), max_value)]
        case "AVIF" if (bit_depth := _read_avif_bit_depth(content)) > 8:
            frames = [imagecodecs.avif_decode(content, index=index) for index in frame_indices]
            return [Raster.from_samples(samples, 2**bit_depth - 1) for samples in frames]
        case "HEIF":
            heif = pillow_heif.open_heif(content, convert_hdr_to_8bit=False, hdr_to_16bit=False)
            return [_decode_heif_image(heif[index]) for index in frame_indices]
        case "JPEG2000" if image.mode not in ("P", "PA"):
            return [_decode_jpeg2000(content, image.mode)]
        case "PPM" if image.mode in ("L", "I", "RGB"):
            return [_decode_netpbm(image, content)]
    return None


def _read_avif_bit_depth(content: bytes) -> int:
    """Return the largest bit depth in the av1C boxes, so that an 8-bit thumbnail does not decide it."""
    flags = [match[1][0] for match in re.finditer(rb"\0\0\0.av1C\x81.(.)", content, re.DOTALL)]
    if any(flag & AV1_TWELVE_BIT_FLAG for flag in flags):
        return 12
    return 10 if any(flag & AV1_HIGH_BIT_DEPTH_FLAG for flag in flags) else 8


def _decode_heif_image(image: pillow_heif.HeifImage) -> Raster:
    samples = np.array(image)
    raster = Raster.from_samples(samples, UINT8_MAX if samples.itemsize == 1 else 2 ** image.info["bit_depth"] - 1)
    return replace(raster, extra_samples=(ExtraSample.ASSOCIATED_ALPHA,)) if image.premultiplied_alpha else raster


def _decode_jpeg2000(content: bytes, mode: str) -> Raster:
    precision = (content[content.index(JPEG2000_CODESTREAM_START) + JPEG2000_PRECISION_OFFSET] & 0x7F) + 1
    samples = imagecodecs.jpeg2k_decode(content, planar=False)
    if precision > 16:
        return Raster.from_samples(samples, None)
    if samples.dtype.kind == "i":
        samples = (samples.astype(np.int32) + 2 ** (precision - 1)).astype(f"u{samples.itemsize}")
    raster = Raster.from_samples(samples, 2**precision - 1)
    return replace(raster, color_model=ColorModel.CMYK, extra_samples=()) if mode == "CMYK" else raster


def _read_jpeg2000_profile(image: ImageFile.ImageFile, content: bytes) -> bytes | None:
    """Return the ICC profile of a JP2 file's colr box (method 2 or 3), which Pillow does not expose."""
    if image.format != "JPEG2000":
        return None
    header = content[: content.index(JPEG2000_CODESTREAM_START)]
    box = re.search(rb"(.{4})colr[\x02\x03]..", header, re.DOTALL)
    return content[box.end() : box.start() + int.from_bytes(box[1])] if box else None


def _decode_netpbm(image: ImageFile.ImageFile, content: bytes) -> Raster:
    """Decode a binary or plain PGM or PPM file. Pillow has validated the header and found its end."""
    data_offset = image.tile[0].offset
    max_value = int(_split_netpbm_tokens(content[:data_offset])[3])
    dtype = np.min_scalar_type(max_value)
    shape = (image.height, image.width, len(image.getbands()))
    sample_count = int(np.prod(shape))
    if content.startswith((b"P2", b"P3")):
        samples = np.array(_split_netpbm_tokens(content[data_offset:])[:sample_count], dtype)
    else:
        samples = np.frombuffer(content, dtype.newbyteorder(">"), sample_count, data_offset).astype(dtype)
    return Raster.from_samples(samples.reshape(shape), max_value)


def _split_netpbm_tokens(text: bytes) -> list[bytes]:
    return re.sub(rb"#[^\r\n]*", b"", text).split()


def _read_color_description(image: ImageFile.ImageFile, content: bytes) -> dict[bytes, bytes]:
    """Return the file's PNG color chunks, or the cICP chunk that is equivalent to an AVIF's or HEIC's nclx box."""
    if image.format == "PNG":
        return read_color_chunks(content)
    if image.format not in ("AVIF", "HEIF") or image.info.get("icc_profile"):
        return {}
    box = re.search(rb"colrnclx\0(.)\0(.)", content, re.DOTALL)
    if box is None or (box[1][0] in SRGB_LIKE_PRIMARIES and box[2][0] in SRGB_LIKE_TRANSFERS):
        return {}
    return {b"cICP": box[1] + box[2] + b"\0\1"}  # the decoded samples are full-range RGB


def _add_timing(raster: Raster, image: ImageFile.ImageFile) -> Raster:
    image.load()  # WebP and AVIF report the duration only after decoding
    if image.tell() == 0 and image.info.get("default_image"):
        return replace(raster, play_count=image.info.get("loop", 0))
    play_count = image.info.get("loop", 0)
    if image.format == "GIF":  # it counts the repetitions, and plays once without a count
        play_count = 1 if "loop" not in image.info else play_count and play_count + 1
    return replace(raster, duration_ms=image.info.get("duration", 0), play_count=play_count)


def _get_resolution(image: ImageFile.ImageFile) -> Resolution | None:
    x, y = image.info.get("dpi") or image.info.get("aspect") or (0, 0)
    if x > 0 and y > 0:
        return Resolution(float(x), float(y), "inch" if "dpi" in image.info else "none")
    return None
