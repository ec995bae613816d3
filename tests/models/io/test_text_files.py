import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from models.errors import UserError
from models.io.text_files import AUTO_ENCODING, detect_encoding, read_text

CHINESE_LABELS = ["方法A", "方法A 方法B 方法C 方法D 方法E", "红色", "本文方法", "张三", "荷花", "王喆 李堃", "VGG模型"]
WESTERN_LABELS = ["Müller", "café", "Größe", "José", "composição", "naïve", "Müller café Zoë", "\u201cbest\u201d"]


def make_table(labels, row_count):
    rows = [f"p{index},cat,smoothness,{label},1\r\n" for index in range(row_count) for label in labels.split()]
    return "participant,case,criterion,method,rank\r\n" + "".join(rows)


@pytest.mark.parametrize("row_count", [1, 300])
@pytest.mark.parametrize(
    ("labels", "legacy_encoding"),
    [*((labels, "gbk") for labels in CHINESE_LABELS), *((labels, "cp1252") for labels in WESTERN_LABELS)],
)
def test_spreadsheet_exports_decode_to_the_same_text(tmp_path, labels, legacy_encoding, row_count):
    text = make_table(labels, row_count)
    for encoding in (legacy_encoding, "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"):
        (tmp_path / "in.csv").write_bytes(text.encode(encoding))
        assert read_text(tmp_path / "in.csv") == text, encoding


@settings(max_examples=500, derandomize=True, deadline=None)
@given(st.text(st.characters(exclude_categories=("Cc", "Cs"))), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_is_never_misread(label, encoding):
    text = make_table(label, 2)
    content = text.encode(encoding)
    assert content.decode(detect_encoding(content)).removeprefix("\ufeff") == text


@pytest.mark.parametrize("label", ["BMW_ü", "ID3é", "MZé", "OggSé", "GIF89aé", "RIFFé", "fLaCé", "BZh9é", "OTTOé"])
def test_labels_that_resemble_file_signatures_are_text(label):
    assert detect_encoding(make_table(label, 1).encode()) == "utf-8"


@pytest.mark.parametrize("encoding", ["utf-8", "gbk"])
def test_label_after_megabytes_of_ascii_is_decoded(tmp_path, encoding):
    text = make_table("baseline", 50_000) + "p1,cat,smoothness,方法A,2\r\n"
    (tmp_path / "in.csv").write_bytes(text.encode(encoding))
    assert read_text(tmp_path / "in.csv") == text


@pytest.mark.parametrize("label", ["方法A", "红色"])
def test_gbk_label_among_english_prose_is_decoded(tmp_path, label):
    text = "".join(f"anna{index},the red peony,overall quality of the picture,{label},1\r\n" for index in range(30))
    (tmp_path / "in.csv").write_bytes(text.encode("gbk"))
    assert read_text(tmp_path / "in.csv") == text


def test_empty_file_is_empty_text(tmp_path):
    (tmp_path / "in.csv").touch()
    assert read_text(tmp_path / "in.csv") == ""


@pytest.mark.parametrize(
    ("labels", "encoding"),
    [
        ("方法A 紅色 剪紙", "big5"),
        ("방법A 고양이", "euc_kr"),
        ("Метод Иванов", "cp1251"),
        ("Łukasz jakość", "cp1250"),
        ("Müller café", "mac_roman"),
    ],
)
def test_other_legacy_encodings_are_ambiguous(labels, encoding):
    assert detect_encoding(make_table(labels, 3).encode(encoding)) is None


def test_error_names_the_option_only_where_there_is_one(tmp_path):
    (path := tmp_path / "in.csv").write_bytes(make_table("なめらかさ", 3).encode("shift_jis"))
    with pytest.raises(UserError, match=r"in\.csv: .*ambiguous.*UTF-8.*--encoding"):
        read_text(path, AUTO_ENCODING)
    with pytest.raises(UserError, match=r"as CSV UTF-8\)$"):
        read_text(path)
    assert read_text(path, "shift_jis") == make_table("なめらかさ", 3)


@pytest.mark.parametrize(
    ("encoding", "message"),
    [("utf-8", "not valid utf-8 text"), ("klingon", "'klingon' is not a text encoding"), ("hex", "'hex' is not")],
)
def test_wrong_encoding_is_named(tmp_path, encoding, message):
    (tmp_path / "in.csv").write_bytes(make_table("方法A", 1).encode("gbk"))
    with pytest.raises(UserError, match=message):
        read_text(tmp_path / "in.csv", encoding)


def test_binary_file_is_rejected(tmp_path):
    (tmp_path / "in.csv").write_bytes(b"PK\x03\x04\x14\x00\x06\x00\x08\x00" + bytes(range(256)))
    with pytest.raises(UserError, match="not a text file"):
        read_text(tmp_path / "in.csv")
