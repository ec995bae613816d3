"""The click arguments and options that several commands share, including those generated from the registry."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

import click

from models.errors import UserError
from models.options import OptionField
from models.registry import get_task_options, list_methods

type Command = Callable[..., Any]
type CommandDecorator = Callable[[Command], Command]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
DIRECTORY = click.Path(exists=True, file_okay=False, path_type=Path)
OUTPUT_DIRECTORY = click.Path(file_okay=False, path_type=Path)
FILE_OR_DIRECTORY = click.Path(exists=True, path_type=Path)
OVERWRITE_KEY = "heritage.overwrite"


def is_overwrite_enabled() -> bool:
    """Return whether the running command has `--overwrite`."""
    return bool(click.get_current_context().meta.get(OVERWRITE_KEY))


def _store_overwrite(context: click.Context, _parameter: click.Parameter, value: bool) -> None:
    context.meta[OVERWRITE_KEY] = value


def _parse_checkpoints(_context: click.Context, _parameter: click.Parameter, values: tuple[str, ...]) -> dict[str, str]:
    """Parse each `METHOD=SOURCE` into a mapping from method name to checkpoint source."""
    checkpoints = {}
    for value in values:
        method_name, _, source = value.partition("=")
        if not (method_name and source):
            raise click.BadParameter(f"{value!r} must have the form METHOD=DIRECTORY or METHOD=OWNER/REPO")
        checkpoints[method_name] = source
    return checkpoints


overwrite_flag = click.option(
    "--overwrite",
    is_flag=True,
    expose_value=False,
    callback=_store_overwrite,
    help="Replace earlier results even if they were edited.",
)
mask_flag = click.option(
    "--mask",
    "mask_source",
    required=True,
    type=FILE_OR_DIRECTORY,
    help="White where to repair. In a directory, NAME, NAME_mask and NAME_mask001 pair with the image NAME.",
)
methods_flag = click.option(
    "--method", "methods", multiple=True, metavar="NAME[:OPTION=VALUE,...]", help="Run a registered method."
)
checkpoints_flag = click.option(
    "--checkpoint",
    "checkpoints",
    multiple=True,
    metavar="METHOD=SOURCE",
    callback=_parse_checkpoints,
    help="A directory or Hub repository with other weights for METHOD.",
)


def add_job_options(task: str) -> CommandDecorator:
    """Add the parameters of `add_file_options` for the options of `task`, and `method_name` and `checkpoint`."""
    method_names = [method.name for method in list_methods(task)]
    return add_file_options(
        get_task_options(task),
        click.option(
            "--method",
            "method_name",
            type=click.Choice(method_names),
            default=method_names[0],
            help="A method of the registry.",
        ),
        click.option("--checkpoint", help="A directory or Hub repository with other weights for the method."),
    )


def add_file_options(options: Mapping[str, OptionField], *extra_decorators: CommandDecorator) -> CommandDecorator:
    """Add `input_path` (INPUT), `output` (-o), `--overwrite` and a flag for each of `options`.

    `output` is a string, because `Path` would drop the trailing slash that marks a directory.
    """
    decorators = [
        click.argument("input_path", metavar="INPUT", type=FILE_OR_DIRECTORY),
        click.option("-o", "--out", "output", required=True, type=click.Path(), help="A file, or a directory."),
        overwrite_flag,
        *(_create_option_flag(name, option) for name, option in options.items()),
        *extra_decorators,
    ]

    def apply_decorators(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply_decorators


def _create_option_flag(name: str, option: OptionField) -> CommandDecorator:
    spec = option.spec
    return click.option(
        f"--{name.replace('_', '-')}",
        type=click.Choice(spec.choices) if spec.choices else option.value_type,
        default=option.default,
        help=f"{spec.label}. {spec.help}",
    )


def require_single_input(input_path: Path, correction_path: Path | None) -> None:
    """Raise `UserError` if `--correction` is combined with a directory of inputs."""
    if correction_path and input_path.is_dir():
        raise UserError(f"--correction applies to one image, so INPUT must be a file, but {input_path} is a directory")


def validate_checkpoint_methods(checkpoints: Mapping[str, str], method_names: Iterable[str]) -> None:
    """Raise `UserError` if a key of `checkpoints` is not one of the methods that will run."""
    if unknown_names := sorted(checkpoints.keys() - set(method_names)):
        raise UserError(f"--checkpoint names {', '.join(unknown_names)}, which is not among the methods")
