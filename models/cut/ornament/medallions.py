"""Greedy placement of round motifs (medallions) in the widest areas of low saliency."""

from dataclasses import dataclass
from itertools import cycle

import cv2
import numpy as np

from models.cut.feature_maps import FeatureMaps
from models.cut.geometry.shapes import create_circle, fill_polygons
from models.cut.ornament.motifs import MEDALLIONS
from models.cut.ornament.saliency import DEFAULT_ORNAMENT, SaliencyMaps
from models.cut.style.presets import CutStyle
from models.imaging.morphology import compute_distance_transform


@dataclass(frozen=True)
class MedallionConfig:
    radii_units: tuple[int, ...] = (30, 24, 19, 15, 12)
    min_radius_lines: float = 4.5
    area_per_medallion_square_units: int = 20_000
    """Of the subject, at the default ornament amount."""
    count_offset: float = 0.6
    min_boundary_distance_units: float = 1
    accent_cost: float = 0.6
    detail_cost: float = 0.4
    """The costs of covering accents and kept detail. A color edge costs 1."""
    cost_window_radii: float = 1.8
    cost_weight: float = 5
    """Of the mean cost against the clearance in radii, in a position's score."""
    min_clearance_lines: float = 2.5
    solid_margin_lines: float = 1.5
    reserved_margin_lines: float = 1.2
    spacing_units: float = 8


CONFIG = MedallionConfig()


def cut_medallions(
    paper: np.ndarray,
    saliency: SaliencyMaps,
    features: FeatureMaps,
    style: CutStyle,
    line_width: float,
    ornament_amount: float,
) -> np.ndarray:
    """Cut medallions into `paper` in place, largest first, and return their mask at 1 pixel per design unit."""
    clearance = compute_distance_transform(
        saliency.subject_mask
        & ~saliency.face_mask
        & (features.channels.hair < 0.5)
        & (saliency.boundary_distance > CONFIG.min_boundary_distance_units)
    )
    cost = (
        CONFIG.accent_cost * np.abs(saliency.accents)
        + CONFIG.detail_cost * saliency.detail_weight
        + np.abs(saliency.color_edges)
    ).astype(np.float32)
    area = int(saliency.subject_mask.sum())
    relative_amount = ornament_amount / DEFAULT_ORNAMENT
    remaining_count = round(relative_amount * area / CONFIG.area_per_medallion_square_units + CONFIG.count_offset)
    remaining_count = round(remaining_count * style.medallion_count_factor)
    max_cost = features.category_config.max_medallion_detail_fraction * relative_amount
    motif_names = cycle(_choose_motif_names(style, area))
    medallion_mask = np.zeros_like(saliency.subject_mask)
    rows, columns = np.indices(clearance.shape)
    for base_radius in CONFIG.radii_units[: features.category_config.medallion_size_count]:
        radius = base_radius * style.motif_scale * style.medallion_scale
        if radius <= CONFIG.min_radius_lines * line_width:
            break
        window_size = int(CONFIG.cost_window_radii * radius)
        mean_cost = cv2.blur(cost, (window_size, window_size))
        min_clearance = radius + CONFIG.min_clearance_lines * line_width
        while remaining_count and (is_candidate := (clearance > min_clearance) & (mean_cost < max_cost)).any():
            scores = clearance.clip(0, 2 * radius) / radius - CONFIG.cost_weight * mean_cost
            row, column = np.unravel_index(np.where(is_candidate, scores, -np.inf).argmax(), scores.shape)
            center = complex(column + 0.5, row + 0.5)
            fill_polygons(paper, [create_circle(center, radius + CONFIG.solid_margin_lines * line_width)], 1)
            fill_polygons(paper, [center + hole for hole in MEDALLIONS[next(motif_names)](radius, line_width)], 0)
            center_distance = np.hypot(rows - row, columns - column)
            clearance = np.minimum(clearance, center_distance - radius - CONFIG.spacing_units)
            medallion_mask |= center_distance < radius + CONFIG.reserved_margin_lines * line_width
            remaining_count -= 1
    return medallion_mask


def _choose_motif_names(style: CutStyle, seed: int) -> tuple[str, str]:
    """Choose two of the style's medallions, since more in one design look incoherent. `seed` varies the choice."""
    names = style.medallions
    return names[seed % min(2, len(names))], names[seed // 2 % len(names)]
