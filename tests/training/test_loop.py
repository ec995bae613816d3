"""The training loop, its resume state and its checkpoints."""

import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors.torch import load_file, save_file

from models.errors import UserError
from models.nn.checkpoints import PretrainedNetwork, resolve_checkpoint_directory
from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from training.config import TrainingConfig
from training.loop import OPTIMIZATION, RunConfig, train_recipe
from training.recipes.base import OptimizedModule, OptimizerStep, TrainingRecipe, ValidationResult
from training.registry import create_recipe

LEARNING_RATE = 0.1


class ScalarNetwork(PretrainedNetwork):
    name = "scalar"

    def __init__(self, weight=1.0):
        super().__init__()
        self.weight = torch.nn.Parameter(torch.tensor([weight]))


class LinearLossRecipe(TrainingRecipe):
    """The loss is the weight of `modules[trained_index]`, so each Adam step decreases it by the learning rate."""

    data_note = ""

    def __init__(self, nan_step=None, module_count=1, trained_index=0):
        self.modules = [
            OptimizedModule.create_with_adam(ScalarNetwork(), LEARNING_RATE, beta1=0.9) for _ in range(module_count)
        ]
        self.nan_step = nan_step
        self.trained_index = trained_index

    def compute_losses(self, rng):
        module = self.modules[self.trained_index]
        factor = np.nan if self.step == self.nan_step else 1
        yield OptimizerStep(module, {"linear": factor * module.network.weight.sum()})

    def validate_model(self, network):
        return ValidationResult({"accuracy": 0.5}, Image.new("RGB", (1, 1)))


@pytest.fixture
def run(tmp_path):
    """Three steps, with a save after each."""
    return RunConfig(tmp_path, minutes=1e6, steps=3, save_every_minutes=0, purpose="first purpose")


def list_saved_steps(run):
    return [int(path.name) for path in (run.directory / "state").iterdir()]


def test_loop_updates_only_yielded_modules(run):
    recipe = LinearLossRecipe(module_count=3, trained_index=1)
    train_recipe(recipe, replace(run, steps=1))
    weights = [module.network.weight.item() for module in recipe.modules]
    assert weights == pytest.approx([1, 1 - LEARNING_RATE / OPTIMIZATION.warmup_steps, 1])


def test_loop_logs_losses_and_scores(run, caplog):
    with caplog.at_level(logging.INFO, "training"):
        train_recipe(LinearLossRecipe(), replace(run, steps=1))
    step_message, validation_message = (record.message for record in caplog.records if record.name == "training.loop")
    assert step_message.startswith("step 1, ")
    assert step_message.endswith(" min: linear 1.000")
    assert validation_message == "val: accuracy 0.500"


def test_interrupted_run_resumes_to_same_weights(dataset_directory, tmp_path):
    def train_cut_model(name, interrupt_step=None):
        """Return the steps that ran, and the checkpoint's weights."""
        torch.manual_seed(0)
        recipe = create_recipe(TrainingConfig("cut", dataset_directory, without=("content", "style", "contrastive")))
        compute_losses = recipe.compute_losses
        executed_steps = []

        def compute_losses_or_interrupt(rng):
            if recipe.step == interrupt_step:
                raise KeyboardInterrupt
            executed_steps.append(recipe.step)
            return compute_losses(rng)

        recipe.compute_losses = compute_losses_or_interrupt
        train_recipe(recipe, RunConfig(tmp_path / name, minutes=1e6, steps=3, save_every_minutes=0))
        return executed_steps, load_file(tmp_path / name / "cut/model.safetensors")

    with pytest.raises(KeyboardInterrupt):
        train_cut_model("interrupted", interrupt_step=2)
    resumed_steps, resumed_weights = train_cut_model("interrupted")
    _, expected_weights = train_cut_model("uninterrupted")
    assert resumed_steps == [2]
    torch.testing.assert_close(resumed_weights, expected_weights)


def test_diverged_loss_keeps_last_checkpoint(run):
    with pytest.raises(UserError, match="the linear loss diverged to nan at step 3"):
        train_recipe(LinearLossRecipe(nan_step=2), run)
    assert 0.9 < ScalarNetwork.load(run.directory).weight.item() < 1


def test_resume_rejects_other_purpose(run):
    train_recipe(LinearLossRecipe(), replace(run, steps=1))
    with pytest.raises(UserError, match="another model, flags or data"):
        train_recipe(LinearLossRecipe(), replace(run, purpose="second purpose"))


def test_resume_reads_legacy_state_and_drops_unsaved_log_rows(run):
    train_recipe(LinearLossRecipe(), replace(run, steps=2))
    state_directory = run.directory / "state/2"
    (state_directory / "average.pt").rename(state_directory / "custom_checkpoint_0.pkl")
    (state_directory / "purpose.txt").unlink()
    log_path = run.directory / "losses.csv"
    with log_path.open("a") as log:
        log.write("3,linear,9\n")
    train_recipe(LinearLossRecipe(), run)
    assert [row.split(",")[0] for row in log_path.read_text().splitlines()[1:]] == ["1", "2", "3"]


def test_resume_rejects_changed_inputs_of_same_count(dataset_directory, tmp_path, run_cli):
    photos_directory = shutil.copytree(dataset_directory / "photos", tmp_path / "photos")
    checkpoint = shutil.copytree(BUNDLED_WEIGHTS_DIRECTORY / "subject", tmp_path / "checkpoint")
    arguments = ["train", "subject", photos_directory, "-o", photos_directory / "run", "--steps", 1, "--checkpoint"]
    run_cli(*arguments, checkpoint)
    state_path = photos_directory / "run/state/1/model.safetensors"
    modification_time = state_path.stat().st_mtime_ns
    run_cli(*arguments, checkpoint)
    assert state_path.stat().st_mtime_ns == modification_time

    assert "another --checkpoint" in run_cli(*arguments, BUNDLED_WEIGHTS_DIRECTORY, status=1).stderr
    shutil.copy(photos_directory / "masks/1.png", photos_directory / "masks/0.png")
    assert "another masks/0.png" in run_cli(*arguments, checkpoint, status=1).stderr
    (photos_directory / "run/state/1/inputs.json").unlink()
    run_cli(*arguments, checkpoint)


@pytest.mark.parametrize("filename", ["model.safetensors", "optimizer.bin", "average.pt"])
def test_resume_reports_truncated_state_as_damaged(run, filename):
    run = replace(run, steps=1)
    train_recipe(LinearLossRecipe(), run)
    path = run.directory / "state/1" / filename
    path.write_bytes(path.read_bytes()[:20])
    with pytest.raises(UserError, match="damaged, or the state of another model"):
        train_recipe(LinearLossRecipe(), run)


def test_concurrent_run_in_same_output_directory_is_rejected(run):
    rejected_steps = []

    class ConcurrentRunRecipe(LinearLossRecipe):
        def compute_losses(self, rng):
            with pytest.raises(UserError, match="another training run is using this directory"):
                train_recipe(LinearLossRecipe(), replace(run, steps=5))
            rejected_steps.append(self.step)
            return super().compute_losses(rng)

    train_recipe(ConcurrentRunRecipe(), replace(run, steps=2))
    assert rejected_steps == [0, 1]
    assert list_saved_steps(run) == [2]
    train_recipe(LinearLossRecipe(), run)
    assert list_saved_steps(run) == [3]


def test_example_indices_cover_cache_window_and_depend_on_seed():
    recipe = LinearLossRecipe()
    arguments = {"available_count": 50, "cache_size": 10, "batch_size": 200, "rng": np.random.default_rng(0)}
    assert set(recipe.sample_example_indices(**arguments)) == set(range(40, 50))
    recipe.seed = 1
    assert min(recipe.sample_example_indices(**arguments)) > 50


def test_weights_directory_falls_back_to_bundled_models(tmp_path, monkeypatch):
    shutil.copytree(BUNDLED_WEIGHTS_DIRECTORY / "subject", tmp_path / "subject")
    monkeypatch.setenv("HERITAGE_WEIGHTS", str(tmp_path))
    assert resolve_checkpoint_directory(None, "subject").parent == tmp_path
    assert resolve_checkpoint_directory(None, "tracer").parent == BUNDLED_WEIGHTS_DIRECTORY


def test_checkpoint_error_lists_missing_and_unexpected_keys(tmp_path):
    ScalarNetwork().save(tmp_path, "")
    save_file({"gradient": torch.ones(1)}, tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=r'Missing key.*"weight".*Unexpected key.*"gradient"') as exception_info:
        ScalarNetwork.load(tmp_path)
    assert isinstance(exception_info.value.__cause__, RuntimeError)
