"""chinese.toml covers every text that the page can show, and holds no message that the code has stopped raising."""

import ast
import re
from functools import cache
from pathlib import Path

import pytest

from benchmarks.metrics.registry import METRICS
from benchmarks.published.papers import PAPER_NUMBERS
from benchmarks.published.tables import published_tables
from benchmarks.records import load_committed_records
from benchmarks.reports.result_tables import build_mismatch_table
from studio.server import build_app
from studio.web.i18n import load_chinese_translations

PROJECT_DIRECTORY = Path(__file__).parents[2]
PAGE_MODULES = (
    "models",
    "studio.tabs",
    "studio.web",
    "studio.study.auth",
    "studio.study.creation",
    "studio.study.settings",
    "studio.study.zip_import",
    "benchmarks.cases",
)
"""The packages and modules whose error messages the page can show."""
COMMAND_LINE_MODULES = (
    "models.cut.baselines.stable_diffusion",
    "models.io.files",
    "models.methods",
    "models.nn.checkpoints",
    "models.registry",
)
"""The parts of `PAGE_MODULES` whose error messages only the command line and the HTTP API can show."""
PROPER_NAMES = re.compile(
    r"(Style(ID|GAN)|Adam|PyTorch|Python|Ubuntu|Batik Nitik|Fashion-MNIST|DeepFashion|WikiArt|DeepLabV3"
    r"|Stable Diffusion|ControlNet|AttentionGAN|SegFormer|CycleGAN|[-+. A-Z\d])+"
)
PLACEHOLDERS_AND_PUNCTUATION = re.compile(r"(\{\}|\W)+")
"""A key of this form would match almost any text, so it does not count as a translation."""
MIN_DISTINCTIVE_LENGTH = 18
"""A literal of at least this many characters is taken to identify one message."""


def list_source_files(*module_names):
    """Return the Python files of packages and modules. Fail for a name that matches none, as after a move."""
    source_files = set()
    for module_name in module_names:
        base_path = PROJECT_DIRECTORY.joinpath(*module_name.split("."))
        paths = [path for path in (base_path.with_suffix(".py"), *base_path.rglob("*.py")) if path.is_file()]
        assert paths, f"there is no package or module {module_name}"
        source_files.update(paths)
    return source_files


def iter_syntax_nodes(paths):
    for path in paths:
        yield from ast.walk(ast.parse(path.read_bytes()))


def is_string_expression(node):
    return isinstance(node, ast.JoinedStr) or (isinstance(node, ast.Constant) and isinstance(node.value, str))


def format_as_template(node):
    """Return the text of a string expression, with `{}` for each part that is not a literal."""
    parts = node.values if isinstance(node, ast.JoinedStr) else [node]
    return "".join(part.value if isinstance(part, ast.Constant) else "{}" for part in parts)


def iter_component_texts():
    for component in build_app().get_config_file()["components"]:
        props = component["props"]
        if props.get("elem_id") == "credits":  # Only the hidden components of the HTTP API follow.
            yield props["value"]
            return
        if not props.get("visible", True) or props.get("elem_id") == "model":  # Model names are not translated.
            continue
        texts = [props.get("label"), props.get("info"), *(str(choice[0]) for choice in props.get("choices") or ())]
        if component["type"] in ("button", "markdown"):
            texts.append(props.get("value"))
        for text in filter(None, texts):
            # A Markdown heading and the paragraph below it become separate text nodes.
            for block in re.split(r"(?<=blind\.)\n", text):
                yield " ".join(block.split()).lstrip("# ")


def iter_error_messages():
    for node in iter_syntax_nodes(list_source_files(*PAGE_MODULES) - list_source_files(*COMMAND_LINE_MODULES)):
        if isinstance(node, ast.Call) and ast.unparse(node.func) in ("UserError", "gr.Error"):
            yield format_as_template(node.args[0])


def iter_benchmark_texts():
    yield from (metric.title for metric in METRICS.values())
    for record in load_committed_records().values():
        yield record.title
        yield from re.split(r"(?<=\.) (?=[A-Z])", record.note)
        yield from (row.label for row in record.rows)
        yield from (group.name for group in record.groups)


def iter_published_texts():
    tables = published_tables()
    for table in tables:
        yield from (table.source, table.title)
    for table in [*tables, *map(build_mismatch_table, PAPER_NUMBERS)]:
        cell_texts = (*table.cells.columns, *table.cells.to_numpy().ravel())
        yield from (text for text in cell_texts if not PROPER_NAMES.fullmatch(text))


@cache
def compile_key_patterns():
    return [
        re.compile(re.escape(key).replace(r"\{\}", ".+"))
        for key in load_chinese_translations()
        if "{}" in key and not PLACEHOLDERS_AND_PUNCTUATION.fullmatch(key)
    ]


def is_translated(text):
    return text in load_chinese_translations() or any(pattern.fullmatch(text) for pattern in compile_key_patterns())


@pytest.mark.parametrize(
    "iter_texts", [iter_component_texts, iter_error_messages, iter_benchmark_texts, iter_published_texts]
)
def test_translations_cover_every_text(iter_texts):
    english_texts = {text for text in iter_texts() if re.search("[a-z]{3}", text)}
    assert sorted(text for text in english_texts if not is_translated(text)) == []


def test_translations_keep_every_placeholder():
    translations = load_chinese_translations()
    assert [key for key, chinese in translations.items() if chinese.count("{}") != key.count("{}")] == []


def test_translations_have_no_stale_error_message():
    """A key that starts with a placeholder or in lower case, as error messages do, must match a string in the source.

    Messages are often composed at run time, so the key may extend the string, or fill in its placeholders.
    """
    nodes = iter_syntax_nodes(list_source_files("benchmarks", "models", "studio"))
    templates = {format_as_template(node) for node in nodes if is_string_expression(node)}
    corpus = "\n".join([*templates, *iter_benchmark_texts(), *iter_published_texts()])
    unmatched_keys = [
        key
        for key in load_chinese_translations()
        if re.match(r"\{\}|[a-z]", key) and not all(part.strip() in corpus for part in key.split("{}"))
    ]
    distinctive_parts = {part for text in templates for part in text.split("{}") if len(part) >= MIN_DISTINCTIVE_LENGTH}
    assert [key for key in unmatched_keys if not any(part in key for part in distinctive_parts)] == []
