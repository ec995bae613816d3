import pytest

from models.pictures import read_picture
from models.registry import find_method


@pytest.fixture(scope="session")
def segmentation_pipeline():
    return find_method("segment").load()


@pytest.fixture(scope="session")
def cloth_picture(examples_directory):
    """A wax-dyed horse among plants, inside a geometric border."""
    return read_picture(examples_directory / "wax-dye.jpg")


@pytest.fixture(scope="session")
def cloth_segmentation(segmentation_pipeline, cloth_picture):
    return segmentation_pipeline(cloth_picture)
