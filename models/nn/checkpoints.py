"""Checkpoints in the Hugging Face Hub's format, from the package, a local directory or a Hub repository."""

import copy
import json
import os
import textwrap
from pathlib import Path
from typing import Self

import torch
from huggingface_hub import PyTorchModelHubMixin
from safetensors import SafetensorError
from safetensors.torch import load_file

from models.errors import UserError
from models.io.hub import download_snapshot, upload_files
from models.paths import BUNDLED_WEIGHTS_DIRECTORY

CONFIG_FILE_NAME = "config.json"
WEIGHTS_FILE_NAME = "model.safetensors"
CHECKPOINT_FILES = (CONFIG_FILE_NAME, WEIGHTS_FILE_NAME)
WEIGHTS_ENV_VAR = "HERITAGE_WEIGHTS"
MAX_CAUSE_LENGTH = 300
"""In characters. The exception's `__cause__` has the complete list of missing keys."""


class PretrainedNetwork(torch.nn.Module, PyTorchModelHubMixin):
    """A network whose constructor arguments are stored in config.json, and whose state dict is loaded strictly."""

    name: str
    """Its directory name in the bundled weights, and in a repository that holds several checkpoints."""

    @classmethod
    def load(cls, checkpoint: str | Path | None = None, name: str | None = None, inputs: int | None = None) -> Self:
        """Load the network in evaluation mode, or raise a UserError.

        Args:
            checkpoint: A directory or `OWNER/REPO[@REVISION]`. The default is `$HERITAGE_WEIGHTS`, or else the
                bundled weights.
            name: Replaces `cls.name`, for models that share a class.
            inputs: The required value of `inputs` in config.json, which tells such models apart.
        """
        name = name or cls.name
        source = checkpoint or _get_default_source()
        directory = resolve_checkpoint_directory(checkpoint, name)
        if missing_files := [file_name for file_name in CHECKPOINT_FILES if not (directory / file_name).is_file()]:
            raise UserError(f"{source}: not a checkpoint, it has no {' or '.join(missing_files)}")
        try:
            config = json.loads((directory / CONFIG_FILE_NAME).read_bytes())
            network = cls(**config)
            if inputs and config.get("inputs") != inputs:
                raise ValueError(f"config.json has inputs={config.get('inputs')}, expected {inputs}")
            network.load_state_dict(load_file(directory / WEIGHTS_FILE_NAME))
        except (OSError, RuntimeError, LookupError, TypeError, ValueError, SafetensorError) as error:
            cause = summarize_error(error)
            raise UserError(f"{source}: damaged, or not a checkpoint of the {name} model ({cause})") from error
        network.name = name
        return network.eval()

    def save(self, directory: Path, card: str) -> None:
        """Write config.json, float16 model.safetensors, and the model card `card` as README.md."""
        network = copy.deepcopy(self).to("cpu", torch.float16, memory_format=torch.contiguous_format)  # type: ignore[call-overload]
        network.save_pretrained(directory)
        (directory / "README.md").write_text(card, encoding="utf-8")


def summarize_error(error: Exception) -> str:
    """Return the message of a loading error as one line of at most `MAX_CAUSE_LENGTH` characters."""
    return textwrap.shorten(str(error), MAX_CAUSE_LENGTH, placeholder=" ...")


def resolve_checkpoint_directory(checkpoint: str | Path | None, name: str, extra_file: str = CONFIG_FILE_NAME) -> Path:
    """Return the local directory of the model `name`. From a Hub repository, `extra_file` is downloaded too."""
    source = str(checkpoint or _get_default_source())
    root = Path(source) if Path(source).exists() else download_checkpoint(source, name, extra_file)
    if (root / name).is_dir():
        return root / name
    # $HERITAGE_WEIGHTS may name a collection that replaces only some of the bundled models.
    if not checkpoint and any(root.glob(f"*/{CONFIG_FILE_NAME}")):
        return BUNDLED_WEIGHTS_DIRECTORY / name
    return root


def download_checkpoint(source: str, subdirectory: str = "", extra_file: str = CONFIG_FILE_NAME) -> Path:
    """Return the cached snapshot of `OWNER/REPO[@REVISION]`, with the checkpoint at its root or in `subdirectory`.

    `extra_file` is downloaded too. A collection's replacements for the bundled models are downloaded together,
    so that all of them are available offline at one commit.
    """
    patterns = [*CHECKPOINT_FILES, extra_file]
    if not subdirectory:
        return download_snapshot(source, patterns)
    patterns += [f"*/{CONFIG_FILE_NAME}", f"{subdirectory}/{WEIGHTS_FILE_NAME}"]
    prefetch_patterns = [f"{directory.name}/{WEIGHTS_FILE_NAME}" for directory in BUNDLED_WEIGHTS_DIRECTORY.iterdir()]
    return download_snapshot(source, patterns, prefetch_patterns)


def publish_checkpoint(directory: Path, repository: str) -> None:
    """Upload each checkpoint under `directory` to its own directory of `repository`. Joint training writes three."""
    checkpoints = [config_path.parent for config_path in directory.rglob(CONFIG_FILE_NAME)]
    upload_files(repository, checkpoints[0].parent, [f"{checkpoint.name}/*" for checkpoint in checkpoints])


def _get_default_source() -> str | Path:
    return os.environ.get(WEIGHTS_ENV_VAR) or BUNDLED_WEIGHTS_DIRECTORY
