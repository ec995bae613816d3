"""Style presets as safetensors files: a reference's uint8 `pixels`, and its class probabilities under `chances`."""

from functools import cache

import cv2
import numpy as np
from safetensors.numpy import load_file, save

from models.stylize.options import PRESET_DIRECTORY
from models.stylize.texture_style import TextureStyle

PIXELS_KEY = "pixels"
PROBABILITIES_KEY = "chances"
PROBABILITY_MAP_SIZE = (140, 140)


@cache
def load_preset(name: str) -> TextureStyle:
    tensors = load_file(PRESET_DIRECTORY / f"{name}.safetensors")
    return TextureStyle(tensors[PIXELS_KEY], tensors[PROBABILITIES_KEY] / np.float32(255))


def serialize_preset(style: TextureStyle) -> bytes:
    quantized_probabilities = (255 * cv2.resize(style.probabilities, PROBABILITY_MAP_SIZE)).round().astype(np.uint8)
    return save({PIXELS_KEY: style.pixels, PROBABILITIES_KEY: quantized_probabilities})
