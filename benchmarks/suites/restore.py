"""Restoration suites: a comparison with general inpainting methods, and the papers' ablations."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from benchmarks import OVERALL_GROUP
from benchmarks.cases import BenchmarkCase, CaseInputs
from benchmarks.suites.base import BenchmarkSuite, SuiteRow, sample_evenly
from models.errors import UserError
from models.imaging.resampling import resize_array
from models.pictures import Picture, list_image_files, read_picture
from models.restore.damage_mask import decode_damage_mask, encode_damage_mask
from models.restore.synthetic_damage import DAMAGE_REFERENCE_SIZE, generate_damage_mask
from training.data.samples import DatasetSample, read_samples

GROUP_BY_DATASET = {"nitik": "Nitik", "batik": "other batik"}
CASES_PER_DATASET = 30
INPUT_SIZE = (DAMAGE_REFERENCE_SIZE, DAMAGE_REFERENCE_SIZE)
LARGE_DAMAGE_FRACTION = 0.17
"""The fraction of the image area that separates the two groups of damage sizes."""
NOTE = (
    "Each pattern is a centre square at 256 px. Its mask is from the data's damage folder, or else seeded. "
    "FID and KID compare with the undamaged patterns."
)


def create_cases(data_directory: Path, split: str) -> list[BenchmarkCase]:
    """Damage the images of `GROUP_BY_DATASET`, or of `data_directory` itself if it has none of those datasets."""
    group_by_directory = {
        data_directory / name: group for name, group in GROUP_BY_DATASET.items() if (data_directory / name).is_dir()
    }
    mask_paths = list_image_files(data_directory / "damage") if (data_directory / "damage").is_dir() else []
    cases = []
    for directory in group_by_directory or [data_directory]:
        dataset_groups = [group_by_directory[directory]] if group_by_directory else []
        for index, sample in sample_evenly(list(enumerate(read_samples(directory, split))), CASES_PER_DATASET):
            mask = _select_damage_mask(mask_paths, index)
            groups = (OVERALL_GROUP, *dataset_groups, _get_damage_group(mask))
            cases.append(BenchmarkCase(f"{directory.name}-{index:03d}", partial(_load_inputs, sample, mask), groups))
    if not cases:
        raise UserError(f"{data_directory}: has no images in the {split} split")
    return cases


def _select_damage_mask(mask_paths: list[Path], sample_index: int) -> np.ndarray:
    """Return a boolean mask of `INPUT_SIZE`, from files of any aspect ratio, or seeded if there are none."""
    if not mask_paths:
        return generate_damage_mask(INPUT_SIZE, np.random.default_rng(sample_index))
    mask = decode_damage_mask(read_picture(mask_paths[sample_index % len(mask_paths)]))
    return resize_array(mask, INPUT_SIZE) > 0.5


def _get_damage_group(mask: np.ndarray) -> str:
    if mask.mean() >= LARGE_DAMAGE_FRACTION:
        return f"damage of {LARGE_DAMAGE_FRACTION:.0%} or more"
    return f"damage under {LARGE_DAMAGE_FRACTION:.0%}"


def _load_inputs(sample: DatasetSample, mask: np.ndarray) -> CaseInputs:
    original = ImageOps.fit(sample.load_image(), INPUT_SIZE, Image.Resampling.BICUBIC)
    damaged = Image.fromarray(np.where(mask[..., None], 0, np.asarray(original)))
    return CaseInputs(Picture(sample.file.name, damaged), encode_damage_mask("mask", mask), truth=original)


def _create_ablation_row(label: str, *components: str) -> SuiteRow:
    return SuiteRow(label, "heritage", model="restore", without=components)


METHODS_SUITE = BenchmarkSuite(
    title="Restoration",
    task="restore",
    note=NOTE,
    create_cases=create_cases,
    rows=[
        SuiteRow("Heritage", "heritage"),
        SuiteRow("Repeat search alone", "repeats"),
        SuiteRow("PatchMatch", "patchmatch"),
        SuiteRow("Telea", "telea"),
    ],
    metrics=["hole_psnr", "psnr", "ssim", "lpips", "fid", "kid", "fps", "units"],
    published_tables=["paper2-generation", "paper3-table4", "paper3-table5"],
)
ABLATION_SUITE = replace(
    METHODS_SUITE,
    title="Restoration at equal budgets",
    rows=[
        _create_ablation_row("Whole"),
        _create_ablation_row("Without the segmentation", "segmentation", "caffm"),
        _create_ablation_row("Without CAFFM", "caffm"),
        _create_ablation_row("Without the cycle loss", "cycle"),
        _create_ablation_row("Without dilation", "dilation"),
        _create_ablation_row("Without the matches", "matches"),
        _create_ablation_row("Plain CycleGAN", "segmentation", "caffm", "dilation", "matches"),
        SuiteRow("Pix2Pix", "pix2pix", model="restore-pix2pix"),
        SuiteRow("Diffusion", "diffusion", model="restore-diffusion"),
    ],
    claimed_metrics=["hole_psnr", "ssim", "lpips", "fid"],
    published_tables=["paper2-ablation", "paper3-table7"],
)
