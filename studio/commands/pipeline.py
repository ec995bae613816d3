"""`heritage pipeline`: segmentation, inpainting and stylization in one command."""

from pathlib import Path
from typing import Any

import click

from models.registry import find_method, resolve_method_config
from models.stylize.methods import TASK
from studio.commands.options import add_job_options, mask_flag
from studio.commands.stylize import style_flag


@click.command()
@add_job_options(TASK.name)
@mask_flag
@style_flag
def pipeline(
    input_path: Path,
    output: str,
    mask_source: Path,
    style_path: Path | None,
    method_name: str,
    checkpoint: str | None,
    **option_values: Any,
) -> None:
    """Segment, restore and restyle a damaged pattern. NAME-segmented and NAME-restored are saved beside the result."""
    from models.pictures import read_picture
    from studio.commands.batch import JobOutput, create_lazy_loader, plan_png_paths, run_masked_batch

    config = resolve_method_config(find_method("stylize", method_name), option_values)
    result_paths = plan_png_paths(input_path, output)
    style = TASK.read_conditioning(style_path)
    load_segmenter = create_lazy_loader(find_method("segment"), _get_stage_checkpoint(checkpoint, "segment"))
    load_restorer = create_lazy_loader(find_method("restore"), _get_stage_checkpoint(checkpoint, "restore"))
    load_stylizer = create_lazy_loader(config.method, checkpoint)

    def process_image(path: Path, mask_path: Path) -> JobOutput:
        picture = read_picture(path)
        mask = read_picture(mask_path)
        # Imported after the inputs are read, so that a bad file is rejected without waiting for PyTorch.
        from models.combined_pipeline import run_combined_pipeline

        stages = list(
            run_combined_pipeline(
                picture,
                mask,
                load_segmenter=load_segmenter,
                load_restorer=load_restorer,
                stylize_picture=lambda restored_picture: load_stylizer()(restored_picture, config.options, style),
            )
        )
        side_files = [(f"-{stage.name}{stage.suffix}", stage.encode_file()) for stage in stages[:-1]]
        summary = "; ".join(stage.summary for stage in stages)
        return JobOutput(stages[-1].encode_file(), summary, side_files=side_files)

    run_masked_batch(result_paths, output, mask_source, process_image, extra_input_paths=[style_path])


def _get_stage_checkpoint(checkpoint: str | None, task_name: str) -> str | None:
    """Return `checkpoint` if it has a subdirectory for the task, as a joint training run does, and otherwise None."""
    return checkpoint if checkpoint and Path(checkpoint, task_name).is_dir() else None
