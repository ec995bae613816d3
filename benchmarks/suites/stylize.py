"""Stylization suites: style transfer between all pairs, and the reconstruction of real cloth from its label maps."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from PIL import Image, ImageOps

from benchmarks.cases import BenchmarkCase, CaseInputs
from benchmarks.metrics.style_similarity import load_segmenter
from benchmarks.suites.base import BenchmarkSuite, SuiteRow, sample_evenly
from models.errors import UserError
from models.pictures import Picture
from models.stylize.label_maps import convert_probabilities_to_labels, create_label_image
from models.stylize.reference_encoding import predict_class_probabilities, rescale_reference
from training.data.samples import DatasetSample, read_samples

# Sample counts by dataset directory.
CONTENT_COUNTS = {"batik": 4, "nitik": 2, "miao": 1, "craft": 2, "papercut": 3}
REFERENCE_COUNTS = {"miao": 1, "nitik": 1, "craft": 2, "batik": 2, "paintings": 2}
RECONSTRUCTION_COUNTS = {"batik": 36, "nitik": 18, "miao": 6, "paintings": 20}

INPUT_SIZE_PX = 448
CLOTH_GROUP = "cloth"
PAINTING_GROUP = "paintings"


def create_transfer_cases(data_directory: Path, split: str) -> list[BenchmarkCase]:
    """Pair every content image with every style reference. The other references are the case's distractors."""
    references = _select_samples(data_directory, split, REFERENCE_COUNTS)
    contents = _select_samples(data_directory, split, CONTENT_COUNTS, excluded=references) or references
    return [
        BenchmarkCase(
            f"{content_index:02d}-{reference_index}", partial(_load_transfer_inputs, content, reference, references)
        )
        for content_index, content in enumerate(contents)
        for reference_index, reference in enumerate(references)
    ]


def create_reconstruction_cases(data_directory: Path, split: str) -> list[BenchmarkCase]:
    """Return cases whose input is the label map of a crop, and whose ground truth is that crop."""
    cases = []
    for index, sample in enumerate(_select_samples(data_directory, split, RECONSTRUCTION_COUNTS)):
        group = PAINTING_GROUP if "paintings" in sample.file.parts[-3:] else CLOTH_GROUP
        cases.append(BenchmarkCase(f"{index:03d}", partial(_load_reconstruction_inputs, sample), (group,)))
    return cases


def _select_samples(
    data_directory: Path, split: str, counts: dict[str, int], excluded: Collection[DatasetSample] = ()
) -> list[DatasetSample]:
    """Sample each dataset of `counts` evenly, from its end. If there is none, sample `data_directory` itself."""
    count_by_directory = {
        data_directory / name: count for name, count in counts.items() if (data_directory / name).is_dir()
    }
    samples = []
    for directory, count in (count_by_directory or {data_directory: sum(counts.values())}).items():
        candidates = [sample for sample in read_samples(directory, split) if sample not in excluded]
        samples += sample_evenly(candidates[::-1], count)
    if not samples and not excluded:
        raise UserError(f"{data_directory}: has no images in the {split} split")
    return samples


def _load_transfer_inputs(
    content: DatasetSample, reference: DatasetSample, all_references: list[DatasetSample]
) -> CaseInputs:
    return CaseInputs(
        picture=Picture(content.file.name, _load_center_crop(content)),
        conditioning_image=Picture(reference.file.name, _load_reference(reference)),
        distractors=tuple(_load_reference(sample) for sample in all_references if sample != reference),
    )


@cache
def _load_reconstruction_inputs(sample: DatasetSample) -> CaseInputs:
    """Use the image's left half as the style reference, and the central square of its right half as the target."""
    image = _load_center_crop(sample)
    half_size = INPUT_SIZE_PX // 2
    target_box = (half_size, half_size // 2, INPUT_SIZE_PX, half_size // 2 + half_size)
    labels = convert_probabilities_to_labels(predict_class_probabilities(image, load_segmenter(), INPUT_SIZE_PX))
    return CaseInputs(
        picture=Picture(sample.file.name, create_label_image(labels).crop(target_box)),
        conditioning_image=Picture("its left half", image.crop((0, 0, half_size, INPUT_SIZE_PX))),
        truth=image.crop(target_box),
    )


@cache
def _load_reference(sample: DatasetSample) -> Image.Image:
    return rescale_reference(sample.load_image())


def _load_center_crop(sample: DatasetSample) -> Image.Image:
    return ImageOps.fit(sample.load_image(), (INPUT_SIZE_PX, INPUT_SIZE_PX), Image.Resampling.BICUBIC)


def _create_ablation_row(label: str, *components: str) -> SuiteRow:
    return SuiteRow(label, "heritage", model="stylize", without=components)


METHOD_ROWS = [
    SuiteRow("Heritage", "heritage"),
    SuiteRow("Patch search alone", "patches"),
    SuiteRow("Palette alone", "palette"),
    SuiteRow("Colour transfer", "colour-transfer"),
]
METHODS_SUITE = BenchmarkSuite(
    title="Stylization",
    task="stylize",
    note=(
        "Each pattern, a centre square at 448 px, is drawn with each of eight references. An output counts for its own "
        "reference if that is the nearest of the eight, in greyscale, on two early layers of Inception: by the "
        "direction of the centred Gram matrices, or by the features' means and spreads. Boundary F1 allows 2 px, "
        "between our segmenter's structure maps of the input and the output."
    ),
    create_cases=create_transfer_cases,
    rows=METHOD_ROWS,
    metrics=["own_by_gram", "own_by_moments", "boundary_f1", "fps", "units"],
)
RECONSTRUCTION_SUITE = BenchmarkSuite(
    title="From maps to cloth",
    task="stylize",
    note=(
        "A 224 px square from the right half of a picture is drawn from its motif and structure maps alone, with the "
        "left half as the reference. The maps are our segmenter's. The output's structure map is compared with the "
        "given one by mIoU, Dice and pixel accuracy. PSNR, SSIM, FID and KID compare with the real squares."
    ),
    create_cases=create_reconstruction_cases,
    rows=METHOD_ROWS,
    metrics=["kid", "fid", "psnr", "ssim", "miou", "dice", "pixel_accuracy", "fps"],
    published_tables=["paper2-generation", "paper3-table4", "paper3-table5"],
    summary_groups=[CLOTH_GROUP, PAINTING_GROUP],
)
ABLATION_SUITE = replace(
    RECONSTRUCTION_SUITE,
    title="From maps to cloth at equal budgets",
    rows=[
        _create_ablation_row("Whole"),
        SuiteRow("Pix2Pix", "pix2pix", model="stylize-pix2pix"),
        SuiteRow("CycleGAN", "cyclegan", model="stylize-cyclegan"),
        SuiteRow("Diffusion", "diffusion", model="stylize-diffusion"),
        _create_ablation_row("Without SPADE", "spade"),
        _create_ablation_row("Without CAFFM", "caffm"),
        _create_ablation_row("Without the cycle loss", "cycle"),
        _create_ablation_row("Without the motif loss", "motif"),
        _create_ablation_row("Without the patches", "patches"),
    ],
    minutes=3,
    claimed_metrics=["miou", "ssim", "psnr", "fid"],
    published_tables=["paper2-ablation", "paper3-table6", "paper3-table7"],
)
