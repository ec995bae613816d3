"""Default settings, overrides and `heritage study settings`."""

from contextlib import closing

import pytest

from studio.study.settings import get_task_settings_files, read_settings
from studio.study.store import StudyStore


def test_defaults_have_eight_translated_criteria():
    criteria = read_settings().criteria
    assert len(criteria) == 8
    assert all(text.en != text.zh for criterion in criteria for text in (criterion.name, criterion.explanation))


def test_default_completion_code_is_random():
    assert read_settings().completion_code != read_settings().completion_code


def test_printed_settings_can_be_edited_and_set(run_cli, study_directory, tmp_path):
    def run_study_command(*arguments):
        return run_cli("study", *arguments, "--database", tmp_path / "db").stdout

    assert "Cases: 2, methods: 3, criteria: 2" in run_study_command("create", study_directory, "--name", "s")
    original_toml = run_study_command("settings", "s")
    edited_toml = original_toml.replace("C0DE42", "NEW")
    assert edited_toml != original_toml
    settings_path = tmp_path / "new.toml"
    settings_path.write_text(edited_toml, encoding="utf-8-sig")
    run_study_command("settings", "s", "--set", settings_path)
    assert run_study_command("settings", "s") == edited_toml

    settings_path.write_text('consent.zh = "同意"', encoding="utf-8")
    run_study_command("settings", "s", "--set", settings_path)
    with closing(StudyStore(str(tmp_path / "db"))) as store:
        consent = store.get_study("s").settings.consent
    assert (consent.en, consent.zh) == (read_settings().consent.en, "同意")


def test_override_replaces_copied_text_and_keeps_translation(tmp_path):
    path = tmp_path / "study.toml"
    path.write_text('consent = "old"')
    base_settings = read_settings(path)
    path.write_text('consent.en = "new"\ntitle.en = "New"')
    updated_settings = read_settings(path, base_settings)
    assert updated_settings.consent.zh == "new"
    assert updated_settings.title.zh == base_settings.title.zh


@pytest.mark.parametrize("task", ["segment", "restore", "stylize"])
def test_task_settings_replace_the_papercut_criteria(tmp_path, task):
    path = tmp_path / "study.toml"
    path.write_bytes(get_task_settings_files(task)["study.toml"])
    settings = read_settings(path)
    assert "paper" not in f"{settings.title} {settings.criteria}"
