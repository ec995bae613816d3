import io

import pandas as pd
import pytest

from benchmarks.records import Measurement, load_committed_records
from benchmarks.reports.result_tables import build_measured_tables, export_record


@pytest.mark.parametrize(
    ("ssim", "p_value", "expected"), [(-1, 0.01, "Worse"), (2, 0.01, "Better"), (-1, 0.2, "Not significant")]
)
def test_ablation_verdict_follows_sign_and_significance(ssim, p_value, expected):
    record = load_committed_records()["cut-ablation"].model_copy(deep=True)
    record.groups[0].figures["ssim"]["Neither"] = Measurement(value=ssim, p=p_value)
    assert build_measured_tables(record)[-1].cells.set_index("Ablation").loc["Neither", "SSIM"] == expected


def test_export_record_distinguishes_measured_from_published():
    files = export_record(load_committed_records()["cut"])
    table = pd.read_csv(io.BytesIO(files["csv"])).set_index(["row", "metric"])
    assert table.loc[("Paper 1", "SSIM"), "source"].startswith("Published")
    assert table.loc[("Heritage", "ssim"), "source"] == "Measured"
    assert files["tex"].isascii()
    assert b"Published in paper 1" in files["tex"]
    assert b"Measured:" in files["md"]
