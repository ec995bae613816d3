import shutil
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from benchmarks.cases import BenchmarkCase, CaseInputs
from benchmarks.evaluation import output_sources, score_cache
from benchmarks.suites import load_suite
from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from models.pictures import read_picture


def write_file(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Substitute packages, a data directory, and a weights collection that replaces the segmenter."""
    for name in ("models/network.py", "training/recipes/cut.py", "benchmarks/cases.py", "data/a.png", "external.png"):
        write_file(tmp_path / name, "0")
    write_file(tmp_path / "data/set/manifest.csv", "file,split\n../../external.png,train\n")
    for name in ("config.json", "model.safetensors"):
        write_file(tmp_path / "weights/segment" / name, "0")
    monkeypatch.setenv("HERITAGE_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setattr(score_cache, "files", lambda package: tmp_path / package)
    monkeypatch.setattr(output_sources.loop, "run_training", lambda *_: None)
    return tmp_path


def compute_keys(root):
    """Return a trained row's directory and the score cache's digest, as a new process would."""
    score_cache.compute_source_digest.cache_clear()
    suite = load_suite("restore-ablation")
    return {
        "run": output_sources.train_row_model(suite.rows[0], suite, root / "data", root / "data/cache/runs", 0),
        "scores": score_cache.ScoreCache(root).environment_digest,
    }


@pytest.mark.parametrize(
    ("changed_path", "expected"),
    [
        ("training/recipes/cut.py", {"run"}),
        ("training/labels/motifs.csv", {"run"}),
        ("data/a.png", {"run"}),
        ("external.png", {"run"}),
        ("models/network.py", {"run", "scores"}),
        ("models/stylize/presets/ikat.safetensors", {"run", "scores"}),
        ("weights/segment/model.safetensors", {"run", "scores"}),
        ("weights/segment/config.json", {"run", "scores"}),
        ("benchmarks/evaluation/scorer.py", {"scores"}),
        ("benchmarks/results/cut.json", set()),
        ("models/__pycache__/network.pyc", set()),
        ("data/.DS_Store", set()),
        ("data/cache/scores/entry.npz", set()),
    ],
)
def test_changed_file_invalidates_exactly_its_dependents(root, changed_path, expected):
    before = compute_keys(root)
    write_file(root / changed_path, "1")
    assert {name for name, _ in compute_keys(root).items() - before.items()} == expected


def test_library_version_invalidates_runs_and_scores(root, monkeypatch):
    assert {"torch", "pillow", "scikit-image"} <= dict(score_cache.get_library_versions()).keys()
    before = compute_keys(root)
    monkeypatch.setattr(score_cache, "get_library_versions", lambda: [("torch", "0")])
    assert not compute_keys(root).items() & before.items()


def test_method_source_key_covers_checkpoint_config(tmp_path):
    checkpoint = shutil.copytree(BUNDLED_WEIGHTS_DIRECTORY / "pix2pix", tmp_path / "checkpoint")
    before = output_sources.MethodSource("cut", "pix2pix", str(checkpoint), 0).get_cache_key(None)
    write_file(checkpoint / "config.json", "{}")
    assert output_sources.MethodSource("cut", "pix2pix", str(checkpoint), 0).get_cache_key(None) != before


@pytest.mark.parametrize(("run_seed", "expected"), [(0, 1), (1, 2)])
def test_method_source_adds_run_seed_to_seed_option(run_seed, expected):
    assert output_sources.MethodSource("cut", "diffusion:seed=1", None, run_seed).config.options.seed == expected


def test_input_digest_covers_16_bit_values_hidden_by_8_bit_view(tmp_path):
    pictures = []
    for pixels in (np.eye(8), np.eye(8)[::-1], np.eye(8)):
        Image.fromarray(pixels.astype(np.uint16)).save(tmp_path / "mask.png")
        pictures.append(replace(read_picture(tmp_path / "mask.png"), view=Image.new("RGB", (8, 8))))
    first, mirrored, repeated = (CaseInputs(picture).compute_digest() for picture in pictures)
    assert first != mirrored
    assert first == repeated


def test_directory_source_key_covers_class_table(tmp_path):
    Image.new("L", (8, 8)).save(tmp_path / "a.png")
    case = BenchmarkCase("a", None)
    source = output_sources.DirectorySource("segment", tmp_path, [case])
    before = source.get_cache_key(case)
    write_file(tmp_path / "classes.csv", "value,class\n0,background\n")
    assert source.get_cache_key(case) != before
