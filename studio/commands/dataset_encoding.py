"""The `--encoding` option of the commands that read a data set."""

import click

from models.io.text_files import AUTO_ENCODING


def _set_dataset_encoding(context: click.Context, _parameter: click.Parameter, encoding: str) -> None:
    """Apply `encoding` until the command ends."""
    from models.io.dataset_tables import DATASET_ENCODING

    context.with_resource(DATASET_ENCODING.set(encoding))


add_encoding_option = click.option(
    "--encoding",
    metavar="NAME",
    default=AUTO_ENCODING,
    expose_value=False,
    callback=_set_dataset_encoding,
    help="The text encoding of manifest.csv and classes.csv, such as utf-8, gbk or cp1252.",
)
