"""The `heritage` entry point: start-up imports, logging, offline use and packaging."""

import logging
import os
import socket
import subprocess
import sys
import zipfile

import pytest
from hatchling.builders.wheel import WheelBuilder

from studio.cli import log_to_console


def test_cli_import_loads_no_heavy_library():
    code = "import sys, studio.cli; print({'torch', 'gradio', 'numpy', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_log_to_console_prints_project_records_as_plain_lines(capsys):
    logger = logging.getLogger("training.loop")
    with log_to_console():
        logger.debug("details")
        logger.info("step %d", 3)
        logger.warning("loss is %s", "nan")
        logging.getLogger("other_library").info("details")
    logger.info("after the command")
    assert capsys.readouterr() == ("step 3\n", "loss is nan\n")


@pytest.mark.usefixtures("cut_pipeline")  # Loading it fills the Hub cache.
def test_cli_needs_network_only_for_first_run(cli_path, examples_directory, tmp_path):
    arguments = [cli_path, "cut", examples_directory / "horse.png", "-o", tmp_path]
    with socket.socket() as non_listening_socket:
        non_listening_socket.bind(("127.0.0.1", 0))
        environment = os.environ | {"HF_ENDPOINT": f"http://127.0.0.1:{non_listening_socket.getsockname()[1]}"}
        empty_cache_environment = environment | {"HF_HUB_CACHE": str(tmp_path / "empty")}
        first_run = subprocess.run(arguments, env=empty_cache_environment, capture_output=True, text=True)
        cached_run = subprocess.run(arguments, env=environment, capture_output=True, text=True)
    assert first_run.returncode == 1
    assert len(first_run.stderr.splitlines()) == 1
    assert "dinov2-small" in first_run.stderr
    assert "network connection" in first_run.stderr
    assert cached_run.returncode == 0
    assert cached_run.stderr == ""


def test_wheel_contains_files_for_studio_and_cut(examples_directory, tmp_path):
    builder = WheelBuilder(str(examples_directory.parents[1]))
    (wheel_path,) = builder.build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel_path) as wheel:
        wheel.extractall(tmp_path / "site")
    code = (
        "import models, studio.cli, studio.server; print(models.__file__); studio.server.build_app(); studio.cli.main()"
    )
    arguments = [sys.executable, "-c", code, "cut", "studio/examples/cat.jpg", "-o", "cat.pdf"]
    assert subprocess.check_output(arguments, cwd=tmp_path / "site", text=True).startswith(str(tmp_path))
    assert (tmp_path / "site/cat.pdf").read_bytes().startswith(b"%PDF")
