"""Scores, intervals, significance tests and their tables."""

import io
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.ranking.labels import ALL, OVERALL
from benchmarks.ranking.plackett_luce import fit_strengths
from benchmarks.ranking.report import build_report_files
from benchmarks.ranking.statistics import analyze_answers
from benchmarks.ranking.tables import build_tables


def build_rankings(orders, case="cat", category="", criterion="Lines"):
    """Return the answers of one participant per item of `orders`, which lists method names, best first."""
    question = {"case": case, "category": category, "criterion": criterion}
    return pd.DataFrame(
        question | {"participant": f"p{participant_index}", "method": method, "rank": rank}
        for participant_index, order in enumerate(orders)
        for rank, method in enumerate(order, start=1)
    )


def select_overall_rows(table, category=ALL):
    return table[(table["category"] == category) & (table["criterion"] == OVERALL)]


def test_equation_12_scores_and_table_layout():
    analysis = analyze_answers(
        pd.concat(
            [
                build_rankings(["abc", "abc", "abc", "bca"], "cat", "animal"),
                build_rankings(["cba"] * 4, "cat", "animal", "Colour"),
                build_rankings(["bac"] * 4, "lotus", "plant"),
                build_rankings(["bac"] * 4, "lotus", "plant", "Colour"),
            ]
        )
    )
    animal, _, pooled, *_ = build_tables(analysis)
    assert list(animal.cells.columns) == ["Criterion", "b", "a", "c"]
    assert animal.cells.drop(index=3).to_numpy().tolist() == [
        ["Lines", "2.25", "2.50", "1.25"],
        ["Colour", "2.00", "1.00", "3.00"],
        ["Overall score", "2.13", "1.75", "2.13"],
        ["Overall ranking", "1", "3", "1"],
    ]
    assert pooled.cells.iloc[2].tolist() == ["Overall score", "2.56", "1.88", "1.56"]


@settings(max_examples=12)
@given(st.integers(2, 7).flatmap(lambda k: st.lists(st.permutations("abcdefg"[:k]), min_size=1, max_size=6)))
def test_analysis_invariants_hold_for_any_rankings(orders):
    analysis = analyze_answers(build_rankings(orders))
    method_count = len(orders[0])
    scores = select_overall_rows(analysis.scores)
    assert scores["score"].sum() == pytest.approx(method_count * (method_count + 1) / 2)
    assert select_overall_rows(analysis.strengths)["strength"].sum() == pytest.approx(1)
    if len(orders) > 1:
        assert (scores["score"] + 1e-9 >= scores["low"]).all()
        assert (scores["score"] - 1e-9 <= scores["high"]).all()
        assert (analysis.pairs["p_holm"] >= analysis.pairs["p"]).all()
    assert build_tables(analysis)[0].cells.shape == (4, method_count + 1)


def test_friedman_kendall_and_holm_match_their_formulas():
    # Rank sums 5, 8 and 11: 12 / (4 * 3 * 4) * (25 + 64 + 121) - 3 * 4 * 4 = 4.5
    (test,) = select_overall_rows(analyze_answers(build_rankings(["abc", "abc", "acb", "bac"])).agreement).itertuples()
    assert (test.chi_square, test.kendalls_w, test.p) == pytest.approx((4.5, 4.5 / 8, np.exp(-4.5 / 2)))
    unanimous = analyze_answers(build_rankings(["abc"] * 6))
    assert select_overall_rows(unanimous.pairs)["p_holm"].tolist() == pytest.approx([3 * 2 / 2**6] * 3)
    assert select_overall_rows(analyze_answers(build_rankings(["ab"] * 6)).agreement)["kendalls_w"].tolist() == [1]


def test_plackett_luce_recovers_known_strengths():
    utilities = np.log([0.6, 0.3, 0.1]) + np.random.default_rng(0).gumbel(size=(1500, 3))
    strengths = select_overall_rows(
        analyze_answers(build_rankings(np.array(list("abc"))[(-utilities).argsort()])).strengths
    )
    assert strengths["strength"].tolist() == pytest.approx([0.6, 0.3, 0.1], abs=0.025)


@pytest.mark.parametrize("method_count", [2, 8, 26])
@pytest.mark.parametrize("ranking_count", [1, 240, 20_000])
def test_plackett_luce_converges_on_unanimous_rankings(method_count, ranking_count):
    strengths = fit_strengths(np.tile(np.arange(method_count), (ranking_count, 1)))
    assert (np.diff(strengths) < 0).all()
    assert strengths[0] > (0.95 if ranking_count > 1 else 0.7)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.integers(2, 26), st.integers(1, 2000), st.floats(0, 8))
def test_plackett_luce_does_not_depend_on_method_indices(method_count, ranking_count, log_strength_gap):
    rng = np.random.default_rng(0)
    orders = (np.arange(method_count) * log_strength_gap - rng.gumbel(size=(ranking_count, method_count))).argsort()
    permutation = rng.permutation(method_count)
    assert fit_strengths(permutation[orders])[permutation] == pytest.approx(fit_strengths(orders), abs=1e-4)


def test_plackett_luce_of_two_methods_is_the_win_fraction():
    assert fit_strengths(np.array([[0, 1]] * 30 + [[1, 0]] * 10)) == pytest.approx([0.75, 0.25], abs=1e-4)


def test_bootstrap_resamples_participants():
    orders = ["ab"] * 50 + ["ba"] * 50
    for answers in (build_rankings(orders), pd.concat(build_rankings(orders, case) for case in "uvwxyz")):
        first = select_overall_rows(analyze_answers(answers).scores).iloc[0]
        assert first["high"] - first["low"] == pytest.approx(2 * 1.96 * 0.5 / 10, abs=0.02)


def test_expert_verdicts_use_both_thresholds():
    scores = {"animal": (4, 4), "plant": (3, 4), "pattern": (3, 3)}
    answers = pd.DataFrame(
        {
            "participant": index,
            "case": category,
            "category": category,
            "criterion": "Lines",
            "method": "a",
            "score": scores[category][index],
        }
        for category, index in product(scores, range(2))
    )
    (table,) = build_tables(analyze_answers(answers))
    assert list(table.cells.columns) == ["Criterion", *scores, ALL]
    assert table.cells.iloc[1].tolist() == ["Overall score", "4.00", "3.50", "3.00", "3.50"]
    assert table.cells.iloc[-1].tolist() == ["Verdict", "excellent", "pass", "fail", "pass"]


def test_labels_are_escaped_in_every_format():
    names = ["=1+1", r"a_b & 5% \input", "<script>x</script>|"]
    files = build_report_files(analyze_answers(build_rankings([names, names[::-1], names])))
    assert "'=1+1" in pd.read_csv(io.BytesIO(files["scores.csv"]))["method"].tolist()
    assert rb"a\_b \& 5\% \textbackslash{}input" in files["tables.tex"]
    assert rb"&lt;script&gt;x&lt;/script&gt;\|" in files["tables.md"]
    assert b"<script>x" not in files["report.html"]
