"""A U-Net on DINOv2 features, distilled from SAM 2, that refines a matte and predicts the outlines between parts."""

import torch
from torch import Tensor, nn

from models.nn.attention import SpatialReductionAttention
from models.nn.backbones import DinoFeatures
from models.nn.checkpoints import PretrainedNetwork
from models.nn.layers import PatchWindow, create_conv_norm_block, crop_window, resize_like


class MatteRefiner(PretrainedNetwork):
    name = "tracer"

    def __init__(self, width: int = 96) -> None:
        super().__init__()
        self.project = nn.Sequential(
            nn.Dropout2d(0.1), nn.Conv2d(DinoFeatures.WIDTH * len(DinoFeatures.LAYER_INDICES), width, 1)
        )
        self.context = SpatialReductionAttention(width, 3, max_grid_size=12)
        # PixelShuffle, because a patch's features encode the position of a line within the patch.
        self.mix = nn.Sequential(create_conv_norm_block(width, width), nn.Conv2d(width, 4 * 40, 1), nn.PixelShuffle(2))
        self.down = nn.ModuleList(
            [
                nn.Sequential(nn.PixelUnshuffle(2), create_conv_norm_block(16, 16)),
                nn.Sequential(create_conv_norm_block(16, 32, stride=2), create_conv_norm_block(32, 32)),
                nn.Sequential(create_conv_norm_block(32, 56, stride=2)),
            ]
        )
        self.up = nn.ModuleList(
            [
                nn.Sequential(create_conv_norm_block(40 + 56, 64), create_conv_norm_block(64, 48, dilation=2)),
                nn.Sequential(create_conv_norm_block(48 + 32, 48), create_conv_norm_block(48, 32)),
                nn.Sequential(create_conv_norm_block(32 + 16, 16)),
            ]
        )
        self.out = nn.Sequential(nn.Conv2d(16, 4 * 2, 3, padding=1), nn.PixelShuffle(2))

    def forward(
        self, images: Tensor, features: Tensor, matte_logits: Tensor, window: PatchWindow | None = None
    ) -> tuple[Tensor, Tensor]:
        """Return the refined matte logits and the outline logits, each of shape (batch, 1, height, width).

        Args:
            images: (batch, 3, height, width) in [0, 1].
            features: `DinoFeatures`' output for `images`.
            matte_logits: The matte to refine, of shape (batch, 1, height, width).
            window: If given, only this region of the patch grid is decoded, and the outputs cover only it.
        """
        projected = self.project(features)
        decoded = crop_window(self.mix(self.context(projected, projected)), window, 2)
        images = crop_window(images, window, DinoFeatures.PATCH_SIZE)
        matte_logits = crop_window(matte_logits, window, DinoFeatures.PATCH_SIZE)
        encoded = torch.cat([images, (matte_logits / 4).tanh()], dim=1).contiguous(memory_format=torch.channels_last)
        skips = []
        for block in self.down:
            encoded = block(encoded)
            skips.append(encoded)
        for block, skip in zip(self.up, reversed(skips), strict=True):
            decoded = block(torch.cat([resize_like(decoded, skip), skip], dim=1))
        residual, outline_logits = self.out(decoded).float().chunk(2, dim=1)
        # The input logits are halved, so that the residual can correct confident errors.
        return matte_logits / 2 + 2 * residual, outline_logits - 3
