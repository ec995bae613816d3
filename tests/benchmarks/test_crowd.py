import shutil

from benchmarks.crowd import RequestOutcome, run_crowd


def test_concurrent_users_receive_their_own_results(examples_directory, tmp_path):
    shutil.copy(examples_directory / "ware.jpg", tmp_path)
    statistics = run_crowd(tmp_path, user_count=4, minutes=10, requests_per_user=2)
    # Each user's requests are seeded, so the number of invalid files is fixed.
    assert {outcome: statistics[outcome] for outcome in RequestOutcome} == {
        RequestOutcome.CORRECT: 7,
        RequestOutcome.REJECTED: 1,
        RequestOutcome.FAILED: 0,
        RequestOutcome.MISMATCHED: 0,
    }
