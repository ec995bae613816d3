"""Decoding of mask files and brush layers, for every job.

A mask is a background and any number of labels, at any bit depth. A pixel's *level* is its largest per-channel distance
from the background color. Anti-aliased and feathered edges are cut at half of their label's level, and compression
artifacts are not labels.
"""

from collections.abc import Iterator, Sequence

import cv2
import numpy as np
from PIL import Image

from models.errors import UserError
from models.imaging.morphology import label_components
from models.pictures import Picture

MIN_PAINT_ALPHA = 32
"""Out of 255. A brush layer's pixel is painted if its alpha is higher."""
MAX_SPARSE_LEVEL_COUNT = 16
MAX_CLASS_INDEX = 8
MIN_RELATIVE_LEVEL = 1 / 32
"""Of the highest level. In a lossy or feathered mask, lower levels are noise."""
RINGING_RADIUS_PX = 16
"""In pixels: JPEG and WebP artifacts reach one macroblock from an edge."""
MAX_UNIFORM_RANGE_LEVELS = 3
"""In 8-bit levels, within 3 x 3 pixels of a lossy label's interior."""
MIN_LABEL_AREA_PX = 8
"""In pixels, for a dark label in a lossy or feathered mask."""
MAX_TEXTURE_FRACTION = 0.1
"""Of all pixels. An image with more textured mid-tones is a photo."""
MIN_FLAT_FRACTION = 0.25
"""Of all pixels. An image with less background and fewer uniform labels is a photo."""
COMPARISON_SIZE_PX = 256
COPY_TOLERANCE_LEVELS = 12
"""In 8-bit gray levels."""
MIN_COPIED_EDGE_FRACTION = 0.6
MIN_GREEN = 60
MAX_RED_EXCESS = 30
"""A stroke keeps the subject if green exceeds MIN_GREEN, and red exceeds green by less than this."""


def decode_mask(mask: Picture) -> np.ndarray:
    """Return a boolean (height, width) array that is True at every label. On transparency, any paint is a label.

    Raises UserError if `mask` is a photo, or if its background is ambiguous.
    """
    samples = _get_label_samples(mask)
    if mask.alpha is None:
        return _decode_samples(samples, mask.name)
    alpha = np.asarray(mask.alpha)
    if alpha.min() == alpha.max():
        return _decode_samples(samples, mask.name)
    painted = (alpha > MIN_PAINT_ALPHA) | _find_labels(_subtract_background(alpha[..., None], alpha.min()))
    brightness = samples.max(axis=2) * painted
    colored = brightness > MIN_RELATIVE_LEVEL * brightness.max()
    if not colored.any() and compute_border_fraction(painted) > 0.5:
        raise UserError(
            f"{mask.name} is ambiguous: either its black area or its transparent area could be the mask. "
            "Save it as white on black"
        )
    if _has_black_background(painted, colored):
        return _decode_samples(samples * painted[..., None], mask.name)
    return painted


def decode_keep_strokes(layer: Picture) -> np.ndarray:
    """Return a float32 (height, width) array: 1 where `layer` is green or white, -1 where it is red or black, and 0
    where it is transparent. An opaque gray layer is a mask, whose labels are 1."""
    colors, painted = _decode_paint(layer)
    red, green, blue = np.moveaxis(colors, 2, 0)
    if layer.alpha is None and np.array_equal(red, green) and np.array_equal(green, blue):
        keep = decode_mask(layer)
    else:
        keep = (green > MIN_GREEN) & (red - green < MAX_RED_EXCESS)
    return np.where(painted, np.where(keep, 1, -1), 0).astype(np.float32)


def decode_class_strokes(layer: Picture, palette: Sequence[tuple[int, int, int]]) -> np.ndarray:
    """Return an int16 (height, width) array of the index of the nearest `palette` color, and -1 where `layer` is
    transparent. A layer whose gray values are all valid indices holds the indices themselves."""
    colors, painted = _decode_paint(layer)
    samples = _get_label_samples(layer)
    if (samples == samples[..., :1]).all() and np.isin(samples[painted], range(len(palette))).all():
        indices = samples[..., 0]
    else:
        indices = np.argmin([np.abs(colors - np.int16(color)).sum(axis=2) for color in palette], axis=0)
    return np.where(painted, indices.astype(np.int16), -1)


def is_copy_of(mask: Picture, picture: Picture) -> bool:
    """Return whether `mask` reproduces most edges of `picture`, even if rescaled, recompressed or painted on."""
    size = (min(COMPARISON_SIZE_PX, picture.view.width), min(COMPARISON_SIZE_PX, picture.view.height))
    thumbnails = (np.asarray(source.rgb.convert("L").resize(size, Image.Resampling.BOX)) for source in (picture, mask))
    original, copy = (np.int16([_apply_min_filter(pixels, 1), _apply_max_filter(pixels, 1)]) for pixels in thumbnails)
    edges = original[1] - original[0] > 2 * COPY_TOLERANCE_LEVELS
    copied = np.abs(original - copy).max(axis=0) <= COPY_TOLERANCE_LEVELS
    return bool(edges.any() and copied[edges].mean() > MIN_COPIED_EDGE_FRACTION)


def compute_border_fraction(selected: np.ndarray) -> float:
    """Return the fraction of the outermost pixels of a boolean (height, width) array that are True."""
    return float(np.concatenate([selected[0], selected[-1], selected[:, 0], selected[:, -1]]).mean())


def has_hard_edges(level: np.ndarray) -> bool:
    """Return whether a (height, width) array steps from 0 straight to its labels, as in a lossless label image."""
    labeled = level > 0
    edge = labeled & (_apply_min_filter(level, 1) == 0)
    if not edge.any():
        return False
    uniform = _apply_max_filter((_compute_local_range(level) == 0).view(np.uint8), 1).view(bool)
    lowest_level = float(level[labeled].min())
    # Ringing steps to the lowest level in specks, and a wide feather steps to no other level.
    has_specks = lowest_level < MIN_RELATIVE_LEVEL * float(level.max()) and uniform[level == lowest_level].mean() < 0.9
    if has_specks or np.quantile(level[edge], 0.9) <= 4 * lowest_level:
        return False
    return bool((uniform | (level == _apply_max_filter(level, 1)))[edge].mean() > 0.9)


def _get_label_samples(mask: Picture) -> np.ndarray:
    """Return (height, width, 1 or 3) samples. A palette's colors count, unless they hide a label in the background."""
    if not mask.is_indexed:
        return np.nan_to_num(mask.samples) if mask.samples.dtype.kind == "f" else mask.samples
    colors = np.asarray(mask.view)[..., :3]
    black = ~colors.any(axis=2)
    black_indices = mask.samples[black]
    if mask.alpha is None and black_indices.size and 0 == black_indices.min() < black_indices.max():
        return mask.samples
    return colors


def _decode_paint(layer: Picture) -> tuple[np.ndarray, np.ndarray]:
    """Return a brush layer's int16 (height, width, 3) sRGB colors, and a boolean array of its painted pixels."""
    pixels = np.asarray(layer.view.convert("RGBA"))
    colors = pixels[..., :3]
    if layer.alpha is None:
        _reject_photo(_subtract_background(colors, _find_background_color(colors)), layer.name)
    return colors.astype(np.int16), pixels[..., 3] > MIN_PAINT_ALPHA


def _has_black_background(painted: np.ndarray, colored: np.ndarray) -> bool:
    """Return whether black paint surrounds the `colored` pixels, rather than being a stroke or a cut-out's detail."""
    surroundings = _apply_max_filter(colored.view(np.uint8), 1).view(bool) & ~colored
    outline = painted & ~_apply_min_filter(np.pad(painted, 1).view(np.uint8), 1).view(bool)[1:-1, 1:-1]
    return bool(surroundings.any() and painted[surroundings].mean() > 0.5 and colored[outline].mean() < 0.5)


def _decode_samples(samples: np.ndarray, name: str) -> np.ndarray:
    """Return the labels of opaque (height, width, channels) samples as a boolean array."""
    background = _find_background_color(samples)
    level = _subtract_background(samples, background)
    if not level.any():
        return np.full(level.shape, background.max() > 0)
    _reject_photo(level, name)
    labels = _find_labels(level)
    is_black = background.max() <= samples.max() / 8
    if not is_black and compute_border_fraction(labels) > 0.5:
        raise UserError(f"{name} is ambiguous: it has no black background. Save it as white on black")
    return labels


def _find_background_color(samples: np.ndarray) -> np.ndarray:
    """Return the darkest color that is not merely the undershoot of a compression artifact."""
    stride = 1 + min(samples.shape[:2]) // 512
    colors = samples[::stride, ::stride].reshape(-1, samples.shape[2])
    brightness = colors.sum(axis=1, dtype=np.float64)
    order = np.argsort(brightness)
    darkest = order[0]
    typical = order[len(order) // 50]
    is_undershoot = brightness[typical] - brightness[darkest] < np.ptp(brightness) / 4
    return colors[typical if is_undershoot else darkest]


def _subtract_background(samples: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Return each pixel's level: uint8 for uint8 samples, otherwise float32."""
    if samples.dtype != np.uint8:
        return np.abs(np.subtract(samples, background, dtype=np.float32)).max(axis=2)
    differences = np.maximum(samples, background) - np.minimum(samples, background)
    return np.maximum.reduce(list(np.moveaxis(differences, 2, 0)))


def _is_sparse(level: np.ndarray) -> bool:
    """Return whether there are few levels, and none just below the highest, where ringing or a ramp would put one."""
    levels = np.unique(level).astype(np.float64)
    if len(levels) <= 2 or _has_only_small_integers(levels):
        return True
    gap = levels[-1] - levels[-2]
    return bool(len(levels) <= MAX_SPARSE_LEVEL_COUNT and gap > 0.02 * levels[-1] and gap != 1)


def _has_only_small_integers(levels: np.ndarray) -> bool:
    """Return whether the sorted `levels` are class indices, too low to have a ramp or ringing between them."""
    return bool(levels[-1] <= MAX_CLASS_INDEX and np.array_equal(levels, levels.round()))


def _find_labels(level: np.ndarray) -> np.ndarray:
    """Return a boolean array of the pixels whose level belongs to a label."""
    if has_hard_edges(level) or _has_only_small_integers(np.unique(level)):
        return level > 0
    if _is_sparse(level):
        # A level that occurs only next to one over twice as high is an anti-aliased edge.
        label_levels = np.unique(level[(level > 0) & (level >= _apply_max_filter(level, 2) / np.float32(2))])
        return np.isin(level, label_levels)
    return _find_soft_labels(_normalize_level(level))


def _normalize_level(level: np.ndarray) -> np.ndarray:
    """Return uint8 levels. Those of an 8-bit image are unchanged, so that their histogram has no gaps."""
    return level if level.dtype == np.uint8 else cv2.convertScaleAbs(level, alpha=255 / float(level.max()))


def _find_soft_labels(level: np.ndarray) -> np.ndarray:
    """Return the labels of a lossy, anti-aliased or feathered mask, from its uint8 levels."""
    peak = int(level.max())
    noise_floor = max(4, MIN_RELATIVE_LEVEL * peak, 2 * float(np.median(_compute_local_range(level))))
    labels = level > peak // 2
    for label_level, interior in _find_uniform_labels(level, noise_floor):
        if label_level < 0.75 * peak:
            labels |= _select_components(level > label_level // 2, interior)
    # A thin or feathered dark label has no uniform interior, but it is the brightest thing in its neighborhood.
    neighborhood_peak = _apply_max_filter(level, RINGING_RADIUS_PX)
    threshold = peak / 2
    while 2 * threshold > noise_floor:
        threshold /= 1.25
        seeds = (level > max(1.5 * threshold, noise_floor)) & (neighborhood_peak <= 2 * threshold)
        if seeds.any():
            candidates = level > threshold
            candidates &= ~_select_components(candidates, level > 2 * threshold)
            labels |= _select_components(candidates, seeds, MIN_LABEL_AREA_PX)
    return labels


def _find_uniform_labels(level: np.ndarray, noise_floor: float) -> Iterator[tuple[int, np.ndarray]]:
    """Yield the level and the interior pixels of each uniform label above `noise_floor`.

    Each is a peak in the histogram of the smooth areas. The histograms of ramps and ringing have no peak.
    """
    denoised = cv2.medianBlur(level, 5)
    smooth = _apply_min_filter((_compute_local_range(denoised) <= MAX_UNIFORM_RANGE_LEVELS).view(np.uint8), 1)
    counts = np.pad(cv2.calcHist([denoised], [0], smooth, [256], [0, 256]).ravel(), 12)
    for value in range(int(noise_floor) + 1, 256):
        window = counts[value : value + 25]
        # Medians, because another label may lie a few levels away.
        flank_count = max(np.median(window[:9]), np.median(window[-9:]))
        center = window[9:16]
        if center.argmax() == 3 and center.sum() > 3 * len(center) * flank_count + MIN_LABEL_AREA_PX:
            yield value, smooth.view(bool) & (denoised == value)


def _select_components(candidates: np.ndarray, seeds: np.ndarray, min_area: int = 1) -> np.ndarray:
    """Return the connected components of `candidates` that contain a seed and have at least `min_area` pixels."""
    components, areas = label_components(candidates, connectivity=8)
    has_seed = np.bincount(components[seeds], minlength=len(areas)) > 0
    return (has_seed & (areas >= min_area)).take(components)


def _reject_photo(level: np.ndarray, name: str) -> None:
    """Raise UserError unless `level` consists of background, uniform labels and the ramps between them."""
    if _is_sparse(level) or has_hard_edges(level):
        return
    level = _normalize_level(level)
    peak = int(level.max())
    tolerance = max(2, MIN_RELATIVE_LEVEL * peak)
    is_flat = np.zeros(256, bool)
    for flat_level in (0, peak, *(value for value, _ in _find_uniform_labels(level, tolerance))):
        is_flat |= np.abs(np.arange(256) - flat_level) <= tolerance
    flat = is_flat.take(level)
    # A median filter preserves a ramp, and removes texture.
    textured = cv2.absdiff(level, cv2.medianBlur(level, 5)) > tolerance / 2
    textured &= ~flat & (_apply_min_filter(level, 2) > tolerance) & (level < 0.85 * peak)
    if textured.mean() > MAX_TEXTURE_FRACTION or flat.mean() < MIN_FLAT_FRACTION:
        raise UserError(f"{name} is a photo or a painted copy of one, not a mask. Paint on black or on transparency")


def _compute_local_range(values: np.ndarray) -> np.ndarray:
    """Return the maximum less the minimum of each 3 x 3 window."""
    return _apply_max_filter(values, 1) - _apply_min_filter(values, 1)


def _apply_max_filter(values: np.ndarray, radius: int) -> np.ndarray:
    return cv2.dilate(values, np.ones((2 * radius + 1, 2 * radius + 1), np.uint8))


def _apply_min_filter(values: np.ndarray, radius: int) -> np.ndarray:
    return cv2.erode(values, np.ones((2 * radius + 1, 2 * radius + 1), np.uint8))
