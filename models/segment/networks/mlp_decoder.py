"""SegFormer's all-MLP decoder."""

from collections.abc import Sequence
from typing import override

import torch
from torch import Tensor, nn

from models.nn.layers import create_conv_norm_block, resize_like
from models.segment.label_schemes import CLASS_CHANNEL_COUNT


class MlpDecoder(nn.Module):
    """Projects each feature level to `width` channels, upsamples it to the finest level's size, and fuses them."""

    def __init__(self, level_widths: Sequence[int], width: int) -> None:
        super().__init__()
        self.projections = nn.ModuleList(nn.Conv2d(level_width, width, 1) for level_width in level_widths)
        self.fuse = create_conv_norm_block(len(level_widths) * width, width, 1)
        self.classify = nn.Conv2d(width, CLASS_CHANNEL_COUNT, 1)

    @override
    def forward(self, levels: Sequence[Tensor]) -> Tensor:
        """Return the logits at the resolution of `levels[0]`."""
        projected = [
            resize_like(projection(level), levels[0])
            for projection, level in zip(self.projections, levels, strict=True)
        ]
        return self.classify(self.fuse(torch.cat(projected, dim=1)))
