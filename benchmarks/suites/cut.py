"""Paper-cut suites: the method comparison and the ablations of paper 1 (its Tables 3, 8 and 9)."""

from functools import partial
from itertools import cycle
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.cases import BenchmarkCase, CaseInputs
from benchmarks.suites.base import BenchmarkSuite, ImageLoader, SuiteRow, sample_evenly
from models.imaging.morphology import compute_bounding_box
from models.pictures import Picture, scale_size_to_fit
from training.data.samples import DatasetSample, read_samples, require_samples
from training.data.transfer import load_colored_cut

CASE_COUNT = 50
"""The size of paper 1's test set."""
INPUT_SIZE_PX = 512
CROP_MARGIN_FRACTION = 0.12
NOTE = (
    "Each photo is cropped to its subject with a margin, scaled to 512 px and given a real cut as its style. "
    "SSIM and LPIPS compare with the photo, as in paper 1, so changing nothing wins both. "
    "FID and KID compare with real cuts."
)


def create_cases(data_directory: Path, split: str) -> list[BenchmarkCase]:
    """Pair photos, preferring those with a subject mask, with real paper-cuts as styles."""
    photos = require_samples(data_directory / "photos", split)
    photos = sample_evenly([photo for photo in photos if photo.mask] or photos, CASE_COUNT)
    styles = cycle(sample_evenly(require_samples(data_directory / "papercut", split), CASE_COUNT))
    return [BenchmarkCase(photo.file.stem, partial(_load_inputs, photo, next(styles))) for photo in photos]


def list_real_cuts(data_directory: Path, split: str) -> list[ImageLoader]:
    return [partial(load_colored_cut, sample) for sample in read_samples(data_directory / "papercut", split)]


def _load_inputs(photo: DatasetSample, style: DatasetSample) -> CaseInputs:
    image = photo.load_image()
    matte = photo.load_matte(image.size)
    box = (
        compute_bounding_box(np.asarray(matte) > 127, CROP_MARGIN_FRACTION) if matte.getbbox() else (0, 0, *matte.size)
    )
    left, top, right, bottom = box
    size = scale_size_to_fit((right - left, bottom - top), INPUT_SIZE_PX)
    return CaseInputs(
        picture=Picture(photo.file.name, image.resize(size, Image.Resampling.BICUBIC, box)),
        conditioning_image=Picture(style.file.name, load_colored_cut(style)),
        truth=matte.resize(size, Image.Resampling.BICUBIC, box),
    )


def _create_ablation_row(label: str, *components: str) -> SuiteRow:
    return SuiteRow(label, "paper1", model="paper1", without=components)


METHODS_SUITE = BenchmarkSuite(
    title="Paper-cut methods",
    task="cut",
    note=NOTE,
    create_cases=create_cases,
    list_real_images=list_real_cuts,
    rows=[
        SuiteRow("Heritage", "heritage"),
        SuiteRow("Heritage, no ornament", "heritage:ornament=0"),
        SuiteRow("Heritage, unfinished", "unfinished"),
        SuiteRow("Paper 1's method", "paper1"),
        SuiteRow("S2WAT-like", "s2wat-like"),
        SuiteRow("StyTr2-like", "stytr2-like"),
        SuiteRow("Pix2Pix", "pix2pix"),
        SuiteRow("Diffusion", "diffusion"),
        SuiteRow("Unchanged photo", "photo"),
        SuiteRow("Red tint", "red-tint"),
        SuiteRow("Threshold", "threshold"),
    ],
    metrics=[
        "kid",
        "fid",
        "ssim",
        "lpips",
        "half_tones",
        "residue",
        "loose_pieces",
        "thin_paper",
        "symmetry_error",
        "fps",
        "units",
    ],
    published_tables=["paper1-table3"],
)
ABLATION_SUITE = BenchmarkSuite(
    title="Paper 1's ablations",
    task="cut",
    note=NOTE,
    create_cases=create_cases,
    list_real_images=list_real_cuts,
    rows=[
        _create_ablation_row("Whole"),
        _create_ablation_row("Neither", "spatial", "fourier", "contrastive"),
        _create_ablation_row("Without the contrastive loss", "contrastive"),
        _create_ablation_row("Without the frequency-domain block", "spatial", "fourier"),
        _create_ablation_row("Without the spatial branch", "spatial"),
        _create_ablation_row("Without the Fourier branch", "fourier"),
        _create_ablation_row("Without row strips", "rows"),
        _create_ablation_row("Without square windows", "square"),
        _create_ablation_row("Without column strips", "columns"),
    ],
    metrics=["ssim", "lpips", "fid", "kid", "units"],
    claimed_metrics=["ssim", "lpips", "fid"],
    published_tables=["paper1-table8", "paper1-table9"],
    minutes=60,
    steps=600,
)
