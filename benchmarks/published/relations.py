"""The relations between a printed value and its operands, checked by interval arithmetic to allow for rounding."""

from collections.abc import Callable, Sequence
from fractions import Fraction
from functools import partial
from itertools import product
from typing import NamedTuple

from benchmarks.published.rounding import Interval, PrintedNumber


class RelationResult(NamedTuple):
    recomputed: str
    holds: bool


def _check_formula(
    formula: Callable[..., Fraction], printed: PrintedNumber, operands: Sequence[PrintedNumber]
) -> RelationResult:
    # Each formula is monotonic in each operand, so its extremes lie at the endpoints of the operands' intervals.
    endpoints = ({operand.interval.low, operand.interval.high} for operand in operands)
    corner_values = [formula(*corner) for corner in product(*endpoints)]
    nominal_value = formula(*(operand.value for operand in operands))
    holds = printed.interval.has_overlap(Interval(min(corner_values), max(corner_values)))
    return RelationResult(printed.format_at_precision(nominal_value), holds)


def _check_equality(printed: PrintedNumber, operands: Sequence[PrintedNumber]) -> RelationResult:
    """Check that `printed` equals any operand: a paper may not say which value it repeats."""
    holds = any(printed.interval.has_overlap(operand.interval) for operand in operands)
    return RelationResult(" or ".join(operand.text for operand in operands), holds)


def _check_count(printed: PrintedNumber, operands: Sequence[PrintedNumber]) -> RelationResult:
    return RelationResult(str(len(operands)), printed.value == len(operands))


def _check_lower_bound(printed: PrintedNumber, operands: Sequence[PrintedNumber]) -> RelationResult:
    bound = max(operands, key=lambda operand: operand.interval.low)
    return RelationResult(f"above {bound.text}", printed.interval.high > bound.interval.low)


def _check_rank(sign: int, printed: PrintedNumber, operands: Sequence[PrintedNumber]) -> RelationResult:
    """Check the rank of the first operand among the remaining ones, which include it.

    The order is descending if `sign` is 1, and ascending if it is -1. Values tied by rounding may rank in either order.
    """
    target, *others = operands
    others.remove(target)
    leads = [(sign * (other.value - target.value), other.margin + target.margin) for other in others]
    nominal_rank = 1 + sum(lead > 0 for lead, _ in leads)
    best_rank = 1 + sum(lead > 0 and lead >= margin for lead, margin in leads)
    worst_rank = 1 + sum(lead == 0 or lead > -margin for lead, margin in leads)
    return RelationResult(str(nominal_rank), best_rank <= printed.value <= worst_rank)


RELATIONS: dict[str, Callable[[PrintedNumber, Sequence[PrintedNumber]], RelationResult]] = {
    "same": _check_equality,
    "count": _check_count,
    "above": _check_lower_bound,
    "rank from highest": partial(_check_rank, 1),
    "rank from lowest": partial(_check_rank, -1),
    "sum": partial(_check_formula, lambda *values: Fraction(sum(values))),
    "mean": partial(_check_formula, lambda *values: Fraction(sum(values), len(values))),
    "difference": partial(_check_formula, lambda minuend, subtrahend: minuend - subtrahend),
    "relative gain": partial(_check_formula, lambda value, baseline: 100 * (value - baseline) / baseline),
    "ratio": partial(_check_formula, lambda numerator, denominator: numerator / denominator),
    "share": partial(_check_formula, lambda numerator, *total_terms: 100 * numerator / sum(total_terms)),
}
"""Keyed by the `relation` of a `[[check]]` in the TOML files."""
