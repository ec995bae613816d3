import pytest

from benchmarks import docs


@pytest.mark.parametrize("path", sorted(docs.DOCS_DIRECTORY.rglob("*.md")), ids=lambda path: path.name)
def test_docs_tables_match_committed_records(path):
    text = path.read_text(encoding="utf-8")
    assert docs.fill_tables(text) == text, "run python -m benchmarks.docs"


@pytest.mark.parametrize(
    ("suite_name", "expected_table_count"),
    [("restore", 1), ("restore-ablation", 2), ("segment", 3), ("stylize-maps", 2)],
)
def test_fill_tables_renders_only_summary_groups_and_verdicts(suite_name, expected_table_count):
    page = docs.fill_tables(f"<!-- table: {suite_name} -->\n<!-- end -->")
    assert page.count("**Measured:") == expected_table_count
    assert "**Published" not in page
