"""A person's head is drawn from the photo, whatever its exposure, and is one piece of paper."""

import cv2
import numpy as np
import pytest
from PIL import Image

from models.cut.faces.portrait import INTENSITY_WEIGHTS, draw_portrait, find_human_faces
from models.cut.units import FINE_PIXELS_PER_UNIT
from models.imaging.morphology import label_components

HEAD_BOX = (145, 25, 305, 185)
SIZE_UNITS = 160
"""One unit is one pixel of astronaut.jpg."""
FINE_SIZE = SIZE_UNITS * FINE_PIXELS_PER_UNIT
EYE_CENTERS = ((59, 76), (102, 78))


@pytest.fixture(scope="module")
def intensity(examples_directory):
    with Image.open(examples_directory / "astronaut.jpg") as image:
        return np.asarray(image.resize((FINE_SIZE, FINE_SIZE), box=HEAD_BOX)) @ INTENSITY_WEIGHTS / 255


@pytest.fixture(scope="module")
def parts():
    maps = {name: np.zeros((SIZE_UNITS, SIZE_UNITS), np.float32) for name in ("skin", "eye", "hair")}
    cv2.ellipse(maps["skin"], (79, 98), (43, 52), 0, 0, 360, 1, -1)
    for center in EYE_CENTERS:
        cv2.circle(maps["eye"], center, 5, 1, -1)
    return maps


def draw_holes(intensity, parts):
    constraints = np.zeros_like(intensity)
    (face_mask,) = find_human_faces(parts)
    draw_portrait(constraints, intensity, np.ones_like(intensity), face_mask, parts)
    return constraints < 0


def test_find_human_faces_ignores_skin_without_eye(parts):
    assert find_human_faces(parts | {"eye": np.zeros_like(parts["eye"])}) == []


@pytest.mark.parametrize("gain", [0.15, 0.4])
def test_portrait_does_not_depend_on_exposure(intensity, parts, gain):
    expected = draw_holes(intensity, parts)
    actual = draw_holes(np.round(255 * gain * intensity) / 255, parts)
    assert (actual & expected).sum() / (actual | expected).sum() > 0.95


def test_portrait_keeps_glasses(intensity, parts):
    rims = np.zeros(intensity.shape, np.uint8)
    for x, y in EYE_CENTERS:
        cv2.circle(rims, (FINE_PIXELS_PER_UNIT * x, FINE_PIXELS_PER_UNIT * y), 68, 1, 7)
    rim_mask = rims > 0
    assert draw_holes(intensity, parts)[rim_mask].mean() > 0.6
    assert draw_holes(np.where(rim_mask, np.float32(0.1), intensity), parts)[rim_mask].mean() < 0.1


def test_portrait_strokes_are_connected(intensity, parts):
    _, areas = label_components(~draw_holes(intensity, parts), connectivity=8)
    assert areas.sum() - areas.max() == 0
