"""`heritage train`."""

from pathlib import Path
from typing import Any

import click

from studio.commands.dataset_encoding import add_encoding_option
from studio.commands.options import DIRECTORY, OUTPUT_DIRECTORY
from training.config import TrainingConfig
from training.registry import MODELS


@click.command(epilog=f"MODEL is one of {', '.join(MODELS)}.")
@click.argument("model", type=click.Choice(list(MODELS)), metavar="MODEL")
@click.argument("data_directory", type=DIRECTORY, metavar="DATA")
@click.option("-o", "--out", "output_directory", required=True, type=OUTPUT_DIRECTORY, help="The run's directory.")
@click.option(
    "--minutes", type=click.FloatRange(0, min_open=True), help="The time budget. The default depends on MODEL."
)
@click.option("--steps", type=click.IntRange(1), help="Stop after this many steps, if that comes first.")
@click.option("--seed", type=click.IntRange(0, 2**31 - 1), default=0)
@click.option("--checkpoint", help="Start from the weights in this directory or Hub repository.")
@click.option("--without", multiple=True, metavar="PART", help="Disable a network part or a loss.")
@click.option("--size", type=click.Choice(["compact", "paper"]), help="`paper` is the published size, for a GPU.")
@click.option("--preprocess", is_flag=True, help="Preprocess segmentation images as paper 3 does.")
@click.option("--beside", is_flag=True, help="Keep the segmenter that the run starts from, and average the two.")
@click.option("--from-scratch", is_flag=True, help="Start a `paper` size segmenter from random, not ImageNet, weights.")
@click.option("--push-to", metavar="REPO", help="Publish the result in this Hub repository, private if it is new.")
@add_encoding_option
def train(
    output_directory: Path,
    minutes: float | None,
    steps: int | None,
    seed: int,
    push_to: str | None,
    **config_fields: Any,
) -> None:
    """Train a model. Run it again to resume."""
    # These import torch, which `heritage --help` must not wait for.
    from accelerate import PartialState

    from models.nn.checkpoints import publish_checkpoint
    from training.loop import RunConfig, run_training

    config = TrainingConfig(**config_fields)
    minutes = minutes or MODELS[config.model].default_minutes
    run_training(config, RunConfig(output_directory, minutes=minutes, steps=steps, seed=seed))
    if PartialState().is_main_process:
        checkpoint_directory = output_directory / config.model
        click.echo(f"Checkpoint: {checkpoint_directory}")
        if push_to:
            publish_checkpoint(checkpoint_directory, push_to)
