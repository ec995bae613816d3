import cv2
import numpy as np
import pytest
from PIL import Image

from models.pictures import Picture
from models.registry import find_method
from models.restore.damage_mask import encode_damage_mask


@pytest.fixture(scope="session")
def restoration_pipeline():
    return find_method("restore").load()


@pytest.fixture(scope="session")
def cloth_pixels(examples_directory):
    """A 256 x 256 pattern of hand-drawn repeats."""
    with Image.open(examples_directory / "kawung.jpg") as image:
        return np.asarray(image.resize((256, 256), Image.Resampling.LANCZOS))


@pytest.fixture(scope="session")
def create_picture():
    def create_picture(pixels):
        return Picture("picture", Image.fromarray(pixels).convert("RGB"))

    return create_picture


@pytest.fixture(scope="session")
def create_square_mask():
    def create_square_mask(shape, top, left, size):
        mask = np.zeros(shape[:2], bool)
        mask[top : top + size, left : left + size] = True
        return mask

    return create_square_mask


@pytest.fixture(scope="session")
def create_periodic_pixels():
    def create_periodic_pixels(size, period):
        """Return `size` x `size` RGB pixels that repeat a smooth random tile every `period` pixels."""
        tile = cv2.resize(np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8), (period, period))
        repeat_count = size // period + 1
        return np.tile(tile, (repeat_count, repeat_count, 1))[:size, :size]

    return create_periodic_pixels


@pytest.fixture(scope="session")
def erase_and_restore(restoration_pipeline, create_picture):
    def erase_and_restore(pixels, hole, predictor=restoration_pipeline):
        """Set `hole` to black in a copy of `pixels`, and return its `Restoration`."""
        return predictor(create_picture(pixels * ~hole[..., None]), None, encode_damage_mask("mask", hole))

    return erase_and_restore
