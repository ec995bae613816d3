"""`heritage bench`. The benchmark code is imported when the command runs, so that `heritage --help` stays quick."""

import shlex
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from benchmarks.suites import SUITES, load_suite
from models.errors import UserError
from models.registry import TASKS
from studio.commands.dataset_encoding import add_encoding_option
from studio.commands.options import (
    DIRECTORY,
    OUTPUT_DIRECTORY,
    checkpoints_flag,
    methods_flag,
    overwrite_flag,
    validate_checkpoint_methods,
)

if TYPE_CHECKING:
    from benchmarks.records import Record
    from benchmarks.suites.base import BenchmarkSuite

DIRECTORY_SUITE_NAME = "folders"
DEFAULT_TASK = "cut"
DEFAULT_SPLIT = "test"
UNLIMITED_MINUTES = 10**6


@dataclass(frozen=True)
class BenchArguments:
    """The arguments that determine what is measured, and so appear in the record's command."""

    suite_name: str
    task: str
    split: str
    limit: int | None
    seed_count: int
    minutes: float | None
    steps: int | None
    row_labels: tuple[str, ...]
    methods: tuple[str, ...]
    checkpoints: dict[str, str]
    added_directories: tuple[Path, ...]

    def format_command(self) -> str:
        """Return the command line without default values, and with placeholders for local paths."""
        arguments = ["heritage", "bench", self.suite_name, "DATA", "-o", "results"]
        for flag, value, default in (
            ("--split", self.split, DEFAULT_SPLIT),
            ("--limit", self.limit, None),
            ("--seeds", self.seed_count, 1),
            ("--minutes", self.minutes, None),
            ("--steps", self.steps, None),
        ):
            if value != default:
                arguments += [flag, str(value)]
        if self.suite_name == DIRECTORY_SUITE_NAME and self.task != DEFAULT_TASK:
            arguments += ["--task", self.task]
        arguments += [f"--row {shlex.quote(label)}" for label in self.row_labels]
        arguments += [f"--method {shlex.quote(method)}" for method in self.methods]
        arguments += [f"--checkpoint {method}=SOURCE" for method in self.checkpoints]
        arguments += ["--add FOLDER" for _ in self.added_directories]
        return " ".join(arguments)


@click.command(epilog=f"SUITE is one of {', '.join(SUITES)}, or {DIRECTORY_SUITE_NAME}.")
@click.argument("suite_name", metavar="SUITE", type=click.Choice([*SUITES, DIRECTORY_SUITE_NAME]))
@click.argument("data_directory", metavar="DATA", type=DIRECTORY)
@click.option(
    "-o", "--out", "output_directory", required=True, type=OUTPUT_DIRECTORY, help="For the record and tables."
)
@click.option("--task", type=click.Choice(list(TASKS)), default=DEFAULT_TASK, help="The task of the `folders` suite.")
@click.option("--split", type=click.Choice(["val", "test"]), default=DEFAULT_SPLIT)
@click.option("--limit", type=click.IntRange(1), help="Use at most this many cases.")
@click.option(
    "--seeds",
    "seed_count",
    type=click.IntRange(1, 100),
    default=1,
    help="Repeat training and sampling this many times.",
)
@click.option("--minutes", type=click.FloatRange(0, min_open=True), help="The time budget of each trained row.")
@click.option("--steps", type=click.IntRange(1), help="The step budget of each trained row.")
@click.option("--row", "row_labels", multiple=True, metavar="LABEL", help="Run only these rows of the suite.")
@methods_flag
@checkpoints_flag
@click.option(
    "--add", "added_directories", multiple=True, type=DIRECTORY, help="Add a row from outputs that are named by case."
)
@click.option(
    "--keep",
    "image_directory",
    type=OUTPUT_DIRECTORY,
    help="Save inputs and outputs here, in the layout of `folders` and of a study.",
)
@click.option(
    "--cache",
    "cache_directory",
    type=OUTPUT_DIRECTORY,
    help="For scores and training runs. By default, in the user's cache directory.",
)
@overwrite_flag
@add_encoding_option
def bench(
    data_directory: Path,
    output_directory: Path,
    image_directory: Path | None,
    cache_directory: Path | None,
    **values: Any,
) -> None:
    """Run a suite on a data directory, or score `folders` of outputs. Run it again to resume."""
    from platformdirs import user_cache_path

    from benchmarks.evaluation.suite_runner import SuiteRunConfig, run_suite
    from studio.commands.output_provenance import write_reports
    from training.distributed import join_processes

    process_state = join_processes()
    if image_directory and image_directory.resolve().is_relative_to(data_directory.resolve()):
        raise UserError(f"--keep {image_directory} would write among the inputs: choose a directory outside DATA")
    arguments = BenchArguments(**values)
    config = SuiteRunConfig(
        data_directory,
        cache_directory or user_cache_path("heritage-pattern-studio") / "bench",
        split=arguments.split,
        seed_count=arguments.seed_count,
        max_case_count=arguments.limit,
        image_directory=image_directory,
        command=arguments.format_command(),
        write_files=write_reports,
    )
    record = run_suite(_configure_suite(arguments, data_directory), config)
    if process_state.is_main_process:
        _report_record(record, output_directory, arguments.suite_name)
        if record.failures:
            raise click.exceptions.Exit(1)


def _configure_suite(arguments: BenchArguments, data_directory: Path) -> BenchmarkSuite:
    """Load the suite, and apply the flags that select rows, add rows, and set checkpoints and the budget."""
    from benchmarks.evaluation.directory_suite import create_directory_suite
    from benchmarks.suites.base import SuiteRow

    if arguments.suite_name == DIRECTORY_SUITE_NAME:
        suite = create_directory_suite(data_directory, arguments.task)
    else:
        suite = load_suite(arguments.suite_name)
    labels = [row.label for row in suite.rows]
    if unknown_labels := [label for label in arguments.row_labels if label not in labels]:
        raise UserError(f"--row {', '.join(unknown_labels)}: there is no such row, so choose from {'; '.join(labels)}")
    rows = [row for row in suite.rows if row.label in (arguments.row_labels or labels)]
    rows += [SuiteRow(label=method, method=method) for method in arguments.methods]
    rows += [SuiteRow(directory.resolve().name, directory=directory) for directory in arguments.added_directories]
    # A trained row loads its own checkpoint, so --checkpoint can't name it.
    method_names = ["" if row.model else row.method.partition(":")[0] for row in rows]
    validate_checkpoint_methods(arguments.checkpoints, method_names)
    rows = [
        replace(row, checkpoint=arguments.checkpoints.get(name)) for row, name in zip(rows, method_names, strict=True)
    ]
    if arguments.minutes or arguments.steps:
        suite = replace(suite, minutes=arguments.minutes or UNLIMITED_MINUTES, steps=arguments.steps)
    return replace(suite, rows=rows)


def _report_record(record: Record, output_directory: Path, suite_name: str) -> None:
    """Write the record and its exports, and print its tables and failures."""
    from benchmarks.metrics.registry import METRICS
    from benchmarks.reports.result_tables import build_measured_tables, export_record, format_method_note
    from studio.commands.output_provenance import write_reports

    reports = {"json": record.to_json()} | export_record(record)
    write_reports({output_directory / f"{suite_name}.{extension}": content for extension, content in reports.items()})
    for caption, cells in build_measured_tables(record):
        click.echo(f"{caption}\n{cells.to_string(index=False)}\n")
    click.echo(f"{format_method_note(record)}\nIn {output_directory}: {suite_name}.json, .csv, .md and .tex")
    for metric, message in (record.failures or {}).items():
        click.echo(f"Error: {METRICS[metric].title} failed: {message}", err=True)
