"""The store and the participant's requests, on SQLite and on PostgreSQL."""

import io
import json
import secrets
import zipfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import sqlalchemy as sa
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.migration import MigrationContext
from fastapi.testclient import TestClient

from benchmarks.ranking.csv_import import read_answers
from benchmarks.ranking.statistics import analyze_answers
from models.errors import UserError
from studio.study import auth, owner_api
from studio.study import database as database_module
from studio.study.creation import create_study
from studio.study.design import build_questions
from studio.study.participant_api import create_participant_app
from studio.study.results import load_results
from studio.study.schema import metadata
from studio.study.store import StudyStore
from studio.tabs import study as study_tab

STORED_DATABASE_PATHS = sorted((Path(__file__).parents[1] / "stored").glob("format-*.json"))
METHODS_BY_RANK = ["greenmethod", "redmethod", "bluemethod"]


@pytest.fixture
def study(store, study_directory):
    return create_study(store, study_directory, "s")


@pytest.fixture
def post_json(store, study):
    client = TestClient(create_participant_app(lambda: store))
    return lambda path, **body: client.post(f"/{study.address}/{path}", json=body)


def register_participant(post_json, **fields):
    return post_json("visit", **{"token": secrets.token_hex(16), "consents": True} | fields).json()


def submit_answers(post_json, store, study, view, is_attentive=True, step_count=None):
    seat = store.find_participant(study, ticket=view["ticket"]).seat
    for step, question in enumerate(build_questions(study, seat)[:step_count]):
        ranks = [METHODS_BY_RANK.index(study.methods[method_index]) + 1 for method_index in question.method_indices]
        if question.expected_values:
            ranks = [question.expected_values.get(position, 2) for position in range(3)] if is_attentive else [1, 2, 3]
        view = post_json(f"{view['ticket']}/answer", step=step, given=ranks).json()
    return view


def test_migrations_match_the_schema(store):
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


@pytest.mark.parametrize("path", STORED_DATABASE_PATHS, ids=lambda path: path.stem)
def test_released_formats_migrate_without_data_loss(database, path):
    stored = json.loads(path.read_text(encoding="utf-8"))
    engine = database_module.create_database_engine(database)
    with engine.begin() as connection:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(database_module.MIGRATIONS_DIRECTORY))
        command.upgrade(config, stored["revision"])
        for name, rows in stored["tables"].items():
            rows = [row | ({"png": bytes.fromhex(row["png"])} if "png" in row else {}) for row in rows]
            connection.execute(sa.Table(name, sa.MetaData(), autoload_with=connection).insert(), rows)
    engine.dispose()
    store = StudyStore(database, create=False)
    study = store.get_study("stored")
    results = load_results(store, study)
    assert results.valid_answers[["case", "criterion", "method", "rank"]].to_numpy().tolist() == stored["valid"]
    assert results.participants["comment"].tolist()[0] == "好看"
    assert store.get_stimulus(study.address, 0, "1").startswith(b"\x89PNG")
    assert store.register_participant(study, "newcomer", "", "en").seat == 2


def test_newer_database_is_rejected(store, database):
    with store.engine.begin() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '999'")
    with pytest.raises(UserError, match="newer release"):
        StudyStore(database)


def test_concurrent_stores_assign_each_seat_and_record_each_answer_once(database, study):
    stores = [StudyStore(database) for _ in range(3)]

    def simulate_participant(index):
        store = stores[index % 3]
        participant = store.register_participant(study, f"person {index // 3}", "", "en")
        store.record_answer(participant, 0, build_questions(study, participant.seat)[0], [1, 2, 3])
        return participant.seat

    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(simulate_participant, range(36))) == sorted([*range(12)] * 3)
    assert len(stores[0].list_responses(study)) == 12


def test_nothing_is_stored_before_consent(post_json, store, study):
    assert register_participant(post_json, consents=False, prolific_id="abc")["stage"] == "consent"
    assert not store.list_responses(study)


def test_prolific_id_resumes_a_session_but_placeholder_does_not(post_json):
    first, second = (register_participant(post_json, prolific_id="5f1a") for _ in range(2))
    assert first["ticket"] == second["ticket"]
    assert len({register_participant(post_json, prolific_id="{{%PROLIFIC_PID%}}")["ticket"] for _ in range(2)}) == 2


def test_only_the_first_complete_in_order_answer_is_stored(post_json, store, study):
    path = f"{register_participant(post_json)['ticket']}/answer"
    assert [post_json(path, step=0, given=ranks).status_code for ranks in ([1, 1, 2], [1, 2], [0, 1, 2])] == [422] * 3
    assert post_json(path, step=1, given=[1, 2, 3]).status_code == 409
    assert [post_json(path, step=0, given=ranks).json()["step"] for ranks in ([3, 1, 2], [1, 2, 3])] == [1, 1]
    assert [row.given for row in store.list_responses(study)] == [[3, 1, 2]]


def test_completion_code_requires_all_answers(post_json, store, study):
    view = submit_answers(post_json, store, study, register_participant(post_json), step_count=-1)
    early_response = post_json(f"{view['ticket']}/finish")
    assert early_response.status_code == 409
    assert "C0DE42" not in early_response.text + json.dumps(view)
    submit_answers(post_json, store, study, view)
    assert post_json(f"{view['ticket']}/finish").json()["code"] == "C0DE42"


def test_criteria_are_immutable_after_first_registration(post_json, store, study):
    register_participant(post_json)
    store.update_settings(study, study.settings.model_copy(update={"completion_code": "OTHER"}))
    with pytest.raises(UserError, match="has participants"):
        store.update_settings(study, study.settings.model_copy(update={"criteria": study.settings.criteria[::-1]}))
    assert store.get_study("s").settings.completion_code == "OTHER"


def test_excluded_answers_are_exported_but_not_scored(post_json, store, study, tmp_path):
    empty_files = load_results(store, study).export_files()
    for behavior in ({}, {}, {"is_attentive": False}, {"step_count": 2}, {"step_count": 0}):
        view = submit_answers(
            post_json, store, study, register_participant(post_json, prolific_id=f"@{secrets.token_hex(4)}"), **behavior
        )
        post_json(f"{view['ticket']}/finish", comment='=HYPERLINK("x")\0')
    results = load_results(store, study)
    files = results.export_files()
    assert empty_files.keys() == files.keys()
    assert not empty_files["scores.csv"]
    participants, answers = (pd.read_csv(io.BytesIO(files[name])) for name in ("participants.csv", "answers.csv"))
    assert participants["excluded"].fillna("").tolist() == [
        "",
        "",
        "failed attention check",
        "incomplete",
        "incomplete",
    ]
    assert participants["comment"][0] == """'=HYPERLINK("x")"""
    assert participants["prolific_id"].str.startswith("'@").all()
    assert len(answers) == 3 * (5 + 5 + 5 + 2)
    assert "2 of 5 participants" in results.validity
    assert results.analysis.scores.groupby("method")["score"].mean()[METHODS_BY_RANK].tolist() == [3, 2, 1]
    (tmp_path / "valid.csv").write_bytes(files["valid.csv"])
    pd.testing.assert_frame_equal(analyze_answers(read_answers(tmp_path / "valid.csv")).scores, results.analysis.scores)
    store.update_settings(study, study.settings.model_copy(update={"min_seconds_per_picture": 100}))
    assert load_results(store, store.get_study("s")).participants["excluded"].tolist()[:2] == ["too fast"] * 2


def test_participant_and_study_can_be_erased(post_json, store, study, study_directory, database, run_cli):
    other_study = create_study(store, study_directory, "other")
    for name in ("a", "b", "c"):
        submit_answers(post_json, store, study, register_participant(post_json, prolific_id=name))
    for identifier in ("a", "p0003"):
        run_cli("study", "forget", "s", identifier, "--database", database)
    assert "has 0 participants" in run_cli("study", "forget", "s", "a", "--database", database, status=1).stderr
    assert set(load_results(store, study).answers["participant"]) == {"p0002"}
    run_cli("study", "delete", "s", "--database", database, status=1)
    run_cli("study", "delete", "s", "--yes", "--database", database)
    assert store.list_studies() == [other_study]
    assert store.get_stimulus(other_study.address, 0, "content")
    assert not store.list_responses(study)


@pytest.mark.parametrize(
    "failing_function", ["studio.study.results.analyze_answers", "benchmarks.ranking.report.plot_scores"]
)
def test_raw_answers_are_exported_when_the_analysis_fails(
    post_json, store, study, database, run_cli, tmp_path, monkeypatch, failing_function
):
    def raise_error(*_):
        raise RuntimeError("singular matrix")

    submit_answers(post_json, store, study, register_participant(post_json))
    output_directory = tmp_path / "results"
    run_cli("study", "export", "s", "-o", output_directory, "--database", database)
    expected_answers = (output_directory / "answers.csv").read_bytes()
    (output_directory / "answers.csv").unlink()
    monkeypatch.setattr(failing_function, raise_error)
    monkeypatch.setattr(auth, "get_shared_store", lambda: store)

    result = run_cli("study", "export", "s", "-o", output_directory, "--database", database, status=1)
    assert "singular matrix" in result.stderr
    assert (output_directory / "answers.csv").read_bytes() == expected_answers
    assert (output_directory / "scores.csv").read_bytes() == b""

    client = TestClient(owner_api.app, headers={"Authorization": f"Bearer {auth.get_owner_secret()}"})
    with zipfile.ZipFile(io.BytesIO(client.get("/studies/s/export").content)) as archive:
        assert archive.read("answers.csv") == expected_answers
        assert b"singular matrix" in archive.read("report.html")
    assert "singular matrix" in client.get("/studies/s/results").json()["error"]
    assert "singular matrix" in study_tab._render_results(auth.get_owner_secret(), "s")[0]
