"""The Compare tab's tile grid: labeled with metrics, or blinded, with shuffled entries under letters."""

import random
import string
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from benchmarks.evaluation.failures import Failure
from benchmarks.metrics.registry import METRICS
from studio.web.markup import render_hint, render_metric_list, render_tile, render_tile_grid

if TYPE_CHECKING:
    from benchmarks.evaluation.comparison import Comparison, ComparisonEntry

INPUT_INDEX = -1
CONDITIONING_INDEX = -2
"""Tile indices of the input image and of its style reference or mask. Outputs are indexed from 0."""
BLINDED_FAILURE = Failure(summary="No result", message="No result")


@dataclass
class ComparisonGrid:
    """A comparison, which may still be running, and the cached image file of each tile."""

    comparison: Comparison
    labels: list[str]
    """The label of every output, including pending ones."""
    method_count: int
    """Outputs from this index on are uploaded files."""
    image_paths: dict[int, str] = field(default_factory=dict)
    """By tile index."""

    def __post_init__(self) -> None:
        self.blinded_order = random.SystemRandom().sample(range(len(self.labels)), len(self.labels))

    def get_input_entries(self) -> dict[int, ComparisonEntry]:
        """Return the input image and its conditioning image, if any, by tile index."""
        return dict(zip((INPUT_INDEX, CONDITIONING_INDEX), self.comparison.get_input_entries(), strict=False))

    def get_visible_entries(self, is_blinded: bool) -> dict[int, ComparisonEntry]:
        """Return the entries by tile index, in display order.

        Blinded entries have no metrics or error messages, which would identify their method.
        """
        from benchmarks.evaluation.comparison import ComparisonEntry

        finished_entries = self.comparison.entries
        pending_entries = [ComparisonEntry(label) for label in self.labels[len(finished_entries) :]]
        entries = [*finished_entries, *pending_entries]
        if not is_blinded:
            return self.get_input_entries() | dict(enumerate(entries))
        return self.get_input_entries() | {
            index: ComparisonEntry(
                letter, entries[index].image, failure=BLINDED_FAILURE if entries[index].failure else None
            )
            for letter, index in zip(string.ascii_uppercase, self.blinded_order, strict=False)
        }

    def render_html(self, is_blinded: bool) -> str:
        tiles = (
            render_tile(
                entry.label,
                self.image_paths.get(index),
                placeholder=entry.failure.summary if entry.failure else "Waiting",
                zoomable=index != CONDITIONING_INDEX,
                footer_html=_render_metrics(entry),
                translate_label=index < self.method_count,
            )
            for index, entry in self.get_visible_entries(is_blinded).items()
        )
        return render_tile_grid(tiles, self.comparison.display_size)


def _render_metrics(entry: ComparisonEntry) -> str:
    """Render the entry's scores, then its failed metrics and each distinct cause."""
    failed_metrics = {METRICS[name].heading: "Failed" for name in entry.metric_failures}
    causes = dict.fromkeys(failure.summary for failure in entry.metric_failures.values())
    return render_metric_list(entry.format_scores() | failed_metrics) + "".join(map(render_hint, causes))
