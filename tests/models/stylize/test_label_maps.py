import numpy as np
import pytest
from PIL import Image

from models.pictures import Picture, read_picture
from models.segment.mask_io import create_palette_image
from models.stylize.label_maps import LINE_LABEL, TEXTURE_LABEL, convert_labels_to_content_maps, is_label_map


def test_label_map_is_filled_identically_in_every_encoding(stylize_to_array, tmp_path):
    classes = np.zeros((256, 320), np.uint8)
    classes[40:200, 30:150] = 1
    classes[60:220, 190:290] = 2
    palette_image = create_palette_image(classes)
    images = {
        "palette": palette_image,
        "permuted-palette": palette_image.remap_palette([2, 0, 1]),
        "rgb": palette_image.convert("RGB"),
        "uint8": Image.fromarray(classes),
        "uint16": Image.fromarray(classes.astype(np.uint16)),
    }
    results = {}
    for name, image in images.items():
        image.save(tmp_path / f"{name}.png")
        results[name] = stylize_to_array(read_picture(tmp_path / f"{name}.png"))
    expected = results["palette"]
    for name, result in results.items():
        assert np.array_equal(result, expected), name
    assert expected[classes > 0].mean() > expected[classes == 0].mean() + 40
    assert expected[60:180, 50:130].std() > 40


def test_is_label_map_rejects_drawings(horse, fish):
    assert not is_label_map(fish)
    assert not is_label_map(Picture("dithered", horse.rgb.convert("1").convert("RGB")))


def test_tones_alternate_across_contours():
    radius = np.hypot(*np.indices((120, 120)) - 60)
    is_contour = (abs(radius - 20) < 2) | (abs(radius - 35) < 2)
    labels = np.where(is_contour, LINE_LABEL, TEXTURE_LABEL).astype(np.uint8)
    assert convert_labels_to_content_maps(labels).tone[60, [5, 33, 60]] == pytest.approx([0, 1, 0], abs=0.05)
