"""Plotly charts of benchmark records and training losses."""

import pandas as pd
import plotly.express as px
from plotly.graph_objects import Figure

from benchmarks.metrics.registry import METRICS
from benchmarks.records import Record
from benchmarks.reports.result_tables import build_measurement_frame
from models.paths import BUNDLED_WEIGHTS_DIRECTORY

CHART_THEME = {"template": "plotly_white", "color_discrete_sequence": px.colors.qualitative.Safe}
CHART_HEIGHT_PX = 520
MARKER_COLOR = "#c81020"
LOSS_WINDOW_LENGTH = 8
"""The number of log entries in the moving average of a loss."""


def plot_quality_against_time(record: Record, metric: str) -> Figure:
    """Plot each row's `metric` against its inference time, on a logarithmic axis."""
    frame = _select_first_group(record)
    points = frame[frame["metric"] == metric].merge(frame[frame["metric"] == "units"], on="row", suffixes=("", "_time"))
    figure = px.scatter(
        points,
        x="value_time",
        y="value",
        error_y="half_width",
        color="row",
        symbol="row",
        log_x=True,
        labels={"value_time": METRICS["units"].heading, "value": METRICS[metric].heading, "row": ""},
        height=CHART_HEIGHT_PX,
        **CHART_THEME,
    )
    figure.update_traces(marker_size=12, error_y_width=0)
    return _apply_layout(figure, "Measured: quality against time")


def plot_metric_by_row(record: Record, metric: str) -> Figure:
    """Draw a forest plot of `metric`: each row's value and interval, with a line at the reference row's value."""
    frame = _select_first_group(record)
    frame = frame[frame["metric"] == metric]
    labels = {"value": f"{METRICS[metric].heading}, with its 95% interval", "row": ""}
    figure = px.scatter(
        frame, x="value", y="row", error_x="half_width", labels=labels, height=CHART_HEIGHT_PX, **CHART_THEME
    )
    figure.update_traces(marker={"size": 10, "color": MARKER_COLOR}, error_x={"width": 0, "color": MARKER_COLOR})
    figure.update_yaxes(autorange="reversed", automargin=True)
    for value in frame.loc[frame["row"] == record.against, "value"]:
        figure.add_vline(value, line_dash="dot", line_color="grey")
    return _apply_layout(figure, "Measured: ablations" if record.claimed else "Measured: each method")


def plot_training_curves(model: str) -> Figure:
    """Plot the moving average of each loss of the bundled checkpoint `model`."""
    log = pd.read_csv(BUNDLED_WEIGHTS_DIRECTORY / model / "losses.csv")
    log["value"] = log.groupby("loss")["value"].transform(
        lambda values: values.rolling(LOSS_WINDOW_LENGTH, min_periods=1).mean()
    )
    labels = {"step": "Step", "value": "Weighted loss, smoothed", "loss": ""}
    figure = px.line(log, x="step", y="value", color="loss", labels=labels, render_mode="svg", **CHART_THEME)
    return _apply_layout(figure, f"Measured: training of {model}")


def _select_first_group(record: Record) -> pd.DataFrame:
    frame = build_measurement_frame(record)
    return frame[frame["group"] == record.groups[0].name]


def _apply_layout(figure: Figure, title: str) -> Figure:
    legend = {"orientation": "h", "y": -0.2, "yanchor": "top"}
    return figure.update_layout(title={"text": title, "font_size": 16}, legend=legend, margin={"l": 8, "r": 8, "t": 48})
