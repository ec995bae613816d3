"""The steps that all restoration methods share: decode the mask, inpaint, and write the fill into the image."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from models.inputs.native_image import NativeImage
from models.pictures import Picture
from models.restore.damage_mask import get_damage_mask
from models.restore.result import Restoration


class HoleFill(NamedTuple):
    """The values that a method predicts for the pixels of a hole, in row-major order."""

    colors: np.ndarray
    """(pixels, 3) RGB in [0, 1]."""
    confidence: np.ndarray | None = None
    """(pixels,) in [0, 1]: how well the matches fit around each pixel and agree on it. None without matches."""
    sources: np.ndarray | None = None
    """As `Restoration.sources`. None without matches."""


type FillFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], HoleFill]
"""Takes float32 (height, width, 3) RGB in [0, 1], the boolean hole mask, and the boolean mask of the known pixels."""


def run_inpainting(picture: Picture, mask: Picture | None, fill_hole: FillFunction) -> Restoration:
    """Replace the pixels of `picture` that `mask` marks with the colors from `fill_hole`.

    Fully transparent pixels are not known, unless all pixels outside the hole are transparent.
    """
    hole = get_damage_mask(mask, picture)
    native = NativeImage.create_from_picture(picture, hole)
    known = ~hole
    if picture.alpha and (visible := known & (np.asarray(picture.alpha) > 0)).any():
        known = visible
    fill = fill_hole(native.get_colors(), hole, known)
    return Restoration(
        native=native.fill_hole(hole, fill.colors),
        hole=hole,
        confidence=np.zeros(len(fill.colors)) if fill.confidence is None else fill.confidence,
        sources=np.empty((0, 5)) if fill.sources is None else fill.sources,
    )
