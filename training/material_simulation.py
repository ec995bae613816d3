"""Procedural textures of craft materials, for the swatches of the stylizer's presets.

Each `simulate_` function takes `ink`, a (height, width) design with 1 on its motifs and 0 on the background, and
returns (height, width, 3) RGB in about [0, 1]. Sizes are (width, height). The literals are artwork, tuned by eye.
"""

import cv2
import numpy as np
from scipy.spatial import cKDTree

from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import compute_distance_transform
from models.imaging.resampling import resize_array
from training.data.appearance import generate_smooth_noise

type Color = tuple[int, int, int]
type Size = tuple[int, int]

SUBPIXEL_BITS = 4


def simulate_wax_dye(ink: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render indigo on cotton. The dye bleeds under the wax's edge and into its cracks."""
    size = _get_size(ink)
    wax = (1.7 * _warp_randomly(apply_gaussian_blur(ink, 0.7), 0.5, 3, rng) - 0.3).clip(0, 1)
    cracks = np.maximum(_generate_cracks(size, 260, rng), 0.6 * _generate_cracks(size, 900, rng))
    cracks = cracks * (0.8 + 0.3 * generate_smooth_noise(size, 20, rng))
    mottling = 0.45 + 0.16 * generate_smooth_noise(size, 40, rng) + 0.1 * generate_smooth_noise(size, 6, rng)
    indigo = _blend_colors(_normalize_color((16, 30, 72)), _normalize_color((34, 62, 118)), mottling)
    fading = 0.5 * _generate_cracks(size, 110, rng) + 0.5 * apply_gaussian_blur(wax, 1.8) ** 2
    indigo = _blend_colors(indigo, _normalize_color((96, 134, 186)), fading)
    bleeding = 0.85 * cracks + 0.9 * (1 - apply_gaussian_blur(wax, 1.1)) ** 2
    cotton = _blend_colors(_normalize_color((238, 238, 228)), _normalize_color((58, 92, 150)), bleeding)
    return _blend_colors(indigo, cotton, wax) + 0.03 * _generate_weave_noise(size, rng)


def simulate_nitik(ink: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render dabs of wax on blue-black cloth, each with a rim of soga brown."""
    size = _get_size(ink)
    wax = (2.6 * _warp_randomly(apply_gaussian_blur(ink, 1.2), 0.7, 4, rng) - 0.45).clip(0, 1)
    rim = (apply_gaussian_blur(wax, 1.7) * (3.2 + generate_smooth_noise(size, 9, rng)) - 0.25).clip(0, 1)
    background = _normalize_color((28, 26, 44)) * (1 + 0.08 * generate_smooth_noise(size, 25, rng)[..., None])
    staining = 0.22 + 0.2 * generate_smooth_noise(size, 4, rng) + 0.5 * _generate_cracks(size, 500, rng)
    dabs = _blend_colors(_normalize_color((250, 236, 208)), _normalize_color((226, 170, 104)), staining)
    background = _blend_colors(background, _normalize_color((176, 92, 30)), rim)
    return _blend_colors(background, dabs, wax) + 0.035 * _generate_weave_noise(size, rng)


def simulate_ikat(ink: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render warp ikat. The warp is dyed before weaving, so each bundle of threads shifts the design vertically."""
    width, height = size = _get_size(ink)
    columns, rows = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32))
    thread_offsets = np.repeat(rng.normal(0, 3, width), 2)[:width].astype(np.float32)
    shifted_ink = cv2.remap(
        cv2.blur(ink, (1, 7)), columns, rows + thread_offsets, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT
    )
    streaks = resize_array(rng.standard_normal((height // 26, width // 2)), size)
    madder = _blend_colors(_normalize_color((84, 14, 30)), _normalize_color((168, 40, 40)), 0.45 + 0.22 * streaks)
    ocher = _blend_colors(_normalize_color((246, 224, 170)), _normalize_color((214, 140, 52)), 0.3 - 0.25 * streaks)
    cloth = _blend_colors(madder, ocher, 1.7 * shifted_ink - 0.2)
    weave_shading = 1 + 0.09 * np.sin(np.pi * (rows / 1.5 + columns // 2))
    return cloth * weave_shading[..., None] + 0.02 * _generate_weave_noise(size, rng)


def simulate_porcelain(ink: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render cobalt under a glaze: a dark outline, an uneven wash, and specks of heaped pigment."""
    size = _get_size(ink)
    outline = (1 - (compute_distance_transform(ink > 0.5) - 1.2) / 1.5).clip(0, 1)
    specks = (generate_smooth_noise(size, 2, rng) + 0.7 * generate_smooth_noise(size, 9, rng) - 1.5).clip(0, 1)
    wash = 0.5 + 0.17 * generate_smooth_noise(size, 12, rng) + 0.1 * generate_smooth_noise(size, 4, rng) + 0.4 * specks
    pigment_density = np.maximum(0.92 * outline, wash)
    cobalt = _blend_colors(_normalize_color((96, 138, 212)), _normalize_color((14, 32, 116)), pigment_density)
    crazing = 0.1 + 0.04 * generate_smooth_noise(size, 40, rng) + 0.55 * _generate_cracks(size, 200, rng)
    glaze = _blend_colors(_normalize_color((244, 246, 242)), _normalize_color((176, 192, 200)), crazing)
    glaze = _blend_colors(glaze, _normalize_color((150, 180, 228)), 0.7 * apply_gaussian_blur(ink, 1.6))
    return _blend_colors(glaze, cobalt, ink)


def simulate_brushwork(ink: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render thick, swirling strokes of oil paint in blues and yellows."""
    blues = [(22, 40, 104), (30, 62, 140), (44, 88, 164), (20, 32, 76), (62, 112, 176), (28, 72, 124)]
    yellows = [(246, 214, 84), (236, 180, 48), (250, 234, 150), (222, 196, 84), (242, 226, 176)]
    return _paint_strokes(ink, (blues, yellows), rng, stroke_count=11000, step_count=7, step_px=2, shadow_gain=0.8)


def simulate_pointillism(ink: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Render adjacent dots of unmixed color."""
    pale = [(250, 240, 206), (246, 218, 206), (214, 232, 240), (252, 248, 232), (250, 228, 160), (216, 236, 210)]
    dark = [(44, 60, 150), (110, 54, 146), (26, 110, 124), (196, 56, 84), (40, 44, 110), (54, 96, 186)]
    return _paint_strokes(ink, (pale, dark), rng, stroke_count=36000, step_count=1, step_px=0.8, shadow_gain=0.94)


def _paint_strokes(
    ink: np.ndarray,
    palettes: tuple[list[Color], list[Color]],
    rng: np.random.Generator,
    *,
    stroke_count: int,
    step_count: int,
    step_px: float,
    shadow_gain: float,
) -> np.ndarray:
    """Paint streamlines of a random direction field on a square design, each over a darker drop shadow.

    `palettes` are for the background and the motifs. A stroke stays in the region where it starts.
    """
    size = _get_size(ink)
    regions = (ink > 0.5).astype(int)
    angles = 1.1 * generate_smooth_noise(size, 70, rng)
    canvas = np.array([palette[0] for palette in palettes], np.uint8)[regions]
    for start in rng.random((stroke_count, 2)) * (len(ink) - 1):
        region = regions[int(start[1]), int(start[0])]
        path = [start]
        for _ in range(step_count):
            angle = angles[int(path[-1][1]), int(path[-1][0])]
            next_point = (path[-1] + step_px * np.array([np.cos(angle), np.sin(angle)])).clip(0, len(ink) - 1)
            path.append(next_point if regions[int(next_point[1]), int(next_point[0])] == region else path[-1])
        palette = palettes[region]
        color = np.array(palette[rng.integers(len(palette))]) * rng.uniform(0.95, 1.05)
        for y_offset, gain in ((0.9, shadow_gain), (0, 1)):
            points = (2**SUBPIXEL_BITS * np.add(path, (0, y_offset))).astype(np.int32)
            cv2.polylines(canvas, [points], False, (gain * color).tolist(), 2, cv2.LINE_AA, SUBPIXEL_BITS)
    return canvas / 255 + 0.012 * _generate_weave_noise(size, rng)


def _generate_cracks(size: Size, cell_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the borders of a randomly warped Voronoi diagram (Worley noise), with intensities in [0, 1]."""
    width, height = size
    displacements = [
        3 * generate_smooth_noise(size, 22, rng) + 0.6 * generate_smooth_noise(size, 5, rng) for _ in range(2)
    ]
    positions = np.moveaxis(np.indices((height, width)), 0, 2) + np.dstack(displacements)
    distances, _ = cKDTree(rng.random((cell_count, 2)) * (height, width)).query(positions, k=2)
    borders = np.exp(-(((distances[..., 1] - distances[..., 0]) / 1.1) ** 2))
    return borders * (0.8 + 0.45 * generate_smooth_noise(size, 16, rng)).clip(0, 1)


def _generate_weave_noise(size: Size, rng: np.random.Generator) -> np.ndarray:
    """Return (height, width, 1) zero-mean noise that is stretched along the warp and the weft."""
    width, height = size
    warp = resize_array(rng.standard_normal((height // 6, width)), size)
    weft = resize_array(rng.standard_normal((height, width // 6)), size)
    return (0.6 * (warp + weft))[..., None]


def _warp_randomly(image: np.ndarray, amplitude_px: float, cell_size_px: int, rng: np.random.Generator) -> np.ndarray:
    """Apply an elastic deformation."""
    rows, columns = (
        coordinates + amplitude_px * generate_smooth_noise(_get_size(image), cell_size_px, rng)
        for coordinates in np.indices(image.shape, np.float32)
    )
    return cv2.remap(image, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def _get_size(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def _normalize_color(color: Color) -> np.ndarray:
    return np.array(color) / 255


def _blend_colors(base: np.ndarray, overlay: np.ndarray, alpha: np.ndarray) -> np.ndarray:
    return base + alpha.clip(0, 1)[..., None] * (overlay - base)
