"""The generator's input channels: tone, difference of Gaussians and silhouette, invariant to exposure and background.

The bundled generator was trained on these exact values, so changing one requires retraining.
"""

from typing import NamedTuple

import numpy as np

from models.imaging.filters import apply_masked_blur
from models.imaging.morphology import compute_distance_transform
from models.imaging.orientation import compute_orientation_field, smooth_along_orientation

TONE_SIGMA_UNITS = 6
DETAIL_SIGMAS_UNITS = (1.3, 4.5)
ORIENTATION_SIGMA_UNITS = 3.5
LINE_ENERGY_SIGMA_UNITS = 8
MAX_EDGE_DISTANCE_UNITS = 12
"""The distance from the silhouette's edge at which the last channel reaches 1."""


class GeneratorInput(NamedTuple):
    """Float32 (H, W) channels in [-2, 2] that are zero outside the subject. Light is positive."""

    gray: np.ndarray
    """The standardized grayscale image."""
    tone: np.ndarray
    """Its low-pass component."""
    detail: np.ndarray
    """Its difference of Gaussians, divided by the RMS over the whole subject."""
    oriented_detail: np.ndarray
    """`detail`, smoothed along its orientation and divided by its local RMS."""
    matte: np.ndarray
    """1 inside the subject."""
    edge_distance: np.ndarray
    """The distance to the silhouette's edge, divided by `MAX_EDGE_DISTANCE_UNITS` and clipped to 1."""

    def stack_channels(self) -> np.ndarray:
        """Return one (H, W, 6) array."""
        return np.dstack(self)


def compute_generator_input(gray: np.ndarray, subject_mask: np.ndarray) -> GeneratorInput:
    """Compute the channels from an (H, W) grayscale image in [0, 1] and the subject's boolean mask."""
    matte = subject_mask.astype(np.float32)
    subject_values = gray[subject_mask] if subject_mask.any() else gray
    # The constants in the three denominators keep the noise of a flat subject from being amplified.
    gray = (gray - subject_values.mean()) / (subject_values.std() + 0.04) * matte
    fine_blur, coarse_blur = (apply_masked_blur(gray, matte, sigma) for sigma in DETAIL_SIGMAS_UNITS)
    detail = (fine_blur - coarse_blur) * matte
    detail /= np.sqrt((detail**2).sum() / max(1, matte.sum())) + 0.02
    orientation = compute_orientation_field(detail, ORIENTATION_SIGMA_UNITS)
    lines = smooth_along_orientation(detail, orientation, step=1.8, iterations=4)
    lines /= np.sqrt(apply_masked_blur(lines**2, matte, LINE_ENERGY_SIGMA_UNITS)) + 0.3
    channels = GeneratorInput(
        gray=gray / 2,
        tone=apply_masked_blur(gray, matte, TONE_SIGMA_UNITS) / 2,
        detail=detail / 2,
        oriented_detail=lines,
        matte=matte,
        edge_distance=np.minimum(compute_distance_transform(subject_mask) / MAX_EDGE_DISTANCE_UNITS, 1),
    )
    return GeneratorInput._make((np.clip(channel, -2, 2) * matte).astype(np.float32) for channel in channels)
