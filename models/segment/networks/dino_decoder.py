"""The default architecture: a decoder that classifies frozen DINOv2 patch features, and a shallow U-Net on the pixels
that localizes the boundaries."""

from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.nn.attention import SpatialReductionAttention
from models.nn.backbones import DinoFeatures
from models.nn.layers import PatchWindow, apply_adaptive_pool, create_conv_norm_block, crop_window, resize_like
from models.segment.label_schemes import CLASS_CHANNEL_COUNT
from models.segment.networks.base import LogitsAndFeatures, SegmentationArchitecture


class DinoDecoder(SegmentationArchitecture):
    """The attribute names are checkpoint keys: `coarse` is the patch classifier, `pixels` and `refine` are the U-Net's
    encoder and decoder, and `fine` is the pixel classifier."""

    size_multiple = 4 * DinoFeatures.PATCH_SIZE
    level_widths = (32, 48, 48, 48)

    def __init__(self, width: int = 160) -> None:
        super().__init__()
        self.project = nn.Conv2d(DinoFeatures.WIDTH * len(DinoFeatures.LAYER_INDICES), width, 1)
        self.dropout = nn.Dropout2d(0.1)
        # A feather and a leaf are locally alike, so self-attention gives each patch the context of the others.
        self.context = nn.ModuleList(SpatialReductionAttention(width, 4, max_grid_size=16) for _ in range(2))
        self.mix = nn.Sequential(create_conv_norm_block(width, 96, dilation=2), create_conv_norm_block(96, 48))
        self.coarse = nn.Conv2d(48, CLASS_CHANNEL_COUNT, 1)
        self.pixels = nn.ModuleList(
            [
                nn.Sequential(nn.PixelUnshuffle(2), create_conv_norm_block(12, 16)),
                nn.Sequential(create_conv_norm_block(16, 32, stride=2), create_conv_norm_block(32, 32)),
                nn.Sequential(create_conv_norm_block(32, 48, stride=2), create_conv_norm_block(48, 48)),
            ]
        )
        self.refine = nn.ModuleList(
            [
                create_conv_norm_block(48 + 48, 48),
                nn.Sequential(create_conv_norm_block(48 + 32, 32), create_conv_norm_block(32, 32)),
                nn.Sequential(create_conv_norm_block(32 + 16, 16), create_conv_norm_block(16, 16)),
            ]
        )
        self.fine = nn.Sequential(nn.Conv2d(16, 4 * CLASS_CHANNEL_COUNT, 3, padding=1), nn.PixelShuffle(2))

    @override
    def forward(self, images: Tensor, patches: Tensor, window: PatchWindow | None) -> LogitsAndFeatures:
        """Return the logits of the pixels in `window` and of all patches, and the four feature levels.

        Args:
            images: (batch, 3, height, width) in [-1, 1].
            patches: The output of `DinoFeatures` for `images`.
            window: The crop on which the U-Net runs, or None for the whole image.
        """
        patch_features = self._decode_patches(patches)
        patch_logits = self.coarse(patch_features)
        features = crop_window(patch_features, window)
        window_logits = crop_window(patch_logits, window)

        skips = []
        encoded = crop_window(images, window, DinoFeatures.PATCH_SIZE)
        for block in self.pixels:
            encoded = block(encoded)
            skips.append(encoded)
        decoded = []
        for block, skip in zip(self.refine, reversed(skips), strict=True):
            features = block(torch.cat([resize_like(features, skip), skip], dim=1))
            decoded.append(features)
        residual_logits = self.fine(features)

        stride_8, stride_4, _ = decoded
        stride_16 = apply_adaptive_pool(patch_features, (images.shape[2] // 16, images.shape[3] // 16))
        stride_32 = functional.avg_pool2d(stride_16, 2, ceil_mode=True)
        pixel_logits = residual_logits + resize_like(window_logits, residual_logits)
        return [pixel_logits, patch_logits], [stride_4, stride_8, stride_16, stride_32]

    def classify_patches(self, patches: Tensor) -> Tensor:
        """Return only the logits of the patches, without running the U-Net."""
        return self.coarse(self._decode_patches(patches))

    def _decode_patches(self, patches: Tensor) -> Tensor:
        features = self.project(self.dropout(patches))
        for attention in self.context:
            features = attention(features, features)
        return self.mix(features)
