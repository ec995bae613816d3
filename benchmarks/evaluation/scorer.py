"""Score a source's outputs through the score cache, with the cases sharded across distributed processes."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

import numpy as np
from accelerate import PartialState
from accelerate.utils import gather_object
from PIL import Image
from tqdm import tqdm

from benchmarks.cases import BenchmarkCase, CaseInputs, hash_image
from benchmarks.evaluation.evaluators import EVALUATORS
from benchmarks.evaluation.failures import Failure
from benchmarks.evaluation.intervals import DISTRIBUTION_METRICS
from benchmarks.evaluation.output_sources import OutputSource
from benchmarks.evaluation.score_cache import ScoreCache
from benchmarks.evaluation.scores import FAILURES_KEY, Scores, add_scores, record_score_failure
from benchmarks.metrics import distributions
from benchmarks.suites.base import BenchmarkSuite
from benchmarks.timing import describe_hardware, measure_unit_seconds
from models.errors import UserError
from models.results import Result, encode_png

type FileWriter = Callable[[dict[Path, bytes]], None]
type OptionalImageLoader = Callable[[], Image.Image | None]


class Scorer:
    """Scores the cases of one suite. Only scores stay in memory, about 8 kB for each image.

    If `image_directory` is set, each case's inputs and outputs are saved there with `write_files`.
    """

    def __init__(
        self, suite: BenchmarkSuite, score_cache: ScoreCache, image_directory: Path | None, write_files: FileWriter
    ) -> None:
        self.evaluator = EVALUATORS[suite.task]
        self.cache = score_cache
        self.image_directory = image_directory
        self.write_files = write_files
        self.needs_features = any(metric in DISTRIBUTION_METRICS for metric in suite.metrics)

    def score_source(
        self, source: OutputSource, cases: Sequence[BenchmarkCase], label: str, directory_name: str
    ) -> list[Scores]:
        """Return each case's scores. `label` names the progress bar, and `directory_name` the saved outputs."""
        return _map_distributed(partial(self._score_case, source, directory_name), cases, label)

    def extract_features(self, image_loaders: Sequence[OptionalImageLoader]) -> list[np.ndarray | Failure | None]:
        """Return each image's Inception features: None where there is no image, and a Failure where they raised."""
        return _map_distributed(self._load_features, image_loaders if self.needs_features else [], "Real pictures")

    def _load_features(self, load_image: OptionalImageLoader) -> np.ndarray | Failure | None:
        if (image := load_image()) is None:
            return None
        scores = self.cache.get_or_compute((hash_image(image), describe_hardware()), lambda: _add_features({}, image))
        return scores[FAILURES_KEY]["fid"] if FAILURES_KEY in scores else scores["features"]

    def _score_case(self, source: OutputSource, directory_name: str, case: BenchmarkCase) -> Scores:
        inputs = case.load_inputs()
        get_output = cache(lambda: source.get_output(case, inputs))
        key = (
            self.evaluator.task_name,
            source.get_cache_key(case),
            inputs.compute_digest(),
            describe_hardware(),
            self.needs_features,
        )
        try:
            scores = self.cache.get_or_compute(key, lambda: self._compute_scores(inputs, *get_output()))
        except UserError as error:
            raise UserError(f"{directory_name}, case {case.name}: {error}") from error
        if self.image_directory:
            result, _ = get_output()
            images = self._collect_images(inputs, directory_name, result)
            self.write_files(
                {self.image_directory / name / f"{case.name}.png": encode_png(image) for name, image in images.items()}
            )
        return scores

    def _compute_scores(self, inputs: CaseInputs, result: Result, seconds: float | None) -> Scores:
        scores = self.evaluator.evaluate_output(inputs, result)
        if self.needs_features:
            _add_features(scores, result.render_preview(inputs.picture.view.size))
        if seconds is not None:
            scores["seconds"] = seconds
            add_scores(scores, units=lambda: seconds / measure_unit_seconds())
        return scores

    def _collect_images(self, inputs: CaseInputs, directory_name: str, result: Result) -> dict[str, Image.Image]:
        """Return a case's images, keyed by directory in the layout of the `folders` suite."""
        images = {"content": inputs.picture.view}
        if inputs.conditioning_image:
            images[self.evaluator.task.conditioning] = inputs.conditioning_image.view
        if inputs.truth:
            images["truth"] = inputs.truth
        images[f"methods/{directory_name}"] = result.render_aligned(inputs.picture.view.size)
        return images


def _add_features(scores: Scores, image: Image.Image) -> Scores:
    with record_score_failure(scores, *DISTRIBUTION_METRICS):
        scores["features"] = distributions.extract_features(image)
    return scores


def _map_distributed[Item, Value](function: Callable[[Item], Value], items: Sequence[Item], label: str) -> list[Value]:
    """Apply `function` to this process's shard of `items`, and gather the values of all processes in order."""
    state = PartialState()
    shard = range(state.process_index, len(items), state.num_processes)
    progress = tqdm(shard, label, unit="picture", mininterval=1, disable=not state.is_main_process or not items)
    value_by_index = dict(gather_object([(index, function(items[index])) for index in progress]))
    return [value_by_index[index] for index in range(len(items))]
