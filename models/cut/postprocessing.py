"""Convert feature maps to a paper-cut: layout, ornament, frame, connectivity and vectorization.

No network runs in this stage, so it is fast enough to rerun whenever a slider moves.
"""

from dataclasses import dataclass

import numpy as np

from models.cut.feature_maps import FeatureMaps
from models.cut.geometry.connectivity import enforce_connectivity, fill_small_holes
from models.cut.geometry.symmetry import merge_symmetric_copies, unfold_mask
from models.cut.geometry.vectorization import enforce_min_width, vectorize_mask
from models.cut.options import MIRROR_AXIS_COUNTS, CutOptions
from models.cut.ornament.accessories import add_accessories
from models.cut.ornament.frames import add_frame
from models.cut.ornament.layout import apply_layout
from models.cut.ornament.placement import add_ornaments
from models.cut.result import PaperCut
from models.cut.style.presets import CutStyle
from models.cut.style.variations import apply_detail_level, create_variation
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.morphology import compute_bounding_box
from models.imaging.resampling import resize_array


@dataclass(frozen=True)
class PaperWidthConfig:
    vectorization_margin_ratio: float = 1.06
    vectorization_margin_units: float = 0.2
    """The raster's minimum width exceeds `min_width_mm` by this ratio and length: vectorization rounds off corners."""
    min_line_width_ratio: float = 1.15
    """The lower limit of the ornaments' line width, relative to the raster's minimum width."""
    min_neck_width_units: float = 1.2
    """Necks stay this wide even if `min_width_mm` allows narrower ones."""
    min_neck_width_ratio: float = 0.65
    """The lower limit of a neck's width, relative to the style's line width."""


CONFIG = PaperWidthConfig()


def build_paper_cut(features: FeatureMaps, style: CutStyle, options: CutOptions) -> PaperCut:
    """Return the paper-cut as one polygon, `options.width_mm` wide, with no neck below `options.min_width_mm`."""
    style = apply_detail_level(create_variation(style, options.seed), options.detail)
    if options.ornament:
        features = add_accessories(features, style.line_width)
    fold_count = MIRROR_AXIS_COUNTS[options.symmetry]
    polygons = vectorize_mask(_build_paper_mask(features, style, options))
    paper = enforce_min_width(polygons, fold_count, options.width_mm, options.min_width_mm)
    is_aligned_with_image = not fold_count and options.frame == "none"
    return PaperCut(paper, style.color, features.source_box if is_aligned_with_image else None)


def _build_paper_mask(features: FeatureMaps, style: CutStyle, options: CutOptions) -> np.ndarray:
    """Return the connected boolean mask of the paper, at the fine resolution."""
    fold_count = MIRROR_AXIS_COUNTS[options.symmetry]
    features = apply_layout(features, fold_count, options.frame)
    min_width = _compute_min_width_units(features, options)
    line_width = max(style.line_width, CONFIG.min_line_width_ratio * min_width)
    paper = add_ornaments(features, style, line_width, options.ornament)
    if options.frame != "none":
        paper = add_frame(paper, features, options.frame, line_width, options.ornament)
    face_mask = resize_array(features.channels.face, paper.shape[::-1]) > 0.5
    neck_width = max(min_width, CONFIG.min_neck_width_units, CONFIG.min_neck_width_ratio * style.line_width)
    paper = enforce_connectivity(unfold_mask(paper, fold_count), FINE_PIXELS_PER_UNIT * neck_width, face_mask)
    return fill_small_holes(merge_symmetric_copies(paper, fold_count)) if fold_count else paper


def _compute_min_width_units(features: FeatureMaps, options: CutOptions) -> float:
    """Convert `options.min_width_mm` to design units, and add the margin for vectorization."""
    design_width: float
    if options.frame == "none":
        left, _, right, _ = compute_bounding_box(features.channels.subject_mask > 0.5)
        design_width = (right - left) / FINE_PIXELS_PER_UNIT
    else:
        design_width = features.size[0]
    if MIRROR_AXIS_COUNTS[options.symmetry] == 6 and options.frame == "square":
        # Sixfold symmetry turns a square frame into a hexagon, which is wider than it is tall.
        design_width /= np.cos(np.pi / 6)
    min_width = CONFIG.vectorization_margin_ratio * options.min_width_mm / options.width_mm * design_width
    return min_width + CONFIG.vectorization_margin_units
