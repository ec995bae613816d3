"""A study's stored answers as long-format tables, with their analysis."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from benchmarks.ranking.exclusions import describe_validity, find_exclusions
from benchmarks.ranking.labels import ATTENTION
from benchmarks.ranking.report import build_report_files
from benchmarks.ranking.statistics import Analysis, analyze_answers
from models.io.csv_tables import encode_csv
from studio.study.design import Study, build_questions, format_participant_code
from studio.study.schema import answers, participants
from studio.study.store import StudyStore

TIMESTAMP_COLUMNS = ("answered_at", "consented_at")


@dataclass(frozen=True)
class Report:
    analysis: Analysis | None
    files: dict[str, bytes]
    error: str | None = None


@dataclass(frozen=True)
class StudyResults:
    participants: pd.DataFrame
    answers: pd.DataFrame
    """One row per output of each question, including excluded participants and attention checks."""
    validity: str
    """A sentence with the counts of valid and excluded participants."""

    @property
    def valid_answers(self) -> pd.DataFrame:
        valid_rows = self.answers[(self.answers["excluded"] == "") & (self.answers["criterion"] != ATTENTION)]
        return valid_rows.drop(columns=["step", "position", "seconds", "answered_at", "excluded"])

    @property
    def analysis(self) -> Analysis | None:
        """`None` if there is no valid answer, or if the analysis failed."""
        return self._report.analysis

    @property
    def analysis_error(self) -> str | None:
        return self._report.error

    def export_raw_files(self) -> dict[str, bytes]:
        """Return the CSV files that need no analysis."""
        tables = {"participants.csv": self.participants, "answers.csv": self.answers, "valid.csv": self.valid_answers}
        return {name: encode_csv(table) for name, table in tables.items()}

    def export_report_files(self) -> dict[str, bytes]:
        """Return scores, tests, tables and charts. After a failed analysis they hold only `analysis_error`."""
        return self._report.files

    def export_files(self) -> dict[str, bytes]:
        return self.export_raw_files() | self.export_report_files()

    @cached_property
    def _report(self) -> Report:
        try:
            analysis = None if self.valid_answers.empty else analyze_answers(self.valid_answers)
            return Report(analysis, build_report_files(analysis, self.validity))
        except Exception as error:  # A failure in statistics or rendering must not block the raw export.
            reason = " ".join(f"{type(error).__name__}: {error}".split())
            message = f"The analysis failed, so only the raw answers are exported ({reason})."
            return Report(None, build_report_files(None, f"{self.validity} {message}"), message)


def load_results(store: StudyStore, study: Study) -> StudyResults:
    """Read the responses to `study`, and apply the exclusion rules. The analysis runs on first access."""
    responses = _load_responses(store, study)
    participant_table = _summarize_participants(responses)
    min_seconds = study.settings.min_seconds_per_picture * len(study.methods)
    exclusion_reasons = find_exclusions(participant_table, len(build_questions(study, 0)), min_seconds)
    participant_table.insert(0, "excluded", exclusion_reasons)
    answer_table = _expand_answers(study, responses.dropna(subset="step"))
    answer_table["excluded"] = answer_table["participant"].map(exclusion_reasons)
    return StudyResults(
        participant_table.reset_index(), answer_table, describe_validity(exclusion_reasons, min_seconds)
    )


def _load_responses(store: StudyStore, study: Study) -> pd.DataFrame:
    """Return `store.list_responses` with participant codes, response times in seconds and ISO 8601 timestamps."""
    columns = list(dict.fromkeys(column.name for column in (*participants.c, *answers.c)))
    responses = pd.DataFrame(store.list_responses(study), columns=columns)
    responses = responses.astype(dict.fromkeys(TIMESTAMP_COLUMNS, float))
    responses["participant"] = list(map(format_participant_code, responses["seat"]))
    start_times = responses.groupby("participant")["answered_at"].shift().fillna(responses["consented_at"])
    responses["seconds"] = (responses["answered_at"] - start_times).round(2)
    responses["failed"] = responses["passed"].eq(False)
    for column in TIMESTAMP_COLUMNS:
        responses[column] = pd.to_datetime(responses[column], unit="s").dt.strftime("%Y-%m-%dT%H:%M:%SZ")
    return responses


def _summarize_participants(responses: pd.DataFrame) -> pd.DataFrame:
    return responses.groupby("participant", sort=False).agg(
        prolific_id=("prolific_id", "first"),
        language=("language", "first"),
        consented_at=("consented_at", "first"),
        answered=("step", "count"),
        median_seconds=("seconds", "median"),
        failed_checks=("failed", "sum"),
        comment=("comment", "first"),
        consent=("consent", "first"),
    )


def _expand_answers(study: Study, responses: pd.DataFrame) -> pd.DataFrame:
    """Expand each response to one row per method. `step` and `position` become one-based."""
    value_column = "rank" if study.mode == "ranking" else "score"
    columns = ["participant", "case", "category", "criterion", "method", value_column, "step", "position"]
    records = []
    for row in responses.itertuples():
        case = study.cases[int(row.case_index)]
        question_fields = (row.participant, case.name, case.category, row.criterion)
        for position, (method_index, value) in enumerate(zip(row.shown, row.given, strict=True), start=1):
            presentation_fields = (int(row.step) + 1, position, row.seconds, row.answered_at)
            records.append((*question_fields, study.methods[method_index], value, *presentation_fields))
    return pd.DataFrame(records, columns=[*columns, "seconds", "answered_at"])
