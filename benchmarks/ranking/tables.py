"""Format an `Analysis` in the layout of paper 1's Tables 4 to 7."""

from collections.abc import Iterator

import pandas as pd

from benchmarks.ranking.labels import ALL, OVERALL
from benchmarks.ranking.statistics import EXCELLENT_THRESHOLD, PASS_THRESHOLD, Analysis
from benchmarks.table_formats import Table


def build_tables(analysis: Analysis) -> list[Table]:
    """Return the score tables, then the table of each statistical test that has results."""
    build_score_tables = _build_ranking_tables if analysis.is_ranking else _build_expert_tables
    tables = list(build_score_tables(analysis.scores))
    if not analysis.agreement.empty:
        tables.append(_build_agreement_table(analysis.agreement))
    if not analysis.pairs.empty:
        tables.append(_build_pairs_table(analysis.pairs))
    if not analysis.strengths.empty:
        tables.append(_build_strengths_table(analysis.strengths))
    return tables


def sort_methods_by_score(scores: pd.DataFrame) -> list[str]:
    """Return the method names by descending overall score. Ties are in alphabetical order."""
    return _select_overall_rows(scores).sort_values(["rank", "method"])["method"].tolist()


def _build_ranking_tables(scores: pd.DataFrame) -> Iterator[Table]:
    for category, category_scores in scores.groupby("category", sort=False):
        cells, overall_rows = _build_score_grid(category_scores, "method", sort_methods_by_score(scores))
        cells.loc[len(cells)] = ["Overall ranking", *overall_rows["rank"].astype(str)]
        scope = "all cases" if category == ALL else f"{category} cases"
        participant_count = overall_rows["participants"].iloc[0]
        caption = f"Ranking scores on {scope}: {participant_count} participants, best possible {len(overall_rows)}"
        yield Table(caption, cells)


def _build_expert_tables(scores: pd.DataFrame) -> Iterator[Table]:
    thresholds = f"{PASS_THRESHOLD:g} passes and {EXCELLENT_THRESHOLD:g} is excellent"
    for method in sort_methods_by_score(scores):
        method_scores = scores[scores["method"] == method]
        cells, overall_rows = _build_score_grid(method_scores, "category", list(pd.unique(method_scores["category"])))
        cells.loc[len(cells)] = ["Verdict", *overall_rows["verdict"]]
        expert_count = overall_rows["participants"].max()
        yield Table(f"Expert scores for {method}: {expert_count} experts, 1 to 5; {thresholds}", cells)


def _build_score_grid(
    scores: pd.DataFrame, pivot_column: str, column_order: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return the formatted cells, and the `OVERALL` rows of `scores` in `column_order`.

    The cells have a column per value of `pivot_column`, and rows for the criteria, the overall score and its interval.
    """
    criteria = [name for name in pd.unique(scores["criterion"]) if name != OVERALL]
    grid = scores.pivot(index="criterion", columns=pivot_column, values="score").loc[[*criteria, OVERALL], column_order]
    overall_rows = scores[scores["criterion"] == OVERALL].set_index(pivot_column).loc[column_order]
    rows = [["Overall score" if name == OVERALL else name, *map(_format_number, row)] for name, row in grid.iterrows()]
    intervals = [
        f"{_format_number(low)} to {_format_number(high)}" if pd.notna(low) else "n/a"
        for low, high in overall_rows[["low", "high"]].to_numpy()
    ]
    return pd.DataFrame([*rows, ["95% interval", *intervals]], columns=["Criterion", *column_order]), overall_rows


def _build_agreement_table(agreement: pd.DataFrame) -> Table:
    rows = [
        [
            row.criterion.replace(OVERALL, "Overall"),
            _format_number(row.chi_square),
            str(row.df),
            _format_p_value(row.p),
            _format_number(row.kendalls_w),
        ]
        for row in agreement[agreement["category"] == ALL].itertuples()
    ]
    cells = pd.DataFrame(rows, columns=["Criterion", "Chi-square", "df", "p", "Kendall's W"])
    return Table("Friedman's test and agreement between participants, all cases", cells)


def _build_pairs_table(pairs: pd.DataFrame) -> Table:
    rows = [
        [row.first, row.second, _format_number(row.difference), _format_p_value(row.p_holm)]
        for row in _select_overall_rows(pairs).itertuples()
    ]
    cells = pd.DataFrame(rows, columns=["Method", "Against", "Difference", "p"])
    return Table("Wilcoxon tests of the overall scores, Holm-corrected", cells)


def _build_strengths_table(strengths: pd.DataFrame) -> Table:
    overall_rows = _select_overall_rows(strengths.sort_values("strength")[::-1])
    rows = [[row.method, f"{row.strength:.3f}"] for row in overall_rows.itertuples()]
    cells = pd.DataFrame(rows, columns=["Method", "Strength"])
    return Table("Plackett-Luce strengths: the modelled chance of being ranked first", cells)


def _select_overall_rows(table: pd.DataFrame) -> pd.DataFrame:
    return table[(table["category"] == ALL) & (table["criterion"] == OVERALL)]


def _format_number(value: float) -> str:
    """Round half up to two decimals, as the paper does: 4.125 gives 4.13."""
    return "n/a" if pd.isna(value) else f"{value + 1e-9:.2f}"


def _format_p_value(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.3f}"
