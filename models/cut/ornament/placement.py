"""Ornament placement: salient details are kept, and solid paper gets medallions, fringes, area fills and bands."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.polynomial import polynomial
from scipy.ndimage import gaussian_filter1d

from models.cut.category_config import PLANT_CATEGORIES, SubjectCategory
from models.cut.feature_maps import FeatureMaps
from models.cut.features.line_art import fill_alternate_cells
from models.cut.geometry.shapes import (
    compute_arc_length,
    compute_normals,
    compute_taper_profile,
    convert_contour_to_points,
    resample_polyline,
    sample_at_points,
)
from models.cut.ornament.area_fills import cut_lattice, cut_scales
from models.cut.ornament.bands import BANDS, create_willow_band
from models.cut.ornament.binarization import binarize_paper
from models.cut.ornament.clearance_map import ClearanceMap
from models.cut.ornament.flower_centers import cut_flower_centers
from models.cut.ornament.flower_clusters import cut_flower_clusters
from models.cut.ornament.medallions import cut_medallions
from models.cut.ornament.saliency import DEFAULT_ORNAMENT, SaliencyMaps, compute_saliency
from models.cut.style.presets import CutStyle
from models.cut.units import FINE_PIXELS_PER_UNIT, PLAN_PIXELS_PER_UNIT
from models.imaging.contours import find_pixel_contours
from models.imaging.morphology import dilate_mask
from models.imaging.resampling import resize_array

REPEATING_BANDS = ("crescents", "leaves", "dots")
"""Bands of separate motifs, of which those that do not fit can be dropped."""


@dataclass(frozen=True)
class PlacementConfig:
    bloom_margin_units: float = 12
    """A flower center this close to a cluster's bloom gets no rosette."""
    flower_medallion_threshold: float = 0.8
    """A flower gets medallions only above this ornament amount."""
    reserved_threshold: float = 0.7

    # Where bands start, and how far they run.
    max_band_attempts: int = 220
    max_band_length_units: float = 90
    max_band_half_width_units: float = 12
    band_clearance_lines: float = 2.7
    """Paper with less clearance stays solid, at the default ornament amount and density."""
    clearance_per_ornament_lines: float = 2.2
    clearance_per_density_lines: float = 0.8
    min_band_clearance_lines: float = 1.5
    seed_suppression_fraction: float = 0.6
    """Of a seed's clearance: the radius in which no later band starts."""
    min_seed_suppression_units: float = 3
    band_end_clearance_fraction: float = 0.42
    """Of a seed's clearance: its streamline ends where the clearance is lower."""
    min_band_end_clearance_lines: float = 1.1
    max_band_end_clearance_lines: float = 2.5
    min_streamline_points: int = 7
    min_cubic_fit_points: int = 20
    min_centerline_points: int = 16
    half_width_sigma_points: float = 1.5

    # Which motif a band gets.
    sawtooth_only_half_width_lines: float = 3.6
    """In fur, narrower bands are all sawtooth, and wider ones alternate."""
    willow_half_width_lines: float = 2
    leaves_half_width_lines: float = 3
    motif_margin_lines: float = 0.5
    min_repeated_motif_count: int = 3

    # Fringes.
    tooth_pitch_lines: float = 2.3
    tooth_height_lines: float = 3.4
    tooth_clearance_lines: float = 0.75
    max_turn_per_tooth_rad: float = 0.4
    min_hole_perimeter_teeth: int = 7
    min_fringe_length_teeth: int = 3
    perimeter_per_extra_fringe_teeth: int = 40
    fringe_contour_sigma_px: float = 6


CONFIG = PlacementConfig()


def add_ornaments(features: FeatureMaps, style: CutStyle, line_width: float, ornament_amount: float) -> np.ndarray:
    """Return the ornamented paper mask, which is not yet connected. `ornament_amount` is from 0 to 1."""
    if features.category == SubjectCategory.LINE_ART and ornament_amount:
        filled_mask = fill_alternate_cells(features.channels.subject_mask > 0.5, features.is_whole_image)
        features = replace(features, channels=features.channels._replace(subject_mask=filled_mask.astype(np.float32)))
    suppression = style.texture_suppression if ornament_amount else 0
    saliency = compute_saliency(features, ornament_amount + suppression * (1 - ornament_amount))
    paper = binarize_paper(features, saliency, line_width)
    if not ornament_amount:
        return paper

    reserved_mask = saliency.face_mask | saliency.dark_lines | saliency.flower_centers
    center_mask = (features.channels.flower_centers > 0.5) & saliency.is_flower
    bloom_mask = cut_flower_clusters(paper, center_mask, saliency.subject_mask, line_width)
    cut_flower_centers(paper, saliency.flower_centers & ~dilate_mask(bloom_mask, CONFIG.bloom_margin_units), line_width)
    reserved_mask |= bloom_mask
    if not saliency.is_flower or ornament_amount > CONFIG.flower_medallion_threshold:
        reserved_mask |= cut_medallions(paper, saliency, features, style, line_width, ornament_amount)

    plan_size = (features.size[0] * PLAN_PIXELS_PER_UNIT, features.size[1] * PLAN_PIXELS_PER_UNIT)
    clearance_map = ClearanceMap(paper, resize_array(reserved_mask, plan_size) > CONFIG.reserved_threshold)
    if "sawtooth" in style.bands:
        _cut_fringes(clearance_map, features.channels.coat * ~reserved_mask, line_width)
    extra_clearance = features.category_config.extra_clearance_line_widths
    if "scales" in style.bands:
        cut_scales(clearance_map, line_width, style.motif_scale, saliency.orientation)
    elif "lattice" in style.bands or (style.uses_category_lattice and features.category_config.has_lattice):
        cut_lattice(clearance_map, line_width, style.motif_scale, extra_clearance)
    if style.has_transverse_bands:
        saliency = replace(saliency, orientation=-saliency.orientation)  # Negating a doubled angle turns it by 90°.
    _cut_bands(clearance_map, features, saliency, style, line_width, ornament_amount)
    return clearance_map.paper


def _cut_bands(
    clearance_map: ClearanceMap,
    features: FeatureMaps,
    saliency: SaliencyMaps,
    style: CutStyle,
    line_width: float,
    ornament_amount: float,
) -> None:
    """Repeatedly trace a streamline from the point of highest clearance, and cut a band along it."""
    min_clearance = _compute_min_band_clearance(features, style, line_width, ornament_amount)
    seed_mask = np.ones(clearance_map.clearance.shape, np.uint8)
    for attempt in range(CONFIG.max_band_attempts):
        _, seed_clearance, _, (column, row) = cv2.minMaxLoc(clearance_map.clearance, seed_mask)
        if seed_clearance < min_clearance:
            return
        suppression_radius = max(CONFIG.min_seed_suppression_units, CONFIG.seed_suppression_fraction * seed_clearance)
        cv2.circle(seed_mask, (column, row), int(PLAN_PIXELS_PER_UNIT * suppression_radius), (0,), -1)
        end_clearance = np.clip(
            CONFIG.band_end_clearance_fraction * seed_clearance,
            CONFIG.min_band_end_clearance_lines * line_width,
            CONFIG.max_band_end_clearance_lines * line_width,
        )
        seed = complex(column, row) / PLAN_PIXELS_PER_UNIT
        streamline = clearance_map.trace_streamline(
            seed, saliency.orientation, end_clearance, CONFIG.max_band_length_units
        )
        if len(streamline) < CONFIG.min_streamline_points:
            continue
        centerline = _fit_polynomial_curve(streamline)
        max_half_width = CONFIG.max_band_half_width_units * style.motif_scale
        half_widths = np.minimum(clearance_map.sample_clearance(centerline) - line_width, max_half_width)
        half_widths = gaussian_filter1d(half_widths, CONFIG.half_width_sigma_points).clip(0)
        if saliency.is_flower and style.bands[0] == "sawtooth":
            band_name = "strands"
        else:
            band_name = _choose_band(features, style, centerline, float(np.median(half_widths)) / line_width, attempt)
        holes = BANDS[band_name](centerline, half_widths, line_width)
        if band_name in REPEATING_BANDS:
            holes = clearance_map.filter_fitting_shapes(holes, CONFIG.motif_margin_lines * line_width)
            if len(holes) < CONFIG.min_repeated_motif_count:
                holes = create_willow_band(centerline, half_widths, line_width)
        clearance_map.cut_shapes(holes)


def _compute_min_band_clearance(
    features: FeatureMaps, style: CutStyle, line_width: float, ornament_amount: float
) -> float:
    """Return the clearance below which paper stays solid, as a contrast to the ornament."""
    clearance = line_width * (
        CONFIG.band_clearance_lines
        + CONFIG.clearance_per_ornament_lines * (DEFAULT_ORNAMENT - ornament_amount)
        + CONFIG.clearance_per_density_lines * (CutStyle.density - style.density)
    )
    clearance += features.category_config.extra_clearance_line_widths * line_width
    return max(clearance, CONFIG.min_band_clearance_lines * line_width)


def _choose_band(
    features: FeatureMaps, style: CutStyle, centerline: np.ndarray, half_width_lines: float, attempt: int
) -> str:
    """Return the key of `BANDS` that suits the material under `centerline` and the available width."""
    is_in_coat = sample_at_points(features.channels.coat, centerline).mean() > 0.5
    is_in_hair = sample_at_points(features.channels.hair, centerline).mean() > 0.5
    allows_sawtooth = half_width_lines < CONFIG.sawtooth_only_half_width_lines or attempt % 2 == 1
    if is_in_coat and "sawtooth" in style.bands and allows_sawtooth:
        return "sawtooth"
    if is_in_hair:
        return "strands"
    if half_width_lines < CONFIG.willow_half_width_lines:
        return "willow"
    names = [name for name in style.bands if name not in ("lattice", "scales", "sawtooth")] or ["willow"]
    allows_leaves = features.category in PLANT_CATEGORIES and half_width_lines > CONFIG.leaves_half_width_lines
    if allows_leaves and "leaves" in names:
        return "leaves"
    return names[0]


def _fit_polynomial_curve(polyline: np.ndarray) -> np.ndarray:
    """Return the least-squares parabola, or cubic for a long polyline, so that a band is one smooth stroke."""
    degree = 2 if len(polyline) < CONFIG.min_cubic_fit_points else 3
    coefficients = polynomial.polyfit(np.linspace(-1, 1, len(polyline)), polyline, degree)
    return polynomial.polyval(np.linspace(-1, 1, max(CONFIG.min_centerline_points, len(polyline))), coefficients)


def _cut_fringes(clearance_map: ClearanceMap, coat_probability: np.ndarray, line_width: float) -> None:
    """Add teeth to the holes in fur and feathers, along their longest stretches of low curvature."""
    pitch = CONFIG.tooth_pitch_lines * line_width
    height = CONFIG.tooth_height_lines * line_width
    for contour, is_hole in find_pixel_contours(clearance_map.paper):
        if not is_hole or len(contour) < CONFIG.min_hole_perimeter_teeth * pitch * FINE_PIXELS_PER_UNIT:
            continue
        ring = convert_contour_to_points(contour) / FINE_PIXELS_PER_UNIT
        ring = gaussian_filter1d(ring, CONFIG.fringe_contour_sigma_px, mode="wrap")
        bases = resample_polyline(ring, int(compute_arc_length(ring) / pitch))
        normals = -compute_normals(bases)  # into the paper
        tooth_clearance = np.minimum(
            clearance_map.sample_clearance(bases + normals * (height / 2)),
            clearance_map.sample_clearance(bases + normals * height),
        )
        can_have_tooth = (
            (sample_at_points(coat_probability, bases) > 0.5)
            & (np.abs(np.gradient(normals)) < CONFIG.max_turn_per_tooth_rad)
            & (tooth_clearance > CONFIG.tooth_clearance_lines * line_width)
        )
        runs = np.flatnonzero(np.diff(np.r_[0, can_have_tooth, 0])).reshape(-1, 2)
        max_run_count = 1 + len(bases) // CONFIG.perimeter_per_extra_fringe_teeth
        for start, end in sorted(runs, key=lambda run: run[0] - run[1])[:max_run_count]:
            if end - start >= CONFIG.min_fringe_length_teeth:
                teeth = _create_teeth(int(end - start), pitch, height)
                clearance_map.cut_shapes(list(bases[start:end, None] + normals[start:end, None] * teeth))


def _create_teeth(count: int, pitch: float, height: float) -> np.ndarray:
    """Return (count, 5) vertices of teeth that point along the x axis and are shorter at both ends of the fringe."""
    tips = height * compute_taper_profile(count + 2, 0.4)[1:-1] * (1 + 0.15j)
    return np.array([[-1 - 0.5j * pitch, -0.5j * pitch, tip, 0.5j * pitch, -1 + 0.5j * pitch] for tip in tips])
