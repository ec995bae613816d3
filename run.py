"""Create a virtual environment beside this file, then start the studio, run the tests or run the linters.

python3 run.py studio [options of `heritage serve`]
python3 run.py test [options of pytest]
python3 run.py lint
python3 run.py constraints    (upgrades constraints.txt to the latest releases)
"""

# Any python3 may start this file, so it uses the syntax of Python 3.8 and the standard library only.
from __future__ import annotations

import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
SCRIPTS_DIRECTORY = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
ENVIRONMENT_PYTHON = str(SCRIPTS_DIRECTORY / ("python.exe" if os.name == "nt" else "python"))
PYTHON_VERSION = (ROOT / ".python-version").read_text(encoding="ascii").strip()
LINTERS = (("ruff", "check"), ("ruff", "format", "--check"), ("mypy",), ("lint-imports",))


def run_program(program: str, *arguments: str, **default_variables: str) -> None:
    """Run `program` in ROOT, with the environment's scripts first on PATH. Exit with its status if it fails."""
    path = os.pathsep.join([str(SCRIPTS_DIRECTORY), os.environ.get("PATH", "")])
    command = [shutil.which(program, path=path) or program, *arguments]
    if status := subprocess.call(command, cwd=ROOT, env={**default_variables, **os.environ, "PATH": path}):
        sys.exit(status)


def parse_version(version: str) -> tuple[int, ...]:
    return tuple(int(component) for component in version.split("."))


def query_version(interpreter: list[str]) -> tuple[int, ...]:
    """Return the (major, minor) version of `interpreter`, or () if it fails, as an inactive pyenv shim does."""
    command = [*interpreter, "-c", "import sys; print('%d.%d' % sys.version_info[:2])"]
    try:
        return parse_version(subprocess.check_output(command, cwd=ROOT, stderr=subprocess.DEVNULL, text=True))
    except (OSError, ValueError, subprocess.CalledProcessError):
        return ()


def select_interpreter() -> list[str]:
    """Return the command of the first candidate that is PYTHON_VERSION, or else of the first that is newer."""
    required_version = parse_version(PYTHON_VERSION)
    executables = (shutil.which(f"python{PYTHON_VERSION}", path=directory) for directory in os.get_exec_path())
    candidates = [[ENVIRONMENT_PYTHON], *([executable] for executable in executables if executable), [sys.executable]]
    if os.name == "nt":
        candidates.append(["py", f"-{PYTHON_VERSION}"])
    newer_interpreters = []
    for candidate in candidates:
        version = query_version(candidate)
        if version == required_version:
            return candidate
        if version > required_version:
            newer_interpreters.append(candidate)
    if not newer_interpreters:
        sys.exit(
            f"Heritage Pattern Studio needs Python {PYTHON_VERSION} or newer. This is Python {sys.version.split()[0]}, "
            f"and PATH has no working python{PYTHON_VERSION}."
        )
    return newer_interpreters[0]


def create_environment() -> None:
    """Create ENVIRONMENT, replacing one whose interpreter is broken or is not the selected version."""
    interpreter = select_interpreter()
    if interpreter != [ENVIRONMENT_PYTHON]:
        print(f"Creating .venv with {' '.join(interpreter)}.", flush=True)
        run_program(*interpreter, "-m", "venv", "--clear", str(ENVIRONMENT))


def install_project(requirement: str, stamp_name: str) -> None:
    """Install `requirement` at the versions in constraints.txt, unless the file `stamp_name` is up to date."""
    create_environment()
    stamp_path = ENVIRONMENT / stamp_name
    stamp = (ROOT / "pyproject.toml").read_bytes() + (ROOT / "constraints.txt").read_bytes()
    if stamp_path.exists() and stamp_path.read_bytes() == stamp:
        return
    print("Installing into .venv. The first time, this takes a few minutes.", flush=True)
    # An environment that uv created has no pip.
    if not shutil.which("pip3", path=str(SCRIPTS_DIRECTORY)):
        run_program("python", "-m", "ensurepip")
    run_program("python", "-m", "pip", "install", "--quiet", "--constraint=constraints.txt", "--editable", requirement)
    stamp_path.write_bytes(stamp)


def install_browser() -> None:
    if shutil.which("chromium"):
        return
    if Path("/etc/debian_version").exists() and os.geteuid() == 0 and not shutil.which("snap"):
        run_program("apt-get", "update", "-qq")
        run_program("apt-get", "install", "-qq", "--yes", "--no-install-recommends", "chromium")
    else:
        run_program("playwright", "install", "chromium")


def upgrade_constraints() -> None:
    """Rewrite constraints.txt with the latest releases that have wheels, for every platform and supported Python.

    The project is not installed first, because the old constraints may conflict with an edited pyproject.toml.
    """
    create_environment()
    if not shutil.which("uv", path=os.pathsep.join([str(SCRIPTS_DIRECTORY), *os.get_exec_path()])):
        run_program("python", "-m", "pip", "install", "--quiet", "uv")
    resolution_options = ("--universal", f"--python-version={PYTHON_VERSION}", "--only-binary=:all:", "--upgrade")
    output_options = ("--quiet", "--no-header", "--no-annotate", "--output-file=constraints.txt")
    run_program("uv", "pip", "compile", "pyproject.toml", "--extra=dev", *resolution_options, *output_options)


def main(job: str = "", *arguments: str) -> None:
    if job == "studio":
        install_project(".", "installed")
        run_program("heritage", "serve", *arguments)
    elif job == "test":
        install_project(".[dev]", "installed-dev")
        install_browser()
        run_program("pytest", "--numprocesses=2", "--dist=worksteal", *arguments, OMP_NUM_THREADS="1")
    elif job == "lint":
        install_project(".[dev]", "installed-dev")
        for linter in LINTERS:
            run_program(*linter)
    elif job == "constraints":
        upgrade_constraints()
    else:
        sys.exit(__doc__)


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
