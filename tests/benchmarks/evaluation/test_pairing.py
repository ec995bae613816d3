import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from benchmarks.evaluation.evaluators import EVALUATORS
from benchmarks.evaluation.intervals import estimate_metric
from benchmarks.evaluation.pairing import match_real_files
from benchmarks.metrics import distributions

SEEDS = st.integers(0, 2**32 - 1)


def estimate_distance(metric, outputs, real, real_indices=None):
    return estimate_metric(metric, [{"features": row} for row in outputs], real, real_indices)


def match_real_directory(root, task):
    return match_real_files(root, EVALUATORS[task].reference_directories, sorted((root / "real").iterdir()))


def write_noise_images(directory, seeds_by_name, size=32):
    directory.mkdir(parents=True)
    for name, seed in seeds_by_name.items():
        pixels = np.random.default_rng(seed).integers(256, size=(8, 8, 3), dtype=np.uint8)
        Image.fromarray(pixels).resize((size, size)).save(directory / f"{name}.png")


@pytest.mark.parametrize("metric", ["fid", "kid"])
@given(seed=SEEDS, count=st.integers(3, 45), is_declared_paired=st.booleans())
def test_set_against_itself_is_zero_in_any_order(metric, seed, count, is_declared_paired):
    rng = np.random.default_rng(seed)
    real = rng.random((count, 32), np.float32)
    real[-1] = real[0]
    actual = estimate_distance(metric, rng.permutation(real), real, np.arange(count) if is_declared_paired else None)
    assert actual.value == 0
    assert actual.compute_half_width() == 0
    assert actual.is_paired


@given(SEEDS)
def test_paired_kid_equals_u_statistic_over_pairs_of_cases(seed):
    outputs, real = np.random.default_rng(seed).normal(size=(2, 5, 6))

    def compute_kernel(first, second):
        return (first @ second / 6 + 1) ** 3

    expected = np.mean(
        [
            compute_kernel(outputs[i], outputs[j])
            + compute_kernel(real[i], real[j])
            - 2 * compute_kernel(outputs[i], real[j])
            for i in range(5)
            for j in range(5)
            if i != j
        ]
    )
    assert estimate_distance("kid", outputs, real, np.arange(5)).value == pytest.approx(expected)


@pytest.mark.parametrize("metric", ["fid", "kid"])
def test_unpaired_jackknife_holds_real_set_fixed(metric):
    outputs, real = np.random.default_rng(0).normal(size=(2, 8, 6))
    compute_distance = {"fid": distributions.compute_fid, "kid": distributions.compute_kid}[metric]
    replicates = np.array([compute_distance(np.delete(outputs, index, 0), real) for index in range(8)])
    actual = estimate_distance(metric, outputs, real)
    assert actual.observations == pytest.approx(compute_distance(outputs, real) + 7 * (replicates.mean() - replicates))
    assert not actual.is_paired


@pytest.mark.parametrize("metric", ["fid", "kid"])
def test_paired_interval_has_95_percent_coverage(metric):
    """The target is the population KID, and the expected FID at this sample count."""
    rng = np.random.default_rng(0)

    def sample_pairs(count):
        real = rng.normal(size=(count, 8))
        return 0.9 * real + rng.normal(0.4, 0.2, real.shape), real

    estimates = [estimate_distance(metric, *sample_pairs(30), np.arange(30)) for _ in range(200)]
    if metric == "kid":
        expected = np.mean([distributions.compute_kid(*sample_pairs(300), np.arange(300)) for _ in range(60)])
    else:
        expected = np.mean([distributions.compute_fid(*sample_pairs(30)) for _ in range(1000)])
    coverage = np.mean([abs(actual.value - expected) < actual.compute_half_width() for actual in estimates])
    assert 0.9 <= coverage <= 0.99


def test_two_real_images_with_duplicate_give_value_without_interval():
    outputs = np.random.default_rng(0).normal(size=(4, 6))
    actual = estimate_distance("kid", outputs, outputs[:2])
    assert np.isfinite(actual.value)
    assert actual.compute_half_width() is None


def test_real_files_match_by_content_then_by_stem(tmp_path):
    write_noise_images(tmp_path / "content", {"a": 0, "b": 1, "c": 2})
    write_noise_images(tmp_path / "truth", {"a": 3, "b": 4, "c": 5})
    write_noise_images(tmp_path / "real", {"a": 6, "b": 7, "renamed": 3})
    assert match_real_directory(tmp_path, "restore") == {"a": 2, "b": 1}


def test_style_shared_by_all_cases_is_not_paired(tmp_path):
    write_noise_images(tmp_path / "content", {"a": 0, "b": 1})
    write_noise_images(tmp_path / "style", {"shared": 2})
    write_noise_images(tmp_path / "real", {"shared": 2, "other": 3})
    assert match_real_directory(tmp_path, "cut") == {}


@pytest.mark.parametrize(
    ("task", "real_directory", "output_seeds", "size", "expected_estimator", "is_zero"),
    [
        ("restore", "truth", (3, 4, 5), 32, "paired", True),
        ("restore", "truth", (6, 7, 8), 32, "paired", False),
        ("restore", "real", (5, 3, 4), 1100, "paired", True),
        ("restore", "real", (6, 7, 8), 32, "unpaired", False),
        ("cut", "style", (6, 7, 8), 32, "paired", False),
    ],
)
def test_directory_suite_selects_estimator(
    run_cli, tmp_path, monkeypatch, task, real_directory, output_seeds, size, expected_estimator, is_zero
):
    monkeypatch.setattr(type(EVALUATORS[task]), "evaluate_output", lambda *_: {})
    monkeypatch.setattr(
        "benchmarks.metrics.distributions.extract_features", lambda image: np.ravel(image.resize((4, 4))) / image.width
    )
    root = tmp_path / "data"
    write_noise_images(root / "content", {"a": 0, "b": 1, "c": 2})
    real_names = "xyz" if real_directory == "real" else "abc"
    write_noise_images(root / real_directory, dict(zip(real_names, (3, 4, 5), strict=True)), size)
    write_noise_images(root / "methods/other", dict(zip("abc", output_seeds, strict=True)), size)
    (root / "mask").mkdir()
    Image.fromarray(np.eye(32, dtype=bool)).save(root / "mask/all.png")
    result = run_cli("bench", "folders", root, "--task", task, "--cache", tmp_path / "cache", "-o", tmp_path)
    record = json.loads((tmp_path / "folders.json").read_text())
    assert record["distribution_estimator"] == expected_estimator
    assert f"FID and KID are {expected_estimator}" in result.stdout
    for metric in ("fid", "kid"):
        assert (record["groups"][0]["figures"][metric]["other"] == {"value": 0, "half_width": 0}) == is_zero
