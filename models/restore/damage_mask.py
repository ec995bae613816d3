"""Decoding, validation and encoding of damage masks."""

import cv2
import numpy as np
from PIL import Image

from models.errors import UserError
from models.inputs.masks import compute_border_fraction, decode_mask, is_copy_of
from models.pictures import Picture, require_aspect_ratio

MAX_DAMAGE_FRACTION = 0.9
"""A mask that marks a larger fraction of the image leaves too little to match against."""

MAX_PLAUSIBLE_DAMAGE_FRACTION = 0.75
"""A mask that marks a larger fraction of the image is more probably inverted."""

MAX_BLANK_RANGE_LEVELS = 4
"""An area whose 8-bit gray levels span no more than this is blank."""

RESIZED_MASK_THRESHOLD = 63
"""Of 255. A resized mask marks each pixel of which at least a quarter is damaged."""


def get_damage_mask(mask: Picture | None, picture: Picture) -> np.ndarray:
    """Validate `mask` against `picture`, and return its damage as a boolean array of the size of `picture`."""
    if mask is None:
        raise UserError(f"{picture.name}: needs a mask that is white where it is damaged")
    require_aspect_ratio(mask, picture.view.size, picture.name)
    if is_copy_of(mask, picture):
        raise UserError(f"{mask.name} is the image itself or a copy of it, not a mask. Paint the damage white on black")
    return decode_damage_mask(mask, picture)


def decode_damage_mask(mask: Picture, picture: Picture | None = None) -> np.ndarray:
    """Return a boolean (height, width) array of the size of `picture`, or of `mask` if `picture` is None.

    Raises:
        UserError: If `mask` is empty, exceeds `MAX_DAMAGE_FRACTION`, or appears to be inverted.
    """
    hole = decode_mask(mask)
    if hole.all():
        raise UserError(f"{mask.name} covers the whole picture, so there is nothing to learn the pattern from")
    if picture and hole.shape[::-1] != picture.view.size:
        interpolation = cv2.INTER_AREA if hole.shape[1] > picture.view.width else cv2.INTER_LINEAR
        coverage = cv2.resize(255 * hole.astype(np.uint8), picture.view.size, interpolation=interpolation)
        hole = coverage > RESIZED_MASK_THRESHOLD
    if not hole.any():
        raise UserError(f"{mask.name} is empty: paint the damage in white")
    if hole.mean() > MAX_DAMAGE_FRACTION:
        raise UserError(
            f"{mask.name} covers {hole.mean():.1%} of the picture, and the limit is {MAX_DAMAGE_FRACTION:.0%}; "
            "white must mark the damage"
        )
    if _is_probably_inverted(hole) and not _is_red_on_black(mask) and not (picture and _is_blank(picture, hole)):
        raise UserError(
            f"{mask.name} looks inverted: it marks {hole.mean():.0%} of the picture. "
            "Paint the damage white on black, or red on black if it really is that large"
        )
    return hole


def encode_damage_mask(name: str, hole: np.ndarray) -> Picture:
    """Return a mask that `decode_damage_mask` decodes as the boolean array `hole`: white on black, or red on black
    if a white one would be rejected as inverted."""
    image = Image.new("RGB", hole.shape[::-1])
    image.paste("red" if _is_probably_inverted(hole) else "white", mask=Image.fromarray(hole))
    return Picture(name, image)


def _is_probably_inverted(hole: np.ndarray) -> bool:
    """Return whether `hole` has the extent that the intact area usually has."""
    fraction = hole.mean()
    return bool(fraction > MAX_PLAUSIBLE_DAMAGE_FRACTION or (fraction > 0.5 and compute_border_fraction(hole) > 0.5))


def _is_red_on_black(mask: Picture) -> bool:
    """Return whether `mask` is opaque and only its red channel is bright. No convention marks the intact area so."""
    red, green, blue = np.asarray(mask.rgb).mean(axis=(0, 1))
    return bool(mask.alpha is None and red > 4 * max(green, blue))


def _is_blank(picture: Picture, hole: np.ndarray) -> bool:
    """Return whether `picture` has one gray level inside `hole`, as where a canvas was extended."""
    gray = np.asarray(picture.rgb.convert("L"))[hole]
    return bool(np.ptp(np.quantile(gray, [0.01, 0.99])) <= MAX_BLANK_RANGE_LEVELS)
