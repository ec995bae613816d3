"""Otsu segmentation of the paper in an image of a real paper-cut, and selection of its style crop."""

import cv2
import numpy as np
from PIL import Image

from models.cut.network.input_features import GeneratorInput, compute_generator_input
from models.cut.network.transfer_decoder import STYLE_CROP_SIZE
from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import close_mask, compute_bounding_box, erode_mask, fill_holes
from models.imaging.resampling import resize_array
from models.pictures import scale_size_to_fit

DARK_BACKGROUND_MIN_BORDER_FRACTION = 0.9
DARK_BACKGROUND_MIN_AREA_FRACTION = 0.5
DARK_BACKGROUND_MAX_LEVEL = 70
"""Of the dark class's brightest mean channel, from 0 to 255. Red paper is above it."""
SILHOUETTE_CLOSING_RADIUS_PX = 3


def extract_paper_mask(image: Image.Image) -> np.ndarray:
    """Return the paper mask of a two-tone RGB image: Otsu's darker class, unless that is a nearly black background."""
    pixels = np.asarray(image)
    min_channel = pixels.min(axis=2)  # colored paper is dark in at least one channel
    threshold, _ = cv2.threshold(min_channel, 0, 255, cv2.THRESH_OTSU)
    is_dark = min_channel <= threshold
    border = np.concatenate([is_dark[0], is_dark[-1], is_dark[:, 0], is_dark[:, -1]])
    has_dark_background = (
        border.mean() > DARK_BACKGROUND_MIN_BORDER_FRACTION
        and not is_dark.all()
        and pixels[is_dark].mean(axis=0).max() < DARK_BACKGROUND_MAX_LEVEL
        and is_dark.mean() > DARK_BACKGROUND_MIN_AREA_FRACTION
    )
    return ~is_dark if has_dark_background else is_dark


def rescale_paper_mask(paper: np.ndarray, max_size: int) -> np.ndarray:
    """Crop `paper` to its bounding box, scale its longer side to `max_size`, and pad it to hold a style crop."""
    left, top, right, bottom = compute_bounding_box(paper)
    cropped = np.pad(paper[top:bottom, left:right], 2)
    height, width = cropped.shape
    scaled = resize_array(apply_gaussian_blur(cropped, 0.6), scale_size_to_fit((width, height), max_size)) > 0.5
    paddings = np.maximum(STYLE_CROP_SIZE - np.array(scaled.shape), 0)
    return np.pad(scaled, [(padding // 2, padding - padding // 2) for padding in paddings])


def compute_silhouette(paper: np.ndarray) -> np.ndarray:
    """Return `paper` after morphological closing and hole filling."""
    radius = SILHOUETTE_CLOSING_RADIUS_PX
    padding = radius + 1
    closed = close_mask(np.pad(paper, padding), radius)
    return fill_holes(closed)[padding:-padding, padding:-padding]


def extract_style_crop(paper: np.ndarray) -> GeneratorInput:
    """Return the generator input for the square of a rescaled paper mask that has the highest edge density."""
    size = STYLE_CROP_SIZE
    edges = (paper & ~erode_mask(paper, 1)).astype(np.float32)
    edge_density = cv2.boxFilter(edges, -1, (size, size), anchor=(0, 0), borderType=cv2.BORDER_CONSTANT)
    edge_density = edge_density[: paper.shape[0] - size + 1, : paper.shape[1] - size + 1]
    top, left = np.unravel_index(edge_density.argmax(), edge_density.shape)
    channels = compute_generator_input(1 - apply_gaussian_blur(paper, 0.5), compute_silhouette(paper))
    return GeneratorInput(*(channel[top : top + size, left : left + size] for channel in channels))
