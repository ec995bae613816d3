"""Exemplar-based inpainting of a damaged pattern from its own repeats and symmetries."""
