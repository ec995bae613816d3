"""The training loop for all models: CPU, GPU or distributed, with a time budget, weight EMA and resume."""

import copy
import csv
import json
import logging
import shutil
import time
from collections import defaultdict
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import set_seed
from torch import nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from models.errors import UserError
from models.io.files import write_file_atomically
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import has_fast_bfloat16
from training.config import TrainingConfig
from training.distributed import (
    broadcast_errors,
    join_processes,
    lock_output_directory,
    require_equal,
    verify_equal_weights,
)
from training.recipes.base import OptimizerStep, TrainingRecipe
from training.registry import create_recipe
from training.reports import (
    CONTACT_SHEET_FILENAME,
    LOSS_LOG_FILENAME,
    LOSS_PLOT_FILENAME,
    format_scores,
    plot_losses,
    render_model_card,
)
from training.resume_state import Progress, fingerprint_inputs, load_resume_state, save_resume_state

logger = logging.getLogger(__name__)

FINISHED_FILENAME = "finished.json"
LOG_INTERVAL_STEPS = 25


@dataclass(frozen=True)
class OptimizationConfig:
    warmup_steps: int = 30
    final_learning_rate_factor: float = 0.02
    learning_rate_decay_slope: float = 2
    """Per unit of budget fraction: 2 decays linearly over the second half of the budget."""
    max_gradient_norm: float = 5.0
    ema_decay: float = 0.99
    ema_warmup_steps: int = 9
    """The decay is at most `step / (step + ema_warmup_steps)`, so the initial weights fade quickly."""


OPTIMIZATION = OptimizationConfig()


@dataclass(frozen=True)
class RunConfig:
    """The output directory, budget and identity of a run. Training stops at the first of `minutes` and `steps`."""

    directory: Path
    minutes: float
    steps: int | None = None
    seed: int = 0
    save_every_minutes: float = 5
    command: str = ""
    """The command line, for the model card."""
    purpose: str = ""
    """The model, flags and data note. A run resumes only if this equals the stored `purpose.txt`."""
    input_fingerprints: dict[str, str] = field(default_factory=dict)
    """The result of `fingerprint_inputs`. Only the main process needs it."""

    def compute_budget_fraction(self, progress: Progress) -> float:
        return max(progress.seconds / (60 * self.minutes), progress.step / self.steps if self.steps else 0)


def run_training(config: TrainingConfig, run: RunConfig) -> dict[str, float]:
    """Create the recipe of `config` from `run.seed`, train it, and return the validation scores."""
    accelerator = _create_accelerator()  # Assigns each process its device, so it must precede the networks.
    set_seed(run.seed)
    recipe = create_recipe(config)
    # The data note already records the pretraining, so --from-scratch is omitted.
    command_without_budget = replace(config, from_scratch=False).format_command(None, None, run.seed)
    fingerprints = fingerprint_inputs(config.data_directory, config.checkpoint) if accelerator.is_main_process else {}
    run = replace(
        run,
        command=config.format_command(run.minutes, run.steps, run.seed),
        purpose=f"{command_without_budget}\n{recipe.data_note}",
        input_fingerprints=fingerprints,
    )
    return train_recipe(recipe, run)


def is_finished(run: RunConfig) -> bool:
    """Return whether the run's budget is used up and its checkpoint is written."""
    path = run.directory / FINISHED_FILENAME
    return path.exists() and run.compute_budget_fraction(Progress(**json.loads(path.read_text()))) >= 1


def train_recipe(recipe: TrainingRecipe, run: RunConfig) -> dict[str, float]:
    """Train until the budget is used up, resuming any state in `run.directory`.

    Returns:
        The validation scores in the main process, and an empty dictionary in the others.
    """
    accelerator = _create_accelerator()
    require_equal((run.purpose, run.minutes, run.steps), "flags or data", "give each the same command and data")
    with lock_output_directory(run.directory):
        return Trainer(accelerator, recipe, run).run_until_finished()


class Trainer:
    """The state of one run in one process. The constructor restores the latest resume state, if there is one."""

    def __init__(self, accelerator: Accelerator, recipe: TrainingRecipe, run: RunConfig) -> None:
        self.accelerator = accelerator
        self.recipe = recipe
        self.run = run
        self.unlogged_losses: dict[str, list[float]] = defaultdict(list)

        ema_network = copy.deepcopy(recipe.modules[0].network).to(accelerator.device).requires_grad_(False)
        assert isinstance(ema_network, PretrainedNetwork)
        self.ema_network = ema_network
        for module in recipe.modules:
            module.network, module.optimizer = accelerator.prepare(module.network, module.optimizer)

        with broadcast_errors():
            self.progress = load_resume_state(
                accelerator, ema_network, run.directory, run.purpose, run.input_fingerprints
            )
        require_equal(self.progress.step, "saved step", f"all machines must share {run.directory}")
        recipe.step = self.progress.step
        recipe.seed = run.seed
        recipe.prepare_training()

    @property
    def budget_fraction(self) -> float:
        return self.run.compute_budget_fraction(self.progress)

    def run_until_finished(self) -> dict[str, float]:
        last_save_seconds = self.progress.seconds
        while self.budget_fraction < 1:
            self._run_step()
            is_last_step = self.budget_fraction >= 1
            is_save_due = self.progress.seconds - last_save_seconds > 60 * self.run.save_every_minutes
            is_log_due = self.progress.step % LOG_INTERVAL_STEPS == 0 or is_last_step or is_save_due
            if is_log_due and self.accelerator.is_main_process:
                self._log_losses()
            if is_save_due and not is_last_step:
                self._save_and_validate()
                last_save_seconds = self.progress.seconds
        scores = self._save_and_validate()
        if self.accelerator.is_main_process:
            write_file_atomically(self.run.directory / FINISHED_FILENAME, json.dumps(asdict(self.progress)).encode())
        self.accelerator.wait_for_everyone()
        return scores

    def _run_step(self) -> None:
        start_time = time.perf_counter()
        # Seeded by step, so that a resumed run samples the same batches as an uninterrupted one.
        rng = np.random.default_rng([self.run.seed, self.progress.step, self.accelerator.process_index])
        set_seed(int(rng.integers(2**31)))
        self.recipe.step = self.progress.step
        self.recipe.budget_fraction = self.budget_fraction

        optimizer_steps = self.recipe.compute_losses(rng)
        while True:
            with self.accelerator.autocast():  # Covers the forward passes only.
                optimizer_step = next(optimizer_steps, None)
            if optimizer_step is None:
                break
            self._apply_optimizer_step(optimizer_step)
        _update_ema(self.ema_network, self.accelerator.unwrap_model(self.recipe.modules[0].network), self.progress.step)

        self.progress.step += 1
        # All processes add the mean duration, so that they save and stop at the same step.
        elapsed_seconds = torch.tensor(time.perf_counter() - start_time, device=self.accelerator.device)
        self.progress.seconds += self.accelerator.reduce(elapsed_seconds, "mean").item()

    def _apply_optimizer_step(self, optimizer_step: OptimizerStep) -> None:
        module, losses = optimizer_step
        if not losses:  # An ablation can leave only a loss that some steps skip.
            return
        learning_rate_factor = _compute_learning_rate_factor(self.progress.step, self.budget_fraction)
        for parameter_group in module.optimizer.param_groups:
            parameter_group["lr"] = module.peak_learning_rate * learning_rate_factor
        module.optimizer.zero_grad()
        self.accelerator.backward(sum(losses.values()))
        self.accelerator.clip_grad_norm_(module.network.parameters(), OPTIMIZATION.max_gradient_norm)
        module.optimizer.step()

        for name, loss in losses.items():
            value = loss.item()
            if not np.isfinite(value):
                raise UserError(
                    f"{self.run.directory}: the {name} loss diverged to {value} at step {self.progress.step + 1}; "
                    "the last checkpoint is kept"
                )
            self.unlogged_losses[name].append(value)

    def _log_losses(self) -> None:
        """Append each loss's mean since the previous call to the loss log."""
        means = {name: round(float(np.mean(values)), 4) for name, values in self.unlogged_losses.items()}
        self.unlogged_losses.clear()
        with (self.run.directory / LOSS_LOG_FILENAME).open("a", newline="") as file:
            writer = csv.writer(file)
            if not file.tell():
                writer.writerow(("step", "loss", "value"))
            writer.writerows((self.progress.step, name, mean) for name, mean in means.items())
        summary = " ".join(f"{name} {mean:.3f}" for name, mean in means.items())
        logger.info("step %d, %.1f min: %s", self.progress.step, self.progress.seconds / 60, summary)

    def _save_and_validate(self) -> dict[str, float]:
        accelerator = self.accelerator
        if accelerator.num_processes > 1:
            difference = verify_equal_weights(module.network for module in self.recipe.modules)
            logger.info(
                "process %d of %d: weights differ by at most %.2g",
                accelerator.process_index,
                accelerator.num_processes,
                difference,
            )
        run = self.run
        save_resume_state(
            accelerator, self.ema_network, run.directory, run.purpose, run.input_fingerprints, self.progress
        )
        if not accelerator.is_main_process:
            return {}
        with torch.no_grad(), accelerator.autocast():
            scores, contact_sheet = self.recipe.validate_model(self.ema_network.eval())
        contact_sheet.save(run.directory / CONTACT_SHEET_FILENAME)
        plot_losses(run.directory / LOSS_LOG_FILENAME, run.directory / LOSS_PLOT_FILENAME)
        self._save_checkpoint(scores)
        logger.info("val: %s", format_scores(scores))
        return scores

    def _save_checkpoint(self, scores: dict[str, float]) -> None:
        compute_note = (
            f"{self.progress.step:,} steps in {self.progress.seconds / 60:.0f} minutes, "
            f"on {self.accelerator.num_processes} {self.accelerator.device.type} process(es) "
            f"of {torch.get_num_threads()} thread(s)"
        )
        model_card = render_model_card(self.ema_network, self.recipe.data_note, self.run.command, compute_note, scores)
        checkpoint_directory = self.run.directory / self.ema_network.name
        self.ema_network.save(checkpoint_directory, model_card)
        shutil.copy(self.run.directory / LOSS_LOG_FILENAME, checkpoint_directory)


def _create_accelerator() -> Accelerator:
    is_on_cpu = join_processes().device.type == "cpu"
    return Accelerator(cpu=is_on_cpu, mixed_precision="bf16" if has_fast_bfloat16() else "no")


def _compute_learning_rate_factor(step: int, budget_fraction: float) -> float:
    """Return the multiplier of a trapezoidal schedule: linear warm-up, constant, then linear decay."""
    warmup = (step + 1) / OPTIMIZATION.warmup_steps
    decay = OPTIMIZATION.final_learning_rate_factor + OPTIMIZATION.learning_rate_decay_slope * (1 - budget_fraction)
    return min(warmup, 1, decay)


def _update_ema(ema_network: nn.Module, network: nn.Module, step: int) -> None:
    """Update the exponential moving average of the parameters, and copy the buffers.

    `AveragedModel` is not used, because it would change the state-dict keys of `average.pt`.
    """
    update_parameters = get_ema_multi_avg_fn(min(OPTIMIZATION.ema_decay, step / (step + OPTIMIZATION.ema_warmup_steps)))
    update_parameters(list(ema_network.parameters()), list(network.parameters()), step)
    for ema_buffer, buffer in zip(ema_network.buffers(), network.buffers(), strict=True):
        ema_buffer.copy_(buffer)
