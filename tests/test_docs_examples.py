"""Every Python code block of the README and the docs, run as written."""

import io
import os
import re
import shutil
import subprocess
import zipfile
from contextlib import closing
from pathlib import Path
from xml.etree import ElementTree

import ezdxf
import numpy as np
import pytest
from gradio_client import Client
from PIL import Image

ROOT = Path(__file__).parents[1]
DOCUMENTED_URL = "http://127.0.0.1:7860"
REQUEST_TIMEOUT_SECONDS = 120
INPUT_SIZE = (192, 192)
# The file names that the examples read, each with the bundled example that it is resized from.
RESIZED_INPUTS = {
    "batik.jpg": "wax-dye.jpg",
    "scan.tif": "rosettes.jpg",
    "mask.png": "damage.png",
    "cut.png": "window.png",
}
# A block that starts with a comment naming a source file is an addition to that file.
SOURCE_PATH_PATTERN = re.compile(r"# (models/\S+\.py)")


def read_blocks():
    """Return the code of each Python block by `PAGE-INDEX`, counted from 1 on each page."""
    return {
        f"{page.stem}-{index}": code
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        for index, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.DOTALL), 1)
    }


def check_cut_response(variables):
    assert {entity.dxf.layer for entity in ezdxf.readfile(variables["file"]).modelspace()} == {"CUT"}
    assert set(variables["report"]) >= {"pieces", "holes", "thinnest_neck_mm", "cut_length_mm", "width_mm", "height_mm"}
    assert variables["report"]["pieces"] == 1
    assert variables["report"]["width_mm"] == pytest.approx(150, abs=0.5)


def check_cut_object(variables):
    assert ElementTree.fromstring(variables["svg"]).tag == "{http://www.w3.org/2000/svg}svg"
    assert variables["cut"].paper.geom_type == "Polygon"
    left, top, right, bottom = variables["cut"].paper.bounds
    assert right - left == pytest.approx(bottom - top, rel=0.01)


def check_restore_response(variables):
    with Image.open(variables["file"]) as result, Image.open("scan.tif") as scan, Image.open("mask.png") as mask_image:
        changed = (np.asarray(result) != np.asarray(scan)).any(axis=2)
        mask = np.asarray(mask_image)
    assert changed[mask].mean() > 0.9
    assert not changed[~mask].any()
    assert set(variables["report"]) >= {"width", "height", "filled_pixels", "matched_share"}
    assert variables["report"]["filled_pixels"] == mask.sum()


def check_restore_object(variables):
    restoration = variables["restoration"]
    with Image.open(io.BytesIO(variables["content"])) as result, Image.open("scan.tif") as scan:
        assert (result.format, variables["suffix"]) == ("PNG", ".png")
        np.testing.assert_array_equal(np.asarray(result), np.asarray(restoration.repaired.rgb))
        changed = (np.asarray(result) != np.asarray(scan)).any(axis=2)
    with Image.open("mask.png") as mask_image:
        np.testing.assert_array_equal(restoration.hole, np.asarray(mask_image))
    assert changed[restoration.hole].mean() > 0.9
    assert not changed[~restoration.hole].any()
    assert restoration.confidence.shape == (restoration.report.filled_pixels,)


def check_segment_response(variables):
    with zipfile.ZipFile(variables["file"]) as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".svg"}
    assert set(variables["report"]) >= {"width", "height", "areas"}


def check_segment_object(variables):
    segmentation = variables["segmentation"]
    assert segmentation.classes.shape == segmentation.confidence.shape == INPUT_SIZE
    assert list(segmentation.report.areas) == ["background", "animal", "plant", "geometric"]
    with Image.open(io.BytesIO(variables["mask_png"])) as mask_image:
        np.testing.assert_array_equal(np.asarray(mask_image), segmentation.classes)
    with zipfile.ZipFile(io.BytesIO(variables["motifs_zip"])) as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".svg"}


def check_stylize_response(variables):
    with Image.open(variables["file"]) as result:
        assert variables["size"] == {"width": result.width, "height": result.height}
        assert result.size == INPUT_SIZE


def check_stylize_object(variables):
    with Image.open("dyed.png") as result, Image.open("cut.png") as content:
        assert (result.mode, result.size) == ("RGB", INPUT_SIZE)
        changed = (np.asarray(result) != np.asarray(content.convert("RGB"))).any(axis=2)
    assert changed.mean() > 0.9


BLOCKS = read_blocks()
SCRIPTS = [name for name, code in BLOCKS.items() if not SOURCE_PATH_PATTERN.match(code)]
CHECKS = {
    "paper-cuts-1": check_cut_response,
    "paper-cuts-2": check_cut_object,
    "restoring-1": check_restore_response,
    "restoring-2": check_restore_object,
    "segmenting-1": check_segment_response,
    "segmenting-2": check_segment_object,
    "stylizing-1": check_stylize_response,
    "stylizing-2": check_stylize_object,
}


@pytest.fixture
def working_directory(tmp_path, examples_directory, monkeypatch):
    (examples_directory / "cat.jpg").copy_into(tmp_path)
    for name, example_name in RESIZED_INPUTS.items():
        with Image.open(examples_directory / example_name) as image:
            image.resize(INPUT_SIZE).save(tmp_path / name)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture
def redirected_client(studio_url, monkeypatch):
    """Connect clients of DOCUMENTED_URL to the test server, with a timeout that allows for a busy machine."""
    with closing(Client(studio_url, httpx_kwargs={"timeout": REQUEST_TIMEOUT_SECONDS})) as client:
        monkeypatch.setattr("gradio_client.Client", lambda url: {DOCUMENTED_URL: client}[url])
        yield


def test_every_script_has_check():
    assert set(SCRIPTS) == set(CHECKS)


@pytest.mark.parametrize("name", SCRIPTS)
@pytest.mark.usefixtures("working_directory")
def test_script_gives_documented_result(name, request):
    code = BLOCKS[name]
    variables = {}
    if "gradio_client" in code:
        request.getfixturevalue("redirected_client")
    exec(compile(code, name, "exec"), variables)
    CHECKS[name](variables)


def test_added_method_runs_from_command(working_directory, cli_path):
    checkout = working_directory / "checkout"
    shutil.copytree(ROOT / "models", checkout / "models", ignore=shutil.ignore_patterns("weights", "__pycache__"))
    for code in BLOCKS.values():
        if match := SOURCE_PATH_PATTERN.match(code):
            with (checkout / match[1]).open("a", encoding="utf-8") as source_file:
                source_file.write(code)
    subprocess.run(
        [cli_path, "stylize", "scan.tif", "-o", "negative.png", "--method", "negative"],
        env=os.environ | {"PYTHONPATH": str(checkout)},
        check=True,
    )
    with Image.open("negative.png") as result, Image.open("scan.tif") as scan:
        np.testing.assert_array_equal(np.asarray(result), 255 - np.asarray(scan))
