"""Produce outputs, score them, cache the scores and aggregate them into records."""
