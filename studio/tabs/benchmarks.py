"""The Benchmarks tab. It shows the committed benchmark records, so it needs no dataset and no model."""

from functools import partial

import gradio as gr

from benchmarks.metrics.registry import METRICS
from benchmarks.published.papers import PAPER_NUMBERS
from benchmarks.records import load_committed_records
from models.paths import BUNDLED_WEIGHTS_DIRECTORY
from studio.web.components import QUICK_EVENT_OPTIONS, Update, Updates, bind_download_button, create_download_target
from studio.web.handlers import cache_download_file
from studio.web.markup import escape_template, escape_text

INTRODUCTION = """Measured figures come from this studio's own compact models and data. Published ones are as
the papers print them, from other data and other weights. Compare within a table, and never across the two."""
EXPORT_TITLES = {"csv": "CSV", "md": "Markdown", "tex": "LaTeX"}
"""Button labels by file extension."""
UNCHARTED_METRICS = ("fps", "units")


def add_benchmarks_tab(tab: gr.Tab) -> None:
    """Create the contents of `tab`, inside its context. Tables and charts are rendered when they are first shown."""
    gr.Markdown(INTRODUCTION)
    _add_suite_results(tab)
    _add_training_curves()
    _add_published_results()


def _add_suite_results(tab: gr.Tab) -> None:
    records = load_committed_records()
    suite_choices = [(record.title, name) for name, record in records.items()]
    suite_selector = gr.Radio(suite_choices, value=next(iter(records), None), label="Suite", elem_id="suite")
    measured_tables = gr.HTML(padding=False, elem_id="measured", elem_classes="tables")
    published_tables = gr.HTML(padding=False, elem_id="published", elem_classes=["tables", "published"])
    download_target = create_download_target()
    with gr.Row(elem_classes="downloads"):
        for extension, title in EXPORT_TITLES.items():
            export_tables = partial(_export_tables, download_target, extension)
            bind_download_button(gr.Button(title, size="md"), export_tables, [suite_selector], download_target)
    metric_selector = gr.Radio(label="Chart", elem_id="metric")
    with gr.Row():
        charts = [gr.Plot(show_label=False, min_width=300, elem_classes="chart") for _ in range(2)]

    tables_event = gr.on(
        [tab.select, suite_selector.input],
        _render_suite_tables,
        suite_selector,
        [measured_tables, published_tables, metric_selector],
        **QUICK_EVENT_OPTIONS,
    )
    for trigger in (tables_event.success, metric_selector.input):
        trigger(_plot_suite_charts, [suite_selector, metric_selector], charts, **QUICK_EVENT_OPTIONS)


def _add_training_curves() -> None:
    model_names = sorted(path.parent.name for path in BUNDLED_WEIGHTS_DIRECTORY.glob("*/losses.csv"))
    with gr.Accordion("Training curves", open=False) as accordion:
        model_selector = gr.Radio(model_names, value=model_names[0], label="Model", elem_id="model")
        chart = gr.Plot(show_label=False, elem_id="curves")
    gr.on([accordion.expand, model_selector.input], _plot_curves, model_selector, chart, **QUICK_EVENT_OPTIONS)


def _add_published_results() -> None:
    with gr.Accordion("Every published figure, and those that don't add up", open=False) as accordion:
        paper_selector = gr.Radio([(f"Paper {number}", number) for number in PAPER_NUMBERS], value=1, show_label=False)
        tables = gr.HTML(padding=False, elem_id="papers", elem_classes=["tables", "published"])
    gr.on([accordion.expand, paper_selector.input], _render_paper_tables, paper_selector, tables, **QUICK_EVENT_OPTIONS)


def _render_suite_tables(suite_name: str) -> Updates:
    """Return the measured tables, the published tables and the metric selector's choices."""
    from benchmarks.reports.result_tables import build_measured_tables, build_published_tables, format_method_note
    from benchmarks.table_formats import to_html

    record = load_committed_records()[suite_name]
    metric_names = [name for name in record.groups[0].figures if name not in UNCHARTED_METRICS]
    note = f'<p class="hint">{escape_text(format_method_note(record))} <code>{escape_text(record.command)}</code></p>'
    return (
        escape_template(to_html(build_measured_tables(record))) + note,
        escape_template(to_html(build_published_tables(record))),
        gr.update(choices=[(METRICS[name].title, name) for name in metric_names], value=metric_names[0]),
    )


def _plot_suite_charts(suite_name: str, metric_name: str) -> Updates | Update:
    from benchmarks.reports.charts import plot_metric_by_row, plot_quality_against_time

    record = load_committed_records()[suite_name]
    if metric_name not in record.groups[0].figures:  # The selector still holds a metric of the previous suite.
        return gr.skip()
    return plot_quality_against_time(record, metric_name), plot_metric_by_row(record, metric_name)


def _plot_curves(model_name: str) -> object:
    from benchmarks.reports.charts import plot_training_curves

    return plot_training_curves(model_name)


def _render_paper_tables(paper_number: int) -> str:
    from benchmarks.published.tables import published_tables
    from benchmarks.reports.result_tables import build_mismatch_table, format_published_table
    from benchmarks.table_formats import to_html

    tables = [format_published_table(table) for table in published_tables() if table.paper == paper_number]
    return escape_template(to_html([build_mismatch_table(paper_number), *tables]))


def _export_tables(download_target: gr.File, extension: str, suite_name: str) -> str:
    from benchmarks.reports.result_tables import export_record

    content = export_record(load_committed_records()[suite_name])[extension]
    return cache_download_file(download_target, f"{suite_name}.{extension}", content)
