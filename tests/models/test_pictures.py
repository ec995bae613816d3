import io
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageCms

from models.errors import UserError
from models.pictures import read_picture

COLORS = np.array([[[200, 30, 30], [30, 200, 30]], [[30, 30, 200], [230, 230, 230]]], np.uint8)
QUADRANTS = Image.fromarray(COLORS).resize((96, 64), Image.Resampling.NEAREST)
TRANSPOSES_BY_ORIENTATION = {
    2: "FLIP_LEFT_RIGHT",
    3: "ROTATE_180",
    4: "FLIP_TOP_BOTTOM",
    5: "TRANSPOSE",
    6: "ROTATE_90",
    8: "ROTATE_270",
}


def sample_quadrant_colors(picture):
    assert picture.rgb.size == QUADRANTS.size
    return np.asarray(picture.rgb, int)[16::32, 24::48]


@pytest.mark.parametrize("suffix", ["jpg", "png", "webp", "tif", "bmp", "gif", "heic", "avif"])
def test_read_picture_decodes_every_format(tmp_path, suffix):
    QUADRANTS.save(tmp_path / f"a.{suffix}")
    assert np.abs(sample_quadrant_colors(read_picture(tmp_path / f"a.{suffix}")) - COLORS).max() < 10


@pytest.mark.parametrize("suffix", ["jpg", "tif", "webp"])
@pytest.mark.parametrize("orientation", TRANSPOSES_BY_ORIENTATION)
def test_read_picture_applies_exif_orientation(tmp_path, orientation, suffix):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    QUADRANTS.transpose(Image.Transpose[TRANSPOSES_BY_ORIENTATION[orientation]]).save(
        tmp_path / f"a.{suffix}", exif=exif
    )
    assert np.abs(sample_quadrant_colors(read_picture(tmp_path / f"a.{suffix}")) - COLORS).max() < 10


def test_read_picture_converts_cmyk(tmp_path):
    QUADRANTS.convert("CMYK").save(tmp_path / "a.jpg", quality=95)
    assert np.abs(sample_quadrant_colors(read_picture(tmp_path / "a.jpg")) - COLORS).max() < 10


def test_read_picture_scales_16bit_view_and_keeps_samples(tmp_path):
    samples = np.array([[0, 257 * 100, 65535]], np.uint16)
    Image.fromarray(samples).save(tmp_path / "a.png")
    picture = read_picture(tmp_path / "a.png")
    assert np.asarray(picture.rgb)[0, :, 0].tolist() == [0, 100, 255]
    assert np.array_equal(picture.samples[..., 0], samples)


def test_read_picture_applies_and_keeps_color_profile(tmp_path):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    QUADRANTS.save(tmp_path / "a.png", icc_profile=swapped)
    picture = read_picture(tmp_path / "a.png")
    assert np.abs(sample_quadrant_colors(picture) - COLORS[..., ::-1]).max() < 3
    assert picture.raster.profile == swapped


def test_read_picture_converts_palette_transparency_to_alpha(tmp_path):
    palette = QUADRANTS.quantize(4)
    palette.save(tmp_path / "a.png", transparency=palette.getpixel((0, 0)))
    picture = read_picture(tmp_path / "a.png")
    assert picture.alpha.getpixel((0, 0)) == 0
    assert picture.alpha.getpixel((90, 0)) == 255
    assert picture.rgb.getpixel((0, 0)) == (255, 255, 255)


@pytest.mark.parametrize("side_length", [10_001, 60_000])
def test_read_picture_checks_pixel_limit_from_header(tmp_path, side_length):
    file = io.BytesIO()
    QUADRANTS.save(file, "PNG")
    header = b"IHDR" + struct.pack(">II", side_length, side_length) + file.getvalue()[24:29]
    content = file.getvalue()[:12] + header + struct.pack(">I", zlib.crc32(header)) + file.getvalue()[33:]
    (tmp_path / "huge.png").write_bytes(content)
    with pytest.raises(UserError, match=r"huge\.png: .* 100 megapixels"):
        read_picture(tmp_path / "huge.png")


def test_read_picture_rejects_file_above_size_limit(tmp_path):
    with (tmp_path / "big.tif").open("wb") as file:
        file.truncate(101 * 2**20)
    with pytest.raises(UserError, match="100 MB"):
        read_picture(tmp_path / "big.tif")


@given(st.sampled_from(["PNG", "JPEG", "TIFF", "WEBP", "GIF", "HEIF"]), st.floats(0, 0.99), st.binary(max_size=8))
def test_read_picture_decodes_damaged_file_or_raises_one_line_error(tmp_path, file_format, kept_fraction, tail):
    file = io.BytesIO()
    QUADRANTS.save(file, file_format)
    (tmp_path / "a.png").write_bytes(file.getvalue()[: int(kept_fraction * file.tell())] + tail)
    try:
        assert read_picture(tmp_path / "a.png").rgb.size == QUADRANTS.size
    except UserError as error:
        assert str(error).startswith("a.png: ")
        assert "\n" not in str(error)
