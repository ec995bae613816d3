"""The restoration network's conditioning inputs: color statistics and segmentation features."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from models.imaging.resampling import resize_array
from models.restore.matching.coarse_to_fine import FILL_CHANNELS
from models.restore.matching.pyramid import PyramidLevel
from models.segment.networks.base import FEATURE_STRIDES
from models.segment.networks.model import SegmentationOutput
from models.segment.pipeline import SegmentationPipeline

COLOR_STD_OFFSET = 0.03
"""Added to the standard deviation, because the network divides its input by it."""


def compute_color_statistics(level: PyramidLevel) -> Tensor:
    """Return a (4, 1, 1) tensor: the known pixels' mean RGB in [0, 1], then their standard deviation."""
    std = (level.variance / 3) ** 0.5 + COLOR_STD_OFFSET
    return torch.tensor([*level.mean_color.tolist(), std])[:, None, None]


def compute_segmentation_condition(hints: Tensor, segmenter: SegmentationPipeline | None) -> list[Tensor]:
    """Segment the filled image in (channels, height, width) `hints`.

    Returns:
        The list of `resize_segmentation_features`, or an empty list if `segmenter` is None.
    """
    if segmenter is None:
        return []
    height, width = hints.shape[1:]
    multiple = segmenter.network.body.size_multiple
    input_size = (max(1, width // multiple) * multiple, max(1, height // multiple) * multiple)
    colors = resize_array(hints[FILL_CHANNELS].permute(1, 2, 0).numpy(), input_size)
    output = segmenter.run_network((255 * colors.clip(0, 1)).astype(np.uint8))
    return resize_segmentation_features(output, height, width)


def resize_segmentation_features(output: SegmentationOutput, height: int, width: int) -> list[Tensor]:
    """Return the class probabilities at 1/4 of `height` and `width`, then the features at `FEATURE_STRIDES`."""
    logits = functional.interpolate(output.logits[0], (height // 4, width // 4), mode="bilinear")
    probabilities = output._replace(logits=[logits]).compute_probabilities()
    features = [
        functional.interpolate(level, (height // stride, width // stride), mode="bilinear")
        for level, stride in zip(output.levels, FEATURE_STRIDES, strict=True)
    ]
    return [probabilities, *features]
