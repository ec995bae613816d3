"""Reference filters without a model: identity, red tint and Otsu threshold. They show what each metric rewards."""

from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image, ImageOps

from models.cut.style.presets import CutStyle
from models.options import Options
from models.pictures import Picture
from models.results import Rendered


@dataclass(frozen=True)
class FilterPredictor:
    """Adapts a function of an RGB image to the predictor interface of the paper-cut task."""

    apply_filter: Callable[[Image.Image], Image.Image]

    def __call__(self, picture: Picture, options: Options | None = None, style: Picture | None = None) -> Rendered:
        return Rendered(self.apply_filter(picture.rgb))


def load_identity(_checkpoint: None) -> FilterPredictor:
    return FilterPredictor(Image.Image.copy)


def load_red_tint(_checkpoint: None) -> FilterPredictor:
    return FilterPredictor(_apply_red_tint)


def load_threshold(_checkpoint: None) -> FilterPredictor:
    return FilterPredictor(_apply_otsu_threshold)


def _apply_red_tint(image: Image.Image) -> Image.Image:
    return ImageOps.colorize(image.convert("L"), black=CutStyle.color, white="white")


def _apply_otsu_threshold(image: Image.Image) -> Image.Image:
    _, binary = cv2.threshold(np.asarray(image.convert("L")), 0, 255, cv2.THRESH_OTSU)
    return _apply_red_tint(Image.fromarray(binary))
