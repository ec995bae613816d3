"""Encode stimuli so that their dimensions, file size and metadata do not identify a method."""

import io
import os
from collections.abc import Sequence
from statistics import median

from PIL import Image, ImageOps
from PIL.PngImagePlugin import PngInfo

from models.pictures import limit_size

MAX_STIMULUS_SIZE = 640
"""The longer side, in pixels."""
PADDING_CHUNK_TYPE = b"fiLl"


def encode_reference_stimulus(image: Image.Image) -> bytes:
    """Encode a content or style image as a PNG of at most `MAX_STIMULUS_SIZE`."""
    size = limit_size(image.size, MAX_STIMULUS_SIZE)
    return _encode_png(image.resize(size, Image.Resampling.LANCZOS))


def encode_output_stimuli(images: Sequence[Image.Image]) -> list[bytes]:
    """Encode one case's outputs as PNGs of equal dimensions and equal length.

    No image is upsampled, because the blur would identify a method with low-resolution outputs.
    """
    aspect_ratio = median(image.width / image.height for image in images)
    max_height = MAX_STIMULUS_SIZE / max(aspect_ratio, 1)
    height = min(max_height, *(max(image.height, image.width / aspect_ratio) for image in images))
    size = (max(1, round(height * aspect_ratio)), max(1, round(height)))
    padded_images = [ImageOps.pad(image, size, Image.Resampling.LANCZOS, "white") for image in images]
    lengths = [len(_encode_png(image)) for image in padded_images]
    return [_encode_png(image, max(lengths) - length) for image, length in zip(padded_images, lengths, strict=True)]


def _encode_png(image: Image.Image, padding_length: int = 0) -> bytes:
    """Encode the pixels without metadata. The padding is random, so that HTTP compression cannot remove it."""
    chunks = PngInfo()
    chunks.add(PADDING_CHUNK_TYPE, os.urandom(padding_length))
    buffer = io.BytesIO()
    Image.frombytes("RGB", image.size, image.tobytes()).save(buffer, "PNG", pnginfo=chunks)
    return buffer.getvalue()
