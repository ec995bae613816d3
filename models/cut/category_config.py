"""Subject categories, and the feature and ornament settings of each."""

from dataclasses import dataclass
from enum import StrEnum


class SubjectCategory(StrEnum):
    """The subject head's classes (`HEAD_CATEGORIES`), and the four categories that later stages derive from them."""

    ANIMAL = "animal"
    """Includes people."""
    PLANT = "plant"
    ARCHITECTURE = "architecture"
    OBJECT = "object"
    PATTERN = "pattern"
    SCENE = "scene"
    FRUIT = "fruit"
    """A round plant without part boundaries."""
    PLAIN_OBJECT = "plain object"
    """A vessel, or an object of uniform tone."""
    ILLUSTRATION = "illustration"
    """A pattern that is a single solid figure on a plain background."""
    LINE_ART = "line art"
    """A drawing whose ink is used directly, without the generator."""


@dataclass(frozen=True, kw_only=True)
class CategoryConfig:
    generator_scale: float = 1
    """The factor by which the generator's input is upscaled, for subjects with fine structure."""
    shading_weight: float = 0
    """The weight of the low-frequency tone in the paper logits."""
    color_edge_weight: float = 1.6
    """The weight of the color edges against the generator's output."""
    has_part_boundaries: bool = True
    """Whether slits separate the subject's parts."""
    has_paper_boundaries: bool = False
    """Whether part boundaries are lines of paper, instead of slits, in light areas, which are cut away."""
    smoothing_length_units: float = 2
    """The contour smoothing length, in design units."""
    has_straight_contours: bool = False
    """Whether contours are simplified to straight segments."""
    has_lattice: bool = False
    """Whether large solid areas are filled with a lattice."""
    min_hole_area_per_line_width: float = 4
    """In square design units per design unit of line width. Smaller holes are noise, except in a face."""
    keeps_generator_output: bool = False
    """Whether no area is made solid to take ornament, because the subject is recognized by its shading."""
    keeps_texture: bool = True
    """If False, ornament replaces everything except the part boundaries."""
    medallion_size_count: int = 5
    """The number of medallion sizes that may be used, from the largest down."""
    max_medallion_detail_fraction: float = 0.16
    """The maximum fraction of a medallion's area that may cover salient detail."""
    extra_clearance_line_widths: float = 0
    """Clearance, in line widths, beyond what a band needs. It keeps a design's narrow dark shapes intact."""


PLANT_CATEGORIES = (SubjectCategory.PLANT, SubjectCategory.FRUIT)
CATEGORY_CONFIGS = {
    SubjectCategory.ANIMAL: CategoryConfig(
        color_edge_weight=0, smoothing_length_units=3.2, min_hole_area_per_line_width=9, extra_clearance_line_widths=1.2
    ),
    SubjectCategory.PLANT: CategoryConfig(
        color_edge_weight=1.2,
        smoothing_length_units=2.6,
        min_hole_area_per_line_width=9,
        extra_clearance_line_widths=0.4,
    ),
    SubjectCategory.FRUIT: CategoryConfig(
        color_edge_weight=1.2,
        smoothing_length_units=3.2,
        min_hole_area_per_line_width=9,
        extra_clearance_line_widths=0.6,
    ),
    SubjectCategory.ARCHITECTURE: CategoryConfig(
        shading_weight=4,
        color_edge_weight=1.9,
        has_part_boundaries=False,
        has_straight_contours=True,
        has_lattice=True,
        medallion_size_count=0,
    ),
    SubjectCategory.OBJECT: CategoryConfig(
        shading_weight=3.5,
        color_edge_weight=2.2,
        has_part_boundaries=False,
        has_lattice=True,
        keeps_generator_output=True,
        medallion_size_count=0,
        extra_clearance_line_widths=2,
    ),
    SubjectCategory.PLAIN_OBJECT: CategoryConfig(
        color_edge_weight=0,
        smoothing_length_units=3.2,
        min_hole_area_per_line_width=9,
        keeps_texture=False,
        extra_clearance_line_widths=1.6,
    ),
    SubjectCategory.PATTERN: CategoryConfig(
        generator_scale=1.4,
        color_edge_weight=0,
        has_part_boundaries=False,
        medallion_size_count=2,
        max_medallion_detail_fraction=0.08,
    ),
    SubjectCategory.ILLUSTRATION: CategoryConfig(
        shading_weight=9,
        color_edge_weight=2.2,
        has_paper_boundaries=True,
        keeps_generator_output=True,
        medallion_size_count=0,
        extra_clearance_line_widths=0.6,
    ),
    SubjectCategory.SCENE: CategoryConfig(generator_scale=1.4, color_edge_weight=0.8, has_part_boundaries=False),
    SubjectCategory.LINE_ART: CategoryConfig(medallion_size_count=4, extra_clearance_line_widths=3.2),
}
