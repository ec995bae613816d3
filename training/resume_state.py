"""Saving and restoring the state of an interrupted run, in `OUT/state/STEP`."""

import json
import pickle
import shutil
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath

import torch
from accelerate import Accelerator
from safetensors import SafetensorError
from torch import nn

from models.errors import UserError
from models.io.files import write_file_atomically
from models.nn.checkpoints import summarize_error
from training.data.fingerprints import fingerprint_dataset
from training.reports import CONTACT_SHEET_FILENAME, LOSS_LOG_FILENAME

EMA_FILENAME = "average.pt"
"""Loaded with `weights_only`. Accelerate would unpickle any object in a custom checkpoint."""
LEGACY_EMA_FILENAME = "custom_checkpoint_0.pkl"
INPUTS_FILENAME = "inputs.json"
PROGRESS_FILENAME = "progress.json"
PURPOSE_FILENAME = "purpose.txt"
CHECKPOINT_KEY = "--checkpoint"
REPORT_FILENAMES = (LOSS_LOG_FILENAME, CONTACT_SHEET_FILENAME)
"""Not inputs, even where an output directory is inside the data directory."""


@dataclass
class Progress:
    """The completed steps and their total duration. The field names are stored in JSON files."""

    step: int = 0
    seconds: float = 0


def fingerprint_inputs(data_directory: Path, checkpoint: str | None) -> dict[str, str]:
    """Return the location of the initial `checkpoint`, and the SHA-256 of each dataset file by its path."""
    fingerprints = {}
    if checkpoint:
        fingerprints[CHECKPOINT_KEY] = str(Path(checkpoint).resolve()) if Path(checkpoint).exists() else checkpoint
    for path, digest in fingerprint_dataset(data_directory).items():
        if PurePosixPath(path).name not in REPORT_FILENAMES:
            fingerprints[path] = digest
    return fingerprints


def save_resume_state(
    accelerator: Accelerator,
    ema_network: nn.Module,
    output_directory: Path,
    purpose: str,
    input_fingerprints: dict[str, str],
    progress: Progress,
) -> None:
    """Write the state of `progress.step`, then delete all other states. Every process must call this."""
    state_directory = output_directory / "state" / str(progress.step)
    # Overwriting the only complete state would lose it if the process were killed meanwhile.
    is_complete = (state_directory / PROGRESS_FILENAME).exists()
    if not is_complete:
        accelerator.save_state(str(state_directory))
    accelerator.wait_for_everyone()
    if accelerator.is_main_process and not is_complete:
        torch.save(ema_network.state_dict(), state_directory / EMA_FILENAME)
        (state_directory / PURPOSE_FILENAME).write_text(purpose, encoding="utf-8")
        (state_directory / INPUTS_FILENAME).write_text(json.dumps(input_fingerprints, indent=0), encoding="utf-8")
        # Written last, because it marks the state as complete.
        write_file_atomically(state_directory / PROGRESS_FILENAME, json.dumps(asdict(progress)).encode())
        for stale_directory in set(state_directory.parent.iterdir()) - {state_directory}:
            shutil.rmtree(stale_directory)


def load_resume_state(
    accelerator: Accelerator,
    ema_network: nn.Module,
    output_directory: Path,
    purpose: str,
    input_fingerprints: dict[str, str],
) -> Progress:
    """Restore the latest complete state, if there is one, and remove later rows from the loss log.

    Raises:
        UserError: The state is damaged, or was saved with another `purpose` or other inputs.
    """
    complete_states = {
        path.parent: Progress(**json.loads(path.read_text()))
        for path in output_directory.glob(f"state/*/{PROGRESS_FILENAME}")
    }
    progress = Progress()
    if complete_states:
        state_directory, progress = max(complete_states.items(), key=lambda item: item[1].step)
        _verify_purpose(state_directory, purpose)
        if accelerator.is_main_process:
            _verify_inputs(state_directory, input_fingerprints)
        _load_networks_and_optimizers(accelerator, ema_network, state_directory)
    if accelerator.is_main_process:
        _trim_loss_log(output_directory / LOSS_LOG_FILENAME, progress.step)
    return progress


def _trim_loss_log(path: Path, last_step: int) -> None:
    if path.exists():
        header, *rows = path.read_bytes().splitlines(keepends=True) or [b""]
        write_file_atomically(path, header + b"".join(row for row in rows if int(row.split(b",")[0]) <= last_step))


def _verify_purpose(state_directory: Path, purpose: str) -> None:
    path = state_directory / PURPOSE_FILENAME
    if path.exists() and (stored_purpose := path.read_text(encoding="utf-8")) != purpose:
        raise UserError(
            f"{state_directory.parents[1]}: holds a run with another model, flags or data ({stored_purpose!r}, "
            f"not {purpose!r}); change --out"
        )


def _verify_inputs(state_directory: Path, input_fingerprints: dict[str, str]) -> None:
    """Refuse to resume if a recorded input has changed or is missing. Format 1 states may have no record."""
    path = state_directory / INPUTS_FILENAME
    stored_fingerprints = json.loads(path.read_bytes()) if path.exists() else {}
    for name, fingerprint in stored_fingerprints.items():
        if input_fingerprints.get(name) != fingerprint:
            raise UserError(
                f"{state_directory.parents[1]}: holds a run with another {name}; change --out, "
                f"or delete {path} to resume with the new inputs"
            )


def _load_networks_and_optimizers(accelerator: Accelerator, ema_network: nn.Module, state_directory: Path) -> None:
    with suppress(FileNotFoundError):
        (state_directory / LEGACY_EMA_FILENAME).rename(state_directory / EMA_FILENAME)
    try:
        accelerator.load_state(str(state_directory))
        ema_network.load_state_dict(torch.load(state_directory / EMA_FILENAME, "cpu", weights_only=True))
    except (RuntimeError, ValueError, OSError, EOFError, SafetensorError, pickle.UnpicklingError) as error:
        raise UserError(
            f"{state_directory}: damaged, or the state of another model ({summarize_error(error)}); change --out"
        ) from error
