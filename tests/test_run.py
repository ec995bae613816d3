"""Interpreter selection in run.py, and the constraints that it installs."""

import ast
import os
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

import run

PYPROJECT = tomllib.loads((run.ROOT / "pyproject.toml").read_text(encoding="utf-8"))
PROJECT = PYPROJECT["project"]
DEPENDENCIES = [Requirement(line) for line in PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]]
CONSTRAINTS = [Requirement(line) for line in (run.ROOT / "constraints.txt").read_text(encoding="utf-8").splitlines()]


@pytest.fixture
def create_interpreters(tmp_path, monkeypatch):
    """Replace each candidate with a script that prints the given version. The version None is a script that fails."""
    if os.name == "nt":
        pytest.skip("the fake interpreters are shell scripts")

    def create_script(relative_path, version):
        path = tmp_path / relative_path
        path.parent.mkdir()
        path.write_text(f"#!/bin/sh\necho {version}\n" if version else "#!/bin/sh\nexit 127\n")
        path.chmod(0o755)
        return str(path)

    def create_candidates(environment, shim, system, running):
        monkeypatch.setattr(run, "PYTHON_VERSION", "3.14")
        monkeypatch.setattr(run, "ENVIRONMENT_PYTHON", create_script("environment/python", environment))
        monkeypatch.setattr(sys, "executable", create_script("running/python3", running))
        create_script("shim/python3.14", shim)
        create_script("system/python3.14", system)
        monkeypatch.setenv("PATH", os.pathsep.join([str(tmp_path / "shim"), str(tmp_path / "system")]))

    return create_candidates


@pytest.mark.parametrize(
    ("environment", "shim", "system", "running", "expected_directory"),
    [
        ("3.14", "3.14", "3.14", "3.15", "environment"),
        ("3.14", None, None, "3.9", "environment"),
        ("3.15", None, None, "3.15", "environment"),
        ("3.15", "3.14", "3.14", "3.15", "shim"),
        ("3.13", None, "3.14", "3.9", "system"),
        ("3.13", None, None, "3.15", "running"),
        (None, None, None, "3.14", "running"),
    ],
)
def test_select_interpreter_prefers_tested_version_then_newer(
    create_interpreters, environment, shim, system, running, expected_directory
):
    create_interpreters(environment, shim, system, running)
    (executable,) = run.select_interpreter()
    assert Path(executable).parent.name == expected_directory


def test_select_interpreter_names_required_version_if_all_are_older(create_interpreters):
    create_interpreters(environment="3.13", shim=None, system=None, running="3.9")
    with pytest.raises(SystemExit, match=r"needs Python 3\.14 or newer"):
        run.select_interpreter()


def test_create_environment_replaces_only_other_version(tmp_path, monkeypatch):
    environment = tmp_path / ".venv"
    environment_python = environment / Path(run.ENVIRONMENT_PYTHON).relative_to(run.ENVIRONMENT)
    monkeypatch.setattr(run, "ENVIRONMENT", environment)
    monkeypatch.setattr(run, "ENVIRONMENT_PYTHON", str(environment_python))
    stamp_path = environment / "installed"
    environment.mkdir()
    stamp_path.touch()
    run.create_environment()
    assert not stamp_path.exists()
    assert run.query_version([str(environment_python)]) >= run.parse_version(run.PYTHON_VERSION)
    stamp_path.touch()
    run.create_environment()
    assert stamp_path.exists()


def test_launcher_parses_as_python_3_8():
    assert ast.parse(Path(run.__file__).read_text(encoding="utf-8"), feature_version=(3, 8)).body


def test_python_version_file_is_minimum_version():
    assert PROJECT["requires-python"] == f">={run.PYTHON_VERSION}"


def test_constraints_are_exact_versions_without_urls():
    for constraint in CONSTRAINTS:
        assert [specifier.operator for specifier in constraint.specifier] == ["=="], constraint


@pytest.mark.parametrize("platform", ["linux", "darwin", "win32"])
@pytest.mark.parametrize("python_version", ["3.14", "3.15"])
def test_constraints_pin_every_dependency_within_its_range(platform, python_version):
    variables = {
        "sys_platform": platform,
        "python_version": python_version,
        "python_full_version": f"{python_version}.0",
    }

    def select_applicable(requirements):
        return {
            canonicalize_name(requirement.name): requirement.specifier
            for requirement in requirements
            if not requirement.marker or requirement.marker.evaluate(variables)
        }

    pins = select_applicable(CONSTRAINTS)
    for name, version_range in select_applicable(DEPENDENCIES).items():
        assert name in pins, f"constraints.txt lacks {name}: run `python3 run.py constraints`"
        (pin,) = pins[name]
        assert version_range.contains(pin.version), f"{name}{pin} is outside {version_range}"


def find_imported_modules(path):
    """Yield the top-level name of each absolute import in the source file `path`."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module.partition(".")[0]


def test_every_imported_distribution_is_declared_dependency():
    packages = PYPROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    paths = [path for package in packages for path in (run.ROOT / package).rglob("*.py")]
    imported_modules = {module for path in paths for module in find_imported_modules(path)} - set(packages)
    declared_names = {canonicalize_name(dependency.name) for dependency in DEPENDENCIES}
    undeclared_modules = {
        module
        for module, distributions in packages_distributions().items()
        if module in imported_modules and declared_names.isdisjoint(map(canonicalize_name, distributions))
    }
    assert undeclared_modules == set()
