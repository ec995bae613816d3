"""Scores, confidence intervals and significance tests. The sampling unit is always the participant."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from statsmodels.stats.multitest import multipletests

from benchmarks.ranking.labels import ALL, OVERALL
from benchmarks.ranking.plackett_luce import fit_strengths

PASS_THRESHOLD = 3.5
EXCELLENT_THRESHOLD = 4.0
BOOTSTRAP_SAMPLE_COUNT = 2000
INTERVAL_QUANTILES = (0.025, 0.975)
COMPARISON_DECIMALS = 9
"""Means are rounded to this precision before a comparison, so that floating-point error does not break a tie."""
GROUP_COLUMNS = ["category", "criterion"]


@dataclass(frozen=True)
class Analysis:
    """Long-format tables, each keyed by category and criterion."""

    is_ranking: bool
    scores: pd.DataFrame
    agreement: pd.DataFrame
    """Friedman's test and Kendall's W."""
    pairs: pd.DataFrame
    """Pairwise Wilcoxon tests."""
    strengths: pd.DataFrame
    """Plackett-Luce strengths. Empty for expert scores."""


def analyze_answers(answers: pd.DataFrame) -> Analysis:
    """Analyze a table with the columns participant, case, category, criterion, method, and rank or score."""
    is_ranking = "rank" in answers
    # The weights of paper 1's Equation 12: the method count for rank 1, down to 1 for the last rank.
    points = answers["method"].nunique() + 1 - answers["rank"] if is_ranking else answers["score"]
    categories = answers["category"].replace("", None).groupby(answers["case"]).transform("first").fillna("")
    answers = answers.assign(points=points, category=categories)
    score_tables = []
    agreement_rows = []
    pair_rows = []
    strength_rows = []
    for category, category_answers in _group_by_category(answers):
        score_tables.append(_compute_scores(category_answers, is_ranking).assign(category=category))
        for criterion, group in [*category_answers.groupby("criterion", sort=False), (OVERALL, category_answers)]:
            key = {"category": category, "criterion": criterion}
            mean_points = group.groupby(["participant", "method"])["points"].mean().unstack()
            agreement_rows += [key | row for row in _run_friedman_test(mean_points)]
            if category == ALL or criterion == OVERALL:
                pair_rows += [key | row for row in _run_pairwise_tests(mean_points)]
                if is_ranking:
                    strength_rows += [key | row for row in _estimate_strengths(group)]
    scores = pd.concat(score_tables, ignore_index=True)
    return Analysis(
        is_ranking=is_ranking,
        scores=scores[["category", *scores.columns.drop("category")]],
        agreement=pd.DataFrame(
            agreement_rows, columns=[*GROUP_COLUMNS, "participants", "chi_square", "df", "p", "kendalls_w"]
        ),
        pairs=pd.DataFrame(pair_rows, columns=[*GROUP_COLUMNS, "first", "second", "difference", "p", "p_holm"]),
        strengths=pd.DataFrame(strength_rows, columns=[*GROUP_COLUMNS, "method", "strength"]),
    )


def _group_by_category(answers: pd.DataFrame) -> Iterator[tuple[Any, pd.DataFrame]]:
    """Yield each non-empty category with its answers, then `ALL` with every answer."""
    yield from answers[answers["category"] != ""].groupby("category", sort=False)
    yield ALL, answers


def _compute_scores(answers: pd.DataFrame, is_ranking: bool) -> pd.DataFrame:
    """Return Equation 12 for each criterion, their mean as `OVERALL`, and 95% percentile bootstrap intervals."""
    participants, criteria, methods = (pd.unique(answers[column]) for column in ("participant", "criterion", "method"))
    participant_count = len(participants)
    full_index = pd.MultiIndex.from_product([sorted(participants), criteria, methods])
    totals = answers.groupby(["participant", "criterion", "method"])["points"].agg(["sum", "count"])
    sums, counts = totals.reindex(full_index, fill_value=0).to_numpy(float).T.reshape(2, participant_count, -1)

    def compute_weighted_scores(weights: np.ndarray) -> np.ndarray:
        """Map weights of shape (samples, participants) to scores of shape (samples, (criteria + 1) * methods)."""
        means = np.ma.divide(weights @ sums, weights @ counts).reshape(len(weights), len(criteria), len(methods))
        scores = np.ma.concatenate([means, means.mean(axis=1, keepdims=True)], axis=1)
        return scores.filled(np.nan).reshape(len(weights), -1)

    low = high = np.nan
    if participant_count > 1:
        probabilities = np.full(participant_count, 1 / participant_count)
        resample_counts = np.random.default_rng(0).multinomial(participant_count, probabilities, BOOTSTRAP_SAMPLE_COUNT)
        low, high = np.nanquantile(compute_weighted_scores(resample_counts), INTERVAL_QUANTILES, axis=0)
    table = pd.MultiIndex.from_product([[*criteria, OVERALL], methods], names=["criterion", "method"]).to_frame(False)
    table = table.assign(score=compute_weighted_scores(np.ones((1, participant_count)))[0], low=low, high=high)
    rounded_scores = table["score"].round(COMPARISON_DECIMALS)
    table["rank"] = rounded_scores.groupby(table["criterion"]).rank(method="min", ascending=False).astype(int)
    table["participants"] = np.r_[(counts > 0).sum(axis=0), [participant_count] * len(methods)]
    if not is_ranking:
        conditions = [rounded_scores >= EXCELLENT_THRESHOLD, rounded_scores >= PASS_THRESHOLD]
        table["verdict"] = np.select(conditions, ["excellent", "pass"], "fail")
    return table


def _run_friedman_test(mean_points: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield Friedman's test and Kendall's W for a (participants, methods) table, or nothing if they are undefined."""
    participant_count, method_count = mean_points.shape
    values = mean_points.to_numpy().round(COMPARISON_DECIMALS)
    if participant_count < 2 or method_count < 2 or not np.ptp(values, axis=1).any():
        return
    if method_count == 2:  # SciPy requires three methods. For two, the statistic is that of the sign test.
        win_count = (values[:, 0] > values[:, 1]).sum()
        loss_count = (values[:, 0] < values[:, 1]).sum()
        statistic = (win_count - loss_count) ** 2 / (win_count + loss_count)
    else:
        statistic = stats.friedmanchisquare(*values.T).statistic
    yield {
        "participants": participant_count,
        "chi_square": statistic,
        "df": method_count - 1,
        "p": stats.chi2.sf(statistic, method_count - 1),
        "kendalls_w": statistic / (participant_count * (method_count - 1)),
    }


def _run_pairwise_tests(mean_points: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield Wilcoxon's signed-rank test for each pair of methods, with Holm's correction across the pairs."""
    pairs = list(combinations(mean_points.mean().sort_values(ascending=False, kind="stable").index, 2))
    if len(mean_points) < 2 or not pairs:
        return
    differences = [
        (mean_points[first] - mean_points[second]).round(COMPARISON_DECIMALS).to_numpy() for first, second in pairs
    ]
    p_values = [stats.wilcoxon(difference).pvalue if difference.any() else 1.0 for difference in differences]
    holm_p_values = multipletests(p_values, method="holm")[1]
    for (first, second), difference, p, p_holm in zip(pairs, differences, p_values, holm_p_values, strict=True):
        yield {"first": first, "second": second, "difference": difference.mean(), "p": p, "p_holm": p_holm}


def _estimate_strengths(answers: pd.DataFrame) -> Iterator[dict[str, Any]]:
    """Yield each method's Plackett-Luce strength, which is its modeled probability of rank 1."""
    ranks = answers.pivot(index=["participant", "case", "criterion"], columns="method", values="rank")
    if len(ranks.columns) > 1:
        strengths = fit_strengths(ranks.to_numpy().argsort(axis=1))
        for method, strength in zip(ranks.columns, strengths, strict=True):
            yield {"method": method, "strength": strength}
