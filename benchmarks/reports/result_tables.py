"""Tables of measured and published results. Every caption says which of the two it holds."""

from collections.abc import Collection

import pandas as pd

from benchmarks import OVERALL_GROUP
from benchmarks.metrics.registry import METRICS
from benchmarks.published.checks import mismatches
from benchmarks.published.tables import PublishedTable, get_published_table
from benchmarks.records import Group, Measurement, Record
from benchmarks.table_formats import Table, to_latex, to_markdown
from models.io.csv_tables import encode_csv

SIGNIFICANCE_LEVEL = 0.05
ESTIMATOR_NOTES = {
    "paired": "FID and KID are paired: KID omits the term between an output and its own real picture, "
    "and the jackknife drops both together.",
    "unpaired": "FID and KID are unpaired: their intervals hold the real pictures fixed.",
}


def build_measured_tables(record: Record, group_names: Collection[str] | None = None) -> list[Table]:
    """Build one table for each group in `group_names` (by default, every group), then an ablation's verdicts."""
    groups = [group for group in record.groups if group_names is None or group.name in group_names]
    tables = [_build_group_table(record, group) for group in groups]
    if record.claimed and any(row.ablation for row in record.rows):
        tables.append(_build_verdict_table(record))
    return tables


def build_published_tables(record: Record) -> list[Table]:
    return [format_published_table(get_published_table(key)) for key in record.published]


def format_published_table(table: PublishedTable) -> Table:
    return Table(f"Published in paper {table.paper}, {table.source}: {table.title}", table.cells)


def build_mismatch_table(paper: int | None = None) -> Table:
    """List the failed consistency checks of `paper`, or of all papers."""
    rows = [
        (str(check.paper), check.source, check.what, check.printed, check.recomputed)
        for check in mismatches()
        if paper in (None, check.paper)
    ]
    columns = ["Paper", "Where", "What", "Printed", "Recomputed"]
    return Table("Published figures that don't follow from their paper's others", pd.DataFrame(rows, columns=columns))


def format_method_note(record: Record) -> str:
    """Return a paragraph on how the record was measured: budget, intervals, tests, failures and hardware."""
    sentences = [record.note] if record.note else []
    if record.budget:
        sentences.append(f"Rows that were trained for this table had {record.budget} each.")
    if record.seeds > 1:
        sentences.append(f"Each figure is the mean of {record.seeds} seeds.")
    sentences += [
        f"± is half the 95% interval over {record.unit}.",
        f"A star marks a difference from {record.against} "
        f"(paired t-test, Bonferroni-corrected p < {SIGNIFICANCE_LEVEL}).",
    ]
    if record.extractor:
        sentences.append(f"FID and KID use {record.extractor}, so their scale is not that of published FIDs.")
    if record.distribution_estimator:
        sentences.append(ESTIMATOR_NOTES[record.distribution_estimator])
    sentences += [f"{METRICS[metric].title} failed, so its figures are missing." for metric in record.failures or ()]
    if _has_too_few_samples(record):
        sentences.append("FID and KID need at least two outputs and two real pictures, so they are left out.")
    sentences.append(f"Hardware: {record.hardware}.")
    return " ".join(sentences)


def build_measurement_frame(record: Record) -> pd.DataFrame:
    """Return the measurements in long format: one row for each group, metric and suite row."""
    return pd.DataFrame(
        {"group": group.name, "cases": group.cases, "row": label, "metric": metric, **measurement.model_dump()}
        for group in record.groups
        for metric, measurements in group.figures.items()
        for label, measurement in measurements.items()
    )


def export_record(record: Record) -> dict[str, bytes]:
    """Encode the measured and published tables, keyed by file extension: `csv`, `md` and `tex`."""
    published_tables = build_published_tables(record)
    tables = [*build_measured_tables(record), *published_tables]
    published_frames = [
        cells.set_axis(["row", *cells.columns[1:]], axis=1).melt("row", var_name="metric").assign(source=caption)
        for caption, cells in published_tables
    ]
    frame = pd.concat([build_measurement_frame(record).assign(source="Measured"), *published_frames])
    return {
        "csv": encode_csv(frame[["source", *frame.columns.drop("source")]]),
        "md": f"{to_markdown(tables)}\n{format_method_note(record)}\n".encode(),
        "tex": to_latex(tables).encode(),
    }


def _has_too_few_samples(record: Record) -> bool:
    """Return whether a group omits FID and KID because of its size, and not because they failed."""
    if not record.extractor or {"fid", "kid"} & set(record.failures or ()):
        return False
    return any(min(group.cases, group.real) < 2 for group in record.groups)


def _build_group_table(record: Record, group: Group) -> Table:
    labels = [row.label for row in record.rows]
    columns = {
        METRICS[metric].heading: [
            _format_cell(measurements.get(label), METRICS[metric].format_spec) for label in labels
        ]
        for metric, measurements in group.figures.items()
    }
    group_suffix = "" if group.name == OVERALL_GROUP else f", {group.name}"
    real_suffix = f" against {group.real} real pictures" if "kid" in group.figures else ""
    caption = f"Measured: {record.title}{group_suffix} ({group.cases} cases{real_suffix})"
    return Table(caption, pd.DataFrame({"Method": labels, **columns}))


def _format_cell(measurement: Measurement | None, format_spec: str) -> str:
    if measurement is None:
        return ""
    interval = "" if measurement.half_width is None else f" ± {measurement.half_width:{format_spec}}"
    return f"{measurement.value:{format_spec}}{interval}{'*' if _is_significant(measurement) else ''}"


def _build_verdict_table(record: Record) -> Table:
    """Test, on the first group, the papers' claim that removing each component worsens the `claimed` metrics."""
    measurements = record.groups[0].figures
    labels = [row.label for row in record.rows if row.ablation]

    def get_verdict(metric: str, label: str) -> str:
        complete = measurements[metric].get(record.against)
        ablated = measurements[metric].get(label)
        if complete is None or ablated is None:
            return ""
        if not _is_significant(ablated):
            return "Not significant"
        gain = METRICS[metric].direction * (complete.value - ablated.value)
        return "Worse" if gain > 0 else "Better"

    columns = {
        METRICS[metric].title: [get_verdict(metric, label) for label in labels]
        for metric in record.claimed
        if metric in measurements
    }
    return Table("Measured: the effect of removing each component", pd.DataFrame({"Ablation": labels, **columns}))


def _is_significant(measurement: Measurement) -> bool:
    return measurement.p is not None and measurement.p < SIGNIFICANCE_LEVEL
