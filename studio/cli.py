"""The `heritage` command: its subcommands, error handling and logging."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import override

import click

from models.errors import UserError
from models.io.files import STORAGE_ERRNOS
from studio.commands.bench import bench
from studio.commands.compare import compare
from studio.commands.cut import cut
from studio.commands.pipeline import pipeline
from studio.commands.product import product
from studio.commands.restore import restore
from studio.commands.segment import segment
from studio.commands.study import study
from studio.commands.stylize import stylize
from studio.commands.train import train

PROJECT_LOGGER_NAMES = ("benchmarks", "models", "studio", "training")


class ErrorHandlingGroup(click.Group):
    """Reports a `UserError` or a storage error as one line, with exit status 1."""

    @override
    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from error
        except OSError as error:  # For example standard output, redirected to a full disk.
            if error.errno not in STORAGE_ERRNOS:
                raise
            raise click.ClickException(f"can't write {error.filename or 'the output'}: {error.strerror}") from error


class ConsoleLogHandler(logging.Handler):
    """Prints each message as a plain line: INFO to standard output, and higher levels to standard error."""

    @override
    def emit(self, record: logging.LogRecord) -> None:
        # One flushed write for each line, so that the lines of distributed processes don't interleave.
        click.echo(self.format(record), err=record.levelno > logging.INFO)


@contextmanager
def log_to_console() -> Iterator[None]:
    """Print the project's records of level INFO and above inside the block. Other libraries' loggers are unchanged."""
    handler = ConsoleLogHandler()
    with ExitStack() as stack:
        for logger in map(logging.getLogger, PROJECT_LOGGER_NAMES):
            stack.callback(logger.removeHandler, handler)
            stack.callback(logger.setLevel, logger.level)
            stack.callback(setattr, logger, "propagate", logger.propagate)
            logger.addHandler(handler)
            logger.setLevel(logging.INFO)
            logger.propagate = False  # A root handler that a library installs would print each line again.
        yield


@click.group(
    cls=ErrorHandlingGroup,
    commands=[cut, segment, restore, stylize, pipeline, product, compare, bench, study, train],
    context_settings={"show_default": True, "max_content_width": 110},
)
@click.version_option(package_name="heritage-pattern-studio")
@click.pass_context
def main(context: click.Context) -> None:
    """Heritage Pattern Studio: traditional craft patterns from your pictures."""
    context.with_resource(log_to_console())


@main.command()
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(1, 65535), help="By default, the first free one from 7860.")
def serve(host: str, port: int | None) -> None:
    """Start the studio and its HTTP API."""
    from studio.server import serve_studio

    serve_studio(host, port)
