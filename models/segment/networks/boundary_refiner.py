"""The boundary refiner: a small U-Net that recovers the background in motifs' holes and in narrow gaps between them.

It sees the pixels and the first-stage probabilities, and no DINOv2 features. Its checkpoint is named `outliner`.
"""

from itertools import pairwise
from typing import override

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.imaging.filters import apply_gaussian_blur
from models.imaging.morphology import create_disk_kernel, label_components
from models.imaging.resampling import resize_array
from models.nn.checkpoints import PretrainedNetwork
from models.nn.layers import create_conv_norm_block

# These constants define the input features, so the trained weights depend on them.
FLOOD_FILL_SETTINGS = ((0.2, 0), (0.45, 0), (0.3, 1), (0.4, 2), (0.4, 3))
"""Each is a threshold on the normalized distance from the background color, and an opening radius in pixels."""
INPUT_CHANNEL_COUNT = 7 + len(FLOOD_FILL_SETTINGS)
MAX_INPUT_LOGIT = 6
"""The background logit is clipped to plus or minus this."""
CONTRAST_TOP_FRACTION = 0.15
"""Color distances are normalized by the contrast: the distance that this fraction of the motif pixels exceed."""
MIN_CONTRAST_LEVELS = 30
MAX_NORMALIZED_DISTANCE = 1.5
MAX_LOG_AREA = 11
"""The area features saturate at exp(11), or about 60,000 pixels."""


class BoundaryRefiner(PretrainedNetwork):
    """`widths` are the channel counts at strides 2 to 32.

    The attribute names are checkpoint keys: `across` holds each level's encoder block, and `narrow` the 1 x 1
    convolutions before the pixel shuffles.
    """

    name = "outliner"
    size_multiple = 32

    def __init__(self, widths: tuple[int, ...] = (32, 48, 64, 80, 96)) -> None:
        super().__init__()
        self.stem = create_conv_norm_block(INPUT_CHANNEL_COUNT, widths[0], stride=2)
        self.down = nn.ModuleList(create_conv_norm_block(fine, coarse, stride=2) for fine, coarse in pairwise(widths))
        self.across = nn.ModuleList(create_conv_norm_block(width, width) for width in widths)
        self.narrow = nn.ModuleList(nn.Conv2d(coarse, 4 * fine, 1) for fine, coarse in pairwise(widths))
        self.up = nn.ModuleList(
            nn.Sequential(*(create_conv_norm_block(width, width) for _ in range(1 if index == 0 else 2)))
            for index, width in enumerate(widths[:-1])
        )
        self.out = nn.Sequential(nn.Conv2d(widths[0], 4, 3, padding=1), nn.PixelShuffle(2))

    @override
    def forward(self, inputs: Tensor) -> Tensor:
        """Return (batch, 1, height, width) background logits, from `build_refiner_input` scaled to [-1, 1].

        The network predicts a residual on half of the input logit.
        """
        levels = [self.across[0](self.stem(inputs))]
        for downsample, block in zip(self.down, self.across[1:], strict=True):
            features = downsample(levels[-1])
            levels.append(features + block(features))
        features = levels.pop()
        for projection, block in zip(reversed(self.narrow), reversed(self.up), strict=True):
            merged = levels.pop() + functional.pixel_shuffle(projection(features), 2)
            features = merged + block(merged.contiguous(memory_format=torch.channels_last))
        return self.out(features).float() + MAX_INPUT_LOGIT / 2 * inputs[:, :1]


def build_refiner_input(pixels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Compute the refiner's input features.

    Convolutions cannot distinguish an enclosed hole from the open background, so the features include the areas of
    flood-filled regions.

    Args:
        pixels: uint8 (height, width, 3) RGB.
        probabilities: float32 (y, x, 4) probabilities of the motif scheme, at any resolution.

    Returns:
        uint8 (height, width, `INPUT_CHANNEL_COUNT`): the background logit, the three motif probabilities, the distance
        from the background color, the log areas of the motifs and of each flood fill, and the gray level.
    """
    background, *motif_probabilities = cv2.split(cv2.resize(probabilities, pixels.shape[1::-1]))
    is_motif = background < 0.5
    distance = _compute_background_distance(pixels, background, is_motif)
    flood_masks = [
        cv2.morphologyEx((distance < threshold).view(np.uint8), cv2.MORPH_OPEN, create_disk_kernel(radius)).view(bool)
        for threshold, radius in FLOOD_FILL_SETTINGS
    ]
    background_logit = np.log((background + 1e-4) / (1.0001 - background))
    return cv2.merge(
        [
            _convert_to_uint8(0.5 + background_logit / (2 * MAX_INPUT_LOGIT)),
            *map(_convert_to_uint8, motif_probabilities),
            _convert_to_uint8(distance / MAX_NORMALIZED_DISTANCE),
            *map(_compute_log_area_map, (is_motif, *flood_masks)),
            cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY),
        ]
    )


def _compute_background_distance(pixels: np.ndarray, background: np.ndarray, is_motif: np.ndarray) -> np.ndarray:
    """Return each pixel's Euclidean RGB distance from the background color, divided by the motifs' contrast."""
    difference = cv2.absdiff(pixels, _estimate_background_color(pixels, background)).astype(np.float32)
    distance = np.sqrt(cv2.transform(difference * difference, np.ones((1, 3))))
    contrast = np.quantile(distance[::4, ::4] * is_motif[::4, ::4], 1 - CONTRAST_TOP_FRACTION * is_motif.mean())
    distance /= max(MIN_CONTRAST_LEVELS, contrast)
    return distance


def _estimate_background_color(pixels: np.ndarray, background: np.ndarray) -> np.ndarray:
    """Estimate the background's RGB at each pixel by normalized convolution, as lighting and dye vary over a cloth."""
    weight = background[::4, ::4, None] ** 4 + 1e-6
    premultiplied = resize_array(np.dstack([pixels[::4, ::4] * weight, weight]), (16, 16))
    # The global mean supplies the color where no background is near.
    blurred = apply_gaussian_blur(premultiplied, 1.5) + 0.1 * premultiplied.mean((0, 1))
    colors = (blurred[..., :3] / blurred[..., 3:]).round().clip(0, 255).astype(np.uint8)
    return cv2.resize(colors, pixels.shape[1::-1])


def _compute_log_area_map(mask: np.ndarray) -> np.ndarray:
    """Return the uint8 log area of each pixel's connected component in the boolean `mask`, and 0 outside it."""
    labels, areas = label_components(mask, connectivity=4)
    return _convert_to_uint8(np.log1p(areas) / MAX_LOG_AREA).take(labels)


def _convert_to_uint8(values: np.ndarray) -> np.ndarray:
    return (255 * values).clip(0, 255).astype(np.uint8)
