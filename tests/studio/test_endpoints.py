"""The named HTTP endpoints, called through gradio_client."""

import zipfile
from pathlib import Path

import numpy as np
import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from models.cut.formats import FORMATS


@pytest.fixture
def client(studio_url):
    client = Client(studio_url, verbose=False)
    yield client
    client.close()


@pytest.fixture
def pattern_file(examples_directory):
    return handle_file(examples_directory / "wax-dye.jpg")


@pytest.fixture
def mask_file(tmp_path):
    """A 40 x 40 px hole in a mask of the size of `pattern_file`."""
    mask = Image.new("L", (800, 800))
    mask.paste(255, (300, 20, 340, 60))
    mask.save(tmp_path / "mask.png")
    return handle_file(tmp_path / "mask.png")


def list_archive_names(path):
    with zipfile.ZipFile(path) as archive:
        return archive.namelist()


def test_api_lists_only_documented_endpoints(client):
    endpoints = client.view_api(return_format="dict")["named_endpoints"]
    assert list(endpoints) == ["/cut", "/segment", "/restore", "/stylize", "/pipeline"]


def test_cut_endpoint_matches_python_api(client, examples_directory, horse_cut):
    path, report = client.predict(handle_file(examples_directory / "horse.png"), api_name="/cut")
    assert Path(path).read_bytes() == FORMATS["svg"].write(horse_cut)
    assert report["pieces"] == 1
    assert report["cut_length_mm"] == horse_cut.report.cut_length_mm


def test_cut_endpoint_applies_format_and_options(client, examples_directory):
    horse_file = handle_file(examples_directory / "horse.png")
    path, report = client.predict(horse_file, format="pdf", width_mm=90, api_name="/cut")
    assert Path(path).name == "horse-papercut.pdf"
    assert report["width_mm"] == 90


def test_cut_endpoint_takes_points_as_strings_or_lists(client, examples_directory):
    horse_file = handle_file(examples_directory / "horse.png")
    _, report = client.predict(horse_file, points=[[200, 140]], api_name="/cut")
    assert report["pieces"] == 1
    with pytest.raises(AppError, match="removes the whole subject"):
        client.predict(horse_file, points=["200,140", "drop:200,140"], api_name="/cut")
    with pytest.raises(AppError, match="the point 9000,5 is outside the picture"):
        client.predict(horse_file, points="9000,5", api_name="/cut")


def test_cut_endpoint_names_undecodable_file(client, tmp_path):
    (tmp_path / "notes.png").write_text("hello")
    with pytest.raises(AppError, match=r"notes\.png: not a picture"):
        client.predict(handle_file(tmp_path / "notes.png"), api_name="/cut")


def test_segment_endpoint_returns_mask_or_motifs(client, pattern_file):
    mask_path, report = client.predict(pattern_file, api_name="/segment")
    with Image.open(mask_path) as mask:
        assert (np.asarray(mask) == 1).mean() == pytest.approx(report["areas"]["animal"], abs=1e-4)
    archive_path, _ = client.predict(pattern_file, format="svg", api_name="/segment")
    assert "animal-1.svg" in list_archive_names(archive_path)


def test_restore_endpoint_fills_masked_pixels(client, pattern_file, mask_file):
    path, report = client.predict(pattern_file, mask_file, api_name="/restore")
    assert Path(path).name == "wax-dye-restored.png"
    assert report["filled_pixels"] == 1600


def test_restore_endpoint_requires_mask(client, pattern_file):
    with pytest.raises(AppError, match="needs a mask"):
        client.predict(pattern_file, api_name="/restore")


def test_stylize_endpoint_keeps_input_size(client, pattern_file):
    path, report = client.predict(pattern_file, preset="ikat", api_name="/stylize")
    with Image.open(path) as image:
        assert image.size == (800, 800)
    assert (report["width"], report["height"]) == (800, 800)


def test_pipeline_endpoint_returns_three_stages(client, pattern_file, mask_file):
    archive_path, _ = client.predict(pattern_file, mask_file, api_name="/pipeline")
    assert list_archive_names(archive_path) == ["segmented.png", "restored.png", "stylized.png"]
