import numpy as np
import pytest

from models.cut.features.color_edges import detect_color_edges
from models.cut.features.flower_centers import find_flower_centers
from models.cut.features.part_boundaries import detect_part_boundaries
from models.cut.options import CutOptions
from models.cut.style.presets import PRESETS
from models.imaging.filters import apply_gaussian_blur
from models.pictures import read_picture


def extract_channels(cut_pipeline, path):
    selection = cut_pipeline.select_subject(read_picture(path), CutOptions())
    return cut_pipeline.feature_extractor.extract_features(selection, PRESETS["classic"]).channels


def test_extract_features_separates_petals(cut_pipeline, examples_directory):
    channels = extract_channels(cut_pipeline, examples_directory / "dahlia.jpg")
    assert 0.08 < (channels.part_boundaries == 1).mean() < 0.35


def test_extract_features_finds_no_face_on_object(cut_pipeline, examples_directory):
    channels = extract_channels(cut_pipeline, examples_directory / "coffee.jpg")
    assert not channels.constraints.any()
    assert not channels.face.any()


def test_detect_color_edges_finds_edge_between_colors_of_equal_lightness():
    rgb = np.zeros((200, 200, 3), np.float32)
    rgb[:, :100] = (0.9, 0.3, 0.3)
    rgb[:, 100:] = (0.25, 0.62, 0.3)
    edges = detect_color_edges(rgb, np.ones((200, 200), bool), np.zeros((200, 200)))
    assert abs(edges[100, 97] - edges[100, 102]) > 1.5
    assert not edges[:, :90].any()


@pytest.mark.parametrize("lighter_direction", [-1, 1])
def test_detect_part_boundaries_shifts_slit_to_lighter_side(lighter_direction):
    columns = np.indices((100, 100))[1]
    outlines = (0.02 + 0.8 * np.exp(-(((columns - 50) / 3) ** 2))).astype(np.float32)
    subject_mask = np.ones((100, 100), bool)
    detail = lighter_direction * np.tanh((columns - 50) / 3)
    is_slit = detect_part_boundaries(outlines, subject_mask, ~subject_mask, detail)[50] == 1
    assert 2 < lighter_direction * (np.flatnonzero(is_slit).mean() - 50) < 7
    assert 2 <= is_slit.sum() <= 7


def test_find_flower_centers_finds_only_contrasting_disk():
    radii = np.hypot(*np.indices((200, 200)) - np.array([100, 110])[:, None, None])
    subject_mask = radii < 85
    expected_mask = radii < 24
    petals = np.full((200, 200, 3), (0.9, 0.4, 0.6), np.float32)
    flower = np.where(expected_mask[..., None], np.float32([0.9, 0.8, 0.1]), petals)
    outlines = apply_gaussian_blur(abs(radii - 24) < 2, 1)
    center_mask = find_flower_centers(flower, subject_mask, outlines) > 0.5
    assert (center_mask & expected_mask).sum() / (center_mask | expected_mask).sum() > 0.8
    assert not find_flower_centers(petals, subject_mask, np.zeros_like(outlines)).any()
