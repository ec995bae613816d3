"""Copy-paste augmentation: synthetic patterns composited from single motifs, so that their label maps are exact."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import compute_bounding_box, dilate_mask
from models.imaging.resampling import resize_array
from models.segment.label_schemes import MOTIF
from training.data.appearance import Appearance
from training.data.samples import flip_randomly, sample_random_crop

BACKGROUND_INDEX = 0
ANIMAL_INDEX = MOTIF.classes.index("animal")
PLANT_INDEX = MOTIF.classes.index("plant")
GEOMETRIC_INDEX = MOTIF.classes.index("geometric")
MOTIF_CLASS_INDICES = (ANIMAL_INDEX, PLANT_INDEX, GEOMETRIC_INDEX)

type MotifSampler = Callable[[np.random.Generator], MotifSprite]
type ImageLoader = Callable[[], np.ndarray]


@dataclass(frozen=True)
class CompositeLayoutConfig:
    mirror_probability: float = 0.3
    band_probability: float = 0.3
    paper_frame_probability: float = 0.45
    other_frame_probability: float = 0.15
    central_plant_probability: float = 0.25
    """The central motif is otherwise an animal."""
    ring_class_probabilities: tuple[float, float, float] = (0.2, 0.68, 0.12)
    """Of animal, plant and geometric motifs in the ring around the central motif."""


LAYOUT = CompositeLayoutConfig()


class MotifSprite(NamedTuple):
    """One motif, as arrays of equal height and width."""

    class_index: int
    ink: np.ndarray
    """uint8, 255 on the lines."""
    silhouette: np.ndarray
    """Boolean."""
    pixels: np.ndarray | None = None
    """uint8 RGB, if the motif comes from a photo."""

    def crop_to_silhouette(self) -> MotifSprite:
        left, top, right, bottom = compute_bounding_box(self.silhouette)
        window = np.s_[top:bottom, left:right]
        pixels = None if self.pixels is None else self.pixels[window]
        return MotifSprite(self.class_index, self.ink[window], self.silhouette[window], pixels)


class CompositeCanvas:
    """A square RGB `design` in [0, 1] and its label map. Each motif clears a margin of `gap` pixels around itself."""

    def __init__(self, size_px: int, appearance: Appearance, rng: np.random.Generator, gap_px: float) -> None:
        self.size_px = size_px
        self.appearance = appearance
        self.rng = rng
        self.gap_px = gap_px
        self.design = np.full((size_px, size_px, 3), appearance.background_color, np.float32)
        self.labels = np.zeros((size_px, size_px), np.uint8)

    def place_motif(
        self, motif: MotifSprite, relative_size: float, center: np.ndarray, angle_degrees: float, mirrored: bool = False
    ) -> None:
        """Paint a randomly colored and flipped motif.

        Args:
            relative_size: The motif's longer side, as a fraction of the canvas size.
            center: (x, y) as fractions of the canvas size.
            mirrored: Also paint its reflection about the canvas's vertical axis.
        """
        scale = relative_size * self.size_px / max(motif.ink.shape)
        size = (max(2, round(motif.ink.shape[1] * scale)), max(2, round(motif.ink.shape[0] * scale)))
        rgba = np.dstack([self._colorize_motif(motif, size), resize_array(motif.silhouette, size)]).astype(np.float32)
        rgba = flip_randomly(rgba, self.rng)
        transform = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), angle_degrees, 1)
        transform[:, 2] += center * self.size_px - np.divide(size, 2)
        warped = cv2.warpAffine(rgba.copy(), transform, (self.size_px, self.size_px))
        for layer in [warped, warped[:, ::-1]] if mirrored else [warped]:
            mask = layer[..., 3] > 0.5
            if self.gap_px:
                self.clear_region(dilate_mask(mask, self.gap_px))
            self.paint_region(layer[..., :3], mask, motif.class_index)

    def draw_frame(self) -> None:
        """Draw a plain, scalloped or beaded border along a superellipse, and clear everything outside it."""
        rng = self.rng
        y, x = self._compute_centered_coordinates()
        exponent = rng.choice([2, 2, 6, 40])
        radius = (np.abs(2 * y) ** exponent + np.abs(2 * x) ** exponent) ** (1 / exponent) / 2
        outer_radius = rng.uniform(0.45, 0.5)
        width = rng.uniform(0.012, 0.06)
        wave = np.sin(np.arctan2(y, x) * rng.integers(20, 70))
        scallop_depth = 0.25 * width if rng.random() < 0.4 else 0.0
        outside_mask = radius > outer_radius - scallop_depth * np.abs(wave)
        frame_mask = ~outside_mask & (radius > outer_radius - width)
        # A threshold of -2 gives a continuous groove, 0 gives beads, and 2 gives neither.
        bead_mask = (np.abs(radius - outer_radius + width / 2) < 0.22 * width) & (wave > rng.choice([-2, 0, 0, 2]))
        colors = np.where(bead_mask[..., None], self.appearance.background_color, self.appearance.ink_color)
        self.paint_region(colors, frame_mask, GEOMETRIC_INDEX)
        self.clear_region(outside_mask)

    def draw_band(self, cloth: np.ndarray) -> None:
        """Fill one or two edges, a corner or the whole canvas with a crop of `cloth`, a uint8 geometric pattern."""
        rng = self.rng
        y, x = self._compute_centered_coordinates()
        angle = rng.integers(4) * np.pi / 2
        tilt = rng.normal(0, 0.6)
        if rng.random() < 0.3:
            angle += tilt
        distance = y * np.cos(angle) + x * np.sin(angle)
        min_distance = rng.uniform(0.1, 0.4)
        is_two_sided = rng.random() < 0.4
        fills_canvas = rng.random() < 0.08
        mask = ((np.abs(distance) if is_two_sided else distance) > min_distance) | fills_canvas

        crop = sample_random_crop(cloth, round(self.size_px * rng.uniform(0.6, 1.5)), rng)
        colors = resize_array(crop, (self.size_px, self.size_px)) / 255
        if self.appearance.material != "multicolor":
            gray = colors.mean(2, keepdims=True)
            colors = self.appearance.blend_ink(((gray - gray.mean()) / (gray.std() + 0.01) + 0.5).clip(0, 1))
        self.paint_region(colors, mask, GEOMETRIC_INDEX)

    def paint_region(self, colors: np.ndarray, mask: np.ndarray, class_index: int) -> None:
        """Set the design to `colors`, one color or a canvas-sized image, and the labels to `class_index` in `mask`."""
        np.copyto(self.design, colors, where=mask[..., None])
        self.labels[mask] = class_index

    def clear_region(self, mask: np.ndarray) -> None:
        self.paint_region(self.appearance.background_color, mask, BACKGROUND_INDEX)

    def _colorize_motif(self, motif: MotifSprite, size: tuple[int, int]) -> np.ndarray:
        line_color, fill_color = self.appearance.sample_motif_colors(self.rng)
        ink = resize_array(motif.ink, size)[..., None]
        if motif.pixels is not None and self.appearance.material == "multicolor":
            colors = resize_array(motif.pixels, size) / 255
            colors += 0.5 * ink / 255 * (line_color - colors)
            return colors
        return fill_color + ink.clip(0, 255) / 255 * (line_color - fill_color)

    def _compute_centered_coordinates(self) -> np.ndarray:
        """Return the (y, x) grids, in [-0.5, 0.5)."""
        return np.indices(self.labels.shape, np.float32) / self.size_px - 0.5


def generate_composite(
    motif_samplers: Sequence[MotifSampler], cloth_loaders: Sequence[ImageLoader], canvas: CompositeCanvas
) -> tuple[np.ndarray, np.ndarray]:
    """Composite an optional band, a ring of motifs, an optional frame and a central motif.

    Args:
        motif_samplers: For animals, plants and optionally geometric motifs, in that order.
        cloth_loaders: Geometric patterns for the band. May be empty.

    Returns:
        The uint8 RGB image and its label map.
    """
    rng = canvas.rng
    is_paper = canvas.appearance.material == "paper"
    mirrored = rng.random() < LAYOUT.mirror_probability
    if cloth_loaders and not is_paper and rng.random() < LAYOUT.band_probability:
        canvas.draw_band(cloth_loaders[int(rng.integers(len(cloth_loaders)))]())
    sample_central_motif = motif_samplers[1 if rng.random() < LAYOUT.central_plant_probability else 0]
    _place_motif_ring(canvas, motif_samplers, mirrored)
    if rng.random() < (LAYOUT.paper_frame_probability if is_paper else LAYOUT.other_frame_probability):
        canvas.draw_frame()

    center = rng.normal((0.27 if mirrored else 0.5, 0.5), 0.05)
    motif = sample_central_motif(rng)
    relative_size = rng.uniform(0.4, 0.8) / (2**0.6 if mirrored else 1)
    canvas.place_motif(motif, relative_size, center, rng.normal(0, 15), mirrored)
    return canvas.appearance.apply_material(canvas.design, rng), canvas.labels


def _place_motif_ring(canvas: CompositeCanvas, motif_samplers: Sequence[MotifSampler], mirrored: bool) -> None:
    """Place motifs at equal angles around the center. Plants are larger, and animals stay nearly upright."""
    rng = canvas.rng
    motif_count = rng.integers(2, 8) // (2 if mirrored else 1) + 1
    start_angle = rng.uniform(0, 2 * np.pi)
    for index in range(motif_count):
        sampler_index = min(len(motif_samplers) - 1, int(rng.choice(3, p=LAYOUT.ring_class_probabilities)))
        class_index = MOTIF_CLASS_INDICES[sampler_index]
        polar_angle = start_angle + 2 * np.pi * index / motif_count
        center = 0.5 + rng.uniform(0.25, 0.45) * np.array([np.cos(polar_angle), np.sin(polar_angle)])
        relative_size = rng.uniform(0.3, 0.6) * (1 if class_index == PLANT_INDEX else 0.6)
        motif = motif_samplers[sampler_index](rng)
        angle_degrees = rng.uniform(-180, 180) * (0.3 if class_index == ANIMAL_INDEX else 1)
        canvas.place_motif(motif, relative_size, center, angle_degrees, mirrored)


def create_motif_from_design(class_index: int, pixels: np.ndarray, silhouette: np.ndarray) -> MotifSprite:
    """Create a sprite whose ink is the contrast of uint8 RGB `pixels` against their plain background."""
    background_color = 255 if silhouette.all() else np.median(pixels[~silhouette], axis=0)
    contrast = np.abs(pixels.astype(np.float32) - background_color).max(2)
    ink = contrast / max(1, np.quantile(contrast[silhouette], 0.85))
    return MotifSprite(class_index, (255 * ink.clip(0, 1)).astype(np.uint8), silhouette)


def create_motif_from_photo(class_index: int, pixels: np.ndarray, silhouette: np.ndarray) -> MotifSprite:
    """Create a sprite whose ink is a thresholded difference of Gaussians, plus the silhouette's outline."""
    gray = pixels.mean(2)
    line_mask = apply_gaussian_blur(gray, 1.2) < apply_gaussian_blur(gray, 3.5) + 1
    interior_mask = cv2.erode(np.pad(silhouette, 1).view(np.uint8), np.ones((7, 7), np.uint8))[1:-1, 1:-1].view(bool)
    ink = (255 * apply_gaussian_blur(line_mask | ~interior_mask, 0.7)).clip(0, 255).astype(np.uint8)
    return MotifSprite(class_index, ink, silhouette, pixels)
