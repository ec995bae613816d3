"""The registry of tasks and methods. It imports no model, which keeps `--help` and the first page fast."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal, overload

from models.cut import methods as cut
from models.errors import UserError
from models.methods import Method, MethodConfig, MethodRole, Task
from models.options import OptionField
from models.restore import methods as restore
from models.segment import methods as segment
from models.stylize import methods as stylize

if TYPE_CHECKING:
    from models.cut.pipeline import PaperCutPipeline
    from models.restore.pipeline import RestorationPipeline
    from models.segment.pipeline import SegmentationPipeline
    from models.stylize.pipeline import StylizationPipeline

_TASK_MODULES = (cut, segment, restore, stylize)
TASKS: dict[str, Task[Any]] = {module.TASK.name: module.TASK for module in _TASK_MODULES}
METHODS: list[Method] = [method for module in _TASK_MODULES for method in module.METHODS]
"""A task's first method is its default."""
BUNDLED_ROLES: tuple[MethodRole, ...] = ("product", "baseline", "reference")
"""The roles that run without a checkpoint."""


def list_methods(task: str, *roles: MethodRole) -> list[Method]:
    """Return the methods of `task` in registry order, filtered by `roles` if there are any."""
    return [method for method in METHODS if method.task == task and (not roles or method.role in roles)]


@overload
def find_method(task: Literal["cut"], name: None = None) -> Method[PaperCutPipeline]: ...
@overload
def find_method(task: Literal["cut"], name: str) -> Method[cut.CutPredictor]: ...
@overload
def find_method(task: Literal["segment"], name: None = None) -> Method[SegmentationPipeline]: ...
@overload
def find_method(task: Literal["segment"], name: str) -> Method[segment.SegmentPredictor]: ...
@overload
def find_method(task: Literal["restore"], name: None = None) -> Method[RestorationPipeline]: ...
@overload
def find_method(task: Literal["restore"], name: str) -> Method[restore.RestorePredictor]: ...
@overload
def find_method(task: Literal["stylize"], name: None = None) -> Method[StylizationPipeline]: ...
@overload
def find_method(task: Literal["stylize"], name: str) -> Method[stylize.StylizePredictor]: ...
@overload
def find_method(task: str, name: str | None = None) -> Method: ...
def find_method(task: str, name: str | None = None) -> Method[Any]:
    """Return the method of `task` that is called `name`, or the task's default method if `name` is None."""
    methods = list_methods(task)
    for method in methods:
        if name in (None, method.name):
            return method
    method_names = ", ".join(method.name for method in methods)
    raise UserError(f"no {task} method is called {name!r}: choose from {method_names}")


def get_task_options(task: str) -> dict[str, OptionField]:
    """Return the union of the option fields of all methods of `task`. The first method to have a name describes it."""
    fields: dict[str, OptionField] = {}
    for method in list_methods(task):
        for name, field in method.options.describe_fields().items():
            fields.setdefault(name, field)
    return fields


def resolve_method_config[PredictorT](
    method: Method[PredictorT], option_values: Mapping[str, Any]
) -> MethodConfig[PredictorT]:
    """Build the options of `method` from values for any of its task's options.

    An option that only other methods of the task have must keep its default, or `UserError` is raised.
    """
    task_fields = get_task_options(method.task)
    method_fields = method.options.describe_fields()
    unsupported_labels = [
        task_fields[name].spec.label
        for name, value in option_values.items()
        if name not in method_fields and value != task_fields[name].default
    ]
    if unsupported_labels:
        raise UserError(f"the method {method.name} has no such option as {', '.join(unsupported_labels)}")
    supported_values = {name: value for name, value in option_values.items() if name in method_fields}
    return MethodConfig(method, method.options(**supported_values))


def parse_method_spec(task: str, spec: str) -> MethodConfig:
    """Parse `NAME` or `NAME:OPTION=VALUE,...`."""
    name, _, options_spec = spec.partition(":")
    method = find_method(task, name)
    return MethodConfig(method, method.options.parse_spec(options_spec))
