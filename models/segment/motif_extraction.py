"""Extraction of each connected motif as an RGBA cutout, and its vectorization by color quantization and tracing."""

from collections import Counter
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from scipy.ndimage import find_objects

from models.errors import UserError
from models.imaging.contours import MASK_LEVEL, create_contour_generator
from models.imaging.morphology import label_components
from models.imaging.resampling import resize_array
from models.io.svg import encode_svg, format_path_data
from models.pictures import Picture, limit_size, scale_size_to_fit
from models.results import encode_png
from models.segment.label_schemes import MOTIF
from models.segment.result import Segmentation


@dataclass(frozen=True)
class ExtractionConfig:
    max_labeling_size_px: int = 1536
    """The longer side at which connected components are labeled."""
    min_area_fraction: float = 0.003
    """Of the image."""
    max_motif_count: int = 48
    margin_px: int = 2
    """Around a component's bounding box, at the labeling resolution."""
    feather_sigma_px: float = 0.7


@dataclass(frozen=True)
class VectorizationConfig:
    size_px: int = 900
    """The longer side at which a motif is traced. The other lengths are at this resolution."""
    max_color_count: int = 4
    max_color_sample_count: int = 20_000
    min_color_distance_levels: float = 45
    """The Euclidean RGB distance up to which a color duplicates a more frequent one."""
    max_mixture_detour_ratio: float = 1.05
    """A color is a mixture of two others if its distances from them sum to less than this times their distance."""
    min_mixture_fraction: float = 0.2
    """A mixture that covers less of the motif is antialiasing along edges, and is dropped."""
    smoothing_sigma_px: float = 0.9
    padding_px: int = 4
    min_contour_point_count: int = 9
    simplification_tolerance_px: float = 0.15


EXTRACTION_CONFIG = ExtractionConfig()
VECTORIZATION_CONFIG = VectorizationConfig()


@dataclass(frozen=True)
class ExtractedMotif:
    name: str
    """The class name and the motif's rank by area within its class, such as `animal-1`."""
    image: Image.Image
    """RGBA, at the input's resolution."""

    def to_file(self, file_format: str | None) -> bytes:
        """Encode as SVG if `file_format` is "svg", and otherwise as PNG."""
        return self.to_svg() if file_format == "svg" else self.to_png()

    def to_png(self) -> bytes:
        return encode_png(self.image)

    def to_svg(self) -> bytes:
        """Encode as stacked paths: the silhouette in the most frequent color, then one for each further color."""
        size = scale_size_to_fit(self.image.size, VECTORIZATION_CONFIG.size_px)
        pixels = resize_array(np.asarray(self.image), size).clip(0, 255)
        colors = pixels[..., :3]
        silhouette = pixels[..., 3] > pixels[..., 3].max() / 2
        palette = _quantize_colors(colors[silhouette])
        palette_indices = np.argmin([np.square(colors - color).sum(2) for color in palette], axis=0)
        # Each layer also extends under the later ones, so no gap shows between them.
        paths = [
            f'<path fill="#{bytes(color).hex()}" d="{_trace_path_data(silhouette & (palette_indices >= index))}"/>'
            for index, color in enumerate(palette.round().astype(int).tolist())
        ]
        dimensions = f'width="{self.image.width}" height="{self.image.height}" viewBox="0 0 {size[0]} {size[1]}"'
        return encode_svg(f'{dimensions} fill-rule="evenodd"', paths)


class _Component(NamedTuple):
    """A connected component of one class, at the labeling resolution."""

    class_index: int
    area: int
    labels: np.ndarray
    """The label image of all the components of the class."""
    label: int
    bounds: tuple[slice, slice]


def extract_motifs(picture: Picture, segmentation: Segmentation) -> list[ExtractedMotif]:
    """Cut the largest connected components of the motif classes out of `picture`.

    Returns:
        The motifs in order of class index, and then of descending area.
    """
    if segmentation.scheme is not MOTIF:
        raise UserError(f"motif extraction needs the scheme motif, but the scheme is {segmentation.scheme.name}")
    full_size = segmentation.image.size
    size = limit_size(full_size, EXTRACTION_CONFIG.max_labeling_size_px)
    components = _find_largest_components(np.asarray(segmentation.render_aligned(size)))

    motifs = []
    class_counts = Counter[str]()
    for component in sorted(components, key=lambda component: (component.class_index, -component.area)):
        class_name = MOTIF.classes[component.class_index]
        class_counts[class_name] += 1
        image = _crop_component(picture, segmentation, component)
        motifs.append(ExtractedMotif(f"{class_name}-{class_counts[class_name]}", image))
    return motifs


def _find_largest_components(classes: np.ndarray) -> list[_Component]:
    min_area = EXTRACTION_CONFIG.min_area_fraction * classes.size
    components = []
    for class_index in range(1, len(MOTIF.classes)):
        labels, areas = label_components(classes == class_index, connectivity=8)
        components += [
            _Component(class_index=class_index, area=int(areas[label]), labels=labels, label=label, bounds=bounds)
            for label, bounds in enumerate(find_objects(labels), start=1)
            if areas[label] >= min_area
        ]
    return sorted(components, key=lambda component: -component.area)[: EXTRACTION_CONFIG.max_motif_count]


def _crop_component(picture: Picture, segmentation: Segmentation, component: _Component) -> Image.Image:
    """Return a full-resolution RGBA crop of `picture` that is transparent outside `component`."""
    rows, columns = component.bounds
    labeling_size = component.labels.shape[::-1]
    start = np.maximum(np.array([columns.start, rows.start]) - EXTRACTION_CONFIG.margin_px, 0)
    end = np.minimum(np.array([columns.stop, rows.stop]) + EXTRACTION_CONFIG.margin_px, labeling_size)
    scale = np.divide(segmentation.image.size, labeling_size)
    left, top, right, bottom = (np.array([start, end]) * scale).round().astype(int).ravel().tolist()

    # The dilated component selects the motif, and the full-resolution classes give its exact edge.
    coarse_mask = component.labels[start[1] : end[1], start[0] : end[0]] == component.label
    support = cv2.dilate(coarse_mask.view(np.uint8), np.ones((3, 3), np.uint8))
    support = cv2.resize(support, (right - left, bottom - top), interpolation=cv2.INTER_NEAREST_EXACT)
    mask = support & (segmentation.classes[top:bottom, left:right] == component.class_index)
    alpha = cv2.GaussianBlur(255 * mask, (3, 3), EXTRACTION_CONFIG.feather_sigma_px)

    pixels = np.array(picture.view.crop((left, top, right, bottom)).convert("RGBA"))
    pixels[..., 3] = np.minimum(pixels[..., 3], alpha)
    pixels[pixels[..., 3] == 0] = (255, 255, 255, 0)  # Transparent pixels must not retain the rest of the image.
    return Image.fromarray(pixels)


def _quantize_colors(colors: np.ndarray) -> np.ndarray:
    """Return a k-means palette of (count, 3) `colors`, most frequent first, without duplicates and edge mixtures."""
    config = VECTORIZATION_CONFIG
    stride = len(colors) // config.max_color_sample_count + 1
    samples = Image.fromarray(colors[None, ::stride].astype(np.uint8))
    quantized = samples.quantize(config.max_color_count, Image.Quantize.MAXCOVERAGE, kmeans=8)
    candidates = np.reshape(quantized.getpalette() or [], (-1, 3)).astype(np.float32)
    counts = np.bincount(np.asarray(quantized)[0])

    palette: list[np.ndarray] = []
    for index in counts.argsort()[::-1]:
        color = candidates[index]
        is_distinct = all(np.linalg.norm(color - other) > config.min_color_distance_levels for other in palette)
        is_rare = counts[index] / samples.width < config.min_mixture_fraction
        if is_distinct and not (is_rare and _is_mixture(color, palette)):
            palette.append(color)
    return np.array(palette)


def _is_mixture(color: np.ndarray, palette: list[np.ndarray]) -> bool:
    """Return whether `color` is near the line segment between two colors of `palette`."""
    max_ratio = VECTORIZATION_CONFIG.max_mixture_detour_ratio
    return any(
        np.linalg.norm(color - first) + np.linalg.norm(color - second) < max_ratio * np.linalg.norm(first - second)
        for first, second in combinations(palette, 2)
    )


def _trace_path_data(mask: np.ndarray) -> str:
    """Return the SVG path data of a boolean `mask`, by marching squares and Douglas-Peucker simplification."""
    config = VECTORIZATION_CONFIG
    generator = create_contour_generator(mask, padding=config.padding_px, sigma=config.smoothing_sigma_px)
    offset = config.padding_px - 0.5  # In SVG coordinates, pixel centers are half-integers.
    polygons = [
        cv2.approxPolyDP(np.array(contour, np.float32) - offset, config.simplification_tolerance_px, closed=True)[:, 0]
        for contour in generator.lines(MASK_LEVEL)
        if len(contour) >= config.min_contour_point_count
    ]
    return format_path_data(polygons, decimals=1)
