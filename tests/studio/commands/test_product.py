"""`heritage product`."""

import pytest
from PIL import Image


@pytest.mark.parametrize(
    ("product", "placing", "expected_size", "corner_color"),
    [
        ("poster", "centre", (3508, 4961), (246, 238, 220)),
        ("t-shirt", "centre", (3543, 4724), (0, 0, 0, 0)),
        ("phone-case", "cover", (1004, 1949), (0, 0, 255)),
        ("phone-case", "repeat", (1004, 1949), (0, 0, 255)),
    ],
)
def test_product_has_print_size_and_preview(run_cli, tmp_path, product, placing, expected_size, corner_color):
    Image.new("RGB", (61, 47), "blue").save(tmp_path / "blue.png")
    arguments = ("product", tmp_path / "blue.png", "--product", product, "--placing", placing)
    run_cli(*arguments, "-o", tmp_path / "print.png")
    with Image.open(tmp_path / "print.png") as layout:
        assert layout.size == expected_size
        assert layout.info["dpi"] == pytest.approx((300, 300), abs=0.1)
        assert layout.getpixel((0, 0)) == corner_color
        assert layout.getpixel((layout.width - 1, layout.height - 1)) == corner_color
    run_cli(*arguments, "--preview", "-o", tmp_path / "preview.png")
    with Image.open(tmp_path / "preview.png") as preview:
        red, _, blue = preview.getpixel((600, 450))
    assert blue > 200
    assert red < 30
