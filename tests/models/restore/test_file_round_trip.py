"""`heritage restore` preserves the input file's color model, bit depth, profile and orientation."""

import cv2
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image, ImageCms

from benchmarks.metrics.similarity import compute_psnr
from models.pictures import read_picture


@pytest.fixture
def pixels(create_periodic_pixels):
    return create_periodic_pixels(128, 32)[:96]


@pytest.fixture
def hole(create_square_mask, pixels):
    return create_square_mask(pixels.shape, top=30, left=70, size=20)


@pytest.fixture
def restore_file(run_cli, tmp_path, hole):
    def restore_file(input_path):
        """Restore `hole` in a 128 x 96 image, and return the output path."""
        Image.fromarray(hole).save(tmp_path / "mask.png")
        run_cli("restore", input_path, "--mask", tmp_path / "mask.png", "-o", tmp_path / "out")
        return next((tmp_path / "out").iterdir())

    return restore_file


def create_srgb_profile():
    return ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()


def create_display_p3_profile():
    """Return the sRGB ICC profile with the primaries of Display P3."""
    profile = bytearray(create_srgb_profile())
    primaries = {
        b"rXYZ": (0.5151, 0.2412, -0.0011),
        b"gXYZ": (0.292, 0.6922, 0.0419),
        b"bXYZ": (0.1571, 0.0666, 0.7841),
    }
    for tag, xyz in primaries.items():
        start = int.from_bytes(profile[profile.index(tag) + 4 :][:4]) + 8
        profile[start : start + 12] = (np.array(xyz) * 65536).astype(">i4").tobytes()
    return bytes(profile)


def read_rgba_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGBA"))


@pytest.mark.parametrize("mode", ["1", "L", "LA", "P", "RGBA", "I;16", "CMYK", "F"])
def test_restore_keeps_mode_alpha_and_resolution(tmp_path, restore_file, pixels, hole, mode):
    if mode == "I;16":
        image = Image.fromarray(pixels[..., 0].astype(np.uint16) * 256 + 77)
    else:
        image = Image.fromarray(pixels).convert(mode, dither=Image.Dither.NONE)
    if mode.endswith("A"):
        image.putalpha(Image.linear_gradient("L").resize(image.size).point(lambda level: 100 + level // 2))
    input_path = tmp_path / ("in.tif" if mode in ("CMYK", "F") else "in.png")
    image.save(input_path, dpi=(600, 600))

    output_path = restore_file(input_path)

    assert output_path.suffix == input_path.suffix
    with Image.open(output_path) as output_image:
        assert output_image.mode == mode
        assert round(output_image.info["dpi"][0]) == 600
        assert (np.asarray(output_image) == np.asarray(image))[~hole].all()
    original, restored = (np.asarray(read_picture(path).view)[hole][:, :3] for path in (input_path, output_path))
    assert compute_psnr(original, restored) > (14 if mode == "1" else 30)


@pytest.mark.parametrize("transparency", [0, bytes([0, 128])])
def test_restore_keeps_transparent_palette_entries(tmp_path, restore_file, pixels, hole, transparency):
    input_path = tmp_path / "in.png"
    Image.fromarray(pixels).quantize(200).save(input_path, transparency=transparency)
    restored = read_rgba_pixels(restore_file(input_path))
    assert (restored == read_rgba_pixels(input_path))[~hole].all()
    assert restored[..., 3].min() == 0


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_restore_keeps_16_bit_samples_and_profile(
    tmp_path, run_cli, create_periodic_pixels, create_square_mask, suffix
):
    samples = create_periodic_pixels(128, 32).astype(np.uint16) * 256 + 77
    profile = create_srgb_profile()
    tifffile.imwrite(tmp_path / "scan.tif", samples, iccprofile=profile)
    hole = create_square_mask(samples.shape, top=30, left=70, size=20)
    Image.fromarray(hole).save(tmp_path / "mask.png")
    output_path = tmp_path / f"out{suffix}"

    run_cli("restore", tmp_path / "scan.tif", "--mask", tmp_path / "mask.png", "-o", output_path)

    restored = cv2.imread(str(output_path), cv2.IMREAD_UNCHANGED)[..., ::-1]
    assert (restored == samples)[~hole].all()
    assert np.abs(restored.astype(int) - samples).max() < 600
    with Image.open(output_path) as output_image:
        assert output_image.info["icc_profile"] == profile


def test_restore_keeps_display_p3_colors_outside_srgb_gamut(tmp_path, restore_file, pixels, hole):
    saturated = np.where(pixels[..., :1] > 127, (255, 0, 0), (0, 255, 0)).astype(np.uint8)
    profile = create_display_p3_profile()
    Image.fromarray(saturated).save(tmp_path / "p3.png", icc_profile=profile)
    with Image.open(restore_file(tmp_path / "p3.png")) as output_image:
        assert output_image.info["icc_profile"] == profile
        assert compute_psnr(np.asarray(output_image)[hole], saturated[hole]) > 35


@pytest.mark.parametrize("bit_depth", [8, 16])
@pytest.mark.parametrize(
    ("orientation", "inverse_transpose"), [(3, "ROTATE_180"), (5, "TRANSPOSE"), (6, "ROTATE_90"), (8, "ROTATE_270")]
)
def test_restore_applies_exif_orientation_and_drops_metadata(
    tmp_path, restore_file, pixels, hole, orientation, inverse_transpose, bit_depth
):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.Base.Make] = "my camera"
    stored = np.asarray(Image.fromarray(pixels * ~hole[..., None]).transpose(Image.Transpose[inverse_transpose]))
    if bit_depth == 16:
        stored = stored.astype(np.uint16) * 257
    exif_payload = np.frombuffer(exif.tobytes()[6:], np.uint8)
    _, encoded = cv2.imencodeWithMetadata(".png", stored[..., ::-1], [cv2.IMAGE_METADATA_EXIF], [exif_payload])
    (tmp_path / "photo.png").write_bytes(encoded)

    output_path = restore_file(tmp_path / "photo.png")

    with Image.open(output_path) as output_image:
        assert compute_psnr(np.asarray(output_image), pixels) > 45
    assert b"my camera" not in output_path.read_bytes()


def test_restore_pairs_directory_masks_by_stem_and_continues_after_missing_mask(
    tmp_path, run_cli, cloth_pixels, create_square_mask
):
    input_directory = tmp_path / "in"
    mask_directory = tmp_path / "masks"
    input_directory.mkdir()
    mask_directory.mkdir()
    for file_name in ("a.jpg", "b.png"):
        Image.fromarray(cloth_pixels).save(input_directory / file_name)
    Image.fromarray(create_square_mask(cloth_pixels.shape, top=9, left=9, size=30)).save(mask_directory / "B.png")
    arguments = ("restore", input_directory, "--mask", mask_directory, "--map", "-o")

    assert "no mask named a" in run_cli(*arguments, tmp_path / "out", status=1).stderr
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["b-map.png", "b.png"]
    assert "would overwrite the input" in run_cli(*arguments, mask_directory / ".." / "in", status=1).stderr
