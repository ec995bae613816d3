"""The result of a segmentation: a label map with its confidence."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from models.inputs.masks import decode_class_strokes
from models.pictures import Picture, require_aspect_ratio
from models.segment.label_schemes import LabelScheme
from models.segment.mask_io import create_palette_image


@dataclass(frozen=True)
class SegmentationReport:
    """The field names are keys of the HTTP response."""

    width: int
    height: int
    areas: dict[str, float]
    """The fraction of the image that each class covers, by class name."""

    def __str__(self) -> str:
        return ", ".join(f"{name} {fraction:.0%}" for name, fraction in self.areas.items())


@dataclass(frozen=True)
class Segmentation:
    """A label map at the input's resolution. It implements `models.results.Result`."""

    scheme: LabelScheme
    classes: np.ndarray
    """uint8 (height, width) indices into `scheme.classes`."""
    confidence: np.ndarray
    """uint8 (height, width): the probability of each pixel's class, scaled to [0, 255]."""

    @cached_property
    def image(self) -> Image.Image:
        """`classes` as a mode P image with the scheme's palette."""
        return create_palette_image(self.classes, self.scheme.colors)

    def render_aligned(self, size: tuple[int, int]) -> Image.Image:
        return self.image.resize(size, Image.Resampling.NEAREST)

    def render_preview(self, shape: tuple[int, int]) -> Image.Image:
        return self.image.convert("RGB")

    @cached_property
    def report(self) -> SegmentationReport:
        counts = self.image.histogram()
        areas = {name: round(counts[index] / self.classes.size, 4) for index, name in enumerate(self.scheme.classes)}
        return SegmentationReport(width=self.image.width, height=self.image.height, areas=areas)

    def apply_correction(self, layer: Picture) -> Segmentation:
        """Return a copy in which each brush stroke of `layer` has the class of the nearest color, at full confidence.

        `layer` may have any resolution, but must have the image's aspect ratio.
        """
        require_aspect_ratio(layer, self.image.size, "the picture")
        # Adding 1 turns the -1 of unpainted pixels into 0, so that the labels fit in uint8.
        strokes = (decode_class_strokes(layer, self.scheme.colors) + 1).astype(np.uint8)
        strokes = cv2.resize(strokes, self.image.size, interpolation=cv2.INTER_NEAREST_EXACT)
        is_painted = strokes > 0
        return Segmentation(
            scheme=self.scheme,
            classes=np.where(is_painted, strokes - 1, self.classes),
            confidence=np.where(is_painted, np.uint8(255), self.confidence),
        )
