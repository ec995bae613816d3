"""Metrics, benchmark suites, their records and reports, and load tests."""

OVERALL_GROUP = "All"
"""The name of the group of cases that a suite's overall table covers."""
