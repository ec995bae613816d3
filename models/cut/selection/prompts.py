"""Prompts, which select an object by pointing at it, and their text form. The command imports this at startup."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from models.errors import UserError

MAX_PROMPT_COUNT = 32
MAX_QUOTED_LENGTH = 40
"""An error message quotes at most this many characters of a malformed prompt."""
_NUMBER = r"\s*-?\d{1,9}(?:\.\d*)?\s*"
PROMPT_PATTERN = re.compile(rf"\s*(?P<drop>drop:)?(?P<numbers>{_NUMBER},{_NUMBER}(?:,{_NUMBER},{_NUMBER})?)")


@dataclass(frozen=True)
class Prompt:
    """A click, a stroke or a box on one object."""

    points: tuple[tuple[float, float], ...]
    """(x, y) in pixels of the upright input file: a click, samples of a stroke, or two opposite corners of a box."""
    is_box: bool = False
    is_drop: bool = False
    """Whether the object is removed from the subject, and not added to it."""

    def normalize_points(self, size: tuple[int, int], image_name: str) -> Self:
        """Convert to fractions of `size` (width, height), with a box's top left corner first.

        Raises `UserError` for a point outside the image. A box's corners may lie on its right and bottom edges.
        """
        width, height = size
        for x, y in self.points:
            is_on_far_edge = x == width or y == height
            if not (0 <= x <= width and 0 <= y <= height) or (is_on_far_edge and not self.is_box):
                raise UserError(f"{image_name}: the point {x:g},{y:g} is outside the picture of {width} x {height} px")
        points = [(x / width, y / height) for x, y in self.points]
        if self.is_box:
            xs, ys = zip(*points, strict=True)
            points = [(min(xs), min(ys)), (max(xs), max(ys))]
        return replace(self, points=tuple(points))


def parse_prompt(text: str) -> Prompt:
    """Parse `X,Y` or the box `X1,Y1,X2,Y2`, with the optional prefix `drop:`."""
    match = PROMPT_PATTERN.fullmatch(text)
    if not match:
        raise UserError(
            f"the point {text[:MAX_QUOTED_LENGTH]!r} must be X,Y or the box X1,Y1,X2,Y2, in pixels, "
            "with the optional prefix drop:"
        )
    numbers = [float(number) for number in match["numbers"].split(",")]
    xs, ys = numbers[::2], numbers[1::2]
    is_box = len(xs) == 2
    if is_box and (xs[0] == xs[1] or ys[0] == ys[1]):
        raise UserError(f"the box {text[:MAX_QUOTED_LENGTH]!r} has no area")
    return Prompt(tuple(zip(xs, ys, strict=True)), is_box=is_box, is_drop=bool(match["drop"]))


def parse_prompts(points: Sequence[str | Prompt]) -> tuple[Prompt, ...]:
    """Parse the strings among `points`, and check their count."""
    if len(points) > MAX_PROMPT_COUNT:
        raise UserError(f"there are {len(points)} points, and the limit is {MAX_PROMPT_COUNT}")
    return tuple(parse_prompt(point) if isinstance(point, str) else point for point in points)
