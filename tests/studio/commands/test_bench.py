import json
import shutil
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageFilter

from benchmarks.evaluation.evaluators import CutEvaluator


@pytest.fixture
def case_directory(tmp_path, examples_directory):
    """Three cases, with the precomputed outputs of two methods."""
    root = tmp_path / "in"
    for directory, blur_radius in {"content": 0, "style": 1, "methods/same": 0, "methods/=blurred": 4}.items():
        (root / directory).mkdir(parents=True)
        for name in ("cat", "coffee", "dahlia"):
            with Image.open(examples_directory / f"{name}.jpg") as image:
                blurred = image.resize((96, 64)).filter(ImageFilter.GaussianBlur(blur_radius))
            blurred.save(root / directory / f"{name}.png")
    return root


def read_record(directory, suite_name="folders"):
    return json.loads((directory / f"{suite_name}.json").read_text())


def read_measurements(directory, suite_name="folders"):
    return read_record(directory, suite_name)["groups"][0]["figures"]


def test_bench_rescores_only_changed_outputs(case_directory, tmp_path, run_cli, monkeypatch):
    arguments = ("bench", "folders", case_directory, "--cache", tmp_path / "cache", "--method", "red-tint", "-o")
    assert "3 cases against 3 real pictures" in run_cli(*arguments, tmp_path / "first").stdout
    measurements = read_measurements(tmp_path / "first")
    assert measurements["ssim"]["same"]["value"] > 0.99
    assert measurements["lpips"]["=blurred"]["value"] > 0.2
    assert list(measurements["fps"]) == ["red-tint"]
    assert "'=blurred" in (tmp_path / "first/folders.csv").read_text()

    evaluate_output = Mock(side_effect=lambda *_: {})
    monkeypatch.setattr(CutEvaluator, "evaluate_output", evaluate_output)
    run_cli(*arguments, tmp_path / "second")
    assert evaluate_output.call_count == 0
    assert read_measurements(tmp_path / "second") == measurements

    shutil.copy(case_directory / "style/cat.png", case_directory / "methods/same/cat.png")
    run_cli(*arguments, tmp_path / "third")
    assert evaluate_output.call_count == 1


def test_bench_omits_fid_for_one_case_with_note(case_directory, tmp_path, run_cli):
    result = run_cli("bench", "folders", case_directory, "--cache", tmp_path, "--limit", 1, "-o", tmp_path / "out")
    assert "need at least two outputs" in result.stdout
    assert "fid" not in read_measurements(tmp_path / "out")


def test_bench_names_missing_output(case_directory, tmp_path, run_cli):
    (case_directory / "methods/same/coffee.png").unlink()
    result = run_cli("bench", "folders", case_directory, "--cache", tmp_path, "-o", tmp_path / "out", status=1)
    assert "the folder same has no picture named coffee" in result.stderr


def test_bench_on_two_processes_matches_one_process(case_directory, tmp_path, run_cli, run_distributed):
    run_cli("bench", "folders", case_directory, "--cache", tmp_path / "one", "-o", tmp_path / "one")
    run_distributed("bench", "folders", case_directory, "--cache", tmp_path / "two", "-o", tmp_path / "two")
    expected = pd.read_csv(tmp_path / "one/folders.csv")["value"].tolist()
    actual = pd.read_csv(tmp_path / "two/folders.csv")["value"].tolist()
    assert actual == pytest.approx(expected, rel=0.01, abs=1e-3)


@pytest.mark.heavy
def test_bench_trains_ablation_for_each_seed_and_saves_images(dataset_directory, tmp_path, run_cli):
    options = ("--row", "Whole", "--row", "Without row strips", "--steps", 1, "--seeds", 2, "--split", "val")
    paths = ("--cache", tmp_path, "-o", tmp_path, "--keep", tmp_path / "images")
    run_cli("bench", "cut-ablation", dataset_directory, *paths, *options)
    record = read_record(tmp_path, "cut-ablation")
    assert len(list((tmp_path / "runs").iterdir())) == 4
    assert record["unit"] == "seeds"
    assert record["groups"][0]["figures"]["ssim"]["Whole"]["seed_deviation"] > 0
    assert str(dataset_directory) not in json.dumps(record)
    assert "--seeds 2 --steps 1" in record["command"]
    assert {path.name for path in (tmp_path / "images").iterdir()} == {"content", "style", "truth", "methods"}


def test_precomputed_restoration_requires_mask(case_directory, tmp_path, run_cli):
    bench_arguments = ("bench", "folders", case_directory, "--cache", tmp_path)
    compare_arguments = ("compare", case_directory / "content", "--add", case_directory / "methods/same")
    for arguments in (bench_arguments, compare_arguments):
        assert "only with the mask" in run_cli(*arguments, "--task", "restore", "-o", tmp_path / "out", status=1).stderr


@pytest.mark.parametrize(
    ("suite_name", "row_label", "metric", "min_value"),
    [
        ("restore", "Telea", "ssim", 0.7),
        ("stylize", "Palette alone", "boundary_f1", 0.6),
        ("stylize-maps", "Heritage", "miou", 0.3),
    ],
)
def test_bench_runs_suite_on_plain_image_directory(
    dataset_directory, tmp_path, run_cli, suite_name, row_label, metric, min_value
):
    options = ("--split", "val", "--row", row_label, "--cache", tmp_path, "-o", tmp_path)
    run_cli("bench", suite_name, dataset_directory / "batik", *options)
    assert min_value < read_measurements(tmp_path, suite_name)[metric][row_label]["value"] < 1
    assert "--row" in read_record(tmp_path, suite_name)["command"]


@pytest.mark.parametrize("edited_path", ["out/folders.md", "images/methods/same/cat.png"])
def test_bench_replaces_edited_output_only_with_overwrite(case_directory, tmp_path, run_cli, monkeypatch, edited_path):
    monkeypatch.setattr(CutEvaluator, "evaluate_output", lambda *_: {"ssim": 0.5})
    monkeypatch.setattr(
        "benchmarks.metrics.distributions.extract_features", lambda image: np.ravel(image.resize((2, 2))) / 255
    )
    paths = ("--cache", tmp_path, "-o", tmp_path / "out", "--keep", tmp_path / "images")
    arguments = ("bench", "folders", case_directory, *paths)
    run_cli(*arguments)
    original = (tmp_path / edited_path).read_bytes()
    (tmp_path / edited_path).write_bytes(original + b"edit")
    assert "was edited" in run_cli(*arguments, status=1).stderr
    assert (tmp_path / edited_path).read_bytes() == original + b"edit"
    run_cli(*arguments, "--overwrite")
    assert (tmp_path / edited_path).read_bytes() == original
