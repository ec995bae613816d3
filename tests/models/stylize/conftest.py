import numpy as np
import pytest

from models.pictures import read_picture
from models.registry import find_method
from models.stylize.options import StylizeOptions


@pytest.fixture(scope="module")
def stylizer():
    return find_method("stylize").load()


@pytest.fixture(scope="module")
def stylize_to_array(stylizer):
    """Run the default method with keyword options, and return the result's pixels as integers."""

    def run_stylizer(picture, style=None, **options):
        return np.asarray(stylizer(picture, StylizeOptions(**options), style).image).astype(int)

    return run_stylizer


@pytest.fixture(scope="module")
def fish(examples_directory):
    """A red paper-cut of a fish among leaves, on white."""
    return read_picture(examples_directory / "window.png", 400)
