"""The scores of one case, with the failures of any metrics that raised."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from benchmarks.evaluation.failures import Failure, record_failure

type Scores = dict[str, Any]
"""Values by metric name, and the inputs of per-set metrics: `confusion`, `features` and `seconds`."""

FAILURES_KEY = "failures"
"""In `Scores`, a dict with the `Failure` of each metric that raised. It is absent if none did."""


@contextmanager
def record_score_failure(scores: Scores, *metrics: str) -> Iterator[None]:
    """Suppress an exception of the block, and store it in `scores[FAILURES_KEY]` under each of `metrics`."""
    failures: dict[str, Failure] = {}
    with record_failure(failures, *metrics):
        yield
    if failures:
        scores.setdefault(FAILURES_KEY, {}).update(failures)


def add_scores(scores: Scores, **metric_functions: Callable[[], float]) -> None:
    """Store each function's value in `scores`, or its failure if it raises."""
    for metric, compute_score in metric_functions.items():
        with record_score_failure(scores, metric):
            scores[metric] = compute_score()
