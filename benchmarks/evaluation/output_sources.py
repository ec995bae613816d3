"""The sources of a suite row's outputs: a directory of files, or a registered method that may be trained first."""

from dataclasses import asdict, replace
from functools import cached_property
from pathlib import Path
from typing import NotRequired, TypedDict

from accelerate.utils import gather_object

from benchmarks.cases import BenchmarkCase, CaseInputs, time_prediction
from benchmarks.evaluation.evaluators import EVALUATORS
from benchmarks.evaluation.score_cache import (
    compute_checkpoint_digest,
    compute_data_digest,
    compute_digest,
    compute_environment_digest,
)
from benchmarks.suites.base import BenchmarkSuite, SuiteRow
from benchmarks.timing import describe_hardware
from models.cut.baselines.stable_diffusion import list_sources
from models.inputs.case_directories import find_case_files, normalize_case_name
from models.methods import MethodConfig
from models.nn.checkpoints import resolve_checkpoint_directory
from models.predictors import Predictor
from models.registry import parse_method_spec
from models.results import Result
from models.segment.mask_io import find_class_table
from training import loop
from training.config import TrainingConfig
from training.data.fingerprints import hash_file


class SourceDescription(TypedDict):
    """The fields of `RowRecord` that a source supplies."""

    method: NotRequired[str]
    provenance: str
    checkpoints: dict[str, str]


class DirectorySource:
    """Reads precomputed outputs, which are named by case."""

    def __init__(self, task: str, directory: Path, cases: list[BenchmarkCase]) -> None:
        self.evaluator = EVALUATORS[task]
        self.path_by_case = find_case_files(directory, [case.name for case in cases])
        self.description = SourceDescription(provenance="Outputs from a folder.", checkpoints={})

    def get_cache_key(self, case: BenchmarkCase) -> object:
        path = self.path_by_case[normalize_case_name(case.name)]
        class_table = find_class_table(path)
        return hash_file(path), class_table and hash_file(class_table)

    def get_output(self, case: BenchmarkCase, _: CaseInputs) -> tuple[Result, float | None]:
        return self.evaluator.read_output(self.path_by_case[normalize_case_name(case.name)]), None


class MethodSource:
    """Runs a registered method, which is loaded at the first cache miss."""

    def __init__(self, task: str, method_spec: str, checkpoint: str | None, seed: int) -> None:
        self.config = _add_seed_offset(parse_method_spec(task, method_spec), seed)
        self.checkpoint = checkpoint
        self.is_warmed_up = False
        # `checkpoint` replaces the method's first weights. None selects the bundled ones.
        sources = {name: checkpoint if index == 0 else None for index, name in enumerate(self.config.method.weights)}
        self.description = SourceDescription(
            method=method_spec,
            provenance=self.config.method.provenance,
            checkpoints={name: _hash_weights(source, name) for name, source in sources.items()},
        )
        self.checkpoint_digests = [
            compute_checkpoint_digest(resolve_checkpoint_directory(component, name))
            for name, source in sources.items()
            for component in (list_sources(source) if source and name == "diffusion" else [source])
        ]

    def get_cache_key(self, _: BenchmarkCase) -> object:
        return self.config.method.name, self.config.options, self.description["checkpoints"], self.checkpoint_digests

    def get_output(self, _: BenchmarkCase, inputs: CaseInputs) -> tuple[Result, float | None]:
        """Return the result and its inference time in seconds. The first call includes an untimed warm-up run."""
        if not self.is_warmed_up:
            time_prediction(self._predictor, self.config, inputs)
            self.is_warmed_up = True
        return time_prediction(self._predictor, self.config, inputs)

    @cached_property
    def _predictor(self) -> Predictor:
        return self.config.method.load(self.checkpoint)


type OutputSource = DirectorySource | MethodSource


def create_source(
    row: SuiteRow,
    suite: BenchmarkSuite,
    cases: list[BenchmarkCase],
    data_directory: Path,
    runs_directory: Path,
    seed: int,
) -> OutputSource:
    """Create the source of `row`. If it names a model, that is first trained in `runs_directory`."""
    if row.directory:
        return DirectorySource(suite.task, row.directory, cases)
    checkpoint = train_row_model(row, suite, data_directory, runs_directory, seed) if row.model else row.checkpoint
    return MethodSource(suite.task, row.method, checkpoint, seed)


def train_row_model(row: SuiteRow, suite: BenchmarkSuite, data_directory: Path, runs_directory: Path, seed: int) -> str:
    """Train `row.model` for the suite's budget, unless an identical run has finished, and return its checkpoint."""
    # Gathered, so that every process derives the same directory name. The hardware sets a time budget's step count.
    environments = gather_object([(compute_environment_digest("training"), describe_hardware())])
    data_digest = compute_data_digest(data_directory, cache_directory=runs_directory.parent)
    run_digest = compute_digest((environments, data_digest, suite.minutes, suite.steps, seed))
    run_name = "-".join([row.model, *row.without, run_digest[:12]])
    run = loop.RunConfig(runs_directory / run_name, minutes=suite.minutes, steps=suite.steps, seed=seed)
    if not loop.is_finished(run):
        loop.run_training(TrainingConfig(row.model, data_directory, without=row.without), run)
    return str(run.directory / row.model)


def _add_seed_offset(config: MethodConfig, offset: int) -> MethodConfig:
    """Add `offset` to the method's `seed` option, if it has one."""
    values = asdict(config.options)
    if not offset or "seed" not in values:
        return config
    changes = {"seed": values["seed"] + offset}
    return replace(config, options=replace(config.options, **changes))


def _hash_weights(checkpoint: str | None, name: str) -> str:
    """Return the hash that a record stores for a checkpoint, or for each part of `CONTROLNET+PIPELINE`."""
    if checkpoint and "+" in checkpoint and not Path(checkpoint).exists():
        return "+".join(_hash_weights(component, name) for component in checkpoint.split("+"))
    directory = resolve_checkpoint_directory(checkpoint, name)
    if (weights_path := directory / "model.safetensors").exists():
        return hash_file(weights_path)
    # A diffusers pipeline has many weight files. The name of a Hub snapshot's directory is its commit.
    return compute_digest([directory.name, *map(hash_file, sorted(directory.rglob("*.safetensors")))])
