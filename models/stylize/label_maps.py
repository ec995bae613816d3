"""Label maps as input: detection, decoding, and synthesis of the tones that they lack.

With contour labels, the tones are a two-coloring of the region adjacency graph. Without them, each motif gets an
outline from its distance transform, and a fill.
"""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy import ndimage
from scipy.sparse import csgraph

from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import compute_distance_transform, label_components, remove_small_components
from models.imaging.region_graph import build_adjacency_graph, compute_two_coloring
from models.pictures import Picture, read_picture
from models.segment.label_schemes import ANY_MOTIF_INDEX, IGNORE_INDEX, MOTIF, STRUCTURE
from models.segment.mask_io import create_palette_image, decode_class_mask, find_class_table, read_class_mask
from models.stylize.content_maps import CONTOUR_CHANNEL, ContentMaps, remove_texture
from models.stylize.fill_patterns import draw_fill_pattern

TEXTURE_LABEL = 4
"""A motif of no particular class. The lower labels are the motif scheme's class indices."""
LINE_LABEL = 5
LABEL_COLORS = (*MOTIF.colors, *STRUCTURE.colors[1:])
CLASS_PROBABILITIES_BY_LABEL = np.vstack([np.eye(4), [0, 1 / 3, 1 / 3, 1 / 3]])


@dataclass(frozen=True)
class LabelMapConfig:
    outline_width_px: int = 3
    padding_px: int = 4 * outline_width_px
    """Exceeds the distance over which a region's border affects its tones."""
    interior_contour_probability: float = 0.4
    """The typical fraction of a motif that is contour."""
    probability_sigma_px: float = 0.7
    tone_sigma_px: float = 0.8
    max_speck_area_px: int = 3
    root_background_weight: int = 9
    """The two-coloring starts from the largest region, which is dark. A background pixel adds this much to its area."""
    line_window_px: int = 7
    min_line_coverage: float = 0.75


CONFIG = LabelMapConfig()


def is_label_map(picture: Picture) -> bool:
    """Return whether `picture` contains only the studio's mask colors, or only class indices."""
    samples = picture.samples
    if samples.itemsize > 1 and samples.max() < len(MOTIF.classes) and (samples == samples[..., :1].round()).all():
        return bool(samples.max() > (1 if samples.dtype.kind == "f" else 0))
    color_counts = picture.on_black.getcolors(len(LABEL_COLORS) + 1) or ()
    colors = {color for _, color in color_counts} - {(0, 0, 0), (255, 255, 255)}
    return bool(colors) and colors <= {*LABEL_COLORS, (1, 1, 1), (2, 2, 2), (3, 3, 3)}


def decode_label_map(picture: Picture, size: tuple[int, int]) -> np.ndarray:
    """Return the uint8 labels of `picture`, resized to `size` (width, height)."""
    resized = picture.resize_nearest(size)
    labels_by_color = {color: label for label, color in enumerate(LABEL_COLORS)}
    classes = decode_class_mask(resized, labels_by_color if _has_structure_colors(resized) else None)
    return _convert_classes_to_labels(classes)


def read_label_map(path: Path) -> Picture:
    """Read a label map. One whose values a `classes.csv` names is returned in the studio's own colors."""
    picture = read_picture(path)
    if find_class_table(path) is None or _has_structure_colors(picture):
        return picture
    return Picture(picture.name, create_label_image(_convert_classes_to_labels(read_class_mask(path))))


def convert_probabilities_to_labels(probabilities: np.ndarray, with_contours: bool = True) -> np.ndarray:
    """Return the uint8 labels for a segmenter's `probabilities`, of shape (height, width, 7)."""
    classes = probabilities[..., MOTIF.channels].argmax(2).astype(np.uint8)
    return np.where(probabilities[..., CONTOUR_CHANNEL] > 0.5, LINE_LABEL, classes) if with_contours else classes


def create_label_image(labels: np.ndarray) -> Image.Image:
    return create_palette_image(labels, LABEL_COLORS).convert("RGB")


def convert_labels_to_content_maps(
    labels: np.ndarray, wrap: bool = False, use_fill_patterns: bool = False
) -> ContentMaps:
    """Synthesize a light design on a dark background.

    Args:
        labels: Shape (height, width), uint8.
        wrap: Whether the map is periodic.
        use_fill_patterns: Whether a map without contours gets procedural fills. Otherwise the result has a
            `fill_mask`, and the fills come from the reference.
    """
    if wrap:
        return _convert_periodic_labels(labels, use_fill_patterns)
    lines = labels == LINE_LABEL
    regions = _assign_lines_to_regions(labels, lines)
    foreground = (regions > 0).astype(np.float32)
    fill_mask = None
    if lines.any():
        contour = lines
        ink = _compute_ink_from_lines(lines, background=regions == 0)
    else:
        outline = _compute_morphological_gradient(regions, 2) > 0
        distance = _crop_padding(compute_distance_transform(np.pad(~outline, CONFIG.padding_px, "edge")))
        outline_width = CONFIG.outline_width_px
        if use_fill_patterns:
            outline_band = (distance > 1) & (distance < 2 * outline_width)
            ink = foreground * np.where(distance > 3 * outline_width, draw_fill_pattern(regions), outline_band)
            contour = _compute_morphological_gradient(ink, 3)
        else:
            fill_mask = foreground * (distance - outline_width).clip(0, 1)
            ink = foreground * (1 - 0.5 * fill_mask)
            contour = np.maximum(outline, CONFIG.interior_contour_probability * foreground)
    structure_probabilities = [(1 - foreground) * (1 - contour), foreground * (1 - contour), contour]
    probabilities = np.dstack([CLASS_PROBABILITIES_BY_LABEL.take(regions, axis=0), *structure_probabilities])
    return ContentMaps(
        probabilities=apply_gaussian_blur(probabilities, CONFIG.probability_sigma_px),
        tone=remove_texture(apply_gaussian_blur(ink, CONFIG.tone_sigma_px)),
        is_from_labels=True,
        fill_mask=fill_mask,
    )


def _convert_periodic_labels(labels: np.ndarray, use_fill_patterns: bool) -> ContentMaps:
    padded_labels = np.pad(labels, CONFIG.padding_px, "wrap")
    padded = convert_labels_to_content_maps(padded_labels, use_fill_patterns=use_fill_patterns)
    return ContentMaps(
        probabilities=_crop_padding(padded.probabilities),
        tone=_crop_padding(padded.tone).copy(),
        is_from_labels=True,
        fill_mask=None if padded.fill_mask is None else _crop_padding(padded.fill_mask),
    )


def _assign_lines_to_regions(labels: np.ndarray, lines: np.ndarray) -> np.ndarray:
    """Give each line pixel the nearest region's label, or `TEXTURE_LABEL` if that region is background."""
    regions = np.where(lines, TEXTURE_LABEL, labels).astype(np.uint8)
    if not lines.any() or lines.all():
        return regions
    nearest_labels = labels[_find_nearest_indices(~lines)]
    return np.where(lines & (nearest_labels > 0), nearest_labels, regions).astype(np.uint8)


def _compute_ink_from_lines(lines: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return a mask that alternates across each line. A line with equal sides is drawn in the opposite tone."""
    interior = remove_small_components(~lines, CONFIG.max_speck_area_px)
    if not interior.any():
        return lines
    components, areas = label_components(interior)
    nearest_components = components[_find_nearest_indices(interior)]
    # If the graph is not bipartite, the neighbors with the longest borders differ: a maximum spanning tree.
    tree = csgraph.minimum_spanning_tree(-build_adjacency_graph(nearest_components, len(areas)))
    background_areas = np.bincount(components[background], minlength=len(areas)) * (areas > 0)
    root_label = int((areas + CONFIG.root_background_weight * background_areas).argmax())
    is_light = (compute_two_coloring(tree, root_label) == 1) & (background_areas < areas / 2)
    ink = is_light[nearest_components]
    is_uniform = _compute_morphological_gradient(ink.view(np.uint8), CONFIG.line_window_px) == 0
    return ink ^ (is_uniform & (apply_gaussian_blur(lines, CONFIG.tone_sigma_px) > CONFIG.min_line_coverage))


def _has_structure_colors(picture: Picture) -> bool:
    return bool(set(STRUCTURE.colors[1:]) & {color for _, color in picture.on_black.getcolors(2**24) or ()})


def _convert_classes_to_labels(classes: np.ndarray) -> np.ndarray:
    """Map a training mask's `ANY_MOTIF_INDEX` to `TEXTURE_LABEL`, and its `IGNORE_INDEX` to the background."""
    labels = np.where(classes == IGNORE_INDEX, 0, classes)
    return np.where(classes == ANY_MOTIF_INDEX, TEXTURE_LABEL, labels).astype(np.uint8)


def _compute_morphological_gradient(array: np.ndarray, kernel_size: int) -> np.ndarray:
    return cv2.morphologyEx(array, cv2.MORPH_GRADIENT, np.ones((kernel_size, kernel_size), np.uint8))


def _crop_padding(array: np.ndarray) -> np.ndarray:
    return array[CONFIG.padding_px : -CONFIG.padding_px, CONFIG.padding_px : -CONFIG.padding_px]


def _find_nearest_indices(mask: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return, for each pixel, the row and column of the nearest True pixel of `mask`."""
    return tuple(ndimage.distance_transform_edt(~mask, return_distances=False, return_indices=True))
