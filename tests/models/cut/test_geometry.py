import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from models.cut.geometry.connectivity import enforce_connectivity
from models.cut.geometry.contour_smoothing import smooth_contours
from models.cut.geometry.necks import measure_thinnest_neck
from models.cut.geometry.shapes import create_arc, create_tapered_stroke, fill_polygons
from models.cut.geometry.symmetry import create_centered_grid, find_mirror_axis, merge_symmetric_copies, unfold_mask
from models.cut.geometry.vectorization import enforce_min_width, vectorize_mask
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import label_components


def create_random_blobs(seed, sigma):
    noise = apply_gaussian_blur(np.random.default_rng(seed).normal(size=(320, 320)), sigma)
    return (noise > 0) & (np.abs(create_centered_grid(320, 320)) < 150)


@pytest.mark.parametrize(
    ("geometry", "expected_width"),
    [
        (shapely.box(0, 0, 20, 20) - shapely.box(0.7, 5, 10, 10), 0.7),
        (shapely.box(0, 0, 9, 9) | shapely.box(0, 4, 20, 4.5) | shapely.box(11, 0, 20, 9), 0.5),
        (shapely.Point(0, 0).buffer(10, 64) - shapely.Point(2, 0).buffer(7, 64), 1.0),
    ],
    ids=["beside-hole", "dumbbell", "ring"],
)
def test_measure_thinnest_neck_returns_width(geometry, expected_width):
    assert measure_thinnest_neck(geometry, initial_limit=0.3) == pytest.approx(expected_width, abs=0.005)


def test_measure_thinnest_neck_ignores_tip():
    assert measure_thinnest_neck(shapely.Polygon([(0, 0), (30, 2), (0, 4)]), initial_limit=0.3) is None


@given(
    seed=st.integers(0, 10**6),
    sigma=st.floats(3, 9),
    folds=st.sampled_from([0, 0, 1, 4, 6, 8]),
    min_width_mm=st.floats(1.2, 3),
)
def test_enforce_min_width_makes_any_mask_one_piece_without_thin_necks(seed, sigma, folds, min_width_mm):
    mask = unfold_mask(create_random_blobs(seed, sigma), folds)
    mask = merge_symmetric_copies(enforce_connectivity(mask, 3.3 * min_width_mm + 1, np.zeros_like(mask)), folds)
    paper = enforce_min_width(vectorize_mask(mask), folds, 100, min_width_mm)
    assert isinstance(paper, shapely.Polygon)
    assert paper.is_valid
    assert paper.bounds[:3] == (0, 0, 100)
    assert (measure_thinnest_neck(paper, initial_limit=1) or np.inf) >= min_width_mm
    # An independent check: erosion by just under half the minimum width leaves one piece.
    eroded_areas = shapely.area(shapely.get_parts(paper.buffer(-0.49 * min_width_mm)))
    assert (eroded_areas > min_width_mm**2).sum() == 1


def test_enforce_connectivity_bridges_shortest_gap():
    paper = np.zeros((200, 300), bool)
    paper[20:180, 20:100] = True
    paper[90:110, 100:180] = True
    paper[20:180, 200:280] = True
    bridge = enforce_connectivity(paper, 6, np.zeros_like(paper)) & ~paper
    labels, _ = label_components(paper | bridge)
    assert labels.max() == 1
    rows, columns = np.nonzero(bridge)
    assert rows.min() > 75
    assert rows.max() < 125
    assert columns.min() > 170
    assert bridge.sum() < 250


def test_vectorize_mask_keeps_tips():
    mask = np.zeros((400, 400), bool)
    fill_polygons(mask, [create_tapered_stroke(create_arc(50 + 200j, 350 + 200j, 0), 120)], 1, scale=1)
    left, _, right, _ = vectorize_mask(mask).bounds
    assert (left, right) == pytest.approx((-150, 150), abs=1.2)


def test_vectorize_mask_smooths_curves():
    disk = np.abs(create_centered_grid(400, 400)) < 150
    radii = np.hypot(*shapely.get_coordinates(vectorize_mask(disk)).T)
    assert np.abs(radii - 150).max() < 0.4


def test_smooth_contours_extends_ellipse_to_tips():
    grid = create_centered_grid(200, 200)
    ellipse = np.hypot(grid.real / 50, grid.imag / 14) < 1
    smoothed = smooth_contours(ellipse, pixels_per_unit=4, sigma=3, tip_extension=1)
    assert smoothed.any(axis=0).sum() > ellipse.any(axis=0).sum() + 3


def test_smooth_contours_keeps_disk_round():
    disk = np.abs(create_centered_grid(200, 200)) < 40
    smoothed = smooth_contours(disk, pixels_per_unit=4, sigma=3, tip_extension=1)
    assert (smoothed != disk).sum() < 0.05 * disk.sum()


@given(tilt_deg=st.integers(-30, 30), offset=st.integers(-25, 25))
def test_find_mirror_axis_recovers_tilt_and_offset(tilt_deg, offset):
    rotation = np.exp(1j * np.radians(tilt_deg))
    upright_points = (create_centered_grid(240, 240) - offset) / rotation
    folded_points = np.abs(upright_points.real) + 1j * upright_points.imag
    wings = (np.abs(folded_points - 40 + 25j) < 38) | (np.abs(folded_points - 20 - 40j) < 22)
    axis = find_mirror_axis(wings.astype(np.float32))
    assert abs(np.angle(axis.up * 1j / rotation, deg=True)) <= 3
    assert abs(((axis.point - offset) / rotation).real) < 3
