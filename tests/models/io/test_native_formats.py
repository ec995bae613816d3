"""Depth, color description, frames and transparency of the formats other than TIFF, through a repair."""

import io
import struct

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageSequence
from PIL.PngImagePlugin import putchunk

from models.errors import UserError
from models.pictures import Picture, read_picture
from models.registry import find_method
from models.results import SOFTWARE_NAME

SHAPE = (32, 48)
HOLE = np.zeros(SHAPE, bool)
HOLE[10:18, 12:24] = True
PNG_HEADER_SIZE = 33


def create_samples(channel_count, max_value):
    samples = np.random.default_rng(0).integers(max_value + 1, size=(*SHAPE, channel_count))
    return samples.astype(np.min_scalar_type(max_value))


def create_png(samples, chunks):
    content = imagecodecs.png_encode(samples)
    file = io.BytesIO()
    for chunk_type, data in chunks.items():
        putchunk(file, chunk_type, data)
    return content[:PNG_HEADER_SIZE] + file.getvalue() + content[PNG_HEADER_SIZE:]


def read_chunk(content, chunk_type):
    start = content.index(chunk_type)
    return content[start + 4 :][: int.from_bytes(content[start - 4 : start])]


def save_image(image, file_format, **options):
    image.save(file := io.BytesIO(), file_format, **options)
    return file.getvalue()


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(content):
        (tmp_path / "input").write_bytes(content)
        return read_picture(tmp_path / "input")

    return write_and_read


@pytest.fixture
def repair_content(read_content):
    def repair_and_encode(content, suffix=None, method="telea"):
        mask = Picture("mask", Image.fromarray(HOLE).convert("RGB"))
        native = find_method("restore", method).load()(read_content(content), None, mask).native
        return native.to_bytes(suffix or native.suffix)

    return repair_and_encode


def assert_full_depth(output, samples, max_value):
    actual = np.atleast_3d(
        tifffile.imread(io.BytesIO(output)) if output[:2] == b"II" else imagecodecs.png_decode(output)
    )
    assert actual.dtype == samples.dtype
    assert np.array_equal(np.rint(actual / np.iinfo(actual.dtype).max * max_value)[~HOLE], samples[~HOLE])
    assert SOFTWARE_NAME.encode() in output


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channel_count", [1, 2, 3, 4])
@pytest.mark.parametrize(
    ("codec", "bit_depth"), [("png", 16), ("jpeg2k", 8), ("jpeg2k", 12), ("jpeg2k", 16), ("avif", 10), ("avif", 12)]
)
def test_deep_samples_keep_every_bit(repair_content, codec, bit_depth, channel_count, suffix):
    samples = create_samples(channel_count, 2**bit_depth - 1)
    options = {} if codec == "png" else {"bitspersample": bit_depth}
    content = getattr(imagecodecs, f"{codec}_encode")(samples.squeeze(), **options)
    assert_full_depth(repair_content(content, suffix), samples, 2**bit_depth - 1)


@pytest.mark.parametrize("magic", ["P2", "P3", "P5", "P6"])
@pytest.mark.parametrize("max_value", [3, 255, 1000, 4095, 65535])
def test_netpbm_keeps_any_maxval(repair_content, read_content, magic, max_value):
    samples = create_samples(3 if magic in ("P3", "P6") else 1, max_value)
    data = samples.astype(samples.dtype.newbyteorder(">")).tobytes()
    if magic in ("P2", "P3"):
        data = " ".join(map(str, samples.ravel())).encode()
    content = f"{magic}\n# scanner 7\n48 32\n{max_value}\n".encode() + data
    assert np.array_equal(read_content(content).samples, samples)
    assert_full_depth(repair_content(content), samples, max_value)


@pytest.mark.parametrize("mode", ["I;16", "RGB;16", "RGBA;16"])
def test_deep_heic_keeps_every_bit(repair_content, mode):
    samples = create_samples(len(mode) - 3, 65535)
    pillow_heif.from_bytes(mode, SHAPE[::-1], samples.tobytes()).save(file := io.BytesIO(), quality=-1)
    decoded = pillow_heif.open_heif(file, convert_hdr_to_8bit=False, hdr_to_16bit=False)
    assert_full_depth(repair_content(file.getvalue()), np.atleast_3d(decoded), 1023)


@pytest.mark.parametrize("channel_count", [1, 3])
def test_16bit_color_key_becomes_alpha(repair_content, channel_count):
    samples = create_samples(channel_count, 65535)
    samples[0, 1] = samples[0, 0] ^ 1
    output = repair_content(create_png(samples, {b"tRNS": samples[0, 0].astype(">u2").tobytes()}))
    alpha = np.where((samples == samples[0, 0]).all(axis=2), 0, 65535).astype(np.uint16)
    assert_full_depth(output, np.dstack([samples, alpha]), 65535)


@pytest.mark.parametrize("max_value", [255, 65535])
@pytest.mark.parametrize(
    "chunks",
    [
        {
            b"gAMA": struct.pack(">I", 100_000),
            b"cHRM": struct.pack(">8I", 31270, 32900, 68000, 32000, 26500, 69000, 15000, 6000),
        },
        {b"sRGB": b"\1", b"pHYs": struct.pack(">IIB", 23622, 11811, 1)},
        {b"cICP": bytes([9, 16, 0, 1]), b"pHYs": struct.pack(">IIB", 2, 1, 0)},
        {b"sBIT": bytes([5, 6, 5])},
    ],
)
def test_png_color_chunks_and_resolution_are_kept(repair_content, chunks, max_value):
    output = repair_content(create_png(create_samples(3, max_value), chunks))
    assert {chunk_type: read_chunk(output, chunk_type) for chunk_type in chunks} == chunks


def test_fill_has_only_declared_significant_bits(repair_content):
    output = repair_content(create_png(create_samples(1, 15) * 17, {b"sBIT": b"\4"}))
    assert not (imagecodecs.png_decode(output) % 17).any()


def test_png_gamma_becomes_tiff_profile(repair_content, read_content):
    linear_gray = create_png(np.full((*SHAPE, 3), 55, np.uint8), {b"gAMA": struct.pack(">I", 100_000)})
    assert read_content(repair_content(linear_gray, ".tif")).rgb.getpixel((0, 0)) == (128, 128, 128)


def test_avif_hdr_description_becomes_cicp_and_tiff_is_refused(repair_content):
    content = imagecodecs.avif_encode(create_samples(3, 1023), bitspersample=10, primaries=9, transfer=16)
    assert read_chunk(repair_content(content), b"cICP") == bytes([9, 16, 0, 1])
    with pytest.raises(UserError, match="HDR transfer function"):
        repair_content(content, ".tif")


@pytest.mark.parametrize("file_format", ["GIF", "PNG", "WEBP", "AVIF"])
def test_animation_keeps_frames_and_timing(repair_content, file_format):
    frames = [Image.fromarray(create_samples(3, 3) * level) for level in (80, 50, 20)]
    content = save_image(
        frames[0], file_format, save_all=True, append_images=frames[1:], duration=[100, 200, 300], loop=0
    )
    with Image.open(io.BytesIO(content)) as source, Image.open(io.BytesIO(repair_content(content))) as output:
        expected = np.stack([frame.convert("RGBA") for frame in ImageSequence.Iterator(source)])
        actual = np.stack([frame.convert("RGBA") for frame in ImageSequence.Iterator(output)])
        assert [frame.info["duration"] for frame in ImageSequence.Iterator(output)] == [100, 200, 300]
    assert np.array_equal(actual[0][~HOLE], expected[0][~HOLE])
    assert np.array_equal(actual[1:], expected[1:])


def test_heic_collection_becomes_pages_with_primary_image_first(repair_content):
    other = Image.new("RGB", (64, 64), "red")
    primary = Image.new("RGB", SHAPE[::-1], "blue")
    output = repair_content(save_image(other, "HEIF", save_all=True, append_images=[primary], primary_index=1))
    with tifffile.TiffFile(io.BytesIO(output)) as tiff:
        assert [page.shape for page in tiff.pages] == [(*SHAPE, 3), (64, 64, 3)]


def test_camera_preview_is_not_a_page(read_content):
    image = Image.new("RGB", (64, 64))
    assert not read_content(save_image(image, "MPO", save_all=True, append_images=[image.reduce(2)])).further_pages


def encode_cutout(alpha_format, alpha):
    """Return a file of a uniform cloth whose transparent pixels store black."""
    rgb = np.where(alpha[..., None] > 0, (200, 100, 50), 0).astype(np.uint8)
    if alpha_format == "palette":
        image = Image.fromarray(np.minimum(alpha, 1))
        image.putpalette([0, 0, 0, 200, 100, 50])
        return save_image(image, "PNG", transparency=0)
    if alpha_format == "color key":
        return save_image(Image.fromarray(rgb), "PNG", transparency=(0, 0, 0))
    if alpha_format == "16-bit":
        return imagecodecs.png_encode(np.dstack([rgb, alpha]).astype(np.uint16) * 257)
    tifffile.imwrite(file := io.BytesIO(), np.dstack([rgb, alpha]), photometric="rgb", extrasamples=[alpha_format])
    return file.getvalue()


@pytest.mark.parametrize("method", ["telea", None])
@pytest.mark.parametrize("alpha_format", ["unassalpha", "assocalpha", "palette", "color key", "16-bit"])
def test_hole_in_cutout_becomes_opaque_and_background_stays_transparent(
    repair_content, read_content, alpha_format, method
):
    cloth_alpha = np.zeros(SHAPE, np.uint8)
    cloth_alpha[10:-4, 4:-4] = 255
    output = repair_content(encode_cutout(alpha_format, np.where(HOLE, 0, cloth_alpha)), method=method)
    view = np.asarray(read_content(output).view, int)
    assert np.array_equal(view[..., 3], cloth_alpha)
    assert np.abs(view[HOLE, :3] - (200, 100, 50)).max() < 12


def test_hole_becomes_opaque_in_palette_without_opaque_entry(repair_content, read_content):
    image = Image.new("P", SHAPE[::-1])
    image.putpalette([200, 100, 50])
    output = repair_content(save_image(image, "PNG", transparency=b"\x80"))
    assert np.array_equal(read_content(output).alpha, np.where(HOLE, 255, 128))
