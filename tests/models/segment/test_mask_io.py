import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from models.errors import UserError
from models.segment.label_schemes import ANY_MOTIF_INDEX
from models.segment.mask_io import create_palette_image, read_class_mask, read_class_table

PRIMARY_COLORS = np.array([(0, 0, 0), (255, 0, 0), (0, 255, 0), (0, 0, 255)], np.uint8)
MASK_ENCODERS = {
    "indices.png": Image.fromarray,
    "indices-16.png": lambda classes: Image.fromarray(classes.astype(np.uint16)),
    "indices-rgb.png": lambda classes: Image.fromarray(classes).convert("RGB"),
    "palette.png": create_palette_image,
    "colors.png": lambda classes: create_palette_image(classes).convert("RGB"),
    "primaries.png": lambda classes: Image.fromarray(PRIMARY_COLORS[classes]),
    "primaries.jpg": lambda classes: Image.fromarray(PRIMARY_COLORS[classes]),
}


def create_block_classes(seed):
    """Return a shuffled 4 x 4 grid of 48-pixel blocks, with four blocks of each class."""
    grid = np.random.default_rng(seed).permutation(16).reshape(4, 4) % 4
    return np.kron(grid, np.ones((48, 48))).astype(np.uint8)


@given(st.integers(0, 999), st.sampled_from(list(MASK_ENCODERS)))
def test_read_class_mask_decodes_each_encoding(tmp_path, seed, file_name):
    classes = create_block_classes(seed)
    MASK_ENCODERS[file_name](classes).save(tmp_path / file_name)
    min_accuracy = 0.97 if file_name.endswith("jpg") else 1
    assert (read_class_mask(tmp_path / file_name) == classes).mean() >= min_accuracy


@pytest.mark.parametrize("file_name", ["mask.png", "mask.jpg"])
def test_read_class_mask_maps_binary_mask_to_any_motif(tmp_path, file_name):
    mask = Image.new("L", (600, 600))
    ImageDraw.Draw(mask).ellipse((100, 100, 500, 500), 255)
    mask.resize((200, 200)).save(tmp_path / file_name)
    classes = read_class_mask(tmp_path / file_name)
    assert set(np.unique(classes)) == {0, ANY_MOTIF_INDEX}
    assert (classes > 0).mean() == pytest.approx(np.pi / 9, abs=0.005)


def test_read_class_mask_names_unknown_values(tmp_path):
    Image.fromarray(85 * create_block_classes(0)).save(tmp_path / "grays.png")
    with pytest.raises(UserError, match=r"grays\.png: .*(85.*170|170.*85)"):
        read_class_mask(tmp_path / "grays.png")


@pytest.mark.parametrize(
    ("row", "message"), [("#ff80z0,plant", "value must be .* not '#ff80z0'"), ("1,tree", "class must be .* not 'tree'")]
)
def test_read_class_table_names_invalid_cell(tmp_path, row, message):
    (tmp_path / "classes.csv").write_text(f"value,class\n{row}\n")
    with pytest.raises(UserError, match=rf"classes\.csv, row 2: {message}"):
        read_class_table(tmp_path / "classes.csv")
