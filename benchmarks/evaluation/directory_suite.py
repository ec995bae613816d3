"""The `folders` suite, built from a directory of inputs and precomputed outputs."""

from functools import partial
from pathlib import Path

from PIL import Image

from benchmarks.cases import BenchmarkCase, require_supplied_mask
from benchmarks.evaluation.evaluators import EVALUATORS, TaskEvaluator
from benchmarks.evaluation.intervals import DISTRIBUTION_METRICS
from benchmarks.evaluation.pairing import match_real_files
from benchmarks.metrics.registry import METRICS
from benchmarks.suites.base import BenchmarkSuite, SuiteRow
from models.inputs.case_directories import find_companion_files, find_content_images, list_method_directories
from models.pictures import list_image_files


def create_directory_suite(root: Path, task: str) -> BenchmarkSuite:
    """Create a suite with a case for each image in `root/content`, and a row for each method directory."""
    evaluator = EVALUATORS[task]
    real_paths = _list_real_paths(root, evaluator)
    real_loaders = [partial(_read_real_image, evaluator, path) for path in real_paths]
    uses_truths_as_real = not real_paths and evaluator.default_real_directory is None
    excluded_metrics = DISTRIBUTION_METRICS if evaluator.task.has_label_output else ()
    return BenchmarkSuite(
        title=f"{evaluator.task.title}: {root.resolve().name}",
        task=task,
        note="",
        create_cases=partial(_create_cases, evaluator),
        rows=[SuiteRow(directory.name, directory=directory) for directory in list_method_directories(root)],
        metrics=[metric for metric in METRICS if metric not in excluded_metrics],
        list_real_images=None if uses_truths_as_real else lambda _root, _split: real_loaders,
        real_index_by_case=match_real_files(root, evaluator.reference_directories, real_paths) if real_paths else {},
    )


def _list_real_paths(root: Path, evaluator: TaskEvaluator) -> list[Path]:
    paths = list_image_files(root / "real") if (root / "real").is_dir() else []
    if paths or evaluator.default_real_directory is None:
        return paths
    path_by_case = find_companion_files(root / evaluator.default_real_directory, find_content_images(root))
    return sorted(set(path_by_case.values()))


def _read_real_image(evaluator: TaskEvaluator, path: Path) -> Image.Image:
    """Read a real image as an output is read, so that equal files give equal features."""
    return evaluator.read_output(path).image


def _create_cases(evaluator: TaskEvaluator, root: Path, _split: str) -> list[BenchmarkCase]:
    content_paths = find_content_images(root)
    conditioning = evaluator.task.conditioning
    conditioning_paths = find_companion_files(root / conditioning, content_paths) if conditioning else {}
    truth_paths = find_companion_files(root / "truth", content_paths)
    if list_method_directories(root):
        require_supplied_mask(evaluator.task_name, next(iter(conditioning_paths.values()), None))
    return [
        BenchmarkCase(
            path.stem, partial(evaluator.read_inputs, path, conditioning_paths.get(key), truth_paths.get(key))
        )
        for key, path in content_paths.items()
    ]
