"""Method options: frozen dataclasses, validated by pydantic. Flags, controls and HTTP parameters derive from them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from models.errors import UserError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

MAX_SEED = 2**31 - 1


@dataclass(frozen=True)
class OptionSpec:
    """The label, help text and constraints of one option."""

    label: str
    help: str
    choices: tuple[str, ...] = ()
    limits: tuple[float, float] | None = None
    """The inclusive minimum and maximum of a number."""
    step: float = 1
    """The increment of the option's control. Values need not be multiples of it."""


def create_option[ValueT](
    default: ValueT,
    *,
    label: str,
    help: str,
    choices: Iterable[str] = (),
    limits: tuple[float, float] | None = None,
    step: float = 1,
) -> ValueT:
    """Return a field of an `Options` class, with an `OptionSpec`. The option has the type of `default`."""
    spec = OptionSpec(label=label, help=help, choices=tuple(choices), limits=limits, step=step)
    return field(default=default, metadata={"option": spec})


class OptionField(NamedTuple):
    spec: OptionSpec
    default: Any

    @property
    def value_type(self) -> type:
        return type(self.default)


@dataclass(frozen=True)
class Options:
    """The base class of options, and the options of a method that has none.

    Field names are public: each is a command-line flag, an HTTP parameter and a key of `NAME:OPTION=VALUE`.
    An invalid value raises `UserError`.
    """

    def __post_init__(self) -> None:
        for name, option in self.describe_fields().items():
            object.__setattr__(self, name, _validate_value(option, getattr(self, name)))

    @classmethod
    def parse_spec(cls, text: str) -> Self:
        """Parse `name=value,name=value`. A name may have hyphens in place of underscores."""
        option_fields = cls.describe_fields()
        values = {}
        for assignment in filter(None, text.split(",")):
            name, _, value = (part.strip() for part in assignment.partition("="))
            name = name.replace("-", "_")
            if name not in option_fields:
                raise UserError(f"there is no option {name!r}: choose from {', '.join(option_fields)}")
            try:
                values[name] = _build_adapter(option_fields[name].value_type).validate_strings(value)
            except ValueError as error:
                raise UserError(f"{name} must be a number, not {value!r}") from error
        return cls(**values)

    @classmethod
    def describe_fields(cls) -> dict[str, OptionField]:
        """Return the spec and default of each option, by name and in declaration order."""
        return {entry.name: OptionField(entry.metadata["option"], entry.default) for entry in fields(cls)}


@cache
def _build_adapter(
    value_type: type, choices: tuple[str, ...] = (), limits: tuple[float, float] | None = None
) -> TypeAdapter[Any]:
    # Importing pydantic takes 0.1 s. `--help` reads the specs and validates nothing, so it is spared that.
    from pydantic import Field, TypeAdapter

    annotation: Any = value_type
    if choices:
        annotation = Literal[choices]
    elif limits:
        annotation = Annotated[value_type, Field(ge=limits[0], le=limits[1])]
    return TypeAdapter(annotation)


def _validate_value(option: OptionField, value: object) -> object:
    """Return `value` in the option's type, or raise `UserError` with the option's label and the value."""
    spec = option.spec
    try:
        return _build_adapter(option.value_type, spec.choices, spec.limits).validate_python(value)
    except ValueError as error:  # pydantic's ValidationError
        if spec.choices:
            raise UserError(f"{spec.label} must be one of {', '.join(spec.choices)}, not {value!r}") from error
        if spec.limits is None:
            raise UserError(f"{spec.label} has an invalid value: {value!r}") from error
        minimum, maximum = spec.limits
        if isinstance(value, float) and minimum <= value <= maximum:
            raise UserError(f"{spec.label} must be an integer, not {value!r}") from error
        value_text = "empty" if value is None else repr(value)
        raise UserError(f"{spec.label} must be from {minimum:.10g} to {maximum:.10g}, not {value_text}") from error


def list_following_seeds(seed: int, count: int) -> tuple[int, ...]:
    """Return the `count` seeds after `seed`, wrapping around after `MAX_SEED`."""
    return tuple((seed + offset) % (MAX_SEED + 1) for offset in range(1, count + 1))
