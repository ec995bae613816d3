import pytest

from benchmarks.records import load_committed_records
from benchmarks.suites import load_suite
from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from models.registry import parse_method_spec
from training.data.fingerprints import hash_file


@pytest.mark.parametrize("suite_name", load_committed_records())
def test_committed_record_matches_suite_rows_and_bundled_weights(suite_name):
    record = load_committed_records()[suite_name]
    suite = load_suite(suite_name)
    assert [row.label for row in record.rows] == [row.label for row in suite.rows]
    for row, row_record in zip(suite.rows, record.rows, strict=True):
        weight_names = () if row.model else parse_method_spec(suite.task, row.method).method.weights
        for name in weight_names:
            assert row_record.checkpoints[name] == hash_file(BUNDLED_WEIGHTS_DIRECTORY / name / "model.safetensors")
