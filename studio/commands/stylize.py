"""`heritage stylize`: texture transfer from a reference or preset to patterns."""

from pathlib import Path
from typing import Any

import click

from models.options import Options
from models.registry import find_method, resolve_method_config
from models.results import Rendered
from models.segment.label_schemes import MOTIF
from models.stylize.methods import TASK
from studio.commands.options import FILE, add_job_options
from studio.commands.variations import create_seed_variations, iter_variation_files, variations_flag

style_flag = click.option(
    "--style", "style_path", type=FILE, help="Cloth, ware or a painting to take the material from."
)


@click.command()
@add_job_options(TASK.name)
@style_flag
@click.option(
    "--class-style",
    "class_style_paths",
    type=(click.Choice(MOTIF.classes), FILE),
    multiple=True,
    metavar="CLASS IMAGE",
    help="A reference for one class.",
)
@variations_flag
def stylize(
    input_path: Path,
    output: str,
    style_path: Path | None,
    class_style_paths: tuple[tuple[str, Path], ...],
    variation_count: int,
    method_name: str,
    checkpoint: str | None,
    **option_values: Any,
) -> None:
    """Redraw a pattern, a sketch or a label map in another material, with each motif where it was."""
    from models.stylize.label_maps import read_label_map
    from studio.commands.batch import JobOutput, create_lazy_loader, plan_png_paths, run_batch

    config = resolve_method_config(find_method("stylize", method_name), option_values)
    variations = create_seed_variations(config, variation_count)
    result_paths = plan_png_paths(input_path, output)
    style = TASK.read_conditioning(style_path)
    class_styles = {name: picture for name, path in class_style_paths if (picture := TASK.read_conditioning(path))}
    correction_arguments = config.method.get_correction_arguments(class_styles)
    load_predictor = create_lazy_loader(config.method, checkpoint)
    file_format = TASK.formats["png"]

    def stylize_image(path: Path) -> JobOutput:
        picture = read_label_map(path) if option_values["read_as"] == "map" else TASK.read_input(path)

        def run_predictor(options: Options) -> Rendered:
            return load_predictor()(picture, options, style, *correction_arguments)

        result = run_predictor(config.options)
        side_files = iter_variation_files(variations, run_predictor, file_format)
        return JobOutput(file_format.write(result), str(result.report), side_files=side_files)

    extra_input_paths = [style_path, *(path for _, path in class_style_paths)]
    run_batch(result_paths, output, stylize_image, extra_input_paths)
