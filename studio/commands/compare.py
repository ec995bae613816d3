"""`heritage compare`. The benchmark code is imported when the command runs, so that `heritage --help` stays quick."""

import random
import string
from collections.abc import Sequence
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from models.errors import UserError
from models.registry import TASKS, list_methods, parse_method_spec
from studio.commands.options import (
    FILE,
    FILE_OR_DIRECTORY,
    OUTPUT_DIRECTORY,
    checkpoints_flag,
    methods_flag,
    validate_checkpoint_methods,
)

if TYPE_CHECKING:
    import pandas as pd

    from benchmarks.evaluation.comparison import Comparison, ComparisonEntry, OutputProducer
    from benchmarks.reports.comparison_figure import FigureCell

MAX_FIGURE_ROWS = 8


class ComparedMethod(NamedTuple):
    label: str
    producer_by_input: dict[Path, OutputProducer]


class ComparisonReport:
    """Accumulates the figure and the score table. With `hide_names`, the figure's columns are shuffled and lettered."""

    def __init__(self, method_count: int, hide_names: bool) -> None:
        self.hide_names = hide_names
        self.column_order = list(range(method_count))
        if hide_names:
            random.SystemRandom().shuffle(self.column_order)
        self.method_by_letter: dict[str, str] = {}
        self.figure_rows: list[list[FigureCell]] = []
        self.score_tables: list[pd.DataFrame] = []

    def add_case(self, case_name: str, comparison: Comparison) -> None:
        self.score_tables.append(comparison.build_score_table().assign(case=case_name))
        if len(self.figure_rows) == MAX_FIGURE_ROWS:
            return
        cells = [(entry.label, entry.image) for entry in comparison.get_input_entries()]
        for letter, index in zip(string.ascii_uppercase, self.column_order, strict=False):
            entry = comparison.entries[index]
            self.method_by_letter[letter] = entry.label
            cells.append((letter if self.hide_names else entry.label, entry.image))
        self.figure_rows.append(cells)

    def encode_files(self, task: str) -> dict[str, bytes]:
        """Return the figures, the study settings, the scores and any key of the letters, keyed by file name."""
        import pandas as pd

        from benchmarks.reports.comparison_figure import render_comparison_figure
        from models.io.csv_tables import encode_csv
        from studio.study.settings import get_task_settings_files

        files = {f"figure.{suffix}": render_comparison_figure(self.figure_rows, suffix) for suffix in ("png", "pdf")}
        files |= get_task_settings_files(task)
        files["scores.csv"] = encode_csv(pd.concat(self.score_tables).set_index("case").reset_index())
        if self.hide_names:
            files["key.csv"] = encode_csv(pd.DataFrame(self.method_by_letter.items(), columns=["letter", "method"]))
        return files


@click.command()
@click.argument("input_path", metavar="INPUT", type=FILE_OR_DIRECTORY)
@click.option("-o", "--out", "output_directory", required=True, type=OUTPUT_DIRECTORY, help="A new or empty directory.")
@click.option("--task", type=click.Choice(list(TASKS)), default="cut")
@methods_flag
@checkpoints_flag
@click.option(
    "--add", "added_paths", multiple=True, type=FILE_OR_DIRECTORY, help="Another program's output file or directory."
)
@click.option("--style", "style_path", type=FILE, help="The style reference, for a task that takes one.")
@click.option("--mask", "mask_path", type=FILE, help="The damage mask, for a task that takes one.")
@click.option("--hide-names", is_flag=True, help="Shuffle the figure's columns and letter them; key.csv names them.")
def compare(
    input_path: Path,
    output_directory: Path,
    task: str,
    methods: tuple[str, ...],
    checkpoints: dict[str, str],
    added_paths: tuple[Path, ...],
    style_path: Path | None,
    mask_path: Path | None,
    hide_names: bool,
) -> None:
    """Run several methods on an image or a directory of images: by default, all but the plain filters."""
    from benchmarks.cases import require_supplied_mask
    from benchmarks.evaluation.comparison import Comparison
    from benchmarks.evaluation.evaluators import EVALUATORS

    conditioning_path = _select_conditioning_path(task, {"style": style_path, "mask": mask_path})
    if added_paths:
        require_supplied_mask(task, conditioning_path)
    case_names = _assign_case_names(input_path, output_directory, mask_path)
    compared_methods = _create_methods(task, list(case_names), methods, checkpoints, added_paths)
    report = ComparisonReport(len(compared_methods), hide_names)
    has_failed = False
    for path, case_name in case_names.items():
        try:
            comparison = Comparison(task, EVALUATORS[task].read_inputs(path, conditioning_path))
        except UserError as error:
            click.echo(f"Error: {error}", err=True)
            has_failed = True
            continue
        for method in compared_methods:
            entry = comparison.add_entry(method.label, method.producer_by_input[path])
            _print_entry(case_name, entry)
            has_failed |= bool(entry.list_errors())
        _write_files(output_directory, comparison.export_files(case_name))
        report.add_case(case_name, comparison)
    if report.figure_rows:
        files = report.encode_files(task)
        _write_files(output_directory, files)
        click.echo(f"In {output_directory}: {', '.join(files)}. `heritage study create` makes a study of this folder.")
    if has_failed:
        raise click.exceptions.Exit(1)


def _select_conditioning_path(task: str, path_by_flag: dict[str, Path | None]) -> Path | None:
    """Return the path of the flag that `task` takes, and reject any other."""
    conditioning = TASKS[task].conditioning
    for flag, path in path_by_flag.items():
        if path and flag != conditioning:
            raise UserError(f"--{flag} {path}: the task {task} takes no --{flag}")
    return path_by_flag.get(conditioning)


def _assign_case_names(input_path: Path, output_directory: Path, mask_path: Path | None) -> dict[Path, str]:
    """Map each input image, other than the mask itself, to a distinct case name."""
    from studio.commands.batch import find_masks, plan_output_paths

    if output_directory.is_dir() and any(output_directory.iterdir()):
        raise UserError(f"-o {output_directory}: is not empty, and the files of two comparisons would mix")
    output_paths = plan_output_paths(input_path, output_directory, "")
    image_paths = find_masks(output_paths, mask_path) if mask_path else output_paths
    return {path: output_paths[path].name for path in image_paths}


def _create_methods(
    task: str,
    input_paths: list[Path],
    method_specs: Sequence[str],
    checkpoints: dict[str, str],
    added_paths: Sequence[Path],
) -> list[ComparedMethod]:
    """Return the registered methods, each loaded once at its first use, then the precomputed outputs."""
    from benchmarks.evaluation.comparison import MAX_ENTRIES, create_method_producer

    method_specs = method_specs or [method.name for method in list_methods(task, "product", "baseline")]
    configs = {spec: parse_method_spec(task, spec) for spec in method_specs}
    validate_checkpoint_methods(checkpoints, (config.method.name for config in configs.values()))
    methods = []
    for spec, config in configs.items():
        load_predictor = cache(partial(config.method.load, checkpoints.get(config.method.name)))
        label = spec if ":" in spec else config.method.title
        methods.append(
            ComparedMethod(label, dict.fromkeys(input_paths, create_method_producer(config, load_predictor)))
        )
    methods += [_create_precomputed_method(task, input_paths, path) for path in added_paths]
    if len(methods) > MAX_ENTRIES:
        raise UserError(f"--method and --add give {len(methods)} methods, but a comparison holds up to {MAX_ENTRIES}")
    return methods


def _create_precomputed_method(task: str, input_paths: list[Path], added_path: Path) -> ComparedMethod:
    from benchmarks.evaluation.comparison import create_file_producer
    from models.inputs.case_directories import find_case_files, normalize_case_name

    if added_path.is_dir():
        path_by_case = find_case_files(added_path, [path.stem for path in input_paths])
        producers = {
            path: create_file_producer(task, path_by_case[normalize_case_name(path.stem)]) for path in input_paths
        }
        return ComparedMethod(added_path.resolve().name, producers)
    if len(input_paths) > 1:
        raise UserError(
            f"--add {added_path.name}: is one file, but {len(input_paths)} inputs need a directory of outputs"
        )
    return ComparedMethod(added_path.stem, {input_paths[0]: create_file_producer(task, added_path)})


def _print_entry(case_name: str, entry: ComparisonEntry) -> None:
    prefix = f"{click.format_filename(case_name)}, {entry.label}"
    if not entry.failure:
        click.echo(f"{prefix}: {', '.join(f'{heading} {value}' for heading, value in entry.format_scores().items())}")
    for message in entry.list_errors():
        click.echo(f"{prefix}: {message}", err=True)


def _write_files(output_directory: Path, files: dict[str, bytes]) -> None:
    from models.io.files import write_file_atomically

    for name, content in files.items():
        write_file_atomically(output_directory / name, content)
