from benchmarks.study_load import run_load_test


def test_server_kill_loses_and_duplicates_no_answer(database):
    statistics = run_load_test(participant_count=20, case_count=2, think_seconds=0.01, database=database)
    assert (statistics["acknowledged"], statistics["lost"], statistics["doubled"]) == (20 * 17, 0, 0)
    assert statistics["retried"] > 0
