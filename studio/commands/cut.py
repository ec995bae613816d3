"""`heritage cut`: convert images to paper-cuts."""

from pathlib import Path
from typing import Any

import click

from models.cut.formats import CutResult
from models.cut.methods import TASK, get_selection_arguments
from models.cut.selection.prompts import parse_prompts
from models.errors import UserError
from models.options import Options
from models.registry import find_method, resolve_method_config
from studio.commands.options import FILE, add_job_options, require_single_input
from studio.commands.variations import create_seed_variations, iter_variation_files, variations_flag

DEFAULT_DIRECTORY_FORMAT = "png"
FALLBACK_NOTICE = "no clear subject was found, so the whole picture is cut. Choose one with --point X,Y"


@click.command()
@add_job_options(TASK.name)
@click.option(
    "--format", "format_name", type=click.Choice(list(TASK.formats)), help="By default OUT's extension, or png."
)
@click.option("--style", "style_path", type=FILE, help="A paper-cut to take colour, line weight and cut-outs from.")
@click.option(
    "--correction",
    "correction_path",
    type=FILE,
    help="A layer over the picture: green or white keeps, red or black removes.",
)
@click.option(
    "--point",
    "points",
    multiple=True,
    metavar="[drop:]X,Y[,X2,Y2]",
    help="Cut the object at this pixel of INPUT or in this box, or with drop: leave it out. Repeatable.",
)
@variations_flag
def cut(
    input_path: Path,
    output: str,
    format_name: str | None,
    style_path: Path | None,
    correction_path: Path | None,
    points: tuple[str, ...],
    variation_count: int,
    method_name: str,
    checkpoint: str | None,
    **option_values: Any,
) -> None:
    """Turn a picture, or a directory of pictures, into paper-cuts that can be cut in one piece."""
    from models.pictures import read_picture
    from studio.commands.batch import JobOutput, create_lazy_loader, is_file_output, plan_output_paths, run_batch

    config = resolve_method_config(find_method("cut", method_name), option_values)
    variations = create_seed_variations(config, variation_count)
    require_single_input(input_path, correction_path)
    prompts = parse_prompts(points)
    if prompts and input_path.is_dir():
        raise UserError(f"--point applies to one image, so INPUT must be a file, but {input_path} is a directory")
    suffixes = dict.fromkeys(file_format.suffix for file_format in TASK.formats.values())
    if is_file_output(input_path, output, suffixes, hint="; use --format {} to choose the format"):
        file_format = TASK.formats[_infer_format_name(Path(output), format_name)]
        result_paths = {input_path: Path(output)}
    else:
        file_format = TASK.formats[format_name or DEFAULT_DIRECTORY_FORMAT]
        result_paths = plan_output_paths(input_path, Path(output), file_format.suffix)
    style = TASK.read_conditioning(style_path)
    correction = read_picture(correction_path) if correction_path else None
    selection_arguments = get_selection_arguments(config.method, correction, prompts)
    load_predictor = create_lazy_loader(config.method, checkpoint)

    def cut_image(path: Path) -> JobOutput:
        picture = TASK.read_input(path)
        for prompt in prompts:  # A point outside the image is rejected before the models load.
            prompt.normalize_points(picture.original_size, picture.name)

        def run_predictor(options: Options) -> CutResult:
            return load_predictor()(picture, options, style, *selection_arguments)

        result = run_predictor(config.options)
        if getattr(result, "is_fallback", False):  # A baseline's result has no such field.
            click.echo(f"{click.format_filename(path.name)}: {FALLBACK_NOTICE}", err=True)
        side_files = iter_variation_files(variations, run_predictor, file_format)
        return JobOutput(file_format.write(result), str(result.report), side_files=side_files)

    run_batch(result_paths, output, cut_image, extra_input_paths=[style_path, correction_path])


def _infer_format_name(output_path: Path, format_name: str | None) -> str:
    """Return the first format with the extension of `output_path`, or `format_name` if it has that extension."""
    suffix = output_path.suffix.lower()
    matching_names = [name for name, file_format in TASK.formats.items() if file_format.suffix == suffix]
    if format_name and format_name not in matching_names:
        raise UserError(
            f"-o {output_path.name}: --format {format_name} writes {TASK.formats[format_name].suffix} files"
        )
    return format_name or matching_names[0]
