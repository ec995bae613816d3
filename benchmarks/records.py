"""The JSON record of a suite's measurements and of their provenance. Field names are part of format 1."""

from functools import cache
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from benchmarks.suites import SUITES

RESULTS_DIRECTORY = Path(__file__).parent / "results"


class Measurement(BaseModel):
    value: float
    half_width: float | None = None
    """Half the width of the 95% confidence interval."""
    p: float | None = None
    """The p-value of a paired t-test against the row `Record.against`, Bonferroni-corrected within the metric."""
    seed_deviation: float | None = None
    """The sample standard deviation of `value` over seeds."""


class Group(BaseModel):
    """The measurements on one subset of the cases."""

    name: str
    cases: int
    """The case count."""
    real: int
    """The number of real images that FID and KID compare with."""
    figures: dict[str, dict[str, Measurement]]
    """Keyed by metric, then by row label."""


class RowRecord(BaseModel):
    label: str
    method: str = ""
    provenance: str
    checkpoints: dict[str, str]
    """SHA-256 by checkpoint name. With several seeds, these are the first seed's."""
    ablation: bool = False


class Record(BaseModel):
    format: Literal[1] = 1
    title: str
    task: str
    note: str
    command: str
    hardware: str
    extractor: str
    """The feature extractor of FID and KID, or empty if the suite has neither."""
    budget: str
    """The training budget of each trained row, or empty if there is none."""
    seeds: int
    unit: Literal["cases", "seeds"]
    """The sampling unit that intervals and tests treat as independent."""
    against: str
    """The label of the reference row of the paired tests."""
    claimed: list[str]
    """The metrics that, according to the papers, each ablation worsens."""
    published: list[str]
    """The keys of the related published tables."""
    rows: list[RowRecord]
    groups: list[Group]
    distribution_estimator: Literal["paired", "unpaired"] | None = None
    """The FID and KID estimator: `paired` if any output had its own real image."""
    failures: dict[str, str] | None = None
    """For each metric that raised, the first error. The affected rows have no measurement of that metric."""

    def to_json(self) -> bytes:
        return self.model_dump_json(indent=1, exclude_none=True).encode() + b"\n"


@cache
def load_committed_records() -> dict[str, Record]:
    """Load the records in `RESULTS_DIRECTORY`, keyed by suite name."""
    paths = {name: RESULTS_DIRECTORY / f"{name}.json" for name in SUITES}
    return {name: Record.model_validate_json(path.read_bytes()) for name, path in paths.items() if path.exists()}
