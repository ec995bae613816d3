import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from models.pictures import Picture, read_picture
from models.registry import find_method
from models.segment.mask_io import create_palette_image
from models.stylize.baselines import CycleGenerator
from models.stylize.options import StylizeOptions
from models.stylize.seamless_tiling import feather_seams


@pytest.fixture(scope="module")
def stylizers():
    return {name: find_method("stylize", name).load() for name in ("heritage", "patches", "palette")}


def make_ramp(width, height):
    """A wavy gradient whose opposite edges differ by about 90 levels."""
    y, x = np.indices((height, width))
    gray = 35 + 90 * (x / width + y / height) + 30 * np.sin(x / 5) * np.sin(y / 7)
    return Picture("ramp", Image.fromarray(np.dstack([gray, gray, 0.7 * gray]).astype(np.uint8)))


def render_tile(stylizer, picture, strength):
    return stylizer(picture, StylizeOptions(strength=strength, edges="seamless")).image


def assert_seamless(image):
    pixels = np.asarray(image).astype(int)
    for lines in (pixels, pixels.swapaxes(0, 1)):
        interior_steps = np.abs(np.diff(lines, axis=0)).mean((1, 2))
        assert np.abs(lines[0] - lines[-1]).mean() <= 1.75 * np.quantile(interior_steps, 0.9) + 1


@pytest.mark.parametrize("method", ["heritage", "patches", "palette"])
@pytest.mark.parametrize("strength", [0, 0.2, 0.4, 1.5])
def test_each_method_tiles_at_each_strength(stylizers, method, strength):
    assert_seamless(render_tile(stylizers[method], make_ramp(150, 110), strength))


@settings(max_examples=10)
@given(width=st.integers(8, 200), height=st.integers(8, 200), strength=st.floats(0, 1.5))
def test_any_size_tiles(stylizers, width, height, strength):
    tile = render_tile(stylizers["palette"], make_ramp(width, height), strength)
    assert tile.size == (width, height)
    assert_seamless(tile)


def test_zero_strength_changes_only_edges_of_image_above_working_size(stylizers):
    picture = make_ramp(900, 600)
    tile = render_tile(stylizers["palette"], picture, 0)
    assert_seamless(tile)
    assert np.array_equal(np.asarray(tile)[16:-16, 16:-16], np.asarray(picture.rgb)[16:-16, 16:-16])


@pytest.mark.parametrize("strength", [0, 0.2, 1])
def test_label_map_tiles(stylizers, strength):
    classes = np.zeros((128, 160), np.uint8)
    classes[:50, 20:120] = 1
    classes[70:120, 90:] = 2
    picture = Picture("map", create_palette_image(classes).convert("RGB"))
    assert_seamless(render_tile(stylizers["patches"], picture, strength))


@pytest.mark.parametrize(("name", "size"), [("dahlia.jpg", (333, 250)), ("kawung.jpg", (900, 900))])
def test_example_crop_tiles(stylizers, examples_directory, name, size):
    picture = Picture(name, read_picture(examples_directory / name).rgb.crop((30, 50, 400, 400)).resize(size))
    tile = stylizers["heritage"](picture, StylizeOptions(preset="brushwork", edges="seamless")).image
    assert tile.size == size
    pixels = np.asarray(tile).astype(int)
    for lines in (pixels, pixels.swapaxes(0, 1)):
        assert np.abs(lines[0] - lines[-1]).mean() < 1.3 * np.abs(np.diff(lines, axis=0)).mean((1, 2)).max()


def test_network_baseline_tiles(tmp_path):
    CycleGenerator().save_pretrained(tmp_path)
    assert_seamless(render_tile(find_method("stylize", "cyclegan").load(str(tmp_path)), make_ramp(96, 64), 1))


def test_zero_strength_keeps_checkerboard_tile(stylizers):
    y, x = np.indices((128, 128)) // 32
    image = Image.fromarray((x + y) % 2 == 0).convert("RGB")
    assert np.array_equal(render_tile(stylizers["palette"], Picture("checkerboard", image), 0), image)


def test_feathering_closes_seam_and_keeps_interior():
    image = make_ramp(60, 40).rgb
    feathered = feather_seams(image, 1)
    for lines in (np.asarray(feathered).astype(int), np.asarray(feathered).astype(int).swapaxes(0, 1)):
        assert np.abs(lines[0] - lines[-1]).mean() < 20
    assert np.array_equal(np.asarray(feathered)[3:-3, 3:-3], np.asarray(image)[3:-3, 3:-3])
