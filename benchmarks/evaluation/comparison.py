"""Run several methods on one input, and collect their outputs and scores."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from benchmarks.cases import CaseInputs, time_prediction
from benchmarks.evaluation.evaluators import EVALUATORS
from benchmarks.evaluation.failures import Failure
from benchmarks.evaluation.intervals import estimate_metric
from benchmarks.evaluation.scores import FAILURES_KEY
from benchmarks.metrics.registry import METRICS
from models.inputs.case_directories import sanitize_directory_name
from models.methods import MethodConfig
from models.pictures import limit_size, scale_size_to_fit
from models.predictors import Predictor
from models.registry import TASKS
from models.results import Result, encode_png

MIN_DISPLAY_SIZE_PX = 512
MAX_DISPLAY_SIZE_PX = 1024
MAX_ENTRIES = 26
"""A blind comparison labels its entries A to Z."""
MAX_DUPLICATE_LABEL_LENGTH = 70
"""Short enough that `sanitize_directory_name` doesn't truncate the numeric suffix."""

type OutputProducer = Callable[[CaseInputs], tuple[Result, float | None]]
"""Returns an output and its inference time in seconds, which is None for a precomputed output."""


@dataclass(frozen=True)
class ComparisonEntry:
    label: str
    image: Image.Image | None = None
    scores: dict[str, float] = field(default_factory=dict)
    seconds: float | None = None
    failure: Failure | None = None
    """The error of the method, if `image` is None because it raised."""
    metric_failures: dict[str, Failure] = field(default_factory=dict)

    def list_errors(self) -> list[str]:
        """Return one line for the method's failure, or for each failed metric."""
        if self.failure:
            return [self.failure.message]
        return [f"{METRICS[name].title} failed: {failure.message}" for name, failure in self.metric_failures.items()]

    def format_scores(self) -> dict[str, str]:
        """Format the scores and the inference time, keyed by heading."""
        texts = {METRICS[name].heading: format(value, METRICS[name].format_spec) for name, value in self.scores.items()}
        if self.seconds is not None:
            texts["Time"] = f"{self.seconds:.2f} s"
        return texts


@dataclass
class Comparison:
    task: str
    inputs: CaseInputs
    entries: list[ComparisonEntry] = field(default_factory=list)

    @property
    def display_size(self) -> tuple[int, int]:
        """The (width, height) of every entry's image."""
        size = self.inputs.picture.view.size
        return scale_size_to_fit(size, int(np.clip(max(size), MIN_DISPLAY_SIZE_PX, MAX_DISPLAY_SIZE_PX)))

    def add_entry(self, label: str, produce_output: OutputProducer) -> ComparisonEntry:
        """Produce and score one output. An exception becomes the entry's `failure`, so that other methods still run."""
        label = self._make_label_unique(label)
        try:
            result, seconds = produce_output(self.inputs)
            scores = EVALUATORS[self.task].evaluate_output(self.inputs, result)
            estimates = {metric: estimate_metric(metric, [scores], np.empty(0)) for metric in METRICS}
            entry = ComparisonEntry(
                label,
                image=result.render_aligned(self.display_size),
                scores={metric: estimate.value for metric, estimate in estimates.items() if estimate},
                seconds=seconds,
                metric_failures=scores.get(FAILURES_KEY, {}),
            )
        except Exception as error:
            entry = ComparisonEntry(label, failure=Failure.from_error(error))
        self.entries.append(entry)
        return entry

    def get_input_entries(self) -> list[ComparisonEntry]:
        """Return an entry for the input, and one for the style or mask if there is one."""
        entries = [ComparisonEntry("Input", self.inputs.picture.rgb.resize(self.display_size))]
        if picture := self.inputs.conditioning_image:
            size = limit_size(picture.view.size, MAX_DISPLAY_SIZE_PX)
            entries.append(ComparisonEntry(TASKS[self.task].conditioning.capitalize(), picture.rgb.resize(size)))
        return entries

    def export_files(self, case_name: str) -> dict[str, bytes]:
        """Encode the images, keyed by path in the layout that `heritage study create` and `bench folders` read."""
        entries = dict(zip(("content", TASKS[self.task].conditioning), self.get_input_entries(), strict=False))
        entries |= {f"methods/{sanitize_directory_name(entry.label)}": entry for entry in self.entries}
        return {
            f"{directory}/{case_name}.png": encode_png(entry.image)
            for directory, entry in entries.items()
            if entry.image
        }

    def build_score_table(self) -> pd.DataFrame:
        """Return one row for each method that produced an output."""
        return pd.DataFrame(
            {"method": entry.label, **entry.scores, "seconds": entry.seconds} for entry in self.entries if entry.image
        )

    def _make_label_unique(self, label: str) -> str:
        """Add a numeric suffix if `label` would share a directory with an entry on a case-insensitive file system."""
        used_names = {sanitize_directory_name(entry.label).casefold() for entry in self.entries}
        while sanitize_directory_name(label).casefold() in used_names:
            label = f"{label[:MAX_DUPLICATE_LABEL_LENGTH]} ({len(self.entries) + 1})"
        return label


def create_method_producer(config: MethodConfig, load_predictor: Callable[[], Predictor]) -> OutputProducer:
    """Defer `load_predictor` to the producer's call, so that a loading error is one entry's failure."""
    return lambda inputs: time_prediction(load_predictor(), config, inputs)


def create_file_producer(task: str, path: Path) -> OutputProducer:
    return lambda _: (EVALUATORS[task].read_output(path), None)
