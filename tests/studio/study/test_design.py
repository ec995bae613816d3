"""Counterbalancing and attention checks."""

from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from benchmarks.ranking.labels import ATTENTION
from studio.study.design import Case, Study, build_questions
from studio.study.settings import read_settings

study_sizes = given(method_count=st.integers(2, 7), case_count=st.integers(1, 6))


def build_question_sequences(method_count, case_count, mode="ranking"):
    """Return each participant's questions, for one full counterbalancing cycle."""
    study = Study("s", "a", mode, ["m"] * method_count, [Case("c", "", False)] * case_count, read_settings())
    return [build_questions(study, seat) for seat in range(2 * method_count * case_count)]


@study_sizes
def test_method_positions_are_balanced(method_count, case_count):
    counts = Counter(
        (question.case_index, position, method_index)
        for questions in build_question_sequences(method_count, case_count)
        for question in questions
        if not question.expected_values
        for position, method_index in enumerate(question.method_indices)
    )
    assert len(counts) == case_count * method_count**2
    assert len(set(counts.values())) == 1


@study_sizes
def test_case_positions_and_successors_are_balanced(method_count, case_count):
    case_orders = [
        list(dict.fromkeys(question.case_index for question in questions))
        for questions in build_question_sequences(method_count, case_count)
    ]
    for iter_pairs, expected_count in ((enumerate, case_count**2), (pairwise, case_count * (case_count - 1))):
        counts = Counter(pair for order in case_orders for pair in iter_pairs(order))
        assert len(counts) == expected_count
        assert len(set(counts.values())) <= 1


@study_sizes
def test_attention_check_differs_from_display_order(method_count, case_count):
    for questions in build_question_sequences(method_count, case_count):
        (attention_check,) = (question for question in questions if question.criterion == ATTENTION)
        assert any(rank != position + 1 for position, rank in attention_check.expected_values.items())


def test_expert_mode_supports_a_single_method():
    for questions in build_question_sequences(method_count=1, case_count=1, mode="expert"):
        assert [question.expected_values for question in questions if question.expected_values] == [{0: 2}]
