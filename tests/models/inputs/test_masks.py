import cv2
import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFilter

from models.errors import UserError
from models.imaging.morphology import dilate_mask, erode_mask
from models.inputs.masks import decode_class_strokes, decode_keep_strokes, decode_mask
from models.pictures import Picture, read_picture
from models.restore.damage_mask import encode_damage_mask, get_damage_mask
from models.restore.synthetic_damage import generate_damage_mask
from models.segment.label_schemes import MOTIF
from models.segment.mask_io import create_palette_image, decode_class_mask, read_class_mask
from models.stylize.label_maps import decode_label_map, is_label_map, read_label_map

SIZE = (192, 160)


def draw_labels():
    """Return indices 0 to 3. Label 2 touches label 1, and label 3 lies apart."""
    image = Image.new("L", SIZE)
    draw = ImageDraw.Draw(image)
    draw.ellipse((21, 19, 83, 77), 1)
    draw.rectangle((70, 35, 117, 69), 2)
    draw.ellipse((121, 105, 171, 143), 3)
    return np.asarray(image)


LABELS = draw_labels()
HOLE = LABELS > 0


def create_mask(pixels):
    image = Image.fromarray(np.asarray(pixels, np.uint8))
    return Picture("mask.png", image if image.mode == "RGBA" else image.convert("RGB"))


def save_and_read(path, image, **options):
    image.save(path, **options)
    return read_picture(path)


def assert_matches(actual, expected, tolerance):
    assert actual[erode_mask(expected, tolerance)].all()
    assert not actual[~dilate_mask(expected, tolerance)].any()


@pytest.fixture(scope="module")
def cloth(examples_directory):
    return Picture("cloth.png", read_picture(examples_directory / "kawung.jpg").rgb.resize(SIZE))


@given(st.sampled_from(["uint8", "uint16", "int16", "int32", "uint32", "float32"]), st.data())
def test_every_label_counts_at_any_bit_depth(tmp_path, dtype, dataset_directory):
    highest = 10**6 if dtype == "float32" else np.iinfo(dtype).max
    values = np.array([0, *dataset_directory.draw(st.lists(st.integers(1, highest), min_size=3, max_size=3))], dtype)
    tifffile.imwrite(tmp_path / "mask.tif", values[LABELS] / highest if dtype == "float32" else values[LABELS])
    assert np.array_equal(decode_mask(read_picture(tmp_path / "mask.tif")), HOLE)


@given(st.lists(st.tuples(*[st.integers(0, 255)] * 3).filter(any), min_size=3, max_size=3), st.booleans())
def test_every_color_on_black_counts(tmp_path, colors, is_indexed):
    image = create_palette_image(LABELS, ((0, 0, 0), *colors))
    mask = save_and_read(tmp_path / "mask.png", image if is_indexed else image.convert("RGB"))
    assert np.array_equal(decode_mask(mask), HOLE)


@pytest.mark.parametrize(
    ("indices", "palette"),
    [
        (LABELS, ((0, 0, 0),) * 4),
        (~HOLE, ((255, 255, 255), (0, 0, 0))),
        (LABELS, ((68, 1, 84), (49, 104, 142), (53, 183, 121), (253, 231, 37))),
    ],
    ids=["all-black", "background-last", "viridis"],
)
def test_palette_does_not_change_the_labels(tmp_path, indices, palette):
    assert np.array_equal(
        decode_mask(save_and_read(tmp_path / "mask.png", create_palette_image(indices, palette))), HOLE
    )


def test_many_adjacent_instances_all_count():
    instances = np.pad(np.kron(np.arange(1, 201).reshape(10, 20), np.ones((6, 6))), 20)
    assert np.array_equal(decode_mask(create_mask(instances)), instances > 0)


@pytest.mark.parametrize("quality", [50, 75, 95, 100])
@pytest.mark.parametrize("suffix", [".jpg", ".webp"])
@pytest.mark.parametrize(
    "colors",
    [
        [(255,) * 3] * 3,
        [(255, 0, 0)] * 3,
        [(255,) * 3, (80,) * 3, (40,) * 3],
        [(250, 250, 55), (128, 0, 0), (60, 20, 110)],
    ],
)
def test_lossy_compression_keeps_dark_labels_and_adds_none(tmp_path, colors, suffix, quality):
    image = Image.fromarray(np.uint8([(0, 0, 0), *colors])[LABELS])
    assert_matches(decode_mask(save_and_read(tmp_path / f"mask{suffix}", image, quality=quality)), HOLE, 3)


@given(st.integers(0, 999), st.sampled_from([".jpg", ".webp"]), st.integers(40, 100))
def test_ringing_around_scratches_is_no_label(tmp_path, seed, suffix, quality):
    expected = generate_damage_mask((256, 256), np.random.default_rng(seed))
    mask = save_and_read(tmp_path / f"mask{suffix}", Image.fromarray(expected).convert("L"), quality=quality)
    assert_matches(decode_mask(mask), expected, 1)


@pytest.mark.parametrize("sigma", [0.4, 1, 3, 8])
@pytest.mark.parametrize("scale", [1, 257])
def test_feathered_edge_is_cut_at_half(tmp_path, sigma, scale):
    feathered = np.asarray(Image.fromarray(HOLE).convert("L").filter(ImageFilter.GaussianBlur(sigma)))
    image = Image.fromarray(feathered if scale == 1 else feathered.astype(np.uint16) * scale)
    assert_matches(decode_mask(save_and_read(tmp_path / "mask.png", image)), feathered > 127, 1)


def test_feathered_dark_label_counts():
    pixels = cv2.GaussianBlur(np.uint8([0, 255, 255, 50])[LABELS], (0, 0), 3)
    assert_matches(decode_mask(create_mask(pixels)), HOLE, 4)


@pytest.mark.parametrize(
    "colors",
    [
        [(0, 0, 0, 0), (0, 0, 0, 255), (0, 0, 0, 255), (255, 0, 0, 255)],
        [(255, 255, 255, 0), (9, 9, 200, 255), (255, 255, 255, 128), (0, 0, 0, 20)],
        [(0, 0, 0, 200), (255, 255, 255, 200), (9, 9, 9, 200), (1, 1, 1, 200)],
    ],
)
def test_any_paint_on_transparency_counts(colors):
    assert np.array_equal(decode_mask(create_mask(np.uint8(colors)[LABELS])), HOLE)


def test_transparent_margin_leaves_black_as_background():
    pixels = np.uint8([(0, 0, 0, 255), (1, 1, 1, 255), (255, 0, 0, 255), (60, 60, 60, 255)])[LABELS]
    pixels[:, :8, 3] = 0
    assert np.array_equal(decode_mask(create_mask(pixels)), HOLE)


@pytest.mark.parametrize(
    ("hole_color", "background_color", "cause"),
    [
        ((0, 0, 0, 0), (0, 0, 0, 255), "either its black area or its transparent area"),
        ((0, 0, 0, 0), (255, 255, 255, 255), "looks inverted"),
        ((0, 0, 0, 0), (255, 0, 0, 128), "looks inverted"),
        ((0, 0, 0), (255, 255, 255), "looks inverted"),
        ((0, 0, 0), (1, 1, 1), "looks inverted"),
        ((255, 0, 0), (255, 255, 255), "no black background"),
    ],
)
def test_ambiguous_polarity_is_rejected(cloth, hole_color, background_color, cause):
    with pytest.raises(UserError, match=rf"mask\.png .*{cause}"):
        get_damage_mask(create_mask(np.where(HOLE[..., None], hole_color, background_color)), cloth)


def test_large_damage_is_accepted_in_red_or_where_the_image_is_blank(cloth):
    assert np.array_equal(get_damage_mask(encode_damage_mask("mask", ~HOLE), cloth), ~HOLE)
    blank = Picture("blank", Image.fromarray(np.asarray(cloth.rgb) * HOLE[..., None]))
    assert np.array_equal(get_damage_mask(Picture("mask", Image.fromarray(~HOLE).convert("RGB")), blank), ~HOLE)


@pytest.mark.parametrize("is_bilevel", [False, True])
@pytest.mark.parametrize("change", ["none", "jpeg", "painted", "erased", "enlarged"])
def test_copy_of_the_image_is_rejected(tmp_path, cloth, change, is_bilevel):
    image = cloth.rgb.convert("L").point(lambda gray: 255 * (gray > 150)).convert("RGB") if is_bilevel else cloth.rgb
    copy = image.resize((384, 320), Image.Resampling.NEAREST) if change == "enlarged" else image.copy()
    if change == "painted":
        copy.paste("red", mask=Image.fromarray(HOLE))
    if change == "erased":
        copy.putalpha(Image.fromarray(~HOLE))
    mask = save_and_read(tmp_path / ("copy.jpg" if change == "jpeg" else "copy.png"), copy)
    with pytest.raises(UserError, match="copy of"):
        get_damage_mask(mask, Picture("image", image))


@pytest.mark.parametrize("name", ["kawung.jpg", "astronaut.jpg"])
@pytest.mark.parametrize("decode", [decode_mask, decode_keep_strokes, lambda m: decode_class_strokes(m, MOTIF.colors)])
def test_photo_is_rejected(examples_directory, name, decode):
    with pytest.raises(UserError, match=f"{name} is a photo"):
        decode(read_picture(examples_directory / name))


def test_keep_strokes_follow_their_colors():
    layer = create_mask(np.uint8([(0, 0, 0, 0), (22, 163, 74, 255), (220, 38, 38, 255), (0, 0, 0, 255)])[LABELS])
    assert np.array_equal(decode_keep_strokes(layer), np.array([0, 1, -1, -1])[LABELS])


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_label_image_works_as_a_correction(tmp_path, dtype):
    layer = save_and_read(tmp_path / "layer.png", Image.fromarray(LABELS.astype(dtype)))
    assert np.array_equal(decode_keep_strokes(layer), np.where(HOLE, 1, -1))
    assert np.array_equal(decode_class_strokes(layer, MOTIF.colors), LABELS)


CLASS_MASKS = {
    "gray": (Image.fromarray(np.uint8([0, 10, 20, 90])[LABELS]), ["10", "20", "90"]),
    "reordered": (Image.fromarray(np.uint8([0, 3, 1, 2])[LABELS]), ["3", "1", "2"]),
    "16-bit": (Image.fromarray(np.uint16([0, 7, 1000, 1001])[LABELS]), ["7", "1000", "1001"]),
    "color": (
        Image.fromarray(np.uint8([(0, 0, 0), (255, 128, 0), (0, 99, 99), (70, 0, 200)])[LABELS]),
        ["#ff8000", "#006363", "#4600c8"],
    ),
    "indexed": (create_palette_image(np.uint8([0, 4, 5, 6])[LABELS], [(0, 9 * i, 20 * i) for i in range(7)]), "456"),
}


def write_class_table(directory, values):
    rows = [f"{value},{name}" for value, name in zip(values, MOTIF.classes[1:], strict=True)]
    (directory / "classes.csv").write_text("\n".join(["value,class", *rows]))


@pytest.mark.parametrize("mask_format", CLASS_MASKS)
@pytest.mark.parametrize("directory", [".", "truth", "methods/other", "masks/plant"])
def test_class_table_names_the_values(tmp_path, mask_format, directory):
    image, values = CLASS_MASKS[mask_format]
    (tmp_path / directory).mkdir(parents=True, exist_ok=True)
    image.save(path := tmp_path / directory / "mask.png")
    write_class_table(tmp_path, values)
    assert np.array_equal(read_class_mask(path), LABELS)
    label_map = read_label_map(path)
    assert is_label_map(label_map)
    assert np.array_equal(decode_label_map(label_map, SIZE), LABELS)


@pytest.mark.parametrize("mask_format", CLASS_MASKS)
def test_class_table_leaves_studio_results_unchanged(tmp_path, mask_format):
    write_class_table(tmp_path, CLASS_MASKS[mask_format][1])
    create_palette_image(LABELS).save(tmp_path / "result.png")
    assert np.array_equal(read_class_mask(tmp_path / "result.png"), LABELS)


def test_incomplete_class_table_is_an_error(tmp_path):
    (tmp_path / "classes.csv").write_text("value,class\n1,plant")
    Image.fromarray(LABELS).save(tmp_path / "mask.png")
    with pytest.raises(UserError, match="values 0, 1, 2, 3 stand for"):
        read_class_mask(tmp_path / "mask.png")


def test_class_table_is_recommended_only_where_it_is_read(tmp_path):
    mask = save_and_read(tmp_path / "mask.png", CLASS_MASKS["16-bit"][0])
    with pytest.raises(UserError, match=r"values 0, 7, 1000, 1001 .*classes\.csv"):
        read_class_mask(tmp_path / "mask.png")
    with pytest.raises(UserError, match=r"black and white$"):
        decode_class_mask(mask)


def test_many_dark_classes_are_not_merged_into_background():
    with pytest.raises(UserError, match="can't tell which classes"):
        decode_class_mask(create_mask(np.pad(np.kron(np.arange(1, 13).reshape(3, 4), np.ones((9, 9))), 9)))
