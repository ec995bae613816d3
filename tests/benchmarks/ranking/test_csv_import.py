"""CSV import and `heritage study score`."""

import pandas as pd
import pytest

from benchmarks.ranking.csv_import import read_answers
from models.errors import UserError

VALID_CSV = """participant,case,criterion,method,rank
007,cat,红色匹配度,ours,1
007,cat,红色匹配度,NA,2
7,cat,红色匹配度,ours,1
7,cat,红色匹配度,NA,2
8,cat,红色匹配度,ours,2
8,cat,红色匹配度,NA,1
"""
CSV_VARIANTS = {
    "clean": VALID_CSV.encode(),
    "Excel in Europe": VALID_CSV.replace(",", ";")
    .replace("\n", ",00\r\n")
    .replace("rank,00", "rank")
    .encode("utf-8-sig"),
    "Excel in China": VALID_CSV.encode("gbk"),
    "Unicode text": VALID_CSV.replace(",", "\t").encode("utf-16"),
    "titled": ("My study, 2027\n,,,,\n" + VALID_CSV.replace("rank\n", "Rank \n\n") + ",,,,\n").encode(),
    "attention check": (VALID_CSV + "8,cat,(attention check),ours,2\n8,cat,(attention check),NA,1\n").encode(),
    "inconsistent spelling": VALID_CSV.replace(",", ", ")
    .replace("8, cat, 红色匹配度, ours", "8, Cat, 红色匹配度, Ours ")
    .encode(),
}


@pytest.mark.parametrize("variant", CSV_VARIANTS)
def test_csv_variants_give_equal_scores(run_cli, tmp_path, variant):
    (tmp_path / "in.csv").write_bytes(CSV_VARIANTS[variant])
    result = run_cli("study", "score", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    scores = pd.read_csv(tmp_path / "out.csv", keep_default_na=False).head(2)
    assert "attention" not in result.output
    assert scores[["criterion", "method", "score", "participants"]].to_numpy().tolist() == [
        ["红色匹配度", "ours", 1.6667, 3],
        ["红色匹配度", "NA", 1.3333, 3],
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("NA,1", "NA,2", "row 8: a tie with row 7"),
        ("NA,1", "ours,2", "row 8: a duplicate of row 7"),
        ("NA,1", "NA,", "row 8: the rank of NA is missing"),
        ("8,cat,红色匹配度,NA,1", "", "row 7: the rank of NA is missing for participant 8"),
        ("NA,1", "NA,1.5", "row 8: the rank '1.5' is not an integer from 1 to 2"),
        ("NA,1", "NA,3", "row 8: the rank '3' is not"),
        ("ours,2", "uors,2", "row 7: the method 'uors' is in only 1 of 3 questions"),
        ("NA,1", ",1", "row 8: the method is missing"),
        ("NA,1", "NA,1,5", "row 8: more cells than the header"),
        ("红色匹配度", "(overall)", r"row 3: the criterion \(overall\) is reserved"),
        ("rank", "place", "no row names all the columns"),
    ],
)
def test_error_names_the_invalid_row(tmp_path, old, new, message):
    (tmp_path / "in.csv").write_text("A title\n" + VALID_CSV.replace(old, new), encoding="utf-8")
    with pytest.raises(UserError, match=message):
        read_answers(tmp_path / "in.csv")


def test_input_is_never_overwritten(run_cli, tmp_path):
    (source := tmp_path / "scores.csv").write_bytes(CSV_VARIANTS["clean"])
    for arguments in (["-o", source], ["-o", tmp_path / "other.csv", "--report", tmp_path]):
        assert "overwrite" in run_cli("study", "score", source, *arguments, status=1).stderr
    assert source.read_bytes() == CSV_VARIANTS["clean"]


def test_encoding_option_resolves_an_ambiguous_file(run_cli, tmp_path):
    (tmp_path / "in.csv").write_bytes(VALID_CSV.replace("红色匹配度", "なめらかさ").encode("shift_jis"))
    command = ("study", "score", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    assert "--encoding" in run_cli(*command, status=1).stderr
    run_cli(*command, "--encoding", "shift_jis")
    assert pd.read_csv(tmp_path / "out.csv")["criterion"][0] == "なめらかさ"


def test_edited_scores_are_replaced_only_with_overwrite(run_cli, tmp_path):
    (tmp_path / "in.csv").write_bytes(CSV_VARIANTS["clean"])
    command = ("study", "score", tmp_path / "in.csv", "-o", tmp_path / "out.csv")
    run_cli(*command)
    expected = (tmp_path / "out.csv").read_bytes()
    (tmp_path / "out.csv").write_bytes(expected + b"a note\r\n")
    assert "was edited" in run_cli(*command, status=1).stderr
    run_cli(*command, "--overwrite")
    assert (tmp_path / "out.csv").read_bytes() == expected
