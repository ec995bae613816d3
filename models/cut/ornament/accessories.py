"""Conventional additions that make a silhouette recognizable: a butterfly's antennae, fruit leaves and boat waves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from models.cut.category_config import SubjectCategory
from models.cut.feature_maps import FeatureChannels, FeatureMaps
from models.cut.geometry.shapes import (
    Shape,
    compute_taper_profile,
    create_arc,
    create_circle,
    create_stroke_polygon,
    create_tapered_stroke,
    fill_polygons,
    resample_polyline,
)
from models.cut.geometry.symmetry import create_centered_grid, find_mirror_axis
from models.cut.ornament.bands import create_leaf_band
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.morphology import (
    compute_bounding_box,
    compute_distance_transform,
    dilate_mask,
    erode_mask,
    open_mask,
)
from models.imaging.resampling import resize_array

CANVAS_PADDING_UNITS = 50
"""How far an accessory may extend beyond the feature maps."""
WAVE_RADIUS_UNITS = 20
ANTENNA_TIP_CANDIDATES = (0.19 + 0.11j, 0.15 + 0.11j, 0.11 + 0.12j, 0.06 + 0.14j)
"""Offsets from the head in wingspans, forward and sideways. The first that enlarges the cut least is used."""
MIN_WING_SYMMETRY_SCORE = 0.88
MIN_WINGSPAN_TO_LENGTH_RATIO = 1.1
MIN_ANTENNA_AREA_SQUARE_UNITS = 25
"""A butterfly with this much thin area ahead of its head already has antennae."""
PAPER = 1
HOLE = -1


class _Fill(NamedTuple):
    """One drawing operation. Later ones cover earlier ones."""

    shape: Shape
    constraint: int
    """`PAPER` or `HOLE`."""


def add_accessories(features: FeatureMaps, line_width: float) -> FeatureMaps:
    """Draw the accessory for `features.imagenet_label` into the constraints, or return `features` if it has none."""
    if features.is_whole_image or not features.imagenet_label:
        return features
    subject_mask = resize_array(features.channels.subject_mask, features.size) > 0.5
    if not subject_mask.any():
        return features
    match features.imagenet_label, features.category:
        case "fruit", SubjectCategory.FRUIT:
            fills = _create_fruit_leaves(subject_mask, line_width)
        case "boat", SubjectCategory.OBJECT:
            fills = _create_waves(subject_mask, line_width)
        case "butterfly", SubjectCategory.ANIMAL:
            fills = _create_butterfly_body(subject_mask, line_width)
        case _:
            fills = []
    return _apply_fills(features, fills) if fills else features


def _create_waves(subject_mask: np.ndarray, line_width: float) -> list[_Fill]:
    """Return two rows of semicircular waves below the subject. The front row hides the base of the back row."""
    radius = WAVE_RADIUS_UNITS
    left, _, right, bottom = compute_bounding_box(subject_mask)
    count = max(3, int((right - left) / radius / 2) - 1)
    baseline = bottom + 0.3 * radius
    gaps = []
    waves = []
    for row, y in enumerate((baseline - 0.62 * radius, baseline)):
        for center in (left + right) / 2 + 1j * y + radius * np.arange(1 - count - row, count + row, 2):
            gaps.append(_Fill(create_circle(center, radius + 2 * line_width), HOLE))
            disk = create_circle(center, radius + 0.3 * line_width)
            waves.append(_Fill(disk.real + 1j * disk.imag.clip(None, baseline + line_width), PAPER))
            for arc_radius in np.arange(radius - 2.2 * line_width, 2 * line_width, -3.3 * line_width):
                arc = center - arc_radius * np.exp(1j * np.linspace(0.1, np.pi - 0.1, 25))
                waves.append(_Fill(create_tapered_stroke(arc, 2 * line_width, 0.5), HOLE))
    return gaps + waves


def _create_fruit_leaves(subject_mask: np.ndarray, line_width: float) -> list[_Fill]:
    """Return a stem and two veined leaves at the top of the subject."""
    edge_distance = compute_distance_transform(subject_mask)
    _, interior_columns = np.nonzero(erode_mask(subject_mask, 12) | (edge_distance == edge_distance.max()))
    column = round(interior_columns.mean())
    top = complex(column, subject_mask[:, column].argmax())
    size = np.sqrt(subject_mask.sum())
    stem = create_arc(top + 0.12j * size, top + (0.02 - 0.07j) * size, 0.12)
    paper = [create_stroke_polygon(stem, np.linspace(1.2, 2.2, len(stem)) * line_width)]
    gaps = []
    holes = []
    for tip, bend in ((0.54 - 0.02j, -0.04), (-0.48 + 0.02j, 0.05)):
        centerline = create_arc(stem[13], stem[13] + tip * size, bend)
        paper.append(create_tapered_stroke(centerline, 0.4 * abs(tip) * size, 1))
        gaps.append(create_tapered_stroke(centerline, 0.4 * abs(tip) * size + 5 * line_width, 0.7))
        half_widths = 0.2 * abs(tip) * size * compute_taper_profile(len(centerline)) - 1.9 * line_width
        holes += create_leaf_band(centerline[::-1], half_widths, line_width)
    return _stack_fills(gaps, paper, holes)


def _create_butterfly_body(subject_mask: np.ndarray, line_width: float) -> list[_Fill]:
    """Return a segmented body, a head and antennae on the wings' mirror axis, if the wings are spread."""
    wings = open_mask(subject_mask, 4)
    axis = find_mirror_axis(wings)
    if not wings.any() or axis.score < MIN_WING_SYMMETRY_SCORE:
        return []
    mask_height, mask_width = subject_mask.shape
    grid = create_centered_grid(mask_width, mask_height)
    # The real part runs along the axis, and the imaginary part across it.
    wing_points = (grid[wings] - axis.point) / axis.up
    wingspan = np.ptp(wing_points.imag)
    # The head is on the side of the forewings, which are the wider pair. A small bias prefers the top.
    wing_tips = wing_points[np.abs(wing_points.imag) > 0.42 * wingspan]
    forward_sign = np.sign(wing_tips.real.mean() - wing_points.real.mean() + 0.03 * wingspan)
    wing_points = wing_points * forward_sign
    forward = axis.up * forward_sign
    axis_positions = wing_points[np.abs(wing_points.imag) < 0.02 * wingspan].real
    if wingspan < MIN_WINGSPAN_TO_LENGTH_RATIO * np.ptp(wing_points.real) or not axis_positions.size:
        return []

    origin = axis.point + complex(mask_width, mask_height) / 2
    head = origin + forward * axis_positions.max()
    tail = origin + forward * max(axis_positions.min(), axis_positions.max() - 0.36 * wingspan)
    body_width = 0.075 * wingspan
    body = create_arc(head - 0.3 * body_width * forward, tail - 0.5 * body_width * forward, 0)
    paper = [create_tapered_stroke(body, body_width, 0.5), create_circle(head, 0.42 * body_width)]
    thin_points = (grid[subject_mask & ~dilate_mask(wings, 12)] - axis.point) / forward
    if (thin_points.real > axis_positions.max()).sum() < MIN_ANTENNA_AREA_SQUARE_UNITS:
        paper += _create_antennae(subject_mask, head, forward * wingspan, line_width)
    half_chord = (body_width / 2 - 1.1 * line_width) * 1j * forward
    segment_centers = resample_polyline(body[8:20], max(2, int(abs(body[20] - body[8]) / (3.2 * line_width))))
    holes = [
        create_tapered_stroke(create_arc(center - 0.85 * half_chord, center + 0.85 * half_chord, 0.2), 1.5 * line_width)
        for center in segment_centers
    ]
    gaps = [create_tapered_stroke(body, body_width + 3.5 * line_width, 0.5)]
    return _stack_fills(gaps, paper, holes)


def _create_antennae(subject_mask: np.ndarray, head: complex, forward: complex, line_width: float) -> list[Shape]:
    """Return two clubbed antennae. `forward` is the body's direction, with the length of the wingspan."""
    tips = head + forward * np.array([ANTENNA_TIP_CANDIDATES, np.conj(ANTENNA_TIP_CANDIDATES)])
    left, top, right, bottom = compute_bounding_box(subject_mask)
    overhangs = np.max([left - tips.real, top - tips.imag, tips.real - right, tips.imag - bottom], axis=(0, 1))
    shapes = []
    for sign, tip in zip((1, -1), tips[:, overhangs.clip(0).argmin()], strict=True):
        antenna = create_arc(head, tip, -0.17 * sign)
        shapes.append(create_stroke_polygon(antenna, np.full(len(antenna), 0.75 * line_width)))
        shapes.append(create_circle(antenna[-1], 1.9 * line_width))
    return shapes


def _stack_fills(gaps: list[Shape], paper: list[Shape], holes: list[Shape]) -> list[_Fill]:
    """Order an accessory's layers: the gaps that separate it from the subject, its paper, and its own holes."""
    layers = ((gaps, HOLE), (paper, PAPER), (holes, HOLE))
    return [_Fill(shape, constraint) for shapes, constraint in layers for shape in shapes]


def _apply_fills(features: FeatureMaps, fills: list[_Fill]) -> FeatureMaps:
    """Draw `fills` on padded channels, crop these to the enlarged subject, and update the box in the input image."""
    resolutions = [channel.shape[1] // features.size[0] for channel in features.channels]
    channels = FeatureChannels._make(
        np.pad(channel, CANVAS_PADDING_UNITS * pixels_per_unit)
        for channel, pixels_per_unit in zip(features.channels, resolutions, strict=True)
    )
    old_box = np.array(compute_bounding_box(channels.subject_mask > 0.5))
    for shape, constraint in fills:
        shifted_shape = shape + CANVAS_PADDING_UNITS * (1 + 1j)
        fill_polygons(channels.constraints, [shifted_shape], constraint)
        if constraint == PAPER:
            fill_polygons(channels.subject_mask, [shifted_shape], 1)
    new_box = np.array(compute_bounding_box(channels.subject_mask > 0.5))

    crop_limits = np.tile(features.size, 2) + 2 * CANVAS_PADDING_UNITS
    left, top, right, bottom = (new_box // FINE_PIXELS_PER_UNIT + (-4, -4, 5, 5)).clip(0, crop_limits).tolist()
    cropped_channels = FeatureChannels._make(
        channel[top * scale : bottom * scale, left * scale : right * scale].copy()
        for channel, scale in zip(channels, resolutions, strict=True)
    )
    source_box = features.source_box
    if source_box:
        fraction_per_pixel = np.subtract(source_box[2:], source_box[:2]) / (old_box[2:] - old_box[:2])
        source_box = tuple((source_box + (new_box - old_box) * np.tile(fraction_per_pixel, 2)).tolist())
    return replace(features, channels=cropped_channels, size=(right - left, bottom - top), source_box=source_box)
