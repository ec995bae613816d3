from dataclasses import replace

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from PIL import Image

from models.cut.category_config import SubjectCategory
from models.cut.faces.eyes import boost_paired_eye, find_eyes
from models.cut.feature_maps import FeatureChannels, FeatureMaps
from models.cut.geometry.shapes import create_circle, create_petal, fill_polygons, sample_at_points
from models.cut.options import CutOptions
from models.cut.ornament.accessories import add_accessories
from models.cut.ornament.flower_centers import cut_flower_centers
from models.cut.ornament.flower_clusters import cut_flower_clusters
from models.cut.postprocessing import build_paper_cut
from models.cut.style.presets import PRESETS
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.morphology import label_components
from models.pictures import Picture, read_picture

STYLE = PRESETS["classic"]
UNIT_CIRCLE = create_circle(0, 1)
WINGS = [
    160 + 110j + create_petal(-20 * tip / abs(tip), tip, 95) for tip in (140 - 70j, -140 - 70j, 70 + 85j, -70 + 85j)
]
SUBJECTS = {
    "butterfly": (SubjectCategory.ANIMAL, WINGS),
    "fruit": (SubjectCategory.FRUIT, [create_circle(160 + 110j, 100)]),
    "boat": (SubjectCategory.OBJECT, [160 + 110j + 150 * UNIT_CIRCLE.real + 50j * UNIT_CIRCLE.imag]),
}


def create_features(imagenet_label, shapes=None) -> FeatureMaps:
    """Return the feature maps of a solid subject without detail."""
    category, default_shapes = SUBJECTS[imagenet_label]
    subject_mask = np.zeros((220 * FINE_PIXELS_PER_UNIT, 320 * FINE_PIXELS_PER_UNIT), np.float32)
    fill_polygons(subject_mask, shapes or default_shapes, 1)
    zeros = np.zeros((220, 320), np.float32)
    channels = FeatureChannels(**dict.fromkeys(FeatureChannels._fields, zeros))._replace(
        subject_mask=subject_mask, constraints=np.zeros_like(subject_mask), paper_logits=zeros + 3
    )
    return FeatureMaps(
        channels=channels,
        size=(320, 220),
        category=category,
        is_whole_image=False,
        source_box=(0.2, 0.3, 0.8, 0.7),
        imagenet_label=imagenet_label,
    )


def count_components(mask):
    _, areas = label_components(mask)
    return len(areas) - 1


@pytest.mark.parametrize(("imagenet_label", "frame"), [("butterfly", "none"), ("fruit", "round"), ("boat", "none")])
def test_add_accessories_adds_cuttable_paper(imagenet_label, frame):
    features = create_features(imagenet_label)
    extended = add_accessories(features, STYLE.line_width)
    assert extended.channels.subject_mask.sum() > features.channels.subject_mask.sum() + 100 * FINE_PIXELS_PER_UNIT**2
    report = build_paper_cut(features, STYLE, CutOptions(width_mm=100, frame=frame)).report
    assert report.pieces == 1
    assert report.thinnest_neck_mm >= 0.8


@pytest.mark.parametrize(("imagenet_label", "box_index", "outward_sign"), [("fruit", 1, -1), ("boat", 3, 1)])
def test_add_accessories_extends_box_above_fruit_and_below_boat(imagenet_label, box_index, outward_sign):
    features = create_features(imagenet_label)
    extended = add_accessories(features, STYLE.line_width)
    assert (extended.source_box[box_index] - features.source_box[box_index]) * outward_sign > 0.005


@pytest.mark.parametrize(
    ("wings", "rows"), [(WINGS, np.s_[:40]), ([wing.conj() + 220j for wing in WINGS], np.s_[-40:])]
)
def test_add_accessories_adds_antennae_between_wider_wings(wings, rows):
    subject_mask = add_accessories(create_features("butterfly", wings), STYLE.line_width).channels.subject_mask > 0.5
    assert count_components(subject_mask[::FINE_PIXELS_PER_UNIT, ::FINE_PIXELS_PER_UNIT][rows]) == 4


def test_build_paper_cut_adds_no_accessory_without_ornament():
    cut = build_paper_cut(create_features("fruit"), STYLE, CutOptions(ornament=0))
    assert cut.size_mm == pytest.approx((200, 200), rel=0.01)


def test_add_accessories_ignores_unlabeled_subject():
    features = replace(create_features("fruit"), imagenet_label="")
    assert add_accessories(features, STYLE.line_width) is features


def test_extract_features_draws_cat_nose(cut_pipeline, examples_directory):
    cat = read_picture(examples_directory / "cat.jpg")
    features: FeatureMaps = cut_pipeline.feature_extractor.extract_features(
        cut_pipeline.select_subject(cat, CutOptions()), STYLE
    )
    left, top, right, _ = np.array(features.source_box) * np.tile(cat.rgb.size, 2)
    nose = (complex(0.585 * cat.rgb.width, 0.8 * cat.rgb.height) - complex(left, top)) * 312 / (right - left) + 4 + 4j
    assert features.imagenet_label == "whiskered"
    values = sample_at_points(features.channels.constraints, nose + np.array([0, -28j]), FINE_PIXELS_PER_UNIT)
    assert values.tolist() == [1, -1]


def test_extract_features_drops_imagenet_label_after_correction(cut_pipeline, examples_directory):
    cat = read_picture(examples_directory / "cat.jpg")
    selection = cut_pipeline.select_subject(cat, CutOptions(), Picture("strokes", Image.new("RGBA", cat.rgb.size)))
    assert not cut_pipeline.feature_extractor.extract_features(selection, STYLE).imagenet_label


@pytest.mark.parametrize(("second_center", "expected_count"), [(90 + 52j, 2), (52 + 90j, 1)])
def test_find_eyes_keeps_low_confidence_eye_only_when_paired(second_center, expected_count):
    probabilities = np.zeros((140, 140), np.float32)
    fill_polygons(probabilities, [create_circle(50 + 50j, 5)], 0.9, scale=1)
    fill_polygons(probabilities, [create_circle(second_center, 5)], 0.2, scale=1)
    assert len(find_eyes(boost_paired_eye(probabilities, 90), 1 - probabilities, 90)) == expected_count


@pytest.mark.parametrize(("centers", "expected_count"), [((70 + 100j, 220 + 100j), 2), ((150 + 100j,), 0)])
def test_cut_flower_clusters_requires_several_centers(centers, expected_count):
    subject_mask = np.ones((200, 300), bool)
    center_mask = np.zeros_like(subject_mask)
    fill_polygons(center_mask, [create_circle(center, 10) for center in centers], 1, scale=1)
    paper = np.ones((200 * FINE_PIXELS_PER_UNIT, 300 * FINE_PIXELS_PER_UNIT), bool)
    assert count_components(cut_flower_clusters(paper, center_mask, subject_mask, STYLE.line_width)) == expected_count
    assert count_components(~paper) >= 20 * expected_count


@given(st.floats(2, 60), st.floats(1, 12))
@example(20, 9)
def test_cut_flower_centers_cuts_only_inside_center(radius, line_width):
    center_mask = np.zeros((130, 130), bool)
    fill_polygons(center_mask, [create_circle(65 + 65j, radius)], 1, scale=1)
    paper = np.ones((130 * FINE_PIXELS_PER_UNIT, 130 * FINE_PIXELS_PER_UNIT), bool)
    cut_flower_centers(paper, center_mask, line_width)
    assert paper[::FINE_PIXELS_PER_UNIT, ::FINE_PIXELS_PER_UNIT][~center_mask].all()
    if radius >= 6 * line_width:
        assert not paper.all()
