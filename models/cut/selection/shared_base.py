"""A base that several separate subjects stand on, so that they need no long bridges. Lengths are in design units."""

from dataclasses import dataclass, replace

import numpy as np

from models.cut.feature_maps import FeatureChannels, FeatureMaps
from models.cut.geometry.shapes import Shape, create_arc, create_tapered_stroke, fill_polygons
from models.cut.selection.subject_mask import split_subjects
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.morphology import compute_bounding_box


@dataclass(frozen=True)
class BaseConfig:
    height_units: int = 18
    overlap_units: int = 5
    """How far a subject's lowest point extends into the base, or into its pedestal."""
    max_standing_gap_units: float = 20
    """A subject that ends higher above the base is supported under its middle third, and not at its lowest point."""
    crescent_pitch_units: float = 20
    crescent_width_units: float = 3.6
    min_pedestal_half_width_units: float = 4
    pedestal_waist_ratio: float = 0.45
    """The half width of a tall pedestal's waist, relative to that of its top."""
    full_waist_height_units: float = 80
    """A lower pedestal has a proportionally shallower waist."""
    max_pedestal_flare_units: float = 26
    """The widening of each side of a pedestal toward the base."""


CONFIG = BaseConfig()


def add_shared_base(features: FeatureMaps, has_crescents: bool) -> FeatureMaps:
    """Add a bar under the subjects, and a pedestal from it to each subject that ends higher up."""
    scale = FINE_PIXELS_PER_UNIT
    width, height = features.size
    padding = CONFIG.height_units - CONFIG.overlap_units
    channels = FeatureChannels._make(
        np.pad(channel, ((0, padding * channel.shape[1] // width), (0, 0))) for channel in features.channels
    )
    subject_mask = channels.subject_mask > 0.5
    left, top, right, bottom = np.divide(compute_bounding_box(subject_mask), scale).tolist()
    base_top = bottom - CONFIG.overlap_units
    base_bottom = bottom + padding

    base_mask = np.zeros_like(subject_mask)
    corners = np.array([left + 1j * base_top, right + 1j * base_top, right + 1j * base_bottom, left + 1j * base_bottom])
    pedestals = [_create_pedestal(mask, base_top) for mask in split_subjects(subject_mask)]
    for shape in (corners, *pedestals):
        fill_polygons(base_mask, [shape.real.clip(left, right) + 1j * shape.imag], 1)
    # A pedestal passes behind any subject in its way.
    channels.constraints[base_mask & ~subject_mask] = 1
    channels.constraints[round(base_top * scale) :] = base_mask[round(base_top * scale) :]
    channels.subject_mask[base_mask] = 1
    if has_crescents:
        fill_polygons(channels.constraints, _create_crescents(left, right, (base_top + base_bottom) / 2), -1)

    source_box = features.source_box
    if source_box:
        source_height = source_box[3] - source_box[1]
        source_box = (*source_box[:3], source_box[3] + source_height * padding / (bottom - top))
    return replace(features, channels=channels, size=(width, height + padding), source_box=source_box)


def _create_pedestal(subject_mask: np.ndarray, base_top: float) -> Shape:
    """Return a waisted column from the underside of the fine `subject_mask`, which flares into the base."""
    left_column, _, right_column, bottom_row = compute_bounding_box(subject_mask)
    if base_top - bottom_row / FINE_PIXELS_PER_UNIT > CONFIG.max_standing_gap_units:
        columns = np.arange(subject_mask.shape[1])
        subject_mask = subject_mask & (
            np.abs(2 * columns - left_column - right_column) <= (right_column - left_column) / 3
        )
    _, _, _, bottom_row = compute_bounding_box(subject_mask)
    top_row = max(0, bottom_row - CONFIG.overlap_units * FINE_PIXELS_PER_UNIT)
    left, _, right, _ = np.divide(compute_bounding_box(subject_mask[top_row:]), FINE_PIXELS_PER_UNIT)
    top = top_row / FINE_PIXELS_PER_UNIT
    height = base_top - top
    depths = np.linspace(0, 1, 33)
    waist_depth = (1 - CONFIG.pedestal_waist_ratio) * min(1, height / CONFIG.full_waist_height_units)
    half_widths = (right - left) / 2 * (1 - waist_depth * np.sin(np.pi * depths))
    half_widths = half_widths.clip(CONFIG.min_pedestal_half_width_units)
    half_widths += min(height, CONFIG.max_pedestal_flare_units) * depths**4
    centerline = (left + right) / 2 + 1j * (top + (height + 1) * depths)
    return np.r_[centerline - half_widths, (centerline + half_widths)[::-1]]


def _create_crescents(left: float, right: float, y: float) -> list[Shape]:
    count = int((right - left) / CONFIG.crescent_pitch_units - 0.5)
    centers = (left + right) / 2 + CONFIG.crescent_pitch_units * (np.arange(count) - (count - 1) / 2) + 1j * y
    half_length = 0.38 * CONFIG.crescent_pitch_units
    crescent = create_tapered_stroke(create_arc(-half_length, half_length, 0.2), CONFIG.crescent_width_units)
    return [center + crescent - 1j * crescent.imag.mean() for center in centers]
