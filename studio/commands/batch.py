"""Batch execution: run a job on a file or a directory, without overwriting an input or writing a partial result."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import click

from models.errors import UserError
from models.inputs.mask_pairing import (
    get_single_mask,
    is_mask_series,
    normalize_stem,
    pair_masks,
    require_separate_mask,
)
from models.io.files import StorageError, get_file_id
from models.methods import Method
from models.pictures import list_image_files
from studio.commands.output_provenance import is_previous_output, is_unedited_result
from studio.commands.output_writer import OutputWriter

MAX_LISTED_NAMES = 5
VECTOR_SUFFIXES = (".svg", ".pdf", ".dxf")


class JobOutput(NamedTuple):
    """The files that a job computes for one input."""

    content: bytes
    summary: str
    """Printed after the result's path."""
    suffix: str | None = None
    """Replaces the planned extension, if `content` needs another format."""
    side_files: Iterable[tuple[str, bytes]] = ()
    """Further files as (name ending, content). Each ending is appended to the result's stem."""
    side_directory: str | None = None
    """The name ending of a directory of side files, from which an earlier run's files are deleted."""


class BatchItem(NamedTuple):
    input_path: Path
    result_path: Path
    compute_output: Callable[[], JobOutput]


def is_file_output(input_path: Path, output: str, suffixes: Collection[str], hint: str = "") -> bool:
    """Return whether `output`, the value of `-o`, names a file and not a directory.

    Args:
        input_path: The input file or directory.
        output: A directory if it exists as one, ends in a separator or has no extension.
        suffixes: The extensions that the command can write. Any other raises `UserError`.
        hint: Appended to the error for a directory of inputs and a file output. `{}` stands for the extension.
    """
    is_directory = output.endswith(("/", os.sep)) or Path(output).is_dir()
    suffix = "" if is_directory else Path(output).suffix.lower()
    if input_path.is_dir():
        if suffix in suffixes:
            raise UserError(f"-o {output}: must be a directory, because INPUT is one{hint.format(suffix[1:])}")
        return False
    if suffix and suffix not in suffixes:
        raise UserError(f"-o {Path(output).name}: the file name must end in one of {', '.join(suffixes)}")
    return bool(suffix)


def plan_png_paths(input_path: Path, output: str) -> dict[Path, Path]:
    """Map each input image to the path of its PNG result. `output` is the value of `-o`."""
    if is_file_output(input_path, output, [".png"]):
        return {input_path: Path(output)}
    return plan_output_paths(input_path, Path(output), ".png")


def plan_output_paths(input_path: Path, output_directory: Path, suffix: str) -> dict[Path, Path]:
    """Map each input image to a distinct path in `output_directory`.

    A result has its input's stem. If several inputs share a stem, the extension is appended, as in `cat-jpg`.
    """
    if output_directory.is_file():
        raise UserError(f"-o {output_directory}: is a file, but must be a directory")
    image_paths = _list_inputs(input_path, output_directory)
    # Stems are case-folded, because Cat.svg and cat.svg are one file on Windows and macOS.
    stem_counts = Counter(normalize_stem(path.stem) for path in image_paths)
    used_stems = set(stem_counts)
    result_paths = {}
    for path in image_paths:
        stem = path.stem
        while stem_counts[normalize_stem(path.stem)] > 1 and normalize_stem(stem) in used_stems:
            stem += path.suffix.replace(".", "-")
        used_stems.add(normalize_stem(stem))
        result_paths[path] = output_directory / f"{stem}{suffix}"
    return result_paths


def _list_inputs(input_path: Path, output_directory: Path) -> list[Path]:
    """Return the images to process. A job that runs in place skips its own earlier results."""
    if not input_path.is_dir():
        return [input_path]
    image_paths = list_image_files(input_path)
    if not image_paths:
        raise UserError(f"{input_path}: the directory contains no images")
    _report_skipped_entries(input_path, image_paths, output_directory)
    if get_file_id(input_path) == get_file_id(output_directory):
        image_paths = [path for path in image_paths if not is_previous_output(path)]
    if not image_paths:
        raise UserError(f"{input_path}: every image is an earlier result of this command; choose another -o")
    return image_paths


def _report_skipped_entries(input_directory: Path, image_paths: list[Path], output_directory: Path) -> None:
    """Print one line that names the subdirectories and the files without an image extension."""
    output_id = get_file_id(output_directory)
    is_in_place = get_file_id(input_directory) == output_id
    names = sorted(
        path.name
        for path in set(input_directory.iterdir()).difference(image_paths)
        if not path.name.startswith(".")
        and not (output_id and get_file_id(path) == output_id)
        and not (is_in_place and path.suffix in VECTOR_SUFFIXES and is_previous_output(path))
    )
    if names:
        remainder = f" and {len(names) - MAX_LISTED_NAMES} more" if len(names) > MAX_LISTED_NAMES else ""
        listed_names = click.format_filename(", ".join(names[:MAX_LISTED_NAMES]))
        click.echo(f"Skipped subdirectories and files without a supported image extension: {listed_names}{remainder}")


def run_batch(
    result_paths: Mapping[Path, Path],
    output: str,
    run_job: Callable[[Path], JobOutput],
    extra_input_paths: Iterable[Path | None] = (),
) -> None:
    """Call `run_job` on each input and write its output. After a `UserError` the rest continue, with exit status 1.

    Args:
        result_paths: The result's path for each input image.
        output: The value of `-o`.
        run_job: Takes the path of an input image.
        extra_input_paths: Other files that the job reads, which must not be overwritten. None is ignored.
    """
    items = [BatchItem(path, result_path, partial(run_job, path)) for path, result_path in result_paths.items()]
    _run_items(items, Path(output), [*result_paths, *filter(None, extra_input_paths)])


def run_masked_batch(
    result_paths: Mapping[Path, Path],
    output: str,
    mask_source: Path,
    run_job: Callable[[Path, Path], JobOutput],
    extra_input_paths: Iterable[Path | None] = (),
) -> None:
    """Like `run_batch`, with `run_job(image_path, mask_path)`. `mask_source` is a mask file or a directory of them.

    Several numbered masks of one image give one result each, as in LaMa.
    """

    def run_with_single_mask(image_path: Path, candidates: list[Path]) -> JobOutput:
        if (mask_path := get_single_mask(image_path, candidates)) is None:
            stem = image_path.stem
            raise UserError(
                f"{image_path.name}: the directory {mask_source} has no mask named {stem}, {stem}_mask "
                f"or {stem}_mask001; a mask in the image's own directory needs the _mask suffix"
            )
        return run_job(image_path, mask_path)

    items = []
    for image_path, candidates in find_masks(result_paths, mask_source).items():
        result_path = result_paths[image_path]
        if result_path != Path(output) and is_mask_series(image_path, candidates):
            for mask_path in candidates:
                tag = normalize_stem(mask_path.stem).removeprefix(normalize_stem(image_path.stem))
                tagged_path = result_path.with_stem(result_path.stem + tag)
                items.append(BatchItem(image_path, tagged_path, partial(run_job, image_path, mask_path)))
        else:
            items.append(BatchItem(image_path, result_path, partial(run_with_single_mask, image_path, candidates)))
    _run_items(items, Path(output), [*result_paths, *_list_masks(mask_source), *filter(None, extra_input_paths)])


def find_masks(image_paths: Collection[Path], mask_source: Path) -> dict[Path, list[Path]]:
    """Map each image to its candidate masks in a file or directory. Mask files among the images are omitted."""
    if mask_source.is_dir():
        return pair_masks(image_paths, _list_masks(mask_source))
    pairs = {path: [mask_source] for path in image_paths if get_file_id(path) != get_file_id(mask_source)}
    if not pairs:
        require_separate_mask(next(iter(image_paths)), mask_source)
    return pairs


def _list_masks(mask_source: Path) -> list[Path]:
    if mask_source.is_dir():
        return [path for path in list_image_files(mask_source) if not is_unedited_result(path)]
    return [mask_source]


def _run_items(items: list[BatchItem], output_path: Path, input_paths: list[Path]) -> None:
    writer = OutputWriter(output_path, input_paths, [item.result_path for item in items])
    has_failed = False
    for item in items:
        try:
            _run_item(item, writer)
        except StorageError:
            raise
        except UserError as error:
            input_name = item.input_path.name
            message = str(error) if input_name in str(error) else f"{input_name}: {error}"
            click.echo(f"Error: {click.format_filename(message)}", err=True)
            has_failed = True
    if has_failed:
        raise click.exceptions.Exit(1)


def _run_item(item: BatchItem, writer: OutputWriter) -> None:
    writer.check_result_path(item.input_path, item.result_path)
    output = item.compute_output()
    result_path = item.result_path.with_suffix(output.suffix) if output.suffix else item.result_path
    side_files = (
        (result_path.parent / f"{result_path.stem}{ending}", content) for ending, content in output.side_files
    )
    writer.write_result(item.input_path, result_path, output.content, side_files)
    if output.side_directory:
        writer.delete_stale_files(result_path.with_name(result_path.stem + output.side_directory))
    click.echo(f"{click.format_filename(result_path)}: {output.summary}")


def create_lazy_loader[PredictorT](method: Method[PredictorT], checkpoint: str | None) -> Callable[[], PredictorT]:
    """Return a function that loads `method` on its first call, so that a bad input is rejected without that delay.

    A failure to load raises `ClickException`, which ends the whole batch.
    """

    @cache
    def load_predictor() -> PredictorT:
        try:
            return method.load(checkpoint)
        except UserError as error:
            raise click.ClickException(str(error)) from error

    return load_predictor
