"""`heritage restore`: inpaint the masked pixels of patterns."""

from pathlib import Path
from typing import Any

import click

from models.registry import find_method, resolve_method_config
from models.restore.methods import TASK
from studio.commands.options import add_job_options, mask_flag


@click.command()
@add_job_options(TASK.name)
@mask_flag
@click.option(
    "--map",
    "should_save_map",
    is_flag=True,
    help="Also save NAME-map.png: the filled pixels, their sources and their confidence.",
)
def restore(
    input_path: Path,
    output: str,
    mask_source: Path,
    should_save_map: bool,
    method_name: str,
    checkpoint: str | None,
    **option_values: Any,
) -> None:
    """Repair a damaged pattern, or a directory of them. Nothing outside the mask changes."""
    from models.inputs.native_image import LOSSLESS_SUFFIXES, validate_output_suffix
    from studio.commands.batch import JobOutput, create_lazy_loader, is_file_output, plan_output_paths, run_masked_batch

    config = resolve_method_config(find_method("restore", method_name), option_values)
    result_format = TASK.formats["result"]
    map_format = TASK.formats["map"]
    if is_named_file := is_file_output(input_path, output, LOSSLESS_SUFFIXES):
        result_paths = {input_path: Path(output)}
    else:
        result_paths = plan_output_paths(input_path, Path(output), result_format.suffix)
    named_suffix = Path(output).suffix.lower()
    load_predictor = create_lazy_loader(config.method, checkpoint)

    def restore_image(path: Path, mask_path: Path) -> JobOutput:
        picture = TASK.read_input(path)
        mask = TASK.read_conditioning(mask_path)
        if is_named_file:  # Its extension selects the container, which is checked before the costly inpainting.
            validate_output_suffix(picture, named_suffix)
        restoration = load_predictor()(picture, config.options, mask)
        if is_named_file:
            content = restoration.native.to_bytes(named_suffix)
            suffix = None
        else:
            content = result_format.write(restoration)
            suffix = result_format.get_suffix(restoration)
        side_files = []
        if should_save_map:
            side_files.append((f"-{map_format.tag}{map_format.suffix}", map_format.write(restoration)))
        summary = f"{restoration.report}{restoration.native.describe_pages()}"
        return JobOutput(content, summary, suffix=suffix, side_files=side_files)

    run_masked_batch(result_paths, output, mask_source, restore_image)
