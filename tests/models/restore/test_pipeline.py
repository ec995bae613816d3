import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.metrics.similarity import compute_psnr
from models.registry import find_method
from models.restore.damage_mask import encode_damage_mask
from models.restore.synthetic_damage import generate_damage_mask


def compute_hole_psnr(restoration, original, hole):
    return compute_psnr(np.asarray(restoration.repaired.rgb)[hole], original[hole])


@pytest.mark.parametrize(("size", "phase", "is_vertical"), [(256, 0, True), (256, 1, False), (900, 3, True)])
def test_pipeline_restores_period_4_stripes_in_phase(erase_and_restore, create_square_mask, size, phase, is_vertical):
    row = np.where((np.arange(size) + phase) % 4 < 2, 230, 20).astype(np.uint8)
    original = np.tile(row[:, None], (size, 1, 3))
    if not is_vertical:
        original = original.swapaxes(0, 1).copy()
    hole = create_square_mask(original.shape, top=97, left=90, size=64)
    assert compute_hole_psnr(erase_and_restore(original, hole), original, hole) > 35


@pytest.mark.parametrize("offset", [0, 192])
@pytest.mark.parametrize("period", [7, 37, 48])
def test_pipeline_restores_corner_of_periodic_image(
    erase_and_restore, create_periodic_pixels, create_square_mask, offset, period
):
    original = create_periodic_pixels(256, period)
    hole = create_square_mask(original.shape, top=offset, left=offset, size=64)
    restoration = erase_and_restore(original, hole)
    assert compute_hole_psnr(restoration, original, hole) > 35
    assert restoration.report.matched_share > 0.95


def test_pipeline_copies_distant_repeat_at_full_resolution(
    erase_and_restore, create_periodic_pixels, create_square_mask
):
    noise = np.tile(np.random.default_rng(1).integers(-20, 20, (1001, 1001, 1)), (2, 2, 1))[:2000, :2000]
    original = (create_periodic_pixels(2000, 1001) + noise).clip(0, 255).astype(np.uint8)
    hole = create_square_mask(original.shape, top=300, left=400, size=130)
    # A fill that lacks the periodic noise scores 27 dB.
    assert compute_hole_psnr(erase_and_restore(original, hole), original, hole) > 29


def test_pipeline_outperforms_telea_on_hand_drawn_repeats(erase_and_restore, cloth_pixels):
    hole = generate_damage_mask((256, 256), np.random.default_rng(0), area_fraction=0.17)
    restoration = erase_and_restore(cloth_pixels, hole)
    baseline = erase_and_restore(cloth_pixels, hole, find_method("restore", "telea").load())
    assert compute_hole_psnr(restoration, cloth_pixels, hole) > compute_hole_psnr(baseline, cloth_pixels, hole) + 8


@given(st.integers(2, 90), st.integers(2, 90), st.integers(0, 999))
def test_pipeline_changes_only_hole_and_ignores_its_content_at_any_size(
    restoration_pipeline, erase_and_restore, create_picture, width, height, seed
):
    rng = np.random.default_rng(seed)
    pixels = rng.integers(256, size=(height, width, 3), dtype=np.uint8)
    hole = rng.random((height, width)) < 0.2
    hole[0, :2] = (True, False)
    restoration = restoration_pipeline(create_picture(pixels), None, encode_damage_mask("mask", hole))
    restored = np.asarray(restoration.repaired.rgb)
    assert (restored[~hole] == pixels[~hole]).all()
    assert (restored == np.asarray(erase_and_restore(pixels, hole).repaired.rgb)).all()
