import csv

import numpy as np
import pytest
from PIL import Image, ImageOps


@pytest.fixture(scope="session")
def write_segmentation_dataset(horse):
    """Write 96 x 80 images and their masks, which hold `mask_values` for the background and the motif."""

    def write_dataset(root, mask_values=(0, 255), subdirectory="", image_count=20):
        image_directory = root / "images" / subdirectory
        mask_directory = root / "masks" / subdirectory
        image_directory.mkdir(parents=True)
        mask_directory.mkdir(parents=True)
        for index in range(image_count):
            image = horse.rgb.rotate(9 * index, fillcolor="white").resize((96, 80))
            ImageOps.colorize(image.convert("L"), "white", "navy").save(image_directory / f"{index}.jpg")
            mask = np.take(mask_values, np.asarray(image)[..., 0] < 128).astype(np.uint8)
            Image.fromarray(mask).save(mask_directory / f"{index}_mask.png")
        return root

    return write_dataset


@pytest.fixture(scope="session")
def read_logged_loss_names():
    def read_names(directory):
        return {row["loss"] for row in csv.DictReader((directory / "losses.csv").read_text().splitlines())}

    return read_names
