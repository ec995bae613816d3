"""Procedural product mockups: the print layout composited on a shaded poster frame, T-shirt or phone case."""

import cv2
import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import Box
from models.imaging.resampling import resize_array
from models.pictures import Picture
from models.products.options import COLORS, SIZES_MM, ProductOptions
from models.products.print_layout import render_print_layout
from models.results import MM_PER_INCH

SCENE_WIDTH_PX = 1200
SCENE_HEIGHT_PX = 1000
SCENE_SIZE = (SCENE_WIDTH_PX, SCENE_HEIGHT_PX)
ARTWORK_HEIGHTS_PX = {"poster": 800, "t-shirt": 470, "phone-case": 860}
SUPERSAMPLING_FACTOR = 2
WALL_COLOR = (222, 215, 204)
SHADOW_COLOR = (60, 48, 40)
SHIRT_OUTLINE = [
    (0, 62),
    (60, 52),
    (98, 0),
    (122, 6),
    (262, 66),
    (300, 104),
    (428, 282),
    (322, 356),
    (250, 268),
    (242, 420),
    (254, 790),
    (250, 800),
    (0, 808),
]
"""The right half, clockwise from the middle of the collar to the middle of the hem."""
SHIRT_SEAMS = ([(262, 66), (246, 170), (250, 268)], [(412, 260), (306, 335)], [(254, 776), (0, 784)])
"""The right half's armhole, cuff and hem."""


def render_mockup(picture: Picture, options: ProductOptions) -> Image.Image:
    """Render an RGB preview of the product, of size `SCENE_SIZE`."""
    dpi = ARTWORK_HEIGHTS_PX[options.product] * MM_PER_INCH / SIZES_MM[options.product][1]
    artwork = render_print_layout(picture, options, dpi)
    match options.product:
        case "poster":
            scene = _draw_poster(artwork)
        case "t-shirt":
            scene = _draw_shirt(artwork, COLORS[options.colour])
        case _:
            scene = _draw_phone_case(artwork)
    x, y = np.meshgrid(np.linspace(-0.4, 1, SCENE_WIDTH_PX), np.linspace(-0.2, 1, SCENE_HEIGHT_PX))
    vignette = 1.05 - 0.12 * np.hypot(x, y)
    return _apply_shading(scene, vignette)


def _draw_poster(artwork: Image.Image) -> Image.Image:
    left, top = _compute_centered_position(artwork)
    frame = (left - 20, top - 20, left + artwork.width + 19, top + artwork.height + 19)
    scene = _draw_drop_shadow(_create_rounded_mask(frame, 3))
    draw = ImageDraw.Draw(scene)
    for inset, color in ((0, (70, 46, 30)), (3, (104, 70, 44)), (16, (52, 34, 22))):
        draw.rectangle(tuple(np.add(frame, (inset, inset, -inset, -inset))), color)
    scene.paste(artwork, (left, top))
    return scene


def _draw_shirt(artwork: Image.Image, color: tuple[int, int, int]) -> Image.Image:
    mask = _create_shirt_mask()
    cloth = Image.new("RGB", SCENE_SIZE, color)
    cloth.paste(artwork, ((SCENE_WIDTH_PX - artwork.width) // 2, 250), artwork)
    folds = apply_gaussian_blur(resize_array(np.random.default_rng(4).standard_normal((4, 17)), SCENE_SIZE), 6)
    edge_falloff = resize_array(apply_gaussian_blur(np.asarray(mask)[::4, ::4] / 255, 7), SCENE_SIZE)
    seams = apply_gaussian_blur(np.asarray(_draw_shirt_seams()) / 255, 1.1)
    shading = 0.74 + 0.25 * edge_falloff + 0.025 * folds - 0.2 * seams
    return Image.composite(_apply_shading(cloth, shading, sheen=60), _draw_drop_shadow(mask), mask)


def _create_shirt_mask() -> Image.Image:
    outline = np.vstack([_transform_shirt_points(SHIRT_OUTLINE, 1), _transform_shirt_points(SHIRT_OUTLINE, -1)[::-1]])
    mask = Image.new("L", SCENE_SIZE)
    draw = ImageDraw.Draw(mask)
    draw.polygon(outline.ravel().tolist(), 255)
    draw.ellipse((502, 20, 698, 176), 0)
    # A blur followed by a soft threshold rounds the corners and anti-aliases the outline.
    blurred = mask.filter(ImageFilter.GaussianBlur(6))
    return blurred.point(lambda level: np.clip(12 * (level - 128) + 128, 0, 255).item())


def _draw_shirt_seams() -> Image.Image:
    seams = Image.new("L", SCENE_SIZE)
    draw = ImageDraw.Draw(seams)
    draw.ellipse((482, 0, 718, 197), outline=255, width=2)
    for x_sign in (1, -1):
        for seam in SHIRT_SEAMS:
            draw.line(_transform_shirt_points(seam, x_sign).ravel().tolist(), fill=255, width=2)
    return seams


def _transform_shirt_points(points: list[tuple[int, int]], x_sign: int) -> np.ndarray:
    """Return the scene coordinates of points on the right half, mirrored to the left half if `x_sign` is -1."""
    return np.array(points) * (x_sign, 1) + (SCENE_WIDTH_PX // 2, 96)


def _draw_phone_case(artwork: Image.Image) -> Image.Image:
    left, top = _compute_centered_position(artwork)
    bleed = 15
    box = (left + bleed, top + bleed, left + artwork.width - bleed, top + artwork.height - bleed)
    mask = _create_rounded_mask(box, 62)
    case = Image.new("RGB", SCENE_SIZE)
    case.paste(artwork, (left, top))
    _draw_camera(case, left + 40, top + 40)
    shading = 0.45 + 0.55 * apply_gaussian_blur(np.asarray(mask) / 255, 7)
    return Image.composite(_apply_shading(case, shading, sheen=20), _draw_drop_shadow(mask), mask)


def _draw_camera(case: Image.Image, left: int, top: int) -> None:
    case.paste((44, 44, 48), mask=_create_rounded_mask((left, top, left + 150, top + 156), 38))
    for x, y in ((left + 44, top + 44), (left + 44, top + 112), (left + 108, top + 78)):
        for radius, color in ((30, (110, 110, 116)), (26, (12, 12, 16)), (10, (34, 44, 84))):
            case.paste(color, mask=_create_rounded_mask((x - radius, y - radius, x + radius, y + radius), radius))


def _compute_centered_position(artwork: Image.Image) -> tuple[int, int]:
    return (SCENE_WIDTH_PX - artwork.width) // 2, (SCENE_HEIGHT_PX - artwork.height) // 2


def _create_rounded_mask(box: Box, radius: int) -> Image.Image:
    """Return an anti-aliased mask of a rounded rectangle, of size `SCENE_SIZE`."""
    factor = SUPERSAMPLING_FACTOR
    mask = Image.new("L", (factor * SCENE_WIDTH_PX, factor * SCENE_HEIGHT_PX))
    ImageDraw.Draw(mask).rounded_rectangle([factor * edge for edge in box], factor * radius, 255)
    return mask.reduce(factor)


def _draw_drop_shadow(mask: Image.Image) -> Image.Image:
    """Return the wall with the shadow of the object in `mask`."""
    shadow = ImageChops.offset(mask, 10, 16).filter(ImageFilter.GaussianBlur(16)).point(lambda level: 0.5 * level)
    wall = Image.new("RGB", SCENE_SIZE, WALL_COLOR)
    wall.paste(SHADOW_COLOR, mask=shadow)
    return wall


def _apply_shading(image: Image.Image, shading: np.ndarray, sheen: float = 0) -> Image.Image:
    """Multiply `image` by `shading`. The offset `sheen`, in 8-bit levels, keeps the shading visible on black."""
    shaded = (np.asarray(image, np.float32) + sheen) * shading[..., None].astype(np.float32) - sheen
    return Image.fromarray(cv2.convertScaleAbs(np.maximum(shaded, 0)))
