"""The papers' CycleGAN generator: an encoder, residual blocks, CAFFM feature fusion and a dilated decoder."""

from collections.abc import Sequence
from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.nn.caffm import Caffm
from models.nn.layers import create_leaky_conv
from models.segment.label_schemes import CLASS_CHANNEL_COUNT

DECODER_DILATIONS = (2, 4, 1)
LEAKY_RELU_SLOPE = 0.2
RESIDUAL_INIT_SCALE = 0.3
OUTPUT_INIT_SCALE = 0.05


class Generator(nn.Module):
    """A residual encoder-decoder. A 2 x 2 patch embedding and a pixel shuffle keep every layer below full resolution
    without discarding pixels.

    Args:
        widths: The channel counts at 1/2 and 1/4 resolution.
        block_count: The number of residual blocks before the fusion.
        dilated: Whether the decoder uses `DECODER_DILATIONS`.
        class_conditioned: Whether class probabilities are added to the features.
        fusion: A module that fuses the segmenter's features into the generator's.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        widths: Sequence[int],
        block_count: int,
        dilated: bool = True,
        class_conditioned: bool = False,
        fusion: Caffm | None = None,
    ) -> None:
        super().__init__()
        outer_width, inner_width = widths
        # The attribute names are checkpoint keys. `enter` is the stem, and `classes` embeds the class probabilities.
        self.enter = nn.Sequential(
            nn.Conv2d(in_channels, outer_width, 2, stride=2), create_leaky_conv(outer_width, outer_width)
        )
        self.down = create_leaky_conv(outer_width, inner_width, stride=2)
        self.classes = nn.Conv2d(CLASS_CHANNEL_COUNT, inner_width, 1) if class_conditioned else None
        self.blocks = nn.ModuleList(_create_residual_branch(inner_width) for _ in range(block_count))
        self.fusion = fusion
        self.decoder = nn.ModuleList(
            _create_residual_branch(inner_width, dilation if dilated else 1) for dilation in DECODER_DILATIONS
        )
        self.up = nn.Sequential(nn.Conv2d(inner_width, 4 * outer_width, 1), nn.PixelShuffle(2))
        self.merge = _create_residual_branch(outer_width)
        self.out = nn.Conv2d(outer_width, 4 * out_channels, 3, padding=1)
        for parameter in self.out.parameters():
            parameter.data *= OUTPUT_INIT_SCALE

    @override
    def forward(self, images: Tensor, segmentation: Sequence[Tensor] = ()) -> Tensor:
        """Map (batch, in_channels, height, width) to float32 (batch, out_channels, height, width).

        `segmentation` holds the class probabilities at 1/4 resolution, then the segmenter's four feature levels.
        """
        skip = self.enter(images)
        features = self.down(skip)
        if self.classes:
            features = features + self.classes(segmentation[0])
        for block in self.blocks:
            features = features + block(features)
        if self.fusion:
            features = self.fusion(features, segmentation[1:]).contiguous(memory_format=torch.channels_last)
        for block in self.decoder:
            features = features + block(features)
        features = skip + self.up(features)
        return functional.pixel_shuffle(self.out(features + self.merge(features)), 2).float()


def _create_residual_branch(width: int, dilation: int = 1) -> nn.Sequential:
    """Two convolutions without instance norm, whose statistics differ between a training crop and a whole image."""
    first = nn.Conv2d(width, width, 3, padding=dilation, dilation=dilation)
    second = nn.Conv2d(width, width, 3, padding=1)
    nn.init.kaiming_normal_(first.weight, LEAKY_RELU_SLOPE)
    second.weight.data *= RESIDUAL_INIT_SCALE
    return nn.Sequential(first, nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True), second)
