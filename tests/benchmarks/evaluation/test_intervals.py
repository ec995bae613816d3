import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks.evaluation.intervals import Estimate, aggregate_seeds, compute_paired_p_value, estimate_metric


def estimate_from_values(metric, score_key, values):
    return estimate_metric(metric, [{score_key: value} for value in values], np.empty(0))


@given(st.integers(0, 2**32 - 1), st.integers(1, 8))
def test_interval_and_p_value_match_scipy(seed, test_count):
    first_values, second_values = np.random.default_rng(seed).normal(size=(2, 12))
    first = estimate_from_values("ssim", "ssim", first_values)
    second = estimate_from_values("ssim", "ssim", second_values)
    expected_upper_bound = stats.ttest_1samp(first_values, 0).confidence_interval().high
    assert first.value + first.compute_half_width() == pytest.approx(expected_upper_bound)
    expected_p_value = min(1, test_count * stats.ttest_rel(first_values, second_values).pvalue)
    assert compute_paired_p_value(first, second, test_count) == pytest.approx(expected_p_value)


def test_fps_is_reciprocal_of_mean_time():
    assert estimate_from_values("fps", "seconds", (0.1, 0.4, 0.25)).value == pytest.approx(4)


def test_jackknife_interval_has_95_percent_coverage():
    rng = np.random.default_rng(0)
    estimates = [estimate_from_values("fps", "seconds", rng.uniform(0.1, 0.4, 40)) for _ in range(300)]
    covered_count = sum(abs(estimate.value - 4) < estimate.compute_half_width() for estimate in estimates)
    assert 270 <= covered_count <= 296


def test_aggregate_seeds_selects_sampling_unit():
    runs = [Estimate(value, np.array([value - 1, value + 1])) for value in (1.0, 2.0, 6.0)]
    assert aggregate_seeds(runs, by_seed=True).observations.tolist() == [1, 2, 6]
    assert aggregate_seeds(runs, by_seed=False).observations.tolist() == [2, 4]
