"""Connected-component cleanup of motif probabilities: region merging and hole filling."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import find_objects

from models.imaging.morphology import dilate_mask, label_components
from models.segment.label_schemes import MOTIF

ANIMAL_INDEX = MOTIF.classes.index("animal")


@dataclass(frozen=True)
class PostprocessingConfig:
    min_neighbor_area_ratio: float = 2
    """A region merges only into components that are more than this many times as large."""
    max_speck_area_fraction: float = 0.004
    """Of the image. A smaller region can merge into any motif class, and a larger one only into an animal."""
    min_speck_contact_fraction: float = 0.25
    """The fraction of a speck's border that must touch the class into which it merges."""
    min_ornament_contact_fraction: float = 0.55
    """The fraction of a larger region's border that must touch an animal."""
    max_hole_area_fraction: float = 0.005
    """Of the bounding square of the motif around the hole."""
    max_hole_background_probability: float = 0.85
    """A hole whose mean background probability reaches this stays open."""
    min_hole_border_purity: float = 0.9
    """The fraction of a hole's border that must have one class."""


POSTPROCESSING_CONFIG = PostprocessingConfig()


def merge_small_regions(probabilities: np.ndarray) -> np.ndarray:
    """Reassign a speck on a larger motif, or an ornament on an animal (such as a blossom), to that motif's class.

    Takes (height, width, 4) probabilities of the motif scheme, and returns a modified copy.
    """
    config = POSTPROCESSING_CONFIG
    classes = probabilities.argmax(2).astype(np.uint8)
    components = {index: label_components(classes == index, connectivity=8) for index in range(1, len(MOTIF.classes))}
    area_map = np.sum([areas.take(labels) for labels, areas in components.values()], axis=0)

    merged = probabilities.copy()
    for class_index, (labels, areas) in components.items():
        for label, bounds in enumerate(find_objects(labels), start=1):
            area = int(areas[label])
            crop = _expand_bounds(bounds)
            region = labels[crop] == label
            border = cv2.dilate(region.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool) & ~region
            touches_larger = border & (area_map[crop] > config.min_neighbor_area_ratio * area)
            contact_counts = np.bincount(classes[crop][touches_larger], minlength=len(MOTIF.classes))
            neighbor_class = int(contact_counts.argmax())
            if area < config.max_speck_area_fraction * classes.size:
                min_contact_fraction = config.min_speck_contact_fraction
            elif neighbor_class == ANIMAL_INDEX:
                min_contact_fraction = config.min_ornament_contact_fraction
            else:
                continue
            if contact_counts[neighbor_class] > min_contact_fraction * border.sum():
                merged[crop][region, neighbor_class] += merged[crop][region, class_index]
                merged[crop][region, class_index] = 0
    return merged


def fill_motif_holes(probabilities: np.ndarray) -> np.ndarray:
    """Fill each small, low-confidence hole inside one motif class with the mean probabilities of its border.

    Takes (height, width, 4) probabilities of the motif scheme, and returns a modified copy.
    """
    config = POSTPROCESSING_CONFIG
    classes = probabilities.argmax(2).astype(np.uint8)
    height, width = classes.shape
    motif_labels, _ = label_components(classes > 0, connectivity=8)
    motif_sizes = np.array([0, *(max(motif_labels[bounds].shape) for bounds in find_objects(motif_labels))])
    hole_labels, hole_areas = label_components(classes == 0, connectivity=4)

    filled = probabilities.copy()
    for label, (rows, columns) in enumerate(find_objects(hole_labels), start=1):
        if rows.start == 0 or columns.start == 0 or rows.stop == height or columns.stop == width:
            continue
        crop = _expand_bounds((rows, columns))
        hole = hole_labels[crop] == label
        border = dilate_mask(hole, 1) & ~hole
        motif_size = motif_sizes[motif_labels[crop][border]].max()
        border_counts = np.bincount(classes[crop][border])
        if (
            filled[crop][hole, 0].mean() < config.max_hole_background_probability
            and hole_areas[label] < config.max_hole_area_fraction * motif_size**2
            and border_counts.max() > config.min_hole_border_purity * border_counts.sum()
        ):
            filled[crop][hole] = filled[crop][border].mean(0)
    return filled


def _expand_bounds(bounds: tuple[slice, slice]) -> tuple[slice, slice]:
    """Add a margin of one pixel to row and column slices."""
    rows, columns = bounds
    return slice(max(0, rows.start - 1), rows.stop + 1), slice(max(0, columns.start - 1), columns.stop + 1)
