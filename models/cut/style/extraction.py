"""Style extraction from an image of a real paper-cut: color, stroke width, edge density and hole shape histogram."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np

from models.cut.style.presets import CutStyle
from models.cut.style.reference_mask import (
    compute_silhouette,
    extract_paper_mask,
    extract_style_crop,
    rescale_paper_mask,
)
from models.cut.units import DESIGN_SIZE_UNITS
from models.errors import UserError
from models.imaging.contours import find_pixel_contours
from models.imaging.morphology import compute_distance_transform, erode_mask
from models.pictures import Picture, scale_size_to_fit


@dataclass(frozen=True)
class StyleExtractionConfig:
    pixels_per_unit: int = 2
    min_contrast_levels: int = 16
    """A reference whose channels all have a smaller range is blank."""
    stroke_widths_units: tuple[float, ...] = (2.5, 4.5, 9)
    line_widths_units: tuple[float, ...] = (1.3, 1.9, 3.2)
    """The style's line width at each of the reference's median `stroke_widths_units`."""
    edge_density_range_per_unit: tuple[float, float] = (0.06, 0.26)
    """Edge length per silhouette area, at the style densities 0 and 1."""
    min_hole_area_px: float = 12
    max_vote_area_px: float = 600
    """A hole's weight in the histogram is the square root of its area, up to this area."""
    toothed_max_solidity: float = 0.8
    """Solidity is a hole's area divided by that of its convex hull."""
    toothed_min_perimeter_ratio: float = 1.25
    slit_min_aspect_ratio: float = 5
    crescent_max_solidity: float = 0.75
    box_min_extent: float = 0.87
    """Extent is a hole's area divided by that of its minimum rotated rectangle."""
    box_min_area_px: float = 60
    round_max_aspect_ratio: float = 1.3
    round_min_extent: float = 0.72


CONFIG = StyleExtractionConfig()


class HoleShape(NamedTuple):
    """A class of holes, and the motifs that resemble it."""

    mean_fraction: float
    """Its mean fraction of the holes in the real cuts that the bundled generator was trained on."""
    medallions: tuple[str, ...]
    band: str


HOLE_SHAPES = {
    "round": HoleShape(mean_fraction=0.069, medallions=("coin", "blossom"), band="dots"),
    "petal": HoleShape(mean_fraction=0.57, medallions=("chrysanthemum", "blossom"), band="leaves"),
    "crescent": HoleShape(mean_fraction=0.151, medallions=("cloud", "whorl"), band="crescents"),
    "slit": HoleShape(mean_fraction=0.07, medallions=("whorl", "chrysanthemum"), band="strands"),
    "toothed": HoleShape(mean_fraction=0.133, medallions=("chrysanthemum", "whorl"), band="sawtooth"),
    "box": HoleShape(mean_fraction=0.008, medallions=("coin",), band="lattice"),
}


def extract_cut_style(reference: Picture) -> CutStyle:
    """Measure the style of a two-tone image of a paper-cut. Raises `UserError` if the image is blank."""
    max_size = CONFIG.pixels_per_unit * DESIGN_SIZE_UNITS
    image = reference.rgb.resize(scale_size_to_fit(reference.rgb.size, max_size))
    pixels = np.asarray(image)
    paper_mask = extract_paper_mask(image)
    interior_mask = erode_mask(paper_mask, 1)
    if np.ptp(pixels, axis=(0, 1)).max() < CONFIG.min_contrast_levels or not interior_mask.any():
        raise UserError(f"{reference.name}: the style reference is blank")
    red, green, blue = np.median(pixels[interior_mask], axis=0).round().astype(int).tolist()
    paper = rescale_paper_mask(paper_mask, max_size)
    medallions, bands = _select_motifs(paper)
    return CutStyle(
        color=(red, green, blue),
        line_width=_estimate_line_width(paper),
        density=_estimate_density(paper),
        medallions=medallions,
        bands=bands,
        reference_crop=extract_style_crop(rescale_paper_mask(paper_mask, DESIGN_SIZE_UNITS)).stack_channels(),
    )


def _estimate_line_width(paper: np.ndarray) -> float:
    """Map the median stroke width, measured on the ridges of the distance transform, to design units."""
    edge_distance = compute_distance_transform(paper)
    is_ridge = paper & (edge_distance >= cv2.dilate(edge_distance, np.ones((3, 3), np.uint8)))
    stroke_width = 2 * np.median(edge_distance[is_ridge]) / CONFIG.pixels_per_unit
    return float(np.interp(stroke_width, CONFIG.stroke_widths_units, CONFIG.line_widths_units))


def _estimate_density(paper: np.ndarray) -> float:
    edge_density = (paper & ~erode_mask(paper, 1)).sum() * CONFIG.pixels_per_unit / compute_silhouette(paper).sum()
    return float(np.interp(edge_density, CONFIG.edge_density_range_per_unit, (0, 1)))


def _select_motifs(paper: np.ndarray) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Return the medallions and bands for the two hole shapes that most exceed their mean fractions."""
    fractions = _compute_hole_shape_fractions(paper)
    if not any(fractions.values()):
        return CutStyle.medallions, CutStyle.bands
    residuals = {
        name: (fractions[name] - shape.mean_fraction) / shape.mean_fraction**0.5 for name, shape in HOLE_SHAPES.items()
    }
    first, second, *_ = (HOLE_SHAPES[name] for name in sorted(residuals, key=lambda name: -residuals[name]))
    # A lattice would fill all solid paper, so it is used only as the first choice.
    bands = (first.band,) if second.band == "lattice" else (first.band, second.band)
    return (*first.medallions, second.medallions[0]), bands


def _compute_hole_shape_fractions(paper: np.ndarray) -> dict[str, float]:
    votes = dict.fromkeys(HOLE_SHAPES, 0.0)
    for contour, is_hole in find_pixel_contours(np.pad(paper, 1)):
        if is_hole and (area := cv2.contourArea(contour)) > CONFIG.min_hole_area_px:
            votes[_classify_hole(contour, area)] += min(area, CONFIG.max_vote_area_px) ** 0.5
    total = sum(votes.values()) or 1
    return {name: vote / total for name, vote in votes.items()}


def _classify_hole(contour: np.ndarray, area: float) -> str:
    """Return the key of `HOLE_SHAPES` for an OpenCV contour."""
    hull = cv2.convexHull(contour)
    hull_area = cv2.contourArea(hull)
    width, length = sorted(cv2.minAreaRect(contour)[1])
    is_jagged = cv2.arcLength(contour, True) > CONFIG.toothed_min_perimeter_ratio * cv2.arcLength(hull, True)
    if area < CONFIG.toothed_max_solidity * hull_area and is_jagged:
        return "toothed"
    if length > CONFIG.slit_min_aspect_ratio * width:
        return "slit"
    if area < CONFIG.crescent_max_solidity * hull_area:
        return "crescent"
    if area > CONFIG.box_min_extent * width * length and area > CONFIG.box_min_area_px:
        return "box"
    if length < CONFIG.round_max_aspect_ratio * width and area > CONFIG.round_min_extent * width * length:
        return "round"
    return "petal"
