"""The confidence map of a restoration: which pixels were filled, from which sources, and with what confidence."""

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from models.pictures import scale_size_to_fit
from models.restore.matching.tiles import DIHEDRAL_TRANSFORMS, TILE_SIZE
from models.restore.result import MIN_MATCH_CONFIDENCE, Restoration

MAP_SIZE_RANGE_PX = (900, 1600)
"""The bounds of the map's longer side."""
MATCHED_COLOR = (0, 114, 178)
GUESSED_COLOR = (230, 159, 0)
ARROW_COLOR = (20, 20, 20)
ARROW_TIP_LENGTH_PX = 14
MIN_ARROW_SPACING_FRACTION = 0.13
"""Of the map's longer side. Adjacent tiles usually share a source, so one arrow represents them all."""
MIN_MATCHED_TILE_FRACTION = 0.2
"""A tile with a smaller matched area gets an arrow only if it would be the first."""
HATCH_PERIOD_PX = 10
LEGEND = (
    (MATCHED_COLOR, "Filled from repeats that fit and agree. Darker is surer."),
    (GUESSED_COLOR, "Hatched: a guess, with no sure repeat."),
    (ARROW_COLOR, "Arrows run from the best match to what it filled."),
)


def render_map_with_legend(restoration: Restoration) -> Image.Image:
    """Render the confidence map with its legend below it."""
    image = render_confidence_map(restoration)
    row_height = 34
    canvas = Image.new("RGB", (max(image.width, 620), image.height + row_height * len(LEGEND) + 16), "white")
    canvas.paste(image)
    draw = ImageDraw.Draw(canvas)
    for index, (color, label) in enumerate(LEGEND):
        top = image.height + 12 + row_height * index
        draw.rectangle((12, top, 36, top + 24), color)
        draw.text((48, top), label, ARROW_COLOR, ImageFont.load_default(22))
    return canvas


def render_confidence_map(restoration: Restoration) -> Image.Image:
    """Render the restored image in light gray, with the hole tinted by confidence and arrows from the sources."""
    height, width = restoration.hole.shape
    size = scale_size_to_fit((width, height), np.clip(max(width, height), *MAP_SIZE_RANGE_PX))
    is_filled, confidence = _resize_confidence(restoration, size)
    is_guessed = confidence < MIN_MATCH_CONFIDENCE

    is_hatched = (np.arange(size[1])[:, None] + np.arange(size[0])) % HATCH_PERIOD_PX < 3
    guessed_opacity = np.where(is_hatched, 1.0, 0.55)
    matched_opacity = np.interp(confidence, (MIN_MATCH_CONFIDENCE, 1), (0.35, 0.85))
    opacity = np.where(is_guessed, guessed_opacity, matched_opacity)
    tint = np.where(is_guessed[..., None], GUESSED_COLOR, MATCHED_COLOR)

    gray = np.asarray(restoration.render_aligned(size).convert("L"), np.float32)[..., None]
    background = 150 + 0.4 * gray
    tinted = background + opacity[..., None] * (tint - background)
    pixels = np.where(is_filled[..., None], tinted * (0.75 + gray / 1020), background).astype(np.uint8)
    _draw_source_arrows(pixels, restoration, is_filled & ~is_guessed)
    return Image.fromarray(pixels)


def _resize_confidence(restoration: Restoration, size: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """Return the hole mask and the mean confidence of its pixels, in [0, 1], at the (width, height) `size`."""
    confidence = np.zeros(restoration.hole.shape, np.uint8)
    confidence[restoration.hole] = 255 * restoration.confidence
    coverage = cv2.resize(restoration.hole * np.uint8(255), size, interpolation=cv2.INTER_AREA)
    weighted_confidence = cv2.resize(confidence, size, interpolation=cv2.INTER_AREA)
    return coverage > 0, weighted_confidence / np.maximum(coverage, 1)


def _draw_source_arrows(pixels: np.ndarray, restoration: Restoration, is_matched: np.ndarray) -> None:
    """Draw an arrow from each tile's best source to the matched pixel nearest the centroid of its matched pixels."""
    scale = pixels.shape[1] / restoration.hole.shape[1]
    tile_size = int(TILE_SIZE * scale) + 1
    min_point_count = MIN_MATCHED_TILE_FRACTION * (TILE_SIZE * scale) ** 2
    min_spacing = MIN_ARROW_SPACING_FRACTION * max(pixels.shape)
    targets: list[np.ndarray] = []
    for x, y, source_x, source_y, transform_index in restoration.sources.tolist():
        left = max(0, int((x - TILE_SIZE / 2) * scale))
        top = max(0, int((y - TILE_SIZE / 2) * scale))
        points = np.argwhere(is_matched[top : top + tile_size, left : left + tile_size])[:, ::-1]
        if len(points) == 0 or (targets and len(points) < min_point_count):
            continue
        target = points[np.linalg.norm(points - points.mean(0), axis=1).argmin()] + (left, top)
        if all(np.linalg.norm(target - other) > min_spacing for other in targets):
            targets.append(target)
            source_offset = DIHEDRAL_TRANSFORMS[int(transform_index)].numpy() @ (target / scale - (x, y))
            _draw_arrow(pixels, (source_offset + np.array([source_x, source_y])) * scale, target)


def _draw_arrow(pixels: np.ndarray, source: np.ndarray, target: np.ndarray) -> None:
    """Draw an arrow with a white outline and a dot at `source`."""
    start = tuple(source.round().astype(int).tolist())
    end = tuple(target.round().astype(int).tolist())
    tip_fraction = ARROW_TIP_LENGTH_PX / max(ARROW_TIP_LENGTH_PX, float(np.linalg.norm(source - target)))
    for color, thickness in (((255, 255, 255), 5), (ARROW_COLOR, 2)):
        cv2.arrowedLine(pixels, start, end, color, thickness, cv2.LINE_AA, tipLength=tip_fraction)
        cv2.circle(pixels, start, 4 + thickness // 2, color, cv2.FILLED, cv2.LINE_AA)
