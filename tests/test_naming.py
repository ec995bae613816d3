"""Naming conventions, checked on the syntax tree of every source and test file. The word lists are in naming.toml."""

import ast
import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
SOURCE_DIRECTORIES = ("benchmarks", "models", "studio", "tests", "training")
WORD_LISTS = tomllib.loads(Path(__file__).with_name("naming.toml").read_text(encoding="utf-8"))
VERBS = set(WORD_LISTS["verbs"].split())
EVERYDAY_WORDS = set(WORD_LISTS["everyday_words"].split())
EXEMPT_DECORATORS = set(WORD_LISTS["exempt_decorators"].split())
EXEMPT_FUNCTIONS = {name for names in WORD_LISTS["exempt_functions"].values() for name in names.split()}
ARTICLES = ("a", "an", "the")


def split_words(identifier):
    """Return the lowercase words of a snake_case, CamelCase or UPPER_CASE identifier."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", identifier)]


def get_decorator_name(decorator):
    """Return the last component of a decorator's name: `fixture` for `@pytest.fixture(scope="module")`."""
    target = decorator.func if isinstance(decorator, ast.Call) else decorator
    return ast.unparse(target).rpartition(".")[2]


def is_misnamed_function(node):
    if not isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
        return False
    if node.name in EXEMPT_FUNCTIONS or node.name.endswith("__"):
        return False
    if EXEMPT_DECORATORS.intersection(map(get_decorator_name, node.decorator_list)):
        return False
    words = split_words(node.name)
    return len(words) < 2 or words[0] not in VERBS or words[1] in ARTICLES


def get_defined_name(node):
    """Return the identifier that `node` binds, or None. Names that are only read may belong to other libraries."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name) | ast.ClassDef(name=name):
            return name
        case ast.arg(arg=name) | ast.Name(id=name, ctx=ast.Store()) | ast.Attribute(attr=name, ctx=ast.Store()):
            return name
    return None


def has_everyday_word(node):
    return not EVERYDAY_WORDS.isdisjoint(split_words(get_defined_name(node) or ""))


@pytest.fixture(scope="module")
def syntax_trees():
    paths = [*ROOT.glob("*.py"), *(path for name in SOURCE_DIRECTORIES for path in (ROOT / name).rglob("*.py"))]
    return {path.relative_to(ROOT): ast.parse(path.read_bytes()) for path in sorted(paths)}


def list_violations(syntax_trees, is_violation):
    return [
        f"{path}:{node.lineno}: {get_defined_name(node)}"
        for path, tree in syntax_trees.items()
        for node in ast.walk(tree)
        if is_violation(node)
    ]


def test_function_names_are_verb_and_noun(syntax_trees):
    violations = list_violations(syntax_trees, is_misnamed_function)
    assert not violations, "Rename these functions, or add their verb to naming.toml:\n" + "\n".join(violations)


def test_identifiers_contain_no_everyday_word(syntax_trees):
    violations = list_violations(syntax_trees, has_everyday_word)
    assert not violations, "Use the technical term in these names:\n" + "\n".join(violations)


@pytest.mark.parametrize(
    ("source", "expected_count"),
    [
        ("def get_status(): ...", 0),
        ("@property\ndef status(self): ...", 0),
        ("def status(): ...", 1),
        ("def get(): ...", 1),
        ("async def _row_count(): ...", 1),
        ("def test_a_status(): ...", 1),
        ("def get_status(output_folder): ...", 1),
        ("self.PATIENCE_MS = 1", 1),
        ("library.folder()", 0),
    ],
)
def test_naming_rules_detect_violations(source, expected_count):
    nodes = ast.walk(ast.parse(source))
    assert sum(is_misnamed_function(node) or has_everyday_word(node) for node in nodes) == expected_count
