"""Consistency checks: recompute every published value that is derived from other published values."""

from collections.abc import Iterator
from dataclasses import dataclass

from benchmarks.published.cell_references import resolve_cells
from benchmarks.published.papers import PAPER_NUMBERS, CheckRule, read_paper
from benchmarks.published.relations import RELATIONS
from benchmarks.published.rounding import parse_printed_number


@dataclass(frozen=True)
class Check:
    paper: int
    source: str
    """The table or section that has the printed value."""
    what: str
    """A description of the value."""
    printed: str
    recomputed: str
    holds: bool
    """Whether the two values agree within rounding."""


def checks() -> list[Check]:
    """Evaluate the `[[check]]` rules of all papers."""
    return [
        check for paper in PAPER_NUMBERS for rule in read_paper(paper)["check"] for check in evaluate_rule(paper, rule)
    ]


def mismatches() -> list[Check]:
    """Return the checks that fail."""
    return [check for check in checks() if not check.holds]


def evaluate_rule(paper: int, rule: CheckRule) -> Iterator[Check]:
    """Yield a check for each cell that `rule["printed"]` selects. It holds if any of the rule's relations does."""
    relation_names = [rule["relation"]] if isinstance(rule["relation"], str) else rule["relation"]
    for cell in resolve_cells(rule["printed"]):
        placeholders = {"row": cell.row, "column": cell.column}
        operands = [
            parse_printed_number(operand_cell.text)
            for reference in rule["of"]
            for operand_cell in resolve_cells(reference.format(**placeholders))
        ]
        results = [RELATIONS[name](parse_printed_number(cell.text), operands) for name in relation_names]
        yield Check(
            paper=paper,
            source=rule["source"],
            what=rule["what"].format(**placeholders),
            printed=cell.text,
            recomputed=" or ".join(result.recomputed for result in results),
            holds=any(result.holds for result in results),
        )
