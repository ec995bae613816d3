"""Binary morphology, distance transform and connected components. Masks are boolean (H, W); lengths are in pixels."""

import cv2
import numpy as np

type Box = tuple[int, int, int, int]
"""Left, top, right and bottom in pixels. Right and bottom are exclusive, as in Pillow."""


def compute_distance_transform(mask: np.ndarray) -> np.ndarray:
    """Return each pixel's Euclidean distance to the nearest pixel outside `mask` or beyond the array's border."""
    padded = np.pad(mask, 1).view(np.uint8)
    return cv2.distanceTransform(padded, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)[1:-1, 1:-1]


def create_disk_kernel(radius: float) -> np.ndarray:
    """Return a disk-shaped uint8 structuring element with an odd side length."""
    offsets = np.arange(-int(radius), int(radius) + 1)
    return (np.hypot(offsets, offsets[:, None]) <= radius).view(np.uint8)


def dilate_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    """Dilate `mask` with a disk."""
    return cv2.dilate(mask.view(np.uint8), create_disk_kernel(radius)).view(bool)


def erode_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    """Erode `mask` with a disk. The array's border does not erode it."""
    return cv2.erode(mask.view(np.uint8), create_disk_kernel(radius)).view(bool)


def open_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    """Morphological opening with a disk: remove the parts that are thinner than twice `radius`."""
    return dilate_mask(erode_mask(mask, radius), radius)


def close_mask(mask: np.ndarray, radius: float) -> np.ndarray:
    """Morphological closing with a disk: fill the gaps that are narrower than twice `radius`."""
    return erode_mask(dilate_mask(mask, radius), radius)


def label_components(mask: np.ndarray, connectivity: int = 4) -> tuple[np.ndarray, np.ndarray]:
    """Label the 4- or 8-connected components of `mask` from 1.

    Returns the (H, W) label map and each label's area. Label 0 is the background, and its area is reported as 0.
    """
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.view(np.uint8), connectivity=connectivity)
    stats[0] = 0
    return labels, stats[:, cv2.CC_STAT_AREA]


def remove_small_components(mask: np.ndarray, area_threshold: float, connectivity: int = 4) -> np.ndarray:
    """Keep the connected components of more than `area_threshold` pixels."""
    labels, areas = label_components(mask, connectivity)
    return (areas > area_threshold).take(labels)


def fill_holes(mask: np.ndarray) -> np.ndarray:
    """Fill the background components that do not touch the array's border."""
    labels, _ = label_components(np.pad(~mask, 1, constant_values=True))
    return (labels != labels[0, 0])[1:-1, 1:-1]


def compute_bounding_box(mask: np.ndarray, margin: float = 0) -> Box:
    """Return the bounding box, padded by the fraction `margin` of its longer side and clipped to the array."""
    left, top, width, height = cv2.boundingRect(mask.astype(np.uint8))
    padding = round(margin * max(width, height))
    right = min(mask.shape[1], left + width + padding)
    bottom = min(mask.shape[0], top + height + padding)
    return max(0, left - padding), max(0, top - padding), right, bottom
