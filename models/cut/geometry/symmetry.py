"""Dihedral symmetry of masks and polygons, and mirror axis detection by FFT self-convolution.

A design with n folds has n mirror axes through its center, of which the first is vertical. Its fundamental wedge starts
at straight up and opens to the right. Points are complex and relative to the center, with y down.
"""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import shapely
from shapely import affinity

from models.cut.geometry.shapes import convert_to_xy
from models.imaging.filters import apply_gaussian_blur
from models.imaging.resampling import resize_array
from models.pictures import scale_size_to_fit


@dataclass(frozen=True)
class SymmetryConfig:
    search_size_px: int = 64
    """The longer side at which the mirror axis is searched for."""
    search_blur_sigma_px: float = 0.7
    max_tilt_deg: int = 45
    tilt_step_deg: int = 3
    min_score_gain: float = 0.002
    """A more tilted axis must score this much higher to replace a more upright one."""
    seam_overlap_px: float = 1e-5
    """Unfolded copies overlap by this much, or rounding errors would leave cracks along the folds."""


CONFIG = SymmetryConfig()


class MirrorAxis(NamedTuple):
    """A line through `point`, whose unit direction `up` points toward the top. A `score` of 1 is exact symmetry."""

    point: complex
    up: complex
    score: float


def create_centered_grid(width: int, height: int) -> np.ndarray:
    """Return the complex (height, width) pixel centers, relative to the array's center."""
    x, y = (np.arange(count, dtype=np.float32) - (count - 1) / 2 for count in (width, height))
    return x + 1j * y[:, None]


def fold_points(points: np.ndarray, folds: int) -> np.ndarray:
    """Map each point to its symmetric copy in the fundamental wedge."""
    if not folds:
        return points
    if folds == 1:
        return np.abs(points.real) + 1j * points.imag
    wedge_angle = np.pi / folds
    angle = wedge_angle - np.abs(np.angle(points * 1j) % (2 * wedge_angle) - wedge_angle)
    return np.abs(points) * (np.sin(angle) - 1j * np.cos(angle))


def sample_centered(array: np.ndarray, points: np.ndarray, border_mode: int = cv2.BORDER_CONSTANT) -> np.ndarray:
    """Sample `array` bilinearly at a 2-D array of `points`, in pixels from its center. Returns float32."""
    x = (points.real + (array.shape[1] - 1) / 2).astype(np.float32)
    y = (points.imag + (array.shape[0] - 1) / 2).astype(np.float32)
    return cv2.remap(np.asarray(array, np.float32), x, y, cv2.INTER_LINEAR, borderMode=border_mode)


def unfold_mask(mask: np.ndarray, folds: int) -> np.ndarray:
    """Copy the fundamental wedge of `mask` into all other wedges."""
    if not folds:
        return mask
    height, width = mask.shape
    return sample_centered(mask, fold_points(create_centered_grid(width, height), folds)) > 0.5


def merge_symmetric_copies(mask: np.ndarray, folds: int) -> np.ndarray:
    """Return the union of the reflections and rotations of `mask`, so that what one wedge has appears in all."""
    if not folds:
        return mask
    mask = mask | mask[:, ::-1]
    height, width = mask.shape
    center = ((width - 1) / 2, (height - 1) / 2)
    rotations = (cv2.getRotationMatrix2D(center, 360 * index / folds, 1) for index in range(folds))
    return np.any([cv2.warpAffine(mask.view(np.uint8), rotation, (width, height)) for rotation in rotations], axis=0)


def unfold_geometry(geometry: shapely.Geometry, folds: int) -> shapely.Geometry:
    """Copy the fundamental wedge of `geometry` into all other wedges, which makes it exactly symmetric."""
    if not folds:
        return geometry
    outer_arc = 4 * np.abs(geometry.bounds).max() * -1j * np.exp(1j * np.linspace(0, np.pi / folds, 5))
    wedge = shapely.Polygon(convert_to_xy(np.r_[0, outer_arc])).buffer(CONFIG.seam_overlap_px, join_style="mitre")
    clipped = shapely.MultiPolygon([part for part in shapely.get_parts(geometry.intersection(wedge)) if part.area])
    reflected = affinity.scale(clipped, -1, 1, origin=(0, 0))
    copies = [
        affinity.rotate(half, 360 * index / folds, origin=(0, 0))
        for half in (clipped, reflected)
        for index in range(folds)
    ]
    return shapely.simplify(shapely.union_all(copies), 100 * CONFIG.seam_overlap_px, preserve_topology=False)


def find_mirror_axis(array: np.ndarray) -> MirrorAxis:
    """Find the best mirror axis of an (H, W) array that is zero outside the subject, in pixels from its center."""
    height, width = array.shape
    thumbnail = resize_array(array, scale_size_to_fit((width, height), CONFIG.search_size_px))
    thumbnail = apply_gaussian_blur(thumbnail, CONFIG.search_blur_sigma_px)
    canvas_size = 3 * CONFIG.search_size_px // 2  # holds the thumbnail at any rotation
    grid = create_centered_grid(canvas_size, canvas_size)
    best_axis = MirrorAxis(point=0, up=-1j, score=0)
    for tilt in sorted(range(-CONFIG.max_tilt_deg, CONFIG.max_tilt_deg + 1, CONFIG.tilt_step_deg), key=abs):
        rotation = np.exp(1j * np.radians(tilt))
        upright = sample_centered(thumbnail, grid * rotation)
        # A row's convolution with itself is its correlation with its mirror image, for every axis position at once.
        scores = np.fft.irfft((np.fft.rfft(upright, 2 * canvas_size) ** 2).sum(axis=0)) / ((upright**2).sum() + 1e-9)
        if scores.max() > best_axis.score + CONFIG.min_score_gain:
            offset = (scores.argmax() - (canvas_size - 1)) / 2 * max(array.shape) / CONFIG.search_size_px
            best_axis = MirrorAxis(point=offset * rotation, up=-1j * rotation, score=float(scores.max()))
    return best_axis
