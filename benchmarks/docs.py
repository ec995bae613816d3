"""Regenerate the tables in the docs from the committed records: `python -m benchmarks.docs`."""

import re
from pathlib import Path

from benchmarks.records import load_committed_records
from benchmarks.reports.result_tables import build_measured_tables, build_mismatch_table, format_method_note
from benchmarks.suites import load_suite
from benchmarks.table_formats import to_markdown

DOCS_DIRECTORY = Path(__file__).parents[1] / "docs"
TABLE_BLOCK = re.compile(r"(?P<start><!-- table: (?P<name>\S+) -->\n).*?(?P<end><!-- end -->)", re.DOTALL)


def fill_tables(page: str) -> str:
    """Return `page` with the text between each `<!-- table: NAME -->` and `<!-- end -->` regenerated."""
    return TABLE_BLOCK.sub(lambda match: match["start"] + _render_block(match["name"]) + match["end"], page)


def _render_block(name: str) -> str:
    """Render `mismatches`, or a suite's summary. Its other tables are in the Benchmarks tab and the JSON record."""
    if name == "mismatches":
        return to_markdown([build_mismatch_table()])
    record = load_committed_records()[name]
    tables = build_measured_tables(record, load_suite(name).summary_groups)
    return f"`{record.command}`\n\n{format_method_note(record)}\n\n{to_markdown(tables)}"


if __name__ == "__main__":
    for path in DOCS_DIRECTORY.rglob("*.md"):
        path.write_text(fill_tables(path.read_text(encoding="utf-8")), encoding="utf-8")
