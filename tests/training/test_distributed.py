"""The launch commands of docs/training.md, with both machines on loopback."""

import json
import shlex
import sys

import pytest
from PIL import Image

from models.errors import UserError
from training.distributed import join_processes


@pytest.fixture
def launchers(read_launcher):
    launcher = read_launcher(machine_count=2)
    return launcher, launcher.replace("--machine_rank 0", "--machine_rank 1")


def test_two_machines_resume_together_and_end_with_equal_weights(
    dataset_directory, tmp_path, run_cli, launchers, run_launchers
):
    arguments = ["train", "pix2pix", dataset_directory, "-o", tmp_path, "--steps"]
    run_cli(*arguments, 1)
    results = run_launchers(*((launcher, [*arguments, 3]) for launcher in launchers))
    for rank, result in enumerate(results):
        assert result.returncode == 0, result.stdout
        assert f"process {rank} of 2: weights differ by at most 0\n" in result.stdout
    assert ["Checkpoint:" in result.stdout for result in results] == [True, False]
    assert "on 2 cpu process(es)" in (tmp_path / "pix2pix/README.md").read_text()
    assert [path.name for path in (tmp_path / "state").iterdir()] == ["3"]


def test_machines_with_different_seeds_both_stop(dataset_directory, tmp_path, launchers, run_launchers):
    arguments = ["train", "pix2pix", dataset_directory, "-o", tmp_path / "run", "--steps", 1, "--seed"]
    for result in run_launchers(*((launcher, [*arguments, seed]) for seed, launcher in enumerate(launchers))):
        assert result.returncode != 0
        assert "the processes differ in their flags or data" in result.stdout
    assert not (tmp_path / "run").exists()


def test_launch_without_multi_gpu_is_refused(dataset_directory, tmp_path, launchers, run_launchers):
    arguments = ["train", "pix2pix", dataset_directory, "-o", tmp_path / "run", "--steps", 1]
    (result,) = run_launchers((launchers[1].replace("--multi_gpu", ""), arguments))
    assert result.returncode != 0
    assert "did not join them: add --multi_gpu" in result.stdout
    assert not (tmp_path / "run").exists()


def test_join_processes_rejects_process_outside_requested_group(monkeypatch):
    join_processes()
    monkeypatch.setenv("WORLD_SIZE", "2")
    with pytest.raises(UserError, match="WORLD_SIZE=2, but the processes can't be joined"):
        join_processes()


def test_join_processes_ignores_master_address_alone(monkeypatch):
    monkeypatch.setenv("MASTER_ADDR", "127.0.0.1")
    assert join_processes().num_processes == 1


def test_each_process_detects_unequal_weights_and_held_lock(tmp_path, read_launcher, run_launchers):
    script = f"""
import pathlib, pytest, torch
from models.errors import UserError
from training.distributed import join_processes, lock_output_directory, verify_equal_weights

rank = join_processes().process_index
network = torch.nn.Linear(1, 1, bias=False)
torch.nn.init.constant_(network.weight, rank / 2)
with pytest.raises(UserError, match="weights differ by 0.5"):
    verify_equal_weights([network])
directory = pathlib.Path({str(tmp_path)!r})
with lock_output_directory(directory), pytest.raises(UserError, match="another training run"):
    with lock_output_directory(directory):
        pass
(directory / f"passed-{{rank}}").touch()
"""
    (tmp_path / "check.py").write_text(script)
    launcher = shlex.join([sys.executable, str(tmp_path / "check.py")])
    (result,) = run_launchers((f"{read_launcher(machine_count=1)} {launcher}", []))
    assert result.returncode == 0, result.stdout
    assert {path.name for path in tmp_path.glob("passed-*")} == {"passed-0", "passed-1"}


def test_benchmark_processes_join_and_report_once(tmp_path, run_distributed):
    for directory in ("content", "truth", "methods/copy"):
        (tmp_path / "data" / directory).mkdir(parents=True)
        for name in ("first", "second"):
            Image.new("L", (64, 64), 1).save(tmp_path / "data" / directory / f"{name}.png")
    arguments = ["folders", tmp_path / "data", "--task", "segment", "--cache", tmp_path / "cache", "-o", tmp_path]
    assert run_distributed("bench", *arguments).count("folders.json") == 1
    assert json.loads((tmp_path / "folders.json").read_bytes())["groups"][0]["cases"] == 2


@pytest.mark.parametrize(
    "model", ["cut", *(pytest.param(name, marks=pytest.mark.heavy) for name in ("restore", "stylize"))]
)
def test_two_processes_end_with_equal_weights(dataset_directory, tmp_path, model, run_distributed):
    output = run_distributed("train", model, dataset_directory, "-o", tmp_path, "--steps", 3)
    assert output.count("of 2: weights differ by at most 0\n") == 2
    assert "on 2 cpu process(es)" in (tmp_path / model / "README.md").read_text()
