"""The README's `heritage` commands, run in order from a wheel that is installed in a new environment."""

import csv
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import httpx
import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).parents[1]
UV = (sys.executable, "-m", "uv")
COMMAND_TIMEOUT_SECONDS = 900
# A repair's mean absolute error inside the mask, as a fraction of the torn input's.
MAXIMUM_REPAIR_ERROR_RATIO = 0.5
# The start of a printed warning, "FILE:LINE: CATEGORY: ". A category's name need not end in "Warning".
WARNING_PATTERN = re.compile(r":\d+: \w+: ")


def read_commands():
    """Return the argument list of each command in the README's code block that begins with `heritage`."""
    blocks = (ROOT / "README.md").read_text(encoding="utf-8").split("```")[1::2]
    (block,) = (block for block in blocks if block.startswith("sh\nheritage "))
    return [shlex.split(command, comments=True) for line in block.splitlines()[1:] for command in line.split("&&")]


def get_option(arguments, name):
    return arguments[arguments.index(name) + 1]


def read_pixels(path):
    with Image.open(path) as image:
        return np.asarray(image.convert("RGB"), dtype=float)


def check_image(path):
    if path.suffix == ".svg":
        assert ElementTree.parse(path).find(".//{*}path[@d]") is not None, f"{path} has no path element"
    else:
        assert np.ptp(read_pixels(path), axis=(0, 1)).any(), f"{path} has a single color"


def check_cut(arguments, output_path):
    input_path = Path(arguments[2])
    if input_path.is_dir():
        image_paths = sorted(output_path.glob("*.png"))
        assert [path.stem for path in image_paths] == sorted(path.stem for path in input_path.iterdir())
        for image_path in image_paths:
            check_image(image_path)
    else:
        check_image(output_path)
        width = ElementTree.parse(output_path).getroot().get("width")
        assert float(width.removesuffix("mm")) == float(get_option(arguments, "--width-mm"))


def check_segment(arguments, output_path):
    check_image(output_path)
    assert read_pixels(output_path).shape == read_pixels(arguments[2]).shape
    motif_paths = list(Path(f"{output_path.stem}-motifs").glob("*.svg"))
    assert motif_paths
    for motif_path in motif_paths:
        check_image(motif_path)


def check_restore(arguments, output_path):
    mask = read_pixels(get_option(arguments, "--mask")).any(axis=2)
    original = read_pixels("kawung.jpg")
    damaged = read_pixels(arguments[2])
    restored = read_pixels(output_path)
    assert np.array_equal(restored[~mask], damaged[~mask])
    error_ratio = np.abs(restored - original)[mask].mean() / np.abs(damaged - original)[mask].mean()
    assert error_ratio < MAXIMUM_REPAIR_ERROR_RATIO
    check_image(Path(f"{output_path.stem}-map.png"))


def check_rendering(arguments, output_path):
    check_image(output_path)
    assert not np.array_equal(read_pixels(output_path), read_pixels(arguments[2]))


def check_compare(arguments, output_path):
    check_image(output_path / "figure.png")
    assert (output_path / "figure.pdf").read_bytes().startswith(b"%PDF")
    with (output_path / "scores.csv").open(encoding="utf-8-sig", newline="") as scores_file:
        rows = list(csv.DictReader(scores_file))
    assert {row["method"] for row in rows} == {path.name for path in (output_path / "methods").iterdir()}
    assert all(any(row[column] for row in rows) for column in rows[0]), "scores.csv has an empty column"


OUTPUT_CHECKS = {
    "cut": check_cut,
    "segment": check_segment,
    "restore": check_restore,
    "stylize": check_rendering,
    "pipeline": check_rendering,
    "product": check_rendering,
    "compare": check_compare,
}


def check_server(arguments):
    """Start the server on a free port, and fetch the first link that it prints."""
    with subprocess.Popen(
        [*arguments, "--port=0"], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            first_line = server.stdout.readline()
            assert first_line, server.stderr.read()
            url = first_line.split()[-1]
            response = httpx.get(url, follow_redirects=True, timeout=COMMAND_TIMEOUT_SECONDS, trust_env=False)
        finally:
            server.terminate()
        assert not WARNING_PATTERN.search(server.stderr.read())
    assert response.status_code == 200
    assert response.headers["content-type"].startswith("text/html")


@pytest.fixture
def wheel_scripts_directory(tmp_path):
    """The scripts directory of a new environment that holds the wheel and its dependencies, without the dev extra.

    HERITAGE_TEST_WHEEL_PYTHON names the environment's interpreter, such as 3.15. The default is the running one.
    """
    environment = tmp_path / "environment"
    scripts_directory = environment / Path(sys.executable).parent.name
    interpreter = os.environ.get("HERITAGE_TEST_WHEEL_PYTHON", sys.executable)
    subprocess.run([*UV, "build", "--quiet", f"--python={sys.executable}", f"--out-dir={tmp_path}", ROOT], check=True)
    (wheel_path,) = tmp_path.glob("*.whl")
    subprocess.run([*UV, "venv", "--quiet", f"--python={interpreter}", environment], cwd=tmp_path, check=True)
    options = ["--quiet", f"--python={environment}", "--only-binary=:all:", "--constraints=constraints.txt"]
    subprocess.run([*UV, "pip", "install", *options, wheel_path], cwd=ROOT, check=True)
    yield scripts_directory
    shutil.rmtree(environment)


@pytest.fixture
def working_directory(examples_directory, tmp_path, monkeypatch):
    """A copy of the example images, beside a user's own `models` package that the command must not import."""
    directory = shutil.copytree(examples_directory, tmp_path / "examples", ignore=shutil.ignore_patterns("__*"))
    (directory / "models").mkdir()
    (directory / "models/__init__.py").write_text("raise ImportError('imported models from the working directory')\n")
    monkeypatch.chdir(directory)
    monkeypatch.setenv("HERITAGE_DATA", str(tmp_path / "data"))
    return directory


def test_readme_commands_with_output_have_checks():
    assert {arguments[1] for arguments in read_commands() if "-o" in arguments} == set(OUTPUT_CHECKS)


@pytest.mark.wheel
def test_readme_commands_run_from_installed_wheel(
    wheel_scripts_directory, working_directory, monkeypatch, pytestconfig, subtests
):
    # Warnings are printed instead of raised, so that no exception handler can hide one.
    ignore_filters = [entry for entry in pytestconfig.getini("filterwarnings") if entry.startswith("ignore:")]
    monkeypatch.setenv("PYTHONWARNINGS", ",".join(["default", *ignore_filters]))
    monkeypatch.delenv("PYTHONPATH", raising=False)
    for program, *options in read_commands():
        with subtests.test(shlex.join([program, *options])):
            executable = wheel_scripts_directory / program if program == "heritage" else program
            arguments = [executable, *options]
            if "serve" in options:
                check_server(arguments)
                continue
            result = subprocess.run(arguments, capture_output=True, text=True, timeout=COMMAND_TIMEOUT_SECONDS)
            assert result.returncode == 0, result.stderr
            assert not WARNING_PATTERN.search(result.stderr), result.stderr
            if "-o" in options:
                OUTPUT_CHECKS[options[0]](arguments, Path(get_option(options, "-o")))
