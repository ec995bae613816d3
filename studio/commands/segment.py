"""`heritage segment`: semantic segmentation of patterns, and motif extraction."""

from pathlib import Path
from typing import Any

import click

from models.registry import find_method, resolve_method_config
from models.segment.formats import MOTIF_FORMATS
from models.segment.methods import TASK
from studio.commands.options import FILE, add_job_options, require_single_input


@click.command()
@add_job_options(TASK.name)
@click.option(
    "--motifs",
    "motif_format_name",
    type=click.Choice(list(MOTIF_FORMATS)),
    help="Also save each motif, in a directory beside the mask.",
)
@click.option(
    "--correction", "correction_path", type=FILE, help="A layer over the picture, painted in the classes' colours."
)
def segment(
    input_path: Path,
    output: str,
    motif_format_name: str | None,
    correction_path: Path | None,
    method_name: str,
    checkpoint: str | None,
    **option_values: Any,
) -> None:
    """Find the motifs of a pattern, or a directory of patterns. The result is a palette PNG of class indices."""
    from models.pictures import read_picture
    from studio.commands.batch import JobOutput, create_lazy_loader, plan_png_paths, run_batch

    config = resolve_method_config(find_method("segment", method_name), option_values)
    require_single_input(input_path, correction_path)
    result_paths = plan_png_paths(input_path, output)
    correction = read_picture(correction_path) if correction_path else None
    correction_arguments = config.method.get_correction_arguments(correction)
    load_predictor = create_lazy_loader(config.method, checkpoint)

    def segment_image(path: Path) -> JobOutput:
        picture = TASK.read_input(path)
        segmentation = load_predictor()(picture, config.options, None, *correction_arguments)
        mask_content = TASK.formats["mask"].write(segmentation)
        summary = str(segmentation.report)
        if motif_format_name is None:
            return JobOutput(mask_content, summary)
        motif_format = MOTIF_FORMATS[motif_format_name]
        side_directory = f"-{motif_format.tag}"
        side_files = (
            (f"{side_directory}/{name}", content) for name, content in motif_format.encode_motifs(segmentation, picture)
        )
        return JobOutput(mask_content, summary, side_files=side_files, side_directory=side_directory)

    run_batch(result_paths, output, segment_image, extra_input_paths=[correction_path])
