"""The definition of a study, and the counterbalanced question sequence of each participant."""

from dataclasses import dataclass, field, replace

from benchmarks.ranking.labels import ATTENTION, MAX_EXPERT_SCORE
from studio.study.settings import StudySettings

MODES = ("ranking", "expert")
ATTENTION_CHECK_SCORE = 2


@dataclass(frozen=True)
class Case:
    """One input image. The field names are keys of stored JSON."""

    name: str
    category: str
    has_style: bool


@dataclass(frozen=True)
class Study:
    """The field names are columns of the `studies` table."""

    name: str
    address: str
    """The random identifier in participants' URLs, used because `name` might reveal a method."""
    mode: str
    methods: list[str]
    """Method names, shuffled at creation."""
    cases: list[Case]
    settings: StudySettings


@dataclass(frozen=True)
class Question:
    case_index: int
    criterion: str
    method_indices: list[int]
    """The index in `Study.methods` of the output at each position on the page."""
    expected_values: dict[int, int] = field(default_factory=dict)
    """The rank or score that an attention check requires, by position. Empty for any other question."""


def format_participant_code(seat: int) -> str:
    """Return the code of the participant whose zero-based registration index is `seat`, such as `p0007`."""
    return f"p{seat + 1:04d}"


def build_questions(study: Study, seat: int) -> list[Question]:
    """Return the questions of the participant at `seat`. Outputs keep their positions for all criteria of a case."""
    questions = [
        Question(case_index, criterion, _compute_williams_row(len(study.methods), seat + case_index))
        for case_index in _compute_williams_row(len(study.cases), seat)
        for criterion in study.settings.criterion_names
    ]
    if study.settings.attention_check:
        middle_index = (len(questions) - 1) // 2
        attention_check = replace(
            questions[middle_index], criterion=ATTENTION, expected_values=_choose_expected_values(study, seat)
        )
        questions.insert(middle_index + 1, attention_check)
    return questions


def is_complete_answer(study: Study, values: list[int]) -> bool:
    """Return whether `values` has a distinct rank, or in expert mode a valid score, for every method."""
    if study.mode == "ranking":
        return sorted(values) == list(range(1, len(study.methods) + 1))
    return len(values) == len(study.methods) and all(1 <= value <= MAX_EXPERT_SCORE for value in values)


def _compute_williams_row(item_count: int, row_index: int) -> list[int]:
    """Return one row of a Williams design, which is a permutation of `range(item_count)`.

    In `item_count` rows, each item takes each position once. In twice as many, each also follows every other item
    equally often.
    """
    row = [((index + 1) // 2 * (1 if index % 2 else -1) + row_index) % item_count for index in range(item_count)]
    return row[::-1] if item_count % 2 and row_index // item_count % 2 else row


def _choose_expected_values(study: Study, seat: int) -> dict[int, int]:
    method_count = len(study.methods)
    if study.mode != "ranking":
        return dict.fromkeys(range(method_count), ATTENTION_CHECK_SCORE)
    # Never the display order, which an inattentive participant is most likely to submit.
    best_position = 1 + seat % (method_count - 1)
    return {best_position: 1, best_position - 1: method_count}
