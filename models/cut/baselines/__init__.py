"""Baselines of the paper-cut task: style transfer networks, paired translation networks and plain filters."""
