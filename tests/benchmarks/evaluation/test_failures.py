import json

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks.evaluation.failures import Failure
from models.errors import UserError


def raise_error(*_):
    raise RuntimeError("cannot read\n/srv/weights")


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    """Three cases and one method's outputs, with LPIPS and Inception replaced by cheap functions."""
    monkeypatch.setattr("benchmarks.metrics.similarity.compute_lpips", lambda *_: 0.25)
    monkeypatch.setattr(
        "benchmarks.metrics.distributions.extract_features", lambda image: np.ravel(image.resize((2, 2))) / 255
    )
    rng = np.random.default_rng(0)
    for name in ("content", "style", "methods/other"):
        (directory := tmp_path / "data" / name).mkdir(parents=True)
        for case in "abc":
            Image.fromarray(rng.integers(256, size=(8, 16, 3), dtype=np.uint8)).save(directory / f"{case}.png")
    return tmp_path / "data"


@pytest.mark.parametrize(
    ("target", "failed_metrics"),
    [
        ("benchmarks.metrics.similarity.compute_lpips", {"lpips"}),
        ("benchmarks.metrics.papercut.compute_shape_metrics", {"loose_pieces", "thin_paper", "symmetry_error"}),
        ("benchmarks.metrics.distributions.extract_features", {"fid", "kid"}),
        ("benchmarks.metrics.distributions.compute_fid", {"fid"}),
    ],
)
def test_bench_omits_only_failed_metric_and_does_not_cache_it(
    run_cli, data_directory, tmp_path, monkeypatch, target, failed_metrics
):
    def run_bench(status):
        result = run_cli("bench", "folders", data_directory, "--cache", tmp_path, "-o", tmp_path, status=status)
        return result, json.loads((tmp_path / "folders.json").read_text())

    with monkeypatch.context() as patch:
        patch.setattr(target, raise_error)
        result, failed_record = run_bench(status=1)
    assert "failed: RuntimeError: cannot read /srv/weights" in result.stderr
    assert "need at least two" not in result.stdout
    assert failed_record["failures"].keys() == failed_metrics

    _, record = run_bench(status=0)
    measurements = record["groups"][0]["figures"]
    assert failed_metrics < measurements.keys()
    assert failed_record["groups"][0]["figures"] == {
        name: measurements[name] for name in measurements.keys() - failed_metrics
    }


def test_bench_omits_metric_that_fails_on_one_case(run_cli, data_directory, tmp_path, monkeypatch):
    remaining_scores = [0.1, 0.2]
    monkeypatch.setattr("benchmarks.metrics.similarity.compute_lpips", lambda *_: remaining_scores.pop())
    run_cli("bench", "folders", data_directory, "--cache", tmp_path, "-o", tmp_path, status=1)
    assert "lpips" not in json.loads((tmp_path / "folders.json").read_text())["groups"][0]["figures"]


def test_compare_keeps_image_and_other_scores_after_metric_fails(run_cli, data_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.metrics.similarity.compute_lpips", raise_error)
    result = run_cli("compare", data_directory / "content/a.png", "-o", tmp_path / "out", "--method", "photo", status=1)
    assert result.stderr == "a, Unchanged photo: LPIPS failed: RuntimeError: cannot read /srv/weights\n"
    scores = pd.read_csv(tmp_path / "out/scores.csv")
    assert "lpips" not in scores
    assert scores["ssim"].item() > 0.9
    assert (tmp_path / "out/methods/Unchanged photo/a.png").is_file()


def test_compare_continues_after_method_crashes(run_cli, data_directory, tmp_path, monkeypatch):
    monkeypatch.setattr("benchmarks.evaluation.comparison.time_prediction", raise_error)
    arguments = ("--method", "photo", "--add", data_directory / "methods/other")
    result = run_cli("compare", data_directory / "content/a.png", "-o", tmp_path / "out", *arguments, status=1)
    assert "Unchanged photo: RuntimeError: cannot read" in result.stderr
    assert pd.read_csv(tmp_path / "out/scores.csv")["method"].tolist() == ["other"]


def test_failure_summary_has_text_of_user_errors_only():
    assert Failure.from_error(UserError("the picture is blank")).summary == "the picture is blank"
    assert Failure.from_error(OSError("/srv/weights")).summary == "Unexpected error (OSError)"
