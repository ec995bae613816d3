"""The definition of a suite: its cases, its rows and its metrics."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from PIL import Image

from benchmarks import OVERALL_GROUP
from benchmarks.cases import BenchmarkCase

type ImageLoader = Callable[[], Image.Image]


@dataclass(frozen=True)
class SuiteRow:
    """One row of a result table: a method, a model to train, or precomputed outputs."""

    label: str
    method: str = ""
    """A registered method, as `name` or `name:option=value,...`."""
    checkpoint: str | None = None
    model: str = ""
    """If set, this model is trained for the suite's budget, and `method` loads its checkpoint."""
    without: tuple[str, ...] = ()
    """The components and losses to ablate from `model`."""
    directory: Path | None = None
    """Precomputed outputs, named by case, instead of a method."""


@dataclass(frozen=True, kw_only=True)
class BenchmarkSuite:
    title: str
    task: str
    note: str
    create_cases: Callable[[Path, str], list[BenchmarkCase]]
    """Takes the data directory and the split."""
    rows: Sequence[SuiteRow]
    metrics: Sequence[str]
    """Keys of `METRICS`. Charts show the first."""
    list_real_images: Callable[[Path, str], Sequence[ImageLoader]] | None = None
    """Lists the real images of FID and KID, like `create_cases`. By default they are the cases' ground truths."""
    real_index_by_case: Mapping[str, int] = field(default_factory=dict)
    """By case name, the index of the real image that the case's outputs depend on."""
    reference_label: str = ""
    """The row that the others are tested against. By default, the first."""
    claimed_metrics: Sequence[str] = ()
    """The metrics that, according to the papers, each ablation worsens."""
    published_tables: Sequence[str] = ()
    """The keys of the related published tables."""
    summary_groups: Sequence[str] = (OVERALL_GROUP,)
    """The groups that the docs show: the overall one, and any whose cases it doesn't include."""
    minutes: float = 10
    steps: int | None = None
    """With `minutes`, the training budget of each row that names a model."""


def sample_evenly[Item](items: Sequence[Item], count: int) -> list[Item]:
    """Return up to `count` evenly spaced items, starting with the first."""
    return [items[index * len(items) // count] for index in range(count)] if len(items) > count else list(items)
