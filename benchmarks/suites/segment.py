"""Segmentation suites: paper 2's comparison of networks, on labeled patterns and synthetic composites."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks import OVERALL_GROUP
from benchmarks.cases import BenchmarkCase, CaseInputs
from benchmarks.suites.base import BenchmarkSuite, SuiteRow
from models.pictures import Picture
from models.segment.label_schemes import STRUCTURE
from models.segment.mask_io import create_palette_image
from models.segment.structure_labels import STRUCTURE_RULE_NOTE, derive_structure_labels
from training.data.appearance import Appearance
from training.data.composites import CompositeCanvas, generate_composite
from training.data.segment import SegmentData, SegmentView
from training.data.segment_discovery import LabeledPattern

COMPOSITES_PER_LAYOUT = 21
COMPOSITE_SIZE_PX = 512
MOTIF_CLEARANCE_PX = 4
APPEARANCE_NAMES = ("wax-dye", "woven", "ceramic")
STRUCTURE_RULE_SIZE_PX = 448
"""The square root of the image area at which the structure rule is defined: that of the network's input."""
GRID_GROUP = "composites of motifs side by side"
OVERLAP_GROUP = "composites of overlapping motifs"

type CompositeLayout = Callable[[SegmentData, CompositeCanvas], SegmentView]


def create_cases(data_directory: Path, split: str) -> list[BenchmarkCase]:
    """Return the labeled patterns, then composites if the split has the motifs for them."""
    dataset = SegmentData(data_directory, split)
    cases = _create_pattern_cases(dataset)
    if dataset.can_compose:
        cases += _create_composite_cases(dataset, "apart", GRID_GROUP, _compose_grid)
        cases += _create_composite_cases(dataset, "crowded", OVERLAP_GROUP, _compose_overlapping)
    return cases


def create_structure_cases(data_directory: Path, split: str) -> list[BenchmarkCase]:
    """Return the labeled patterns, with structure labels derived from their motif masks."""
    cases = _create_pattern_cases(SegmentData(data_directory, split))
    return [BenchmarkCase(case.name, partial(_load_structure_inputs, case)) for case in cases]


def _create_pattern_cases(dataset: SegmentData) -> list[BenchmarkCase]:
    cases = []
    for index, pattern in enumerate(dataset.patterns):
        groups = [OVERALL_GROUP]
        if pattern.sample.mask_kind in ("drawn", "mixed"):
            groups.append("drawn and mixed patterns")
        name = f"{index:03d}-{pattern.sample.file.stem}"
        cases.append(BenchmarkCase(name, partial(_load_pattern_inputs, pattern), tuple(groups)))
    return cases


def _create_composite_cases(
    dataset: SegmentData, name_prefix: str, group: str, layout: CompositeLayout
) -> list[BenchmarkCase]:
    return [
        BenchmarkCase(
            f"{name_prefix}-{index:02d}", partial(_generate_composite_inputs, layout, dataset, index), (group,)
        )
        for index in range(COMPOSITES_PER_LAYOUT)
    ]


def _load_pattern_inputs(pattern: LabeledPattern) -> CaseInputs:
    return _create_inputs(pattern.sample.file.name, *pattern.load_arrays())


def _generate_composite_inputs(layout: CompositeLayout, dataset: SegmentData, index: int) -> CaseInputs:
    rng = np.random.default_rng([1, index])
    appearance = Appearance.sample_random(rng, APPEARANCE_NAMES[index % len(APPEARANCE_NAMES)])
    canvas = CompositeCanvas(COMPOSITE_SIZE_PX, appearance, rng, MOTIF_CLEARANCE_PX)
    return _create_inputs("composite", *layout(dataset, canvas))


def _compose_grid(dataset: SegmentData, canvas: CompositeCanvas) -> SegmentView:
    """Place an animal, a plant and two random motifs in the cells of a 2 x 2 grid."""
    samplers = dataset.create_motif_samplers()
    rng = canvas.rng
    sampler_indices = rng.permutation([0, 1, *rng.integers(len(samplers), size=2)])
    for sampler_index, cell in zip(sampler_indices, np.ndindex(2, 2), strict=True):
        motif = samplers[sampler_index](rng)
        size_fraction = rng.uniform(0.4, 0.47)
        angle_degrees = rng.normal(0, 8)
        canvas.place_motif(motif, size_fraction, np.add(cell, 0.5) / 2, angle_degrees)
    return canvas.appearance.apply_material(canvas.design, rng), canvas.labels


def _compose_overlapping(dataset: SegmentData, canvas: CompositeCanvas) -> SegmentView:
    return generate_composite(dataset.create_motif_samplers(), dataset.geometric_cloth_loaders, canvas)


def _create_inputs(name: str, pixels: np.ndarray, classes: np.ndarray) -> CaseInputs:
    return CaseInputs(Picture(name, Image.fromarray(pixels)), truth=create_palette_image(classes))


def _load_structure_inputs(motif_case: BenchmarkCase) -> CaseInputs:
    inputs = motif_case.load_inputs()
    motif_mask = inputs.truth
    assert motif_mask
    scale = STRUCTURE_RULE_SIZE_PX / np.sqrt(motif_mask.width * motif_mask.height)
    size = (round(motif_mask.width * scale), round(motif_mask.height * scale))
    image = inputs.picture.rgb.resize(size, Image.Resampling.BICUBIC)
    classes = derive_structure_labels(np.asarray(image), np.asarray(motif_mask.resize(size)))
    return CaseInputs(Picture(inputs.picture.name, image), truth=create_palette_image(classes, STRUCTURE.colors))


def _create_trained_row(label: str, model: str) -> SuiteRow:
    return SuiteRow(label, "heritage", model=model)


REFERENCE_LABEL = "Heritage (DINOv2, self-supervised)"
METHODS_SUITE = BenchmarkSuite(
    title="Motif segmentation",
    task="segment",
    note=(
        "The masks of real patterns are model-labelled. Composites are made of the split's single motifs, in wax-dye, "
        "woven and ceramic looks, so their masks are exact; where motifs overlap, the upper one clears 4 px. "
        "Boundary F1 allows 2 px. Brackets name each network's pretraining. Only the first row has an outliner."
    ),
    create_cases=create_cases,
    rows=[
        SuiteRow("Heritage, as shipped", "heritage"),
        SuiteRow("Compact SegFormer, as shipped", "segformer"),
        _create_trained_row(REFERENCE_LABEL, "segment"),
        _create_trained_row("Compact SegFormer (none)", "segformer"),
        _create_trained_row("U-Net (ResNet-18, ImageNet)", "unet"),
        _create_trained_row("DeepLabV3+ (ResNet-18, ImageNet)", "deeplab"),
        _create_trained_row("Compact SegNet (none)", "segnet"),
    ],
    reference_label=REFERENCE_LABEL,
    metrics=["miou", "pixel_accuracy", "dice", "boundary_f1", "fps", "units"],
    published_tables=["paper2-segmentation", "paper3-table6"],
    minutes=3,
    summary_groups=[OVERALL_GROUP, GRID_GROUP, OVERLAP_GROUP],
)
STRUCTURE_SUITE = replace(
    METHODS_SUITE,
    title="Structure segmentation",
    note=f"{STRUCTURE_RULE_NOTE} The motif masks are model-labelled.",
    create_cases=create_structure_cases,
    rows=[
        SuiteRow("Heritage", "heritage:scheme=structure"),
        SuiteRow("Compact SegFormer", "segformer:scheme=structure"),
    ],
    published_tables=[],
)
