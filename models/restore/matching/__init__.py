"""Patch matching: FFT template search, optical flow alignment and blending on an image pyramid."""
