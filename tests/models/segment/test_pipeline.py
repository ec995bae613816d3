import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from models.imaging.morphology import fill_holes
from models.pictures import Picture
from models.segment.label_schemes import MOTIF
from models.segment.metrics import compute_boundary_f1
from models.segment.options import SegmentOptions
from models.segment.pipeline import SegmentationPipeline
from models.segment.structure_labels import derive_structure_labels
from training.data.appearance import Appearance
from training.data.composites import CompositeCanvas, MotifSprite

EXPECTED_CLASSES = {(0.6, 0.58): "animal", (0.15, 0.73): "plant", (0.55, 0.24): "plant", (0.5, 0.05): "geometric"}
"""The class at normalized (x, y) points of `cloth_picture`."""


def sample_class_names(classes):
    height, width = classes.shape
    return {(x, y): MOTIF.classes[classes[int(y * height), int(x * width)]] for x, y in EXPECTED_CLASSES}


def test_pipeline_classifies_cloth_motifs(cloth_segmentation):
    assert sample_class_names(cloth_segmentation.classes) == EXPECTED_CLASSES
    assert cloth_segmentation.classes[160, 720] == 0
    assert sum(cloth_segmentation.report.areas.values()) == pytest.approx(1, abs=0.001)


def test_boundary_refiner_finds_gaps_between_overlapping_motifs(segmentation_pipeline, horse_cut):
    rng = np.random.default_rng(0)
    ink = np.asarray(horse_cut.render_preview((1, 1)).resize((400, 330)))[..., 1] < 128
    canvas = CompositeCanvas(512, Appearance.sample_random(rng, "ceramic"), rng, gap_px=4)
    for center in ((0.35, 0.3), (0.6, 0.42), (0.4, 0.55), (0.62, 0.7)):
        canvas.place_motif(MotifSprite(1, ink * np.uint8(255), fill_holes(ink)), 0.65, np.array(center), 0)
    picture = Picture("composite", Image.fromarray(canvas.appearance.apply_material(canvas.design, rng)))

    refined_f1, unrefined_f1 = (
        compute_boundary_f1(canvas.labels, np.minimum(pipeline(picture).classes, 1))
        for pipeline in (segmentation_pipeline, SegmentationPipeline(segmentation_pipeline.network))
    )

    assert refined_f1 > 0.9
    assert 1 - refined_f1 < 0.75 * (1 - unrefined_f1)


def test_structure_scheme_agrees_with_derived_labels(segmentation_pipeline, cloth_picture, cloth_segmentation):
    picture = Picture("cloth", cloth_picture.rgb.resize((448, 448), Image.Resampling.BICUBIC))
    expected = derive_structure_labels(
        np.asarray(picture.rgb), np.asarray(cloth_segmentation.render_aligned((448, 448)))
    )
    assert (segmentation_pipeline(picture, SegmentOptions(scheme="structure")).classes == expected).mean() > 0.85


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in KiB only on Linux")
def test_segment_command_bounds_memory_on_24_megapixels(cloth_picture, tmp_path, cli_path):
    cloth_picture.rgb.resize((6000, 4000)).save(tmp_path / "scan.jpg")
    script = (
        "import resource, subprocess\n"
        f"subprocess.run([{cli_path!r}, 'segment', 'scan.jpg', '-o', 'out.png'], check=True)\n"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )

    peak_memory_kib = int(subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path).split()[-1])

    assert peak_memory_kib < 2.5 * 2**20
    with Image.open(tmp_path / "out.png") as mask:
        assert mask.mode == "P"
        assert mask.size == (6000, 4000)
        assert sample_class_names(np.asarray(mask)) == EXPECTED_CLASSES
