import numpy as np
import pytest
from PIL import Image

from models.errors import UserError
from models.pictures import read_picture
from models.restore.damage_mask import get_damage_mask


@pytest.mark.parametrize(
    ("mask", "message"),
    [
        (np.zeros((64, 64), bool), "is empty"),
        (np.ones((64, 64), bool), "covers the whole picture"),
        (~np.pad(np.ones((8, 8), bool), (0, 56)), r"covers 98\.\d% .* limit is 90%; white must mark the damage"),
        (np.pad(np.ones((8, 8), bool), [(0, 24), (0, 56)]), "64 x 32 px, which is another shape"),
    ],
)
def test_pipeline_rejects_invalid_mask_with_cause(restoration_pipeline, create_picture, cloth_pixels, mask, message):
    with pytest.raises(UserError, match=message):
        restoration_pipeline(create_picture(cloth_pixels), None, create_picture(mask))


@pytest.mark.parametrize(
    ("file_name", "color", "reduction", "max_size"),
    [
        ("ones.png", (1,), 1, 40),
        ("half.png", (255,), 2, 42),
        ("white.jpg", (255,), 1, 40),
        ("red.png", (255, 0, 0), 1, 40),
        ("strokes.png", (255, 0, 200, 128), 1, 40),
        ("black-strokes.png", (0, 0, 0, 255), 1, 40),
    ],
)
def test_get_damage_mask_decodes_each_encoding(
    create_picture, create_square_mask, cloth_pixels, tmp_path, file_name, color, reduction, max_size
):
    hole = create_square_mask(cloth_pixels.shape, top=50, left=70, size=40)
    mask = Image.fromarray((hole[..., None] * np.array(color, np.uint8)).squeeze())
    mask.reduce(reduction).save(tmp_path / file_name)
    decoded = get_damage_mask(read_picture(tmp_path / file_name), create_picture(cloth_pixels))
    assert decoded[hole].all()
    assert decoded.sum() <= max_size**2
