"""The `seed` and `detail` options change the ornament, and keep the outline and the cuttability."""

from itertools import combinations

import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from models.cut.options import CutOptions
from models.cut.ornament.bands import BANDS
from models.cut.ornament.motifs import MEDALLIONS
from models.cut.style.presets import PRESETS
from models.cut.style.variations import apply_detail_level, create_variation
from models.options import MAX_SEED


def compute_iou(first, second):
    return first.intersection(second).area / first.union(second).area


@pytest.mark.parametrize("name", PRESETS)
def test_default_options_keep_preset(name):
    options = CutOptions()
    assert apply_detail_level(create_variation(PRESETS[name], options.seed), options.detail) == PRESETS[name]


@given(st.sampled_from(list(PRESETS.values())), st.integers(1, MAX_SEED))
def test_create_variation_keeps_color_and_uses_known_motifs(preset, seed):
    style = create_variation(preset, seed)
    assert style == create_variation(preset, seed)
    assert style.color == preset.color
    assert style.line_width == preset.line_width
    assert set(style.medallions) <= set(MEDALLIONS)
    assert set(style.bands) <= {*BANDS, "scales"}


def test_seeds_give_different_holes_in_one_outline(cut_pipeline, horse):
    cuts = [cut_pipeline(horse, CutOptions(seed=seed)) for seed in range(5)]
    for cut in cuts:
        assert cut.report.pieces == 1
        assert cut.report.thinnest_neck_mm >= 0.8
    for first, second in combinations(cuts, 2):
        outlines = [shapely.Polygon(cut.paper.exterior) for cut in (first, second)]
        assert compute_iou(*outlines) > 0.98
        assert compute_iou(outlines[0] - first.paper, outlines[1] - second.paper) < 0.5


def test_detail_increases_hole_count(cut_pipeline, horse):
    bold, default, fine = (cut_pipeline(horse, CutOptions(detail=detail)).report for detail in (0, 0.5, 1))
    assert 1.3 * bold.holes < default.holes < fine.holes
    assert fine.thinnest_neck_mm >= 0.8
