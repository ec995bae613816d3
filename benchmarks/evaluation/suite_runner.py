"""Run a suite: score every row on every case, and aggregate the scores into a `Record`."""

from collections import defaultdict
from dataclasses import dataclass, field
from functools import partial
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from benchmarks.cases import BenchmarkCase
from benchmarks.evaluation.failures import Failure, record_failure
from benchmarks.evaluation.intervals import (
    DISTRIBUTION_METRICS,
    Estimate,
    aggregate_seeds,
    compute_paired_p_value,
    estimate_metric,
)
from benchmarks.evaluation.output_sources import create_source
from benchmarks.evaluation.score_cache import ScoreCache
from benchmarks.evaluation.scorer import FileWriter, Scorer
from benchmarks.evaluation.scores import FAILURES_KEY, Scores
from benchmarks.metrics.distributions import EXTRACTOR_NAME, UNPAIRED
from benchmarks.records import Group, Measurement, Record, RowRecord
from benchmarks.suites.base import BenchmarkSuite, SuiteRow, sample_evenly
from benchmarks.timing import describe_hardware
from models.errors import UserError
from models.inputs.case_directories import sanitize_directory_name
from models.io.files import write_files_atomically


def _write_files(files: dict[Path, bytes]) -> None:
    write_files_atomically(files.items())


@dataclass(frozen=True)
class SuiteRunConfig:
    data_directory: Path
    cache_directory: Path
    split: str = "test"
    seed_count: int = 1
    max_case_count: int | None = None
    image_directory: Path | None = None
    """Where to save the inputs and outputs, if anywhere."""
    command: str = ""
    """The command line to store in the record."""
    write_files: FileWriter = _write_files
    """Writes the files under `image_directory`."""


@dataclass
class CaseGroup:
    """A subset of the cases, with its real images for FID and KID, and the estimates made on it."""

    name: str
    case_indices: list[int]
    real_features: np.ndarray
    """Shape (images, features)."""
    real_indices: np.ndarray
    """Shape (cases,): each case's own row of `real_features`, or `UNPAIRED`."""
    estimates: dict[tuple[str, str], list[Estimate]] = field(default_factory=lambda: defaultdict(list))
    """For each (metric, row label), one estimate for each seed."""


class ComparisonDesign(NamedTuple):
    """How the rows are tested against each other."""

    reference_row: SuiteRow
    by_seed: bool
    """Whether the sampling units are seeds, and not cases."""


def run_suite(suite: BenchmarkSuite, config: SuiteRunConfig) -> Record:
    """Score all rows of `suite`, after training those that name a model. Cached scores and runs are reused."""
    _validate_rows(suite)
    cases = suite.create_cases(config.data_directory, config.split)
    cases = sample_evenly(cases, config.max_case_count or len(cases))
    scorer = Scorer(suite, ScoreCache(config.cache_directory / "scores"), config.image_directory, config.write_files)
    failures: dict[str, Failure] = {}
    groups = _create_groups(suite, cases, _extract_real_features(suite, config, scorer, cases, failures))
    row_records: dict[str, RowRecord] = {}
    for row, seed in product(suite.rows, range(config.seed_count)):
        source = create_source(row, suite, cases, config.data_directory, config.cache_directory / "runs", seed)
        row_records.setdefault(row.label, RowRecord(label=row.label, ablation=bool(row.without), **source.description))
        directory_name = sanitize_directory_name(row.label) + (f" seed {seed}" if seed else "")
        scores = scorer.score_source(source, cases, row.label, directory_name)
        _add_estimates(suite, groups, row.label, scores, failures)
    for group in groups:
        # A mean over fewer seeds than the record states would be a different statistic.
        group.estimates = {key: runs for key, runs in group.estimates.items() if len(runs) == config.seed_count}
    design = ComparisonDesign(
        reference_row=next((row for row in suite.rows if row.label == suite.reference_label), suite.rows[0]),
        by_seed=config.seed_count > 1 and all(row.model for row in suite.rows),
    )
    return Record(
        title=suite.title,
        task=suite.task,
        note=suite.note,
        command=config.command,
        hardware=describe_hardware(),
        extractor=EXTRACTOR_NAME if scorer.needs_features else "",
        budget=_format_budget(suite),
        seeds=config.seed_count,
        unit="seeds" if design.by_seed else "cases",
        against=design.reference_row.label,
        # Only a comparison with the complete model tests the papers' claims.
        claimed=[] if design.reference_row.without else list(suite.claimed_metrics),
        published=list(suite.published_tables),
        rows=list(row_records.values()),
        groups=[_summarize_group(suite, group, design) for group in groups],
        distribution_estimator=_get_estimator_name(groups),
        failures={metric: failures[metric].message for metric in suite.metrics if metric in failures} or None,
    )


def _validate_rows(suite: BenchmarkSuite) -> None:
    if not suite.rows:
        raise UserError("there is no method to score: give --method or --add, or put outputs in DATA/methods/NAME")
    label_by_directory: dict[str, str] = {}
    for row in suite.rows:
        directory_name = sanitize_directory_name(row.label)
        if directory_name in label_by_directory:
            raise UserError(
                f"row names must differ, but {label_by_directory[directory_name]!r} and {row.label!r} "
                f"both give the directory name {directory_name!r}"
            )
        label_by_directory[directory_name] = row.label


def _extract_real_features(
    suite: BenchmarkSuite,
    config: SuiteRunConfig,
    scorer: Scorer,
    cases: list[BenchmarkCase],
    failures: dict[str, Failure],
) -> dict[int, np.ndarray]:
    """Return the features by real image index. If the extractor raises, return none and add it to `failures`."""
    if suite.list_real_images:
        extracted = scorer.extract_features(suite.list_real_images(config.data_directory, config.split))
    else:
        extracted = scorer.extract_features([partial(_load_truth, case) for case in cases])
    if failure := next((item for item in extracted if isinstance(item, Failure)), None):
        failures.update(dict.fromkeys(DISTRIBUTION_METRICS, failure))
        return {}
    return {index: item for index, item in enumerate(extracted) if isinstance(item, np.ndarray)}


def _load_truth(case: BenchmarkCase) -> Image.Image | None:
    return case.load_inputs().truth


def _create_groups(
    suite: BenchmarkSuite, cases: list[BenchmarkCase], real_features: dict[int, np.ndarray]
) -> list[CaseGroup]:
    """Group the cases. Each group has all of the suite's real images, or else the ground truths of its own cases."""
    indices_by_group = defaultdict(list)
    for index, case in enumerate(cases):
        for name in case.groups:
            indices_by_group[name].append(index)
    groups = []
    for name, case_indices in indices_by_group.items():
        if suite.list_real_images:
            paired_indices = [suite.real_index_by_case.get(cases[index].name, UNPAIRED) for index in case_indices]
            included_indices = list(real_features)
        else:
            paired_indices = case_indices
            included_indices = [index for index in case_indices if index in real_features]
        row_by_index = {index: row for row, index in enumerate(included_indices)}
        groups.append(
            CaseGroup(
                name,
                case_indices,
                real_features=np.array([real_features[index] for index in included_indices]),
                real_indices=np.array([row_by_index.get(index, UNPAIRED) for index in paired_indices]),
            )
        )
    return groups


def _add_estimates(
    suite: BenchmarkSuite, groups: list[CaseGroup], label: str, scores: list[Scores], failures: dict[str, Failure]
) -> None:
    """Add to each group the estimates from one run of the row `label`, and to `failures` any metrics that raised."""
    for case_scores in scores:
        for metric, failure in case_scores.get(FAILURES_KEY, {}).items():
            failures.setdefault(metric, failure)
    for group, metric in product(groups, suite.metrics):
        group_scores = [scores[index] for index in group.case_indices]
        with record_failure(failures, metric):
            if estimate := estimate_metric(metric, group_scores, group.real_features, group.real_indices):
                group.estimates[metric, label].append(estimate)


def _format_budget(suite: BenchmarkSuite) -> str:
    if not any(row.model for row in suite.rows):
        return ""
    return f"{suite.steps:,} steps" if suite.steps else f"{suite.minutes:g} minutes"


def _get_estimator_name(groups: list[CaseGroup]) -> Literal["paired", "unpaired"] | None:
    estimates = [
        estimate
        for group in groups
        for (metric, _), runs in group.estimates.items()
        if metric in DISTRIBUTION_METRICS
        for estimate in runs
    ]
    if not estimates:
        return None
    return "paired" if any(estimate.is_paired for estimate in estimates) else "unpaired"


def _summarize_group(suite: BenchmarkSuite, group: CaseGroup, design: ComparisonDesign) -> Group:
    measurements = {}
    for metric in suite.metrics:
        runs_by_label = {row.label: runs for row in suite.rows if (runs := group.estimates.get((metric, row.label)))}
        if runs_by_label:
            measurements[metric] = _summarize_metric(runs_by_label, design)
    return Group(name=group.name, cases=len(group.case_indices), real=len(group.real_features), figures=measurements)


def _summarize_metric(runs_by_label: dict[str, list[Estimate]], design: ComparisonDesign) -> dict[str, Measurement]:
    """Average each row over its seeds, and test it against the reference row."""
    estimates = {label: aggregate_seeds(runs, design.by_seed) for label, runs in runs_by_label.items()}
    reference = estimates.get(design.reference_row.label)
    measurements = {}
    for label, estimate in estimates.items():
        measurement = Measurement(value=estimate.value, half_width=estimate.compute_half_width())
        if reference is not None and estimate is not reference:
            measurement.p = compute_paired_p_value(estimate, reference, test_count=len(estimates) - 1)
        if len(runs := runs_by_label[label]) > 1:
            measurement.seed_deviation = float(np.std([run.value for run in runs], ddof=1))
        measurements[label] = measurement
    return measurements
