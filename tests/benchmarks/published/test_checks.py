from decimal import ROUND_HALF_EVEN, ROUND_HALF_UP, Decimal

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from benchmarks.published.checks import checks, evaluate_rule, mismatches


def evaluate_check(printed, relation, *operands):
    (check,) = evaluate_rule(1, {"source": "", "what": "", "printed": printed, "relation": relation, "of": operands})
    return check


def test_user_ranking_scores_and_ranks_are_consistent():
    ranking_checks = [
        check for check in checks() if check.paper == 1 and check.source in {"Table 4", "Table 5", "Table 6"}
    ]
    assert len(ranking_checks) == 3 * 5 * 2
    assert all(check.holds for check in ranking_checks)


def test_mismatches_equal_known_list():
    assert [(check.paper, check.printed, check.recomputed) for check in mismatches()] == [
        (1, "4.48", "4.42"),
        (1, "4.23", "4.33"),
        (1, "6", "8"),
        (2, "52.1", "above 62.4"),
        (2, "60.1", "above 62.4"),
        (2, "15,000", "7,960"),
        (3, "0.76", "0.84"),
        (3, "0.79", "0.90"),
        (3, "0.86", "0.90 ± 0.01"),
        (3, "0.86", "0.93"),
        (3, "0.93", "0.92 ± 0.01"),
        (3, "17.6 ± 0.2", "28.5 or 31.2"),
        (3, "100", "above 100"),
    ]


@pytest.mark.parametrize(
    ("printed", "relation", "operands", "recomputed", "holds"),
    [
        ("0.007", "difference", ["0.405", "0.399"], "0.006", True),
        ("0.008", "difference", ["0.405", "0.399"], "0.006", False),
        ("501", "sum", ["450", "50"], "500", False),
        ("87.2%", "share", ["135", "155"], "87.1%", False),
        ("12%", "share", ["1", "8"], "13%", True),
        ("0.93", "same", ["0.92"], "0.92", False),
        ("0.9", "same", ["0.92"], "0.92", True),
        ("2", "rank from highest", ["2.90", "2.90", "2.90", "1.50"], "1", True),
        ("1", "rank from highest", ["2.93", "2.93", "2.94"], "2", False),
        ("2", "rank from lowest", ["2.93", "2.93", "2.94"], "1", False),
        ("6%", ["difference", "relative gain"], ["78.1%", "72.1%"], "6% or 8%", True),
        ("6%", ["difference", "relative gain"], ["78.1%", "73.7%"], "4% or 6%", True),
        ("6%", ["difference", "relative gain"], ["78.1%", "70.0%"], "8% or 12%", False),
    ],
)
def test_relations_allow_for_rounding_and_no_more(printed, relation, operands, recomputed, holds):
    check = evaluate_check(printed, relation, *operands)
    assert check.recomputed == recomputed
    assert check.holds == holds


@pytest.mark.parametrize(
    "reference", ["paper1-table3 | Nobody | SSIM", "paper2-generation | Fashion-MNIST | PSNR", "about 4"]
)
def test_unresolvable_reference_raises_instead_of_skipping(reference):
    with pytest.raises(ValueError):
        evaluate_check(reference, "same", "1")


@seed(0)
@given(
    values=st.lists(st.decimals(0, 100, places=4), min_size=1, max_size=6),
    step=st.sampled_from([Decimal("0.1"), Decimal("0.01"), Decimal("0.001")]),
    rounding=st.sampled_from([ROUND_HALF_UP, ROUND_HALF_EVEN]),
)
def test_mean_relation_accepts_rounded_mean_and_rejects_three_step_error(values, step, rounding):
    operands = [str(value.quantize(step, rounding)) for value in values]
    mean = (sum(values) / len(values)).quantize(step, rounding)
    assert evaluate_check(str(mean), "mean", *operands).holds
    assert not evaluate_check(str(mean + 3 * step), "mean", *operands).holds
