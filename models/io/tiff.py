"""Decoding and encoding of TIFF files."""

import io
import logging
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from tifffile import (
    COMPRESSION,
    DATATYPE,
    PHOTOMETRIC,
    PLANARCONFIG,
    RESUNIT,
    TIFF,
    TiffFile,
    TiffPage,
    TiffPages,
    TiffWriter,
)

from models.errors import UserError
from models.io.limits import check_pixel_limit
from models.io.png import create_equivalent_profile
from models.io.raster import UINT8_MAX, UINT16_MAX, ColorModel, ExtraSample, Raster, Resolution
from models.results import SOFTWARE_NAME

PHOTOMETRICS = {
    ColorModel.GRAY: PHOTOMETRIC.MINISBLACK,
    ColorModel.INVERTED_GRAY: PHOTOMETRIC.MINISWHITE,
    ColorModel.PALETTE: PHOTOMETRIC.PALETTE,
    ColorModel.RGB: PHOTOMETRIC.RGB,
    ColorModel.CMYK: PHOTOMETRIC.SEPARATED,
    ColorModel.YCBCR: PHOTOMETRIC.YCBCR,
    ColorModel.CIELAB: PHOTOMETRIC.CIELAB,
    ColorModel.ICCLAB: PHOTOMETRIC.ICCLAB,
    ColorModel.ITULAB: PHOTOMETRIC.ITULAB,
}
COLOR_MODELS: dict[int, ColorModel] = {photometric: model for model, photometric in PHOTOMETRICS.items()}
COLOR_MODELS[PHOTOMETRIC.MASK] = ColorModel.GRAY
RATIONAL_COLOR_TAGS = {
    "WhitePoint": DATATYPE.RATIONAL,
    "PrimaryChromaticities": DATATYPE.RATIONAL,
    "Decode": DATATYPE.SRATIONAL,
    "YCbCrCoefficients": DATATYPE.RATIONAL,
    "ReferenceBlackWhite": DATATYPE.RATIONAL,
}
JPEG_COMPRESSIONS = (COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)
UNITS_PER_CENTIMETER: dict[int, int] = {RESUNIT.CENTIMETER: 1, RESUNIT.MILLIMETER: 10, RESUNIT.MICROMETER: 10_000}
MAX_DENOMINATOR = 10_000

# A damaged file is reported by one UserError, not by the library's log records on stderr.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


def decode_tiff(path: Path, first_page_only: bool) -> list[Raster]:
    """Return the upright pages. Thumbnails and pyramid levels are omitted, since they only repeat a page."""
    # The flags disable the microscopy formats' own page handling, which returns frames without tags.
    with TiffFile(path, is_lsm=False, is_ndpi=False, is_scanimage=False) as tiff:
        pages = _list_full_resolution_pages(tiff)[: 1 if first_page_only else None]
        check_pixel_limit(
            (page.imagedepth * page.imagelength * page.imagewidth, page.samplesperpixel) for page in pages
        )
        if not first_page_only:
            _check_page_chain(tiff)
        return [raster for page in pages for raster in _decode_page(page, path)]


def encode_tiff(rasters: Sequence[Raster]) -> bytes:
    """Return a lossless TIFF file with one page for each raster."""
    file = io.BytesIO()
    with TiffWriter(file) as writer:
        for raster in rasters:
            # A TIFF color map has no alpha.
            has_palette_alpha = raster.palette is not None and raster.palette[:, 3].min() < UINT16_MAX
            _write_page(writer, raster.expand_palette() if has_palette_alpha else raster)
    return file.getvalue()


def _list_full_resolution_pages(tiff: TiffFile) -> list[TiffPage]:
    pages = []
    for frame in tiff.pages:
        page = frame.aspage()
        pages.append(page)
        if page.is_reduced and page.subifds:  # TIFF/EP stores the image below its thumbnail
            pages.extend(child.aspage() for child in TiffPages(page))
    if not pages:
        raise ValueError("the TIFF file has no pages")
    return [page for page in pages if not page.is_reduced] or pages[:1]


def _check_page_chain(tiff: TiffFile) -> None:
    """Raise a ValueError if the last readable page points to another page, as in a truncated file."""
    pointer_offset = tiff.pages.next_page_offset
    assert pointer_offset is not None
    tiff.filehandle.seek(pointer_offset)
    if any(tiff.filehandle.read(tiff.tiff.offsetsize)):
        raise ValueError(f"page {len(tiff.pages) + 1} is missing")


def _decode_page(page: TiffPage, path: Path) -> list[Raster]:
    """Return one raster, or one for each slice of a volumetric page."""
    color_model = _get_color_model(page)
    _check_segments(page)
    orientation = page.tags.valueof("Orientation", 1)
    color_tags = {name: _read_rationals(page, name) for name in RATIONAL_COLOR_TAGS if name in page.tags}
    is_jpeg = page.compression in JPEG_COMPRESSIONS
    is_interleaved = page.planarconfig == PLANARCONFIG.CONTIG
    is_subsampled = color_model is ColorModel.YCBCR and page.tags.valueof("YCbCrSubSampling", (2, 2)) != (1, 1)
    if page.compression == COMPRESSION.OJPEG or (is_subsampled and not is_jpeg):
        # Only libtiff decodes these. It also mirrors the image as orientations 1 to 4 require, which is undone here.
        rgb = imagecodecs.tiff_decode(path.read_bytes(), index=page.index, asrgb=True)[..., :3]
        raster = Raster.from_samples(rgb, UINT8_MAX).apply_orientation((orientation - 1) % 4 + 1)
        raster = replace(raster, profile=page.iccprofile, resolution=_read_resolution(page))
        return [raster.apply_orientation(orientation)]
    planes = page.asarray(squeeze=False)  # (separate samples, depth, height, width, interleaved samples)
    slices = np.moveaxis(planes, 0, -1).reshape(*planes.shape[1:4], -1)
    if color_model is ColorModel.YCBCR and is_jpeg and is_interleaved and not page.extrasamples:
        color_model = ColorModel.RGB  # the JPEG decoder has converted the samples
    if color_model is not ColorModel.YCBCR:
        color_tags.pop("YCbCrCoefficients", None)
        color_tags.pop("ReferenceBlackWhite", None)
    if slices.dtype == bool:
        slices = slices.astype(np.uint8)
    # tifffile scales unequal depths such as RGB565 to the sample type, and widens 24-bit floats.
    has_stored_depth = isinstance(page.bitspersample, int) and slices.dtype.kind == "u"
    bit_depth = page.bitspersample if has_stored_depth else 8 * slices.itemsize
    raster = Raster(
        samples=slices[0],
        color_model=color_model,
        max_value=2**bit_depth - 1 if slices.dtype.kind == "u" and bit_depth <= 16 else None,
        bit_depth=bit_depth,
        extra_samples=_get_extra_samples(page, color_model, slices.shape[3]),
        palette=_read_palette(page) if color_model is ColorModel.PALETTE else None,
        profile=page.iccprofile,
        resolution=_read_resolution(page),
        tiff_color_tags=color_tags,
    )
    return [replace(raster, samples=samples).apply_orientation(orientation) for samples in slices]


def _get_color_model(page: TiffPage) -> ColorModel:
    if "PhotometricInterpretation" not in page.tags and page.bitspersample != 1:
        return ColorModel.RGB if page.samplesperpixel >= 3 else ColorModel.GRAY
    color_model = COLOR_MODELS.get(page.photometric)
    color_sample_count = page.samplesperpixel - len(page.extrasamples)
    if color_model in (ColorModel.YCBCR, ColorModel.CIELAB, ColorModel.ICCLAB) and color_sample_count == 1:
        return ColorModel.GRAY
    if color_model is None or page.samplesperpixel < color_model.channel_count or np.dtype(page.dtype).kind == "c":
        name = getattr(page.photometric, "name", page.photometric)
        layout = f"{name}, {page.samplesperpixel} x {page.dtype}"
        raise UserError(f"unsupported TIFF samples ({layout}); export the image as RGB, grayscale, CMYK or Lab")
    return color_model


def _check_segments(page: TiffPage) -> None:
    """Raise a ValueError for missing image data, which the decoders would silently replace."""
    if 0 in page.shaped or not page.dataoffsets:
        raise ValueError("a page has no image data")
    segment_ends = (offset + size for offset, size in zip(page.dataoffsets, page.databytecounts, strict=True))
    # Some writers overstate the size of uncompressed strips, for which tifffile detects truncation itself.
    if page.compression != COMPRESSION.NONE and max(segment_ends) > page.parent.filehandle.size:
        raise ValueError("the file is truncated")


def _get_extra_samples(page: TiffPage, color_model: ColorModel, channel_count: int) -> tuple[ExtraSample, ...]:
    extra_count = channel_count - color_model.channel_count
    if extra_count == 1 and not page.extrasamples and color_model is ColorModel.RGB:
        return (ExtraSample.UNASSOCIATED_ALPHA,)  # OpenCV writes RGBA without the ExtraSamples tag
    # Corel writes 999 for unassociated alpha.
    declared = [ExtraSample(min(value, ExtraSample.UNASSOCIATED_ALPHA.value)) for value in page.extrasamples]
    return (*[ExtraSample.UNSPECIFIED] * extra_count, *declared)[len(declared) :]


def _read_palette(page: TiffPage) -> np.ndarray:
    if page.colormap is None:
        raise ValueError("the palette image has no ColorMap tag")
    colors = np.asarray(page.colormap, np.uint16).T
    if colors.max() <= UINT8_MAX:  # like libtiff, accept the 8-bit entries of old writers
        colors = colors * (UINT16_MAX // UINT8_MAX)
    return np.pad(colors, ((0, 0), (0, 1)), constant_values=UINT16_MAX)


def _read_rationals(page: TiffPage, tag_name: str) -> tuple[float, ...]:
    """Return the tag's values. A zero denominator gives 0."""
    tag = page.tags[tag_name]
    values = np.ravel(tag.value).tolist()
    if tag.dtype not in (DATATYPE.RATIONAL, DATATYPE.SRATIONAL):
        return tuple(values)
    pairs = zip(values[::2], values[1::2], strict=True)
    return tuple(numerator / denominator if denominator else 0 for numerator, denominator in pairs)


def _read_resolution(page: TiffPage) -> Resolution | None:
    if "XResolution" not in page.tags or "YResolution" not in page.tags:
        return None
    x = _read_rationals(page, "XResolution")[0]
    y = _read_rationals(page, "YResolution")[0]
    if min(x, y) <= 0:
        return None
    if page.resolutionunit == RESUNIT.INCH:
        return Resolution(x, y, "inch")
    if factor := UNITS_PER_CENTIMETER.get(page.resolutionunit):
        return Resolution(x * factor, y * factor, "centimeter")
    return Resolution(x, y, "none")


def _write_page(writer: TiffWriter, raster: Raster) -> None:
    samples = raster.rescale_samples(raster.bit_depth)
    options: dict[str, Any] = {}
    if raster.bit_depth == 1 and samples.shape[2] == 1 and raster.palette is None:
        samples = samples.astype(bool)
    if samples.dtype == bool or raster.bit_depth == 8 * samples.itemsize:
        options["compression"] = "zlib"
    else:
        options["bitspersample"] = raster.bit_depth  # tifffile does not compress packed samples
    if raster.palette is not None:
        options["colormap"] = np.zeros((3, 2 ** (8 * samples.itemsize)), np.uint16)
        options["colormap"][:, : len(raster.palette)] = raster.palette[:, :3].T
    if raster.resolution:
        options["resolution"] = raster.resolution[:2]
        options["resolutionunit"] = raster.resolution.unit
    if samples.shape[2] > 1:
        options["planarconfig"] = PLANARCONFIG.CONTIG
        options["extrasamples"] = [sample.value for sample in raster.extra_samples]
    writer.write(
        samples if samples.shape[2] > 1 else samples[..., 0],
        photometric=PHOTOMETRICS[raster.color_model],
        iccprofile=raster.profile or create_equivalent_profile(raster),
        extratags=[_create_rational_tag(name, values) for name, values in raster.tiff_color_tags.items()],
        software=SOFTWARE_NAME,
        metadata=None,
        **options,
    )


def _create_rational_tag(name: str, values: tuple[float, ...]) -> tuple[Any, ...]:
    fractions = [Fraction(value).limit_denominator(MAX_DENOMINATOR) for value in values]
    terms = [term for fraction in fractions for term in fraction.as_integer_ratio()]
    return TIFF.TAGS[name], RATIONAL_COLOR_TAGS[name], len(values), terms, False
