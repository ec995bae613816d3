"""Metric estimates with 95% confidence intervals (Student's t or grouped jackknife), and paired t-tests."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from benchmarks.evaluation.pairing import match_duplicates
from benchmarks.evaluation.scores import Scores
from benchmarks.metrics import distributions
from models.segment import metrics

JACKKNIFE_GROUP_COUNT = 20
EQUALITY_TOLERANCE = 1e-12
DISTRIBUTION_METRICS = ("fid", "kid")
_POOLED_METRICS: dict[str, tuple[str, Callable[[np.ndarray], float]]] = {
    "pixel_accuracy": ("confusion", lambda counts: metrics.compute_pixel_accuracy(counts.sum(0))),
    "miou": ("confusion", lambda counts: metrics.compute_mean_iou(counts.sum(0))),
    "dice": ("confusion", lambda counts: metrics.compute_mean_dice(counts.sum(0))),
    "fps": ("seconds", lambda seconds: float(1 / seconds.mean())),
}
"""For each per-set metric: the key of its per-case values, and the function that pools them."""


@dataclass(frozen=True)
class Estimate:
    value: float
    observations: np.ndarray
    """One independent value per sampling unit, in the same order for all rows. NaN marks a missing value."""
    is_paired: bool = False
    """For FID and KID: whether any output was paired with a real image."""

    def compute_half_width(self) -> float | None:
        """Return half the width of the 95% t interval, or None with fewer than two observations."""
        finite = self.observations[np.isfinite(self.observations)]
        return float(stats.t.ppf(0.975, len(finite) - 1) * stats.sem(finite)) if len(finite) > 1 else None


def estimate_metric(
    metric: str, scores: Sequence[Scores], real: np.ndarray, real_indices: np.ndarray | None = None
) -> Estimate | None:
    """Estimate `metric` from the per-case `scores`. Return None if a case lacks it, or there are too few cases.

    For FID and KID, `real` is (images, features), and `real_indices` has each case's own row of it, or `UNPAIRED`.
    """
    key, pool_values = _POOLED_METRICS.get(metric, ("features" if metric in DISTRIBUTION_METRICS else metric, None))
    if not all(key in case_scores for case_scores in scores):
        return None
    values = np.array([case_scores[key] for case_scores in scores])
    if metric in DISTRIBUTION_METRICS:
        return _estimate_distance(metric, values, real, real_indices)
    if pool_values:
        return _run_jackknife(lambda is_kept: pool_values(values[is_kept]), len(values))
    return Estimate(float(np.nanmean(values)), values.astype(float)) if np.isfinite(values).any() else None


def aggregate_seeds(runs: Sequence[Estimate], by_seed: bool) -> Estimate:
    """Average one estimate per seed. The sampling units are seeds if `by_seed`, as in paper 3, or else cases."""
    values = np.array([run.value for run in runs])
    return Estimate(float(values.mean()), values if by_seed else np.mean([run.observations for run in runs], axis=0))


def compute_paired_p_value(first: Estimate, second: Estimate, test_count: int) -> float | None:
    """Return the p-value of a two-sided paired t-test, Bonferroni-corrected for `test_count` tests."""
    differences = first.observations - second.observations
    differences = differences[np.isfinite(differences)]
    if len(differences) < 2:
        return None
    if np.ptp(differences) < EQUALITY_TOLERANCE:  # With zero variance, the t statistic is undefined.
        return float(abs(differences[0]) < EQUALITY_TOLERANCE)
    return min(1.0, test_count * float(stats.ttest_1samp(differences, 0).pvalue))


def _estimate_distance(
    metric: str, outputs: np.ndarray, real: np.ndarray, real_indices: np.ndarray | None
) -> Estimate | None:
    """Estimate FID or KID. The jackknife drops a case together with its own real image; the others stay fixed."""
    if min(len(outputs), len(real)) < distributions.MIN_SAMPLE_COUNT:
        return None
    if real_indices is None:
        real_indices = np.full(len(outputs), distributions.UNPAIRED)
    pairs = match_duplicates(outputs, real, real_indices)
    is_paired = pairs != distributions.UNPAIRED

    def compute_distance(is_kept: np.ndarray) -> float:
        is_real_kept = ~np.isin(np.arange(len(real)), pairs[~is_kept])
        if is_real_kept.sum() < distributions.MIN_SAMPLE_COUNT:
            return np.nan
        if metric == "fid":
            return distributions.compute_fid(outputs[is_kept], real[is_real_kept])
        renumbered = np.where(is_paired, is_real_kept.cumsum()[pairs] - 1, distributions.UNPAIRED)
        return distributions.compute_kid(outputs[is_kept], real[is_real_kept], renumbered[is_kept])

    return replace(_run_jackknife(compute_distance, len(outputs)), is_paired=bool(is_paired.any()))


def _run_jackknife(statistic: Callable[[np.ndarray], float], case_count: int) -> Estimate:
    """Estimate `statistic`, which takes a boolean mask of cases. Its observations are jackknife pseudo-values."""
    value = statistic(np.ones(case_count, bool))
    group_count = min(JACKKNIFE_GROUP_COUNT, case_count)
    if group_count <= distributions.MIN_SAMPLE_COUNT:
        return Estimate(value, np.array([np.nan]))
    replicates = np.array([statistic(np.arange(case_count) % group_count != group) for group in range(group_count)])
    return Estimate(value, value + (group_count - 1) * (replicates.mean() - replicates))
