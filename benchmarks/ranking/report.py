"""Export an `Analysis` as CSV, Markdown, LaTeX and HTML files."""

import html

from benchmarks.ranking.charts import plot_scores
from benchmarks.ranking.statistics import Analysis
from benchmarks.ranking.tables import build_tables
from benchmarks.table_formats import to_html, to_latex, to_markdown
from models.io.csv_tables import encode_csv

REPORT_CSS = (
    "body{font:15px system-ui;max-width:60em;margin:2em auto;padding:0 1em}figure{margin:2em 0;overflow-x:auto}"
    "figcaption{font-weight:600}table{border-collapse:collapse}"
    "td,th{padding:.3em .8em;border-bottom:1px solid #ddd;text-align:left}"
)


def encode_scores_csv(analysis: Analysis) -> bytes:
    return encode_csv(analysis.scores.round(4))


def build_report_files(analysis: Analysis | None, note: str = "") -> dict[str, bytes]:
    """Return the report's files by name. `note` is the first paragraph of the Markdown and HTML files.

    Without `analysis` every file is still returned, with no results, so that it replaces a stale one.
    """
    tables = build_tables(analysis) if analysis else []
    charts = plot_scores(analysis) if analysis else ()
    html_head = f'<!doctype html><meta charset="utf-8"><title>Study results</title><style>{REPORT_CSS}</style>'
    chart_html = "".join(
        chart.to_html(full_html=False, include_plotlyjs=index == 0) for index, chart in enumerate(charts)
    )
    return {
        "scores.csv": encode_scores_csv(analysis) if analysis else b"",
        "friedman.csv": encode_csv(analysis.agreement) if analysis else b"",
        "pairs.csv": encode_csv(analysis.pairs) if analysis else b"",
        "strengths.csv": encode_csv(analysis.strengths) if analysis else b"",
        "tables.md": f"{note}\n\n{to_markdown(tables)}".lstrip().encode(),
        "tables.tex": to_latex(tables).encode(),
        "report.html": f"{html_head}<p>{html.escape(note)}</p>{chart_html}{to_html(tables)}".encode(),
    }
