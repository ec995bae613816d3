"""Plot the scores of an `Analysis` with their confidence intervals."""

import html

import pandas as pd
import plotly.express as px
from plotly.graph_objects import Figure

from benchmarks.ranking.labels import ALL, MAX_EXPERT_SCORE, OVERALL
from benchmarks.ranking.statistics import EXCELLENT_THRESHOLD, PASS_THRESHOLD, Analysis
from benchmarks.ranking.tables import sort_methods_by_score

AXIS_MARGIN = 0.2
BASE_HEIGHT_PX = 190
MIN_ROW_HEIGHT_PX = 36
HEIGHT_PER_METHOD_PX = 11


def plot_scores(analysis: Analysis) -> tuple[Figure, Figure]:
    """Return the chart of overall scores by category, and that of pooled scores by criterion."""
    # Plotly interprets HTML tags in labels.
    scores = analysis.scores.map(lambda cell: html.escape(cell, quote=False) if isinstance(cell, str) else cell)
    overall_scores = scores[scores["criterion"] == OVERALL]
    criterion_scores = scores[(scores["category"] == ALL) & (scores["criterion"] != OVERALL)]
    methods = sort_methods_by_score(scores)
    return (
        _plot_intervals(overall_scores, "category", "Overall score", methods, analysis.is_ranking),
        _plot_intervals(criterion_scores, "criterion", "By criterion", methods, analysis.is_ranking),
    )


def _plot_intervals(scores: pd.DataFrame, y_column: str, title: str, methods: list[str], is_ranking: bool) -> Figure:
    """Return a dot plot with error bars, with one row per value of `y_column`."""
    max_score = len(methods) if is_ranking else MAX_EXPERT_SCORE
    row_height = max(MIN_ROW_HEIGHT_PX, HEIGHT_PER_METHOD_PX * len(methods))
    figure = px.scatter(
        scores.assign(above=scores["high"] - scores["score"], below=scores["score"] - scores["low"]),
        x="score",
        y=y_column,
        color="method",
        symbol="method",
        error_x="above",
        error_x_minus="below",
        category_orders={"method": methods, y_column: list(pd.unique(scores[y_column]))},
        color_discrete_sequence=px.colors.qualitative.Safe,
        range_x=(1 - AXIS_MARGIN, max_score + AXIS_MARGIN),
        labels={y_column: "", "score": "Score, with its 95% interval", "method": ""},
        title=title,
        template="plotly_white",
        height=BASE_HEIGHT_PX + scores[y_column].nunique() * row_height,
    )
    figure.update_traces(marker_size=9, error_x_width=0, orientation="h")
    figure.update_layout(scattermode="group", scattergap=0.35, yaxis_type="category", margin={"l": 8, "r": 8})
    figure.update_layout(
        legend={"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"}, title={"y": 0.98, "yanchor": "top"}
    )
    if not is_ranking:
        for threshold, verdict in ((PASS_THRESHOLD, "pass"), (EXCELLENT_THRESHOLD, "excellent")):
            figure.add_vline(threshold, line_dash="dot", line_color="grey", annotation_text=verdict)
    return figure
