"""Rescaling and segmentation of a style reference. A size is the side length of a square of the same area."""

import numpy as np
from PIL import Image

from models.nn.tensors import convert_to_array
from models.segment.pipeline import SegmentationPipeline
from models.stylize.texture_style import TextureStyle

REFERENCE_SIZE_RANGE_PX = (256, 448)
"""The scale of the cloth that the generator was trained on."""
REFERENCE_SEGMENTATION_SIZE_PX = 280
"""The size at which a reference is segmented."""
MAX_REFERENCE_ASPECT_RATIO = 3


def predict_class_probabilities(image: Image.Image, segmenter: SegmentationPipeline, size_px: int) -> np.ndarray:
    """Return the motif and structure probabilities, of shape (height, width, 7), from a pass at about `size_px`."""
    return convert_to_array(segmenter.run_network(segmenter.preprocess_image(image, size_px)).compute_probabilities())


def rescale_reference(image: Image.Image) -> Image.Image:
    """Center-crop `image` to `MAX_REFERENCE_ASPECT_RATIO`, and resize it into `REFERENCE_SIZE_RANGE_PX`."""
    crop_width, crop_height = (min(length, MAX_REFERENCE_ASPECT_RATIO * min(image.size)) for length in image.size)
    left = (image.width - crop_width) / 2
    top = (image.height - crop_height) / 2
    crop_size = np.sqrt(crop_width * crop_height)
    scale = np.clip(crop_size, *REFERENCE_SIZE_RANGE_PX) / crop_size
    size = (round(crop_width * scale), round(crop_height * scale))
    box = (left, top, left + crop_width, top + crop_height)
    return image.resize(size, Image.Resampling.BICUBIC, box, reducing_gap=3)


def encode_reference(image: Image.Image, segmenter: SegmentationPipeline) -> TextureStyle:
    """Convert an RGB reference of any size to a style."""
    reference = rescale_reference(image)
    return TextureStyle(
        np.asarray(reference), predict_class_probabilities(reference, segmenter, REFERENCE_SEGMENTATION_SIZE_PX)
    )
