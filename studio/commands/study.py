"""`heritage study`. Each command imports its implementation when it runs, so that `heritage --help` stays quick."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from models.errors import UserError
from models.io.text_files import AUTO_ENCODING
from studio.commands.options import DIRECTORY, FILE, OUTPUT_DIRECTORY, CommandDecorator, methods_flag, overwrite_flag

if TYPE_CHECKING:
    from studio.study.store import StudyStore

OUTPUT_FILE = click.Path(dir_okay=False, path_type=Path)

database_flag = click.option(
    "--database", metavar="URL|FILE", help="PostgreSQL or SQLite. By default HERITAGE_DATABASE, or the data directory."
)


def _add_encoding_option(file_description: str) -> CommandDecorator:
    description = f"The text encoding of {file_description}, such as utf-8, gbk or cp1252."
    return click.option("--encoding", metavar="NAME", default=AUTO_ENCODING, help=description)


def _open_store(database: str | None, *, create: bool = False) -> StudyStore:
    """Open the store until the command ends. A missing database is an error unless `create` is set."""
    from studio.study.store import StudyStore

    store = StudyStore(database, create=create)
    click.get_current_context().call_on_close(store.close)
    return store


def _write_files(output_directory: Path, files: dict[str, bytes]) -> None:
    from studio.commands.output_provenance import write_reports

    write_reports({output_directory / name: content for name, content in files.items()})


def _describe_other_copies(store: StudyStore) -> str:
    server_copies = ", as may the server's write-ahead log" if store.engine.name == "postgresql" else ""
    return f"Exports and backups made earlier still hold the data{server_copies}."


@click.group()
def study() -> None:
    """Run blind ranking studies and expert scoring."""


@study.command(name="create")
@click.argument("directory", type=DIRECTORY)
@click.option("--name", help="By default, the directory's name.")
@click.option("--mode", type=click.Choice(["ranking", "expert"]), default="ranking")
@methods_flag
@click.option("--settings", "settings_path", type=FILE, help="By default DIRECTORY/study.toml, if there is one.")
@_add_encoding_option("DIRECTORY/cases.csv")
@database_flag
def create_from_directory(
    directory: Path,
    name: str | None,
    mode: str,
    methods: tuple[str, ...],
    settings_path: Path | None,
    encoding: str,
    database: str | None,
) -> None:
    """Create a study from DIRECTORY, which holds content, style and a directory per method."""
    from studio.study.creation import create_study

    store = _open_store(database, create=True)
    new_study = create_study(
        store, directory, name or directory.resolve().name, mode, methods, settings_path, cases_encoding=encoding
    )
    click.echo(
        f"Created {new_study.name}. Cases: {len(new_study.cases)}, methods: {len(new_study.methods)}, "
        f"criteria: {len(new_study.settings.criteria)}, completion code: {new_study.settings.completion_code}\n"
        f"Run `heritage study serve`, and send participants to /study/{new_study.address}"
    )


@study.command(name="settings")
@click.argument("name", required=False)
@click.option("--set", "settings_path", type=FILE, help="Change the study's settings to those in this file.")
@_add_encoding_option("the --set file")
@database_flag
def show_or_update_settings(name: str | None, settings_path: Path | None, encoding: str, database: str | None) -> None:
    """Print or change a study's criteria, consent text and completion code. Without NAME, print the defaults."""
    import tomlkit

    from studio.study.settings import DEFAULTS_PATH, read_settings

    if not name:
        if settings_path:
            raise UserError("--set requires the argument NAME")
        click.echo(DEFAULTS_PATH.read_bytes(), nl=False)
        return
    store = _open_store(database)
    stored_study = store.get_study(name)
    if settings_path:
        store.update_settings(stored_study, read_settings(settings_path, stored_study.settings, encoding))
        click.echo(f"Changed {name}.")
    else:
        click.echo(tomlkit.dumps(stored_study.settings.model_dump()).encode(), nl=False)


@study.command(name="list")
@database_flag
def list_studies(database: str | None) -> None:
    """List the studies, with their participants' links."""
    from studio.study.database import MissingDatabaseError, get_configured_location

    try:
        studies = _open_store(database).list_studies()
    except MissingDatabaseError:
        if get_configured_location(database):
            raise
        return  # A new installation has no studies.
    for stored_study in studies:
        click.echo(f"{stored_study.name} ({stored_study.mode}): /study/{stored_study.address}")


@study.command(name="serve")
@click.option("--host", default="127.0.0.1", help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=7870, help="0 selects a free port.")
@database_flag
def serve_studies(host: str, port: int, database: str | None) -> None:
    """Serve the participants' pages, and nothing else."""
    from studio.study import server

    server.serve_studies(_open_store(database), host, port)


@study.command(name="export")
@click.argument("name")
@click.option("-o", "--out", "output_directory", required=True, type=OUTPUT_DIRECTORY, help="A directory.")
@overwrite_flag
@database_flag
def export_results(name: str, output_directory: Path, database: str | None) -> None:
    """Write a study's answers, scores, tests, tables and charts."""
    from studio.study.results import load_results

    store = _open_store(database)
    results = load_results(store, store.get_study(name))
    raw_files = results.export_raw_files()
    _write_files(output_directory, raw_files)  # Before the analysis starts, so that an interruption loses nothing.
    report_files = results.export_report_files()
    _write_files(output_directory, report_files)
    if results.analysis_error:
        raise UserError(f"{results.analysis_error} In {output_directory}: {', '.join(raw_files)}")
    click.echo(f"{results.validity}\nIn {output_directory}: {', '.join(raw_files | report_files)}")


@study.command(name="backup")
@click.option("-o", "--out", "output_path", required=True, type=OUTPUT_FILE, help="A new SQLite file.")
@database_flag
def create_backup(output_path: Path, database: str | None) -> None:
    """Copy every study, with its images and answers. It is safe while the studies are served."""
    from studio.study.backup import write_backup

    row_counts = write_backup(_open_store(database).engine, output_path)
    summary = ", ".join(f"{table}: {row_counts[table]}" for table in ("studies", "participants", "answers"))
    click.echo(f"Wrote {output_path} ({summary}). To use it, pass it as --database.")


@study.command(name="score")
@click.argument("input_path", metavar="RANKINGS.csv", type=FILE)
@click.option("-o", "--out", "output_path", required=True, type=OUTPUT_FILE, help="The scores, as CSV.")
@click.option("--report", "report_directory", type=OUTPUT_DIRECTORY, help="A directory for tests, tables and charts.")
@click.option("--expert", "is_expert", is_flag=True, help="The file has a score from 1 to 5 instead of each rank.")
@_add_encoding_option("RANKINGS.csv")
@overwrite_flag
def score_answers(
    input_path: Path, output_path: Path, report_directory: Path | None, is_expert: bool, encoding: str
) -> None:
    """Score a CSV file with the columns participant, case, criterion, method, rank and, optionally, category."""
    from benchmarks.ranking.csv_import import read_answers
    from benchmarks.ranking.report import build_report_files, encode_scores_csv
    from benchmarks.ranking.statistics import analyze_answers
    from benchmarks.ranking.tables import build_tables
    from studio.commands.output_provenance import write_reports

    if output_path.suffix.lower() not in (".csv", ".txt", ""):
        raise UserError(f"{output_path.name}: the scores are CSV, so name the file .csv; --report gives other formats")
    analysis = analyze_answers(read_answers(input_path, "score" if is_expert else "rank", encoding))
    files = {output_path: encode_scores_csv(analysis)}
    if report_directory:
        files |= {report_directory / name: content for name, content in build_report_files(analysis).items()}
    if any(path.exists() and path.samefile(input_path) for path in files):
        raise UserError(f"{input_path.name}: a result would overwrite this input; choose another name for either")
    write_reports(files)
    for caption, cells in build_tables(analysis):
        click.echo(f"{caption}\n{cells.to_string(index=False)}\n")


@study.command(name="forget")
@click.argument("name")
@click.argument("participant")
@database_flag
def erase_participant(name: str, participant: str, database: str | None) -> None:
    """Erase a participant who withdraws, by Prolific ID or by a code such as p0007."""
    store = _open_store(database)
    store.erase_participant(store.get_study(name), participant.strip())
    click.echo(f"Erased {participant} from {name}. {_describe_other_copies(store)}")


@study.command(name="delete")
@click.argument("name")
@click.confirmation_option(prompt="Erase this study's images and answers permanently?")
@database_flag
def delete_study(name: str, database: str | None) -> None:
    """Erase a study, with its images and all of its answers."""
    store = _open_store(database)
    store.delete_study(store.get_study(name))
    click.echo(f"Erased {name}. {_describe_other_copies(store)}")


@study.command(name="purge")
@database_flag
def purge_database(database: str | None) -> None:
    """Remove what an interrupted `forget` or `delete` left in the database's files. It deletes no stored answer."""
    from studio.study.erasure import purge_deleted_rows

    store = _open_store(database)
    purge_deleted_rows(store.engine)
    click.echo(f"Purged the deleted rows. {_describe_other_copies(store)}")


@study.command(name="secret")
def print_secret() -> None:
    """Print the owner's secret, which the Study tab and the HTTP API ask for."""
    from studio.study.auth import get_owner_secret

    click.echo(get_owner_secret())
