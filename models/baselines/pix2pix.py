"""A compact version of Pix2Pix's U-Net generator."""

from collections.abc import Sequence
from itertools import pairwise
from typing import override

import torch
from torch import Tensor, nn

from models.nn.checkpoints import PretrainedNetwork


class UNet(PretrainedNetwork):
    """Maps `inputs` channels to RGB in [-1, 1]. `widths` has the channel count of each level, which halves the size."""

    name = "pix2pix"

    def __init__(self, inputs: int = 3, widths: Sequence[int] = (32, 64, 96, 128)) -> None:
        super().__init__()
        self.size_multiple = 2 ** len(widths)
        self.down = nn.ModuleList(
            nn.Sequential(
                nn.Conv2d(in_channels, out_channels, kernel_size=4, stride=2, padding=1),
                nn.BatchNorm2d(out_channels) if level else nn.Identity(),
                nn.LeakyReLU(0.2),
            )
            for level, (in_channels, out_channels) in enumerate(pairwise((inputs, *widths)))
        )
        # Skip connections double the input channels of every upsampling layer but the first.
        self.up = nn.ModuleList(
            nn.Sequential(
                _create_upsampling_conv(2 * in_channels if level else in_channels, out_channels),
                nn.BatchNorm2d(out_channels),
                nn.ReLU(),
            )
            for level, (in_channels, out_channels) in enumerate(pairwise(widths[::-1]))
        )
        self.out = nn.Sequential(_create_upsampling_conv(2 * widths[0], 3), nn.Tanh())

    @override
    def forward(self, features: Tensor) -> Tensor:
        levels = []
        for down_block in self.down:
            features = down_block(features)
            levels.append(features)
        for up_block, skip_features in zip(self.up, levels[-2::-1], strict=True):
            features = torch.cat([up_block(features), skip_features], dim=1)
        return self.out(features).float()


def _create_upsampling_conv(in_channels: int, out_channels: int) -> nn.ConvTranspose2d:
    return nn.ConvTranspose2d(in_channels, out_channels, kernel_size=4, stride=2, padding=1)
