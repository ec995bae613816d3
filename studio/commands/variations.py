"""The `--variations` flag, which saves further results with consecutive seeds."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import click

from models.errors import UserError
from models.formats import ExportFormat
from models.methods import MethodConfig
from models.options import Options, list_following_seeds

MAX_VARIATION_COUNT = 50

variations_flag = click.option(
    "--variations",
    "variation_count",
    type=click.IntRange(0, MAX_VARIATION_COUNT),
    default=0,
    help="Also save this many results with the following seeds, as NAME-seed-N.",
)


def create_seed_variations(config: MethodConfig[Any], count: int) -> dict[int, Options]:
    """Return `count` copies of the options, by the seeds that follow their own."""
    if count == 0:
        return {}
    options: Any = config.options
    if "seed" not in options.describe_fields():
        raise UserError(f"--variations {count} needs a method with a seed, and {config.method.name} has none")
    return {seed: replace(options, seed=seed) for seed in list_following_seeds(options.seed, count)}


def iter_variation_files[ResultT](
    variations: dict[int, Options], predict: Callable[[Options], ResultT], file_format: ExportFormat[ResultT]
) -> Iterator[tuple[str, bytes]]:
    """Yield each variation's file name ending and content. A result is computed only when it is requested."""
    for seed, options in variations.items():
        yield f"-seed-{seed}{file_format.suffix}", file_format.write(predict(options))
