"""Per-image and per-set quality metrics."""
