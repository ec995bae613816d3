"""Erasure, backups, missing databases, credentials in errors and a full disk."""

import shutil
import sqlite3
import stat
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
import sqlalchemy as sa
from fastapi.testclient import TestClient

from studio.study import database as database_module
from studio.study.backup import write_backup
from studio.study.creation import create_study
from studio.study.design import build_questions
from studio.study.participant_api import create_participant_app
from studio.study.schema import metadata
from studio.study.store import StudyStore

PROLIFIC_ID = "5f8a1c2e9b7d4a0012ab34cd"
COMMENT = "private-remark-"
ERASING_COMMANDS = [("forget", "s", PROLIFIC_ID), ("delete", "s", "--yes")]
NON_CREATING_COMMANDS = [
    ("list",),
    ("serve", "--port", "0"),
    ("settings", "s"),
    ("export", "s", "-o", "results"),
    ("backup", "-o", "copy.sqlite"),
    ("purge",),
    *ERASING_COMMANDS,
]
sqlite_only = pytest.mark.parametrize("database", ["sqlite"], indirect=True)


@pytest.fixture
def study(store, study_directory):
    """Thirty participants, written without secure_delete, as earlier releases did. The tenth one withdraws."""
    if store.engine.name == "sqlite":
        with database_module.connect_autocommit(store.engine) as connection:
            connection.exec_driver_sql("PRAGMA secure_delete=OFF")
    study = create_study(store, study_directory, "s")
    participants = [
        store.register_participant(study, f"identity {index}", PROLIFIC_ID if index == 9 else f"other-{index}", "en")
        for index in range(30)
    ]
    for index, participant in enumerate(participants):
        store.record_answer(participant, 0, build_questions(study, participant.seat)[0], [1, 2, 3])
        store.finish_participation(participant, COMMENT * 260 if index == 9 else "fine")
    return study


def find_files_with_personal_data(store):
    if store.engine.name == "sqlite":
        paths = Path(store.engine.url.database).parent.iterdir()
        # In another process, since closing a file drops this process's SQLite locks on it.
        script = "import sys; sys.stdout.buffer.write(open(sys.argv[1], 'rb').read())"
        contents = {path.name: subprocess.check_output([sys.executable, "-S", "-c", script, path]) for path in paths}
    else:
        with database_module.connect_autocommit(store.engine) as connection:
            connection.exec_driver_sql("CHECKPOINT")
            table_file = connection.scalar(sa.text("SELECT pg_read_binary_file(pg_relation_filepath('participants'))"))
        contents = {"participants": table_file}
    return [
        name for name, content in contents.items() if PROLIFIC_ID.encode() in content or COMMENT.encode() in content
    ]


def read_all_rows(store):
    with store.engine.connect() as connection:
        return {
            table.name: sorted(map(repr, map(tuple, connection.execute(table.select()))))
            for table in metadata.sorted_tables
        }


@pytest.mark.parametrize("command", ERASING_COMMANDS, ids=lambda command: command[0])
def test_erasure_leaves_no_bytes_while_the_database_is_open(run_cli, database, store, study, command):
    assert find_files_with_personal_data(store)
    assert "Erased" in run_cli("study", *command, "--database", database).stdout
    assert find_files_with_personal_data(store) == []
    assert len(store.list_responses(study)) == {"forget": 29, "delete": 0}[command[0]]


@pytest.mark.parametrize("command", ERASING_COMMANDS, ids=lambda command: command[0])
def test_blocked_erasure_fails_and_purge_completes_it(run_cli, database, store, study, command, monkeypatch):
    with monkeypatch.context() as patch, database_module.connect_snapshot(store.engine) as reader:
        patch.setattr(database_module, "LOCK_TIMEOUT_SECONDS", 0.2)
        reader.exec_driver_sql("SELECT * FROM participants").all()
        result = run_cli("study", *command, "--database", database, status=1)
    assert "Erased" not in result.output
    assert "heritage study purge" in result.stderr
    run_cli("study", "purge", "--database", database)
    assert find_files_with_personal_data(store) == []


def test_backup_holds_every_row_in_one_private_file(run_cli, database, store, study, tmp_path):
    path = tmp_path / "backups" / "copy.sqlite"
    assert "participants: 30" in run_cli("study", "backup", "-o", path, "--database", database).stdout
    assert list(path.parent.iterdir()) == [path]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    with closing(StudyStore(str(path), create=False)) as copy:
        assert read_all_rows(copy) == read_all_rows(store)


@pytest.mark.parametrize("existing_name", ["copy.sqlite", "copy.sqlite-wal"])
def test_backup_overwrites_nothing(run_cli, database, store, tmp_path, existing_name):
    (tmp_path / existing_name).write_bytes(b"earlier")
    result = run_cli("study", "backup", "-o", tmp_path / "copy.sqlite", "--database", database, status=1)
    assert "exists already" in result.stderr
    assert (tmp_path / existing_name).read_bytes() == b"earlier"


def test_backup_is_consistent_during_writes(database, store, study, tmp_path):
    stop_event = threading.Event()

    def add_participants():
        index = 0
        while not stop_event.wait(0.002):
            participant = store.register_participant(study, f"newcomer {index}", "", "en")
            store.record_answer(participant, 0, build_questions(study, participant.seat)[0], [1, 2, 3])
            index += 1

    with closing(StudyStore(database)) as source, ThreadPoolExecutor(1) as pool:
        writer = pool.submit(add_participants)
        try:
            row_counts = write_backup(source.engine, tmp_path / "copy.sqlite")
        finally:
            stop_event.set()
        writer.result()
    with closing(sqlite3.connect(tmp_path / "copy.sqlite")) as copy:
        assert copy.execute("SELECT seats_taken FROM studies").fetchall() == [(row_counts["participants"],)]


@pytest.mark.parametrize("command", NON_CREATING_COMMANDS, ids=lambda command: command[0])
def test_mistyped_database_creates_nothing(run_cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    result = run_cli("study", *command, "--database", "stdies.sqlite", status=1)
    assert "no study database at stdies.sqlite" in result.stderr
    assert list(tmp_path.iterdir()) == []


def test_database_without_studies_gets_no_tables(run_cli, database):
    engine = database_module.create_database_engine(database)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE notes (body TEXT)")
    assert "no study database" in run_cli("study", "list", "--database", database, status=1).stderr
    assert sa.inspect(engine).get_table_names() == ["notes"]
    engine.dispose()


def test_new_installation_lists_nothing_and_has_nothing_to_back_up(run_cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HERITAGE_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("HERITAGE_DATABASE", raising=False)
    assert run_cli("study", "list").output == ""
    run_cli("study", "backup", "-o", tmp_path / "copy.sqlite", status=1)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://user:hunter2@/db?host={socket}",
        "postgresql://user@/db?host={socket}&password=hunter2",
        "postgresql://user@/db?host={socket}&sslpassword=hunter2&oauth_client_secret=hunter2",
        "postgresql://user@/db?host={socket}&scram_client_key=hunter2",
        "postgresql://user@/db?host={socket}&sslmode=require?password=hunter2",
        "postgresql://user@/db&password=hunter2?host={socket}",
        "postgresql://user:x@hunter2@/db?host={socket}",
        "postgresql://user:x@hunter2/y@/db?host={socket}",
        "postgresql://user:hunter2/db?host={socket}",
        "postgresql://:1/db?password=x@hunter2?host={socket}",
        "postgresql://user:hunter2@/db?host={socket}&port=many",
        "postgresql:/user:hunter2@server/db",
        "user:hunter2@server",
        "host={socket} password=hunter2",
        "mysql://user:hunter2@/db",
    ],
)
def test_errors_show_no_password(run_cli, study_directory, tmp_path, monkeypatch, location):
    monkeypatch.chdir(tmp_path)
    location = location.format(socket=tmp_path / "absent")
    result = run_cli("study", "create", study_directory, "--database", location, status=1)
    assert "hunter2" not in result.output
    assert len(result.output.splitlines()) == 1
    assert list(tmp_path.iterdir()) == []


@sqlite_only
def test_full_disk_gives_one_line_and_changes_nothing(database, store, study, study_directory, tmp_path):
    pytest.importorskip("resource")
    script = "import resource, studio.cli; resource.setrlimit(resource.RLIMIT_FSIZE, (2**16, 2**16)); studio.cli.main()"
    expected_rows = read_all_rows(store)
    store.close()
    for command in (["create", study_directory, "--name", "second"], ["backup", "-o", tmp_path / "copy.sqlite"]):
        arguments = [sys.executable, "-B", "-c", script, "study", *command, "--database", database]
        process = subprocess.run(arguments, capture_output=True, text=True, check=False)
        assert process.returncode == 1
        assert len(process.stderr.splitlines()) == 1, process.stderr
    assert not list(tmp_path.glob("*backup*")) + list(tmp_path.glob("copy*"))
    assert read_all_rows(store) == expected_rows


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="the system has no /dev/full")
def test_output_redirected_to_a_full_disk_gives_no_traceback():
    with Path("/dev/full").open("wb") as output:
        arguments = [sys.executable, "-c", "import studio.cli; studio.cli.main()", "study", "settings"]
        process = subprocess.run(arguments, stdout=output, stderr=subprocess.PIPE, text=True, check=False)
    assert process.returncode != 0
    assert process.stderr.startswith("Error: can't write the output: No space left on device")


@sqlite_only
def test_answer_is_not_acknowledged_until_it_can_be_stored(store, study, caplog):
    client = TestClient(create_participant_app(lambda: store))
    path = f"/{study.address}/{store.register_participant(study, 'newcomer', '', 'en').ticket}/answer"

    def set_writable(is_writable):
        with database_module.connect_autocommit(store.engine) as connection:
            connection.exec_driver_sql(f"PRAGMA query_only={not is_writable}")

    set_writable(False)
    response = client.post(path, json={"step": 0, "given": [3, 1, 2]})
    assert (response.status_code, response.text) == (503, "")
    assert "can't use the study database" in caplog.text
    set_writable(True)
    assert client.post(path, json={"step": 0, "given": [3, 1, 2]}).json()["step"] == 1
    assert store.list_responses(study)[-1].given == [3, 1, 2]


@sqlite_only
def test_encoding_option_applies_to_cases_and_to_set_files(run_cli, database, store, study_directory, tmp_path):
    directory = shutil.copytree(study_directory, tmp_path / "s")
    case = next((directory / "content").iterdir()).stem
    (directory / "cases.csv").write_bytes(f"case,category\n{case},なめらかさ\n".encode("shift_jis"))
    (directory / "study.toml").write_text('title = "剪纸"', encoding="utf-8")
    assert "--encoding" in run_cli("study", "create", directory, "--database", database, status=1).stderr
    run_cli("study", "create", directory, "--encoding", "shift_jis", "--database", database)
    assert "なめらかさ" in {case.category for case in store.get_study("s").cases}
    assert store.get_study("s").settings.title.en == "剪纸"
    (tmp_path / "new.toml").write_bytes('title = "山水"'.encode("gbk"))
    run_cli("study", "settings", "s", "--set", tmp_path / "new.toml", "--encoding", "gbk", "--database", database)
    assert store.get_study("s").settings.title.en == "山水"
