"""Errors of one metric or one method, recorded so that the others still run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from models.errors import UserError


@dataclass(frozen=True)
class Failure:
    summary: str
    """Safe to show in the web UI: the text of an unexpected exception may contain the server's paths."""
    message: str
    """One line with the cause, for the terminal."""

    @classmethod
    def from_error(cls, error: Exception) -> Self:
        text = " ".join(str(error).split())
        if isinstance(error, UserError):
            return cls(text, text)
        error_type = type(error).__name__
        return cls(f"Unexpected error ({error_type})", f"{error_type}: {text}".removesuffix(": "))


@contextmanager
def record_failure(failures: dict[str, Failure], *metrics: str) -> Iterator[None]:
    """Suppress an exception of the block, and store it in `failures` under each of `metrics`."""
    try:
        yield
    except Exception as error:
        failures.update(dict.fromkeys(metrics, Failure.from_error(error)))
