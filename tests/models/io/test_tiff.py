"""TIFF files keep their samples, appearance and pages through a repair."""

import io
import struct

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from skimage.color import xyz2lab

from models.errors import UserError
from models.inputs.native_image import NativeImage
from models.pictures import read_picture

CHANNEL_COUNTS = {
    "minisblack": 1,
    "miniswhite": 1,
    "palette": 1,
    "rgb": 3,
    "separated": 4,
    "ycbcr": 3,
    "cielab": 3,
    "icclab": 3,
}
PACKED_TYPES = [("u1", 1), ("u1", 2), ("u1", 4), ("u2", 12)]
COMMON_TYPES = [("u1", 8), ("u2", 16)]
WIDE_TYPES = [("u4", 32), ("i1", 8), ("i2", 16), ("i4", 32), ("f2", 16), ("f4", 32), ("f8", 64)]
SRGB_TO_XYZ_D50 = np.array([[0.43607, 0.38515, 0.14307], [0.22249, 0.71687, 0.06061], [0.01392, 0.09708, 0.7141]])
SRGB_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
ORIENTATION_TAG = 274
COLOR = (0.8, 0.4, 0.2)


def encode_values(values, dtype, bit_depth):
    """Map `values` in [0, 1] to the full range of the sample type."""
    if np.dtype(dtype).kind == "f":
        return values.astype(dtype)
    return (np.rint(values * (2**bit_depth - 1)) + np.iinfo(dtype).min).astype(dtype)


def encode_lab(rgb, photometric, dtype, bit_depth):
    linear = np.where(rgb > 0.04045, ((rgb + 0.055) / 1.055) ** 2.4, rgb / 12.92)
    lab = xyz2lab(linear @ SRGB_TO_XYZ_D50.T, illuminant="D50")
    scale = 2 ** (bit_depth - 8)
    if photometric == "icclab":
        return np.rint((lab * [2.55, 1, 1] + [0, 128, 128]) * scale).astype(dtype)
    return np.rint(lab * [(2**bit_depth - 1) / 100, scale, scale]).astype(int).astype(dtype)


def create_page(photometric, dtype, bit_depth, extra_samples, seed):
    """Return samples of shape (20, 24, channels), the RGBA in [0, 1] that they encode, and tifffile's options."""
    rng = np.random.default_rng(seed)
    levels = 2 ** min(bit_depth, 16) - 1
    values = rng.integers(levels + 1, size=(20, 24, CHANNEL_COUNTS[photometric])) / levels
    values[0, 0] = 0
    values[0, 1] = 1
    extras = rng.integers(levels // 2 + 1, levels + 1, size=(20, 24, len(extra_samples))) / levels
    extras[0, :2] = 1
    alpha = extras[..., :1] if extra_samples and extra_samples[0] != "unspecified" else np.ones((20, 24, 1))
    samples = encode_values(values * alpha if "assocalpha" in extra_samples else values, dtype, bit_depth)
    options = {"photometric": photometric, "extrasamples": extra_samples or None, "bitspersample": bit_depth}
    rgb = values
    if photometric == "miniswhite":
        rgb = 1 - values
    elif photometric == "separated":
        rgb = (1 - values[..., :3]) * (1 - values[..., 3:])
    elif photometric == "palette":
        options["colormap"] = rng.integers(2**16, size=(3, 2 ** (8 * samples.itemsize)), dtype=np.uint16)
        rgb = options["colormap"].T[samples[..., 0]] / 65535
    elif photometric == "ycbcr":
        luma = values @ [0.299, 0.587, 0.114]
        midpoint = (levels + 1) // 2
        chroma = (values[..., [2, 0]] - luma[..., None]) / [0.886, 0.701] * (levels - midpoint) + midpoint
        samples = np.rint(np.dstack([luma * levels, chroma])).astype(dtype)
        options["extratags"] = [(532, 5, 6, (0, 1, levels, 1, *(midpoint, 1, levels, 1) * 2), False)]
    elif photometric.endswith("lab"):
        rgb = 0.3 + 0.5 * values
        samples = encode_lab(rgb, photometric, dtype, bit_depth)
    samples = np.dstack([samples, encode_values(extras, dtype, bit_depth)])
    return samples, np.dstack([np.broadcast_to(rgb, (20, 24, 3)), alpha]), options


@st.composite
def draw_page(draw):
    photometric = draw(st.sampled_from(list(CHANNEL_COUNTS)))
    sample_types = COMMON_TYPES
    if photometric in ("minisblack", "miniswhite", "rgb", "separated"):
        sample_types = COMMON_TYPES + PACKED_TYPES + WIDE_TYPES
    elif photometric == "palette":
        sample_types = COMMON_TYPES + PACKED_TYPES
    dtype, bit_depth = draw(st.sampled_from(sample_types))
    layouts = [(), ("unassalpha",), ("unspecified",), ("unassalpha", "unspecified")]
    if bit_depth >= 8 and photometric in ("minisblack", "rgb", "separated"):
        layouts.append(("assocalpha",))
    extra_samples = () if photometric == "palette" else draw(st.sampled_from(layouts))
    samples, rgba, options = create_page(photometric, dtype, bit_depth, extra_samples, draw(st.integers(0, 99)))
    if (dtype, bit_depth) not in PACKED_TYPES:
        del options["bitspersample"]
    options["byteorder"] = draw(st.sampled_from("<>"))
    options["bigtiff"] = draw(st.booleans())
    options["planarconfig"] = draw(st.sampled_from(["contig", "separate"])) if samples.shape[2] > 1 else None
    if (dtype, bit_depth) not in PACKED_TYPES:
        options["tile"] = draw(st.sampled_from([None, (16, 16)]))
        options["compression"] = draw(st.sampled_from([None, "lzw", "zlib", "packbits"]))
    return samples, rgba, options


def write_page(path, samples, **options):
    if options.get("planarconfig") == "separate":
        samples = np.moveaxis(samples, 2, 0)
    tifffile.imwrite(path, samples.squeeze(), metadata=None, **options)
    return path


def create_hole(shape):
    hole = np.zeros(shape[:2], bool)
    hole[5:12, 6:15] = True
    return hole


def repair_file(path, suffix=".tif", color=COLOR):
    """Fill `create_hole` with `color`, and return the output path."""
    picture = read_picture(path)
    hole = create_hole(picture.view.size[::-1])
    native = NativeImage.create_from_picture(picture, hole).fill_hole(hole, np.tile(color, (hole.sum(), 1)))
    output_path = path.with_name(f"output{suffix or native.suffix}")
    output_path.write_bytes(native.to_bytes(output_path.suffix))
    return output_path


def read_rgba(path):
    return np.asarray(read_picture(path).view.convert("RGBA"), int)


@settings(max_examples=150)
@given(draw_page())
def test_output_displays_and_measures_as_input_outside_mask(tmp_path, page):
    samples, rgba, options = page
    path = write_page(tmp_path / "input.tif", samples, resolution=(118.11, 59), resolutionunit="centimeter", **options)
    hole = create_hole(samples.shape)
    assert np.abs(read_rgba(path) - 255 * rgba).max() <= 4

    with tifffile.TiffFile(repair_file(path)) as output, tifffile.TiffFile(path) as source:
        actual = output.pages[0]
        expected = source.pages[0]
        assert np.array_equal(np.atleast_3d(actual.asarray())[~hole], samples[~hole])
        for name in ("photometric", "bitspersample", "dtype", "extrasamples", "resolution", "resolutionunit"):
            assert getattr(actual, name) == getattr(expected, name), name
    for suffix in (".tif", None):
        output_rgba = read_rgba(repair_file(path, suffix))
        assert np.array_equal(output_rgba[~hole], read_rgba(path)[~hole])
        assert (output_rgba[hole, 3] == 255).all()
    if expected.bitspersample >= 8 and options["photometric"] != "palette":
        expected_color = np.array(COLOR) if CHANNEL_COUNTS[options["photometric"]] > 1 else np.mean(COLOR)
        assert np.abs(output_rgba[hole, :3] - 255 * expected_color).max() <= 4


@pytest.mark.parametrize("orientation", range(1, 9))
def test_orientation_turns_samples_and_resolution(tmp_path, orientation):
    samples = create_page("rgb", "u1", 8, (), 0)[0]
    tags = [(ORIENTATION_TAG, "H", 1, orientation, False)]
    path = write_page(tmp_path / "input.tif", samples, extratags=tags, resolution=(300, 600), iccprofile=SRGB_PROFILE)
    with Image.open(path) as source, Image.open(repair_file(path)) as output:
        expected = np.asarray(ImageOps.exif_transpose(source))
        hole = create_hole(expected.shape)
        assert np.array_equal(np.asarray(output)[~hole], expected[~hole])
        assert output.info["dpi"] == ((600, 300) if orientation > 4 else (300, 600))
        assert output.info["icc_profile"] == SRGB_PROFILE


@pytest.mark.parametrize("orientation", range(1, 9))
def test_subsampled_ycbcr_is_upsampled_and_upright(tmp_path, orientation):
    """Each 2 x 2 block is stored as four luma samples, Cb and Cr."""
    luma = np.random.default_rng(0).integers(256, size=(8, 12), dtype=np.uint8)
    blocks = luma.reshape(4, 2, 6, 2).swapaxes(1, 2).reshape(24, 4)
    data = np.pad(blocks, ((0, 0), (0, 2)), constant_values=128).tobytes()
    tags = [(ORIENTATION_TAG, "H", 1, orientation, False)]
    path = write_page(tmp_path / "input.tif", np.zeros((8, 12, 3), np.uint8), photometric="ycbcr", extratags=tags)
    with tifffile.TiffFile(path, mode="r+b") as tiff:
        tiff.pages[0].tags["YCbCrSubSampling"].overwrite((2, 2))
        tiff.pages[0].tags["StripByteCounts"].overwrite(len(data))
        tiff.filehandle.seek(tiff.pages[0].dataoffsets[0])
        tiff.filehandle.write(data)
    expected = read_rgba(write_page(tmp_path / "luma.tif", luma, extratags=tags))
    assert np.abs(read_rgba(path) - expected).max() <= 1


@pytest.mark.parametrize("mode", ["L", "RGB", "YCbCr", "CMYK"])
def test_jpeg_compressed_tiff_displays_its_color(tmp_path, mode):
    image = Image.new("RGB", (32, 32), (200, 100, 50)).convert(mode)
    image.save(tmp_path / "input.tif", compression="jpeg")
    assert (
        np.abs(read_rgba(repair_file(tmp_path / "input.tif"))[0, 0] - image.convert("RGBA").getpixel((0, 0))).max() < 4
    )


def test_old_style_jpeg_is_decoded(tmp_path):
    """The strip holds only the scan, and JPEGInterchangeFormat points to the JPEG's tables."""
    Image.new("RGB", (32, 32), (200, 100, 50)).save(file := io.BytesIO(), "JPEG")
    jpeg = file.getvalue()
    jpeg_offset = 256
    scan_offset = jpeg.index(b"\xff\xda") + 14
    tags = {
        "ImageWidth": 32,
        "ImageLength": 32,
        "BitsPerSample": 8,
        "Compression": tifffile.COMPRESSION.OJPEG,
        "PhotometricInterpretation": tifffile.PHOTOMETRIC.YCBCR,
        "StripOffsets": jpeg_offset + scan_offset,
        "SamplesPerPixel": 3,
        "StripByteCounts": len(jpeg) - scan_offset,
        "JPEGInterchangeFormat": jpeg_offset,
        "JPEGInterchangeFormatLength": len(jpeg),
    }
    entries = b"".join(struct.pack("<HHII", tifffile.TIFF.TAGS[name], 4, 1, value) for name, value in tags.items())
    header = b"II*\0" + struct.pack("<IH", 8, len(tags)) + entries
    (tmp_path / "input.tif").write_bytes(header.ljust(jpeg_offset, b"\0") + jpeg)
    assert np.abs(read_rgba(tmp_path / "input.tif") - (200, 100, 50, 255)).max() <= 2


@pytest.mark.parametrize("compression", ["group3", "group4", "tiff_ccitt", "packbits"])
def test_fax_compression_is_decoded(tmp_path, compression):
    bits = np.random.default_rng(0).random((20, 27)) < 0.3
    Image.fromarray(bits).save(tmp_path / "input.tif", compression=compression)
    assert np.array_equal(read_rgba(tmp_path / "input.tif")[..., 0] == 255, bits)


@pytest.mark.parametrize(
    ("photometric", "extra_samples"), [("palette", ()), ("ycbcr", ()), ("miniswhite", ()), ("rgb", ("assocalpha",))]
)
def test_png_output_displays_as_tiff_input(tmp_path, photometric, extra_samples):
    samples, _, options = create_page(photometric, "u2", 16, extra_samples, 0)
    path = write_page(tmp_path / "input.tif", samples, **options)
    assert np.abs(read_rgba(repair_file(path, ".png")) - read_rgba(path))[~create_hole(samples.shape)].max() <= 1


def test_float_samples_under_mask_do_not_affect_colors(tmp_path):
    samples = np.linspace(0, 1, 480, dtype=np.float32).reshape(20, 24)
    hole = create_hole(samples.shape)
    damaged = samples.copy()
    damaged[hole] = np.resize([np.nan, np.inf, -9999, 3e38], hole.sum())
    colors = NativeImage.create_from_picture(
        read_picture(write_page(tmp_path / "input.tif", damaged)), hole
    ).get_colors()
    assert np.array_equal(colors[~hole, 0], samples[~hole])


def test_directory_job_keeps_pages_and_png_output_is_refused(tmp_path, run_cli):
    pages = [create_page("rgb", "u1", 8, (), 0), create_page("separated", "u2", 16, (), 1)]
    for samples, _, options in pages:
        write_page(tmp_path / "input.tif", samples, append=True, **options)
    Image.fromarray(create_hole((20, 24))).save(tmp_path / "mask.png")
    arguments = ("restore", tmp_path / "input.tif", "--mask", tmp_path / "mask.png", "--method", "telea", "-o")

    assert "1 of 2" in run_cli(*arguments, tmp_path / "output").stdout
    assert np.array_equal(tifffile.imread(tmp_path / "output/input.tif", key=1), pages[1][0])
    assert "PNG can't hold its 2 pages" in run_cli(*arguments, tmp_path / "output.png", status=1).stderr
    assert not (tmp_path / "output.png").exists()


@pytest.mark.parametrize("subifds", [None, 1])
@pytest.mark.parametrize("is_thumbnail_first", [False, True])
def test_thumbnail_of_unrepaired_image_is_omitted(tmp_path, is_thumbnail_first, subifds):
    samples = create_page("rgb", "u1", 8, (), 0)[0]
    pages = [(samples, 0), (samples[::2, ::2], 1)]
    first, second = pages[::-1] if is_thumbnail_first else pages
    with tifffile.TiffWriter(tmp_path / "input.tif") as writer:
        writer.write(first[0], subfiletype=first[1], subifds=subifds)
        writer.write(second[0], subfiletype=second[1])
    with tifffile.TiffFile(repair_file(tmp_path / "input.tif")) as output:
        assert [(page.shape, page.subifds) for page in output.pages] == [(samples.shape, None)]


@pytest.mark.parametrize(("page_count", "side_length"), [(1, 10_001), (3, 6_000)])
def test_pixel_limit_counts_all_pages_from_headers(tmp_path, page_count, side_length):
    tifffile.imwrite(tmp_path / "input.tif", np.zeros((page_count, 8, 8), np.uint8), photometric="minisblack")
    with tifffile.TiffFile(tmp_path / "input.tif", mode="r+b") as tiff:
        for page in tiff.pages:
            page.tags["ImageWidth"].overwrite(side_length)
            page.tags["ImageLength"].overwrite(side_length)
    with pytest.raises(UserError, match=r"input\.tif: .* 100 megapixels"):
        read_picture(tmp_path / "input.tif")


@pytest.mark.parametrize("compression", [None, "zlib", "lzw", "jpeg"])
def test_truncated_file_is_refused(tmp_path, compression):
    file = io.BytesIO()
    with tifffile.TiffWriter(file) as writer:
        for seed in range(2):
            writer.write(create_page("rgb", "u1", 8, (), seed)[0], compression=compression, rowsperstrip=16)
    for size in range(4, file.tell() - 16, 37):
        (tmp_path / "input.tif").write_bytes(file.getvalue()[:size])
        with pytest.raises(UserError, match=r"\Ainput\.tif: the picture is damaged [^\n]*\Z"):
            read_picture(tmp_path / "input.tif")


def test_camera_raw_samples_are_refused_with_cause(tmp_path):
    path = write_page(tmp_path / "input.tif", np.zeros((8, 8), np.uint16), photometric="cfa")
    with pytest.raises(UserError, match=r"unsupported TIFF samples \(CFA"):
        read_picture(path)
