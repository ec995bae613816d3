"""Semantic segmentation of a pattern into motif classes, or into contour and texture."""
