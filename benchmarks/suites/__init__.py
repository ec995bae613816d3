"""The registry of benchmark suites. A suite's module, and so PyTorch, is imported only by `load_suite`."""

from pkgutil import resolve_name
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from benchmarks.suites.base import BenchmarkSuite

SUITES = {
    "cut": "cut:METHODS_SUITE",
    "cut-ablation": "cut:ABLATION_SUITE",
    "segment": "segment:METHODS_SUITE",
    "structure": "segment:STRUCTURE_SUITE",
    "restore": "restore:METHODS_SUITE",
    "restore-ablation": "restore:ABLATION_SUITE",
    "stylize": "stylize:METHODS_SUITE",
    "stylize-maps": "stylize:RECONSTRUCTION_SUITE",
    "stylize-ablation": "stylize:ABLATION_SUITE",
}
"""`module:attribute` within this package, by suite name."""


def load_suite(name: str) -> BenchmarkSuite:
    return resolve_name(f"benchmarks.suites.{SUITES[name]}")
