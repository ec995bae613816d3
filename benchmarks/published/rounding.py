"""Parse printed numbers into the intervals of values that round to them."""

import math
import re
from dataclasses import dataclass
from fractions import Fraction

NUMBER_PATTERN = re.compile(r"(?P<digits>-?\d[\d,]*(?:\.(?P<decimals>\d+))?)(?P<percent>%)?(?: ± [\d.]+)?")


@dataclass(frozen=True)
class Interval:
    """The endpoints are exact fractions: floating-point error would misclassify values on a rounding boundary."""

    low: Fraction
    high: Fraction

    def has_overlap(self, other: Interval) -> bool:
        # An exact half may be rounded up or down, but 0.92 and 0.93, whose intervals only touch, are different.
        if self.low == self.high or other.low == other.high:
            return self.low <= other.high and other.low <= self.high
        return self.low < other.high and other.low < self.high


@dataclass(frozen=True)
class PrintedNumber:
    text: str
    value: Fraction
    decimals: int
    margin: Fraction
    """The maximum rounding error: half a unit in the last place, or 0 for a count."""

    @property
    def interval(self) -> Interval:
        return Interval(self.value - self.margin, self.value + self.margin)

    def format_at_precision(self, value: Fraction) -> str:
        """Format `value` with this number's precision, rounding halves away from zero."""
        scaled_magnitude = math.floor(abs(value) * 10**self.decimals + Fraction(1, 2))
        rounded = (-scaled_magnitude if value < 0 else scaled_magnitude) / 10**self.decimals
        return f"{rounded:,.{self.decimals}f}{'%' if '%' in self.text else ''}"


def parse_printed_number(text: str) -> PrintedNumber:
    """Parse `text`. An integer without `%` is an exact count. A `± SD` suffix is not rounding, and is ignored."""
    match = NUMBER_PATTERN.fullmatch(text)
    if match is None:
        raise ValueError(f"text must be a number such as 1,200, 87.1% or 17.6 ± 0.2, got {text!r}")
    decimals = len(match["decimals"] or "")
    margin = Fraction(1, 2 * 10**decimals) if decimals or match["percent"] else Fraction(0)
    return PrintedNumber(text, Fraction(match["digits"].replace(",", "")), decimals, margin)
