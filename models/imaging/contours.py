"""Contours of a mask: subpixel ones by marching squares, and pixel chains by OpenCV's border following."""

from typing import NamedTuple

import contourpy
import cv2
import numpy as np

from models.imaging.filters import apply_gaussian_blur

MASK_LEVEL = 0.5
"""The level at which a blurred mask has the mask's outline."""


class PixelContour(NamedTuple):
    points: np.ndarray
    """The (N, 1, 2) integer x and y of every border pixel, as OpenCV's contour functions take them."""
    is_hole: bool


def create_contour_generator(mask: np.ndarray, padding: int, sigma: float) -> contourpy.ContourGenerator:
    """Prepare marching squares on `mask`, which is padded so that contours close and blurred so that they are smooth.

    Trace it at `MASK_LEVEL`. Coordinates are (x, y) indices into the padded mask.
    """
    blurred = apply_gaussian_blur(np.pad(mask, padding), sigma)
    return contourpy.contour_generator(z=blurred, fill_type=contourpy.FillType.OuterOffset)


def find_pixel_contours(mask: np.ndarray) -> list[PixelContour]:
    """Return the outer borders and the hole borders of a boolean mask."""
    contours, hierarchy = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_NONE)
    return [PixelContour(points, bool(hierarchy[0, index, 3] >= 0)) for index, points in enumerate(contours)]
