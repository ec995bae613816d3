"""Measure the IoU of subject selection: `python -m benchmarks.subject DATA --split val`."""

from pathlib import Path

import click
import numpy as np
from PIL import Image

from models.cut.options import CutOptions
from models.pictures import read_picture
from models.registry import find_method
from training.data.subject import read_masked_photos
from training.recipes.subject import compute_subject_iou


def compute_subject_ious(data_directory: Path, split: str) -> list[float]:
    """For each photo, compute the IoU of its ground-truth mask and the mask that the paper-cut pipeline selects."""
    pipeline = find_method("cut").load()
    ious = []
    for sample in read_masked_photos(data_directory, split):
        picture = read_picture(sample.file)
        predicted_mask = Image.fromarray(pipeline.select_subject(picture, CutOptions()).mask).resize(picture.view.size)
        ious.append(compute_subject_iou(np.asarray(predicted_mask), sample))
    return ious


@click.command()
@click.argument("data_directory", metavar="DATA", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--split", type=click.Choice(["val", "test"]), default="val")
def main(data_directory: Path, split: str) -> None:
    ious = compute_subject_ious(data_directory, split)
    click.echo(f"{len(ious)} {split} photos: mean IoU {np.mean(ious):.3f}, median {np.median(ious):.3f}")


if __name__ == "__main__":
    main()
