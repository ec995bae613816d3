"""Create a study from a directory of images, from registered methods, or from both."""

import random
import secrets
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path

from PIL import Image

from benchmarks.ranking.labels import ALL
from models.cut.options import MAX_INPUT_SIZE
from models.errors import UserError
from models.inputs.case_directories import (
    find_case_files,
    find_companion_files,
    find_content_images,
    list_method_directories,
    normalize_case_name,
)
from models.io.csv_tables import read_table
from models.methods import Method
from models.pictures import Picture, read_picture
from models.predictors import Predictor
from models.registry import parse_method_spec
from studio.study.design import MODES, Case, Study
from studio.study.settings import read_settings
from studio.study.stimuli import encode_output_stimuli, encode_reference_stimulus
from studio.study.store import Stimuli, StudyStore

type OutputSource = Callable[[str, Picture, Picture | None], Image.Image]
"""Returns one method's output, given a case's key, content and style."""
type PredictorLoader = Callable[[Method], Predictor]

MAX_METHOD_COUNT = 26
"""The page labels each output with one letter."""
MAX_NAME_LENGTH = 80


def create_study(
    store: StudyStore,
    directory: Path,
    name: str,
    mode: str = "ranking",
    method_specs: Sequence[str] = (),
    settings_path: Path | None = None,
    *,
    load_predictor: PredictorLoader = Method.load,
    cases_encoding: str | None = None,
) -> Study:
    """Encode the stimuli of a new study, and add it to `store`.

    Args:
        store: The database to write to.
        directory: Holds `content/`, and optionally `style/`, a directory per method, `cases.csv` and `study.toml`.
        name: A name that no study in `store` has.
        mode: One of `MODES`.
        method_specs: Registered paper-cut methods to run now, each as `NAME` or `NAME:OPTION=VALUE,...`.
        settings_path: A TOML file to read instead of `directory/study.toml`.
        load_predictor: Called at most once for each of `method_specs`.
        cases_encoding: The text encoding of `cases.csv`. None detects it.
    """
    name = name.strip()
    if not name or len(name) > MAX_NAME_LENGTH or not name.isprintable() or "/" in name:
        raise UserError(f"a study needs a name of up to {MAX_NAME_LENGTH} printable characters, without a slash")
    if mode not in MODES:
        raise UserError(f"mode must be one of {', '.join(MODES)}, not {mode!r}")
    if not settings_path and (directory / "study.toml").exists():
        settings_path = directory / "study.toml"
    settings = read_settings(settings_path)
    content_paths = find_content_images(directory)
    style_paths = find_companion_files(directory / "style", content_paths)
    categories = _read_categories(directory / "cases.csv", content_paths, cases_encoding)
    sources = _collect_sources(directory, content_paths, method_specs, load_predictor)
    min_method_count = 2 if mode == "ranking" else 1
    if not min_method_count <= len(sources) <= MAX_METHOD_COUNT:
        raise UserError(
            f"a study in {mode} mode needs {min_method_count} to {MAX_METHOD_COUNT} methods, "
            f"and this has {len(sources)}"
        )

    method_names = random.SystemRandom().sample(list(sources), len(sources))
    png_files = _encode_stimuli(content_paths, style_paths, [sources[method_name] for method_name in method_names])
    cases = [Case(path.stem, categories.get(key, ""), key in style_paths) for key, path in content_paths.items()]
    study = Study(name, secrets.token_hex(8), mode, method_names, cases, settings)
    store.add_study(study, png_files)
    return study


def _read_categories(csv_path: Path, content_paths: dict[str, Path], encoding: str | None) -> dict[str, str]:
    """Map case keys to categories. Categories that differ only in letter case take the first spelling."""
    if not csv_path.exists():
        return {}
    categories: dict[str, str] = {}
    first_spellings: dict[str, str] = {}
    for row_number, row in read_table(csv_path, ("case", "category"), encoding).iterrows():
        case_key = normalize_case_name(row["case"])
        if case_key not in content_paths:
            case_key = normalize_case_name(Path(row["case"]).stem)
        if case_key not in content_paths:
            raise UserError(f"{csv_path.name}, row {row_number}: the content directory has no case {row['case']!r}")
        if row["category"] == ALL:
            raise UserError(f"{csv_path.name}, row {row_number}: the category {ALL} is reserved for the pooled scores")
        category = first_spellings.setdefault(row["category"].casefold(), row["category"])
        if categories.setdefault(case_key, category) != category:
            raise UserError(f"{csv_path.name}, row {row_number}: {row['case']} has another category in an earlier row")
    return categories


def _collect_sources(
    directory: Path, content_paths: dict[str, Path], method_specs: Sequence[str], load_predictor: PredictorLoader
) -> dict[str, OutputSource]:
    """Return the source of each method directory and of each registered method, keyed by method name."""
    sources = {path.name: _create_directory_source(path, content_paths) for path in list_method_directories(directory)}
    for spec in method_specs:
        if spec in sources:
            raise UserError(f"the method {spec} is given twice, as a directory or as a registered method")
        sources[spec] = _create_registry_source(spec, load_predictor)
    return sources


def _create_directory_source(directory: Path, content_paths: dict[str, Path]) -> OutputSource:
    output_paths = find_case_files(directory, [path.stem for path in content_paths.values()])

    def read_output(case_key: str, *_: Picture | None) -> Image.Image:
        try:
            return read_picture(output_paths[case_key], MAX_INPUT_SIZE).rgb
        except UserError as error:
            raise UserError(f"{directory.name}/{error}") from error

    return read_output


def _create_registry_source(method_spec: str, load_predictor: PredictorLoader) -> OutputSource:
    config = parse_method_spec("cut", method_spec)
    get_predictor = cache(partial(load_predictor, config.method))

    def predict_output(_case_key: str, content: Picture, style: Picture | None) -> Image.Image:
        return get_predictor()(content, config.options, style).render_preview(content.rgb.size)

    return predict_output


def _encode_stimuli(
    content_paths: dict[str, Path], style_paths: dict[str, Path], sources: Sequence[OutputSource]
) -> Stimuli:
    png_files = {}
    for case_index, (case_key, content_path) in enumerate(content_paths.items()):
        content = read_picture(content_path, MAX_INPUT_SIZE)
        style = read_picture(style_paths[case_key], MAX_INPUT_SIZE) if case_key in style_paths else None
        png_files[case_index, "content"] = encode_reference_stimulus(content.rgb)
        if style:
            png_files[case_index, "style"] = encode_reference_stimulus(style.rgb)
        outputs = [source(case_key, content, style) for source in sources]
        for method_index, png in enumerate(encode_output_stimuli(outputs)):
            png_files[case_index, str(method_index)] = png
    return png_files
