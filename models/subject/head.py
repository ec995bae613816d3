"""A multitask head on frozen DINOv2 features: matte prediction, category classification and part segmentation."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from models.nn.backbones import DinoFeatures
from models.nn.checkpoints import PretrainedNetwork
from models.nn.layers import create_conv_norm_block, resize_like

SUBJECT_INPUT_SIZE = 336
HEAD_CATEGORIES = ("animal", "plant", "architecture", "object", "pattern", "scene")
"""In the order of the category logits. Each is a value of the paper-cut pipeline's `SubjectCategory`."""
PART_NAMES = ("other", "eye", "face", "fur", "feather", "skin", "hair")
"""In the order of the part logits. `face` is an animal's; `skin` and `hair` are a person's."""


class SubjectLogits(NamedTuple):
    matte: Tensor
    """(batch, 1, height, width)."""
    category: Tensor
    """(batch, category count)."""
    parts: Tensor
    """(batch, part count, height / 4, width / 4)."""


class SubjectHead(PretrainedNetwork):
    """One transformer layer for global context, and a convolutional decoder with skip connections from the image.

    The attributes are state-dict keys: `pixels` is the image encoder, `refine` the decoder, `coarse` and `fine` the
    two terms of the matte logits, and `kind` the category classifier.
    """

    name = "subject"

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        feature_channels = DinoFeatures.WIDTH * len(DinoFeatures.LAYER_INDICES)
        self.project = nn.Sequential(nn.Dropout2d(0.1), nn.Conv2d(feature_channels, width, 1))
        # Global attention, because which object is the subject depends on the rest of the image.
        self.context = nn.TransformerEncoderLayer(
            width, nhead=2, dim_feedforward=2 * width, dropout=0.0, batch_first=True, norm_first=True
        )
        self.mix = nn.Sequential(create_conv_norm_block(width, width, dilation=2), create_conv_norm_block(width, 48))
        self.pixels = nn.ModuleList(
            [
                create_conv_norm_block(3, 16, stride=2),
                nn.Sequential(create_conv_norm_block(16, 32, stride=2), create_conv_norm_block(32, 32)),
            ]
        )
        self.refine = nn.ModuleList(
            [
                nn.Sequential(create_conv_norm_block(80, 32), create_conv_norm_block(32, 16)),
                create_conv_norm_block(32, 16),
            ]
        )
        self.coarse = nn.Conv2d(48, 1, 1)
        self.fine = nn.Sequential(nn.Conv2d(16, 4, 3, padding=1), nn.PixelShuffle(2))
        self.kind = nn.Sequential(nn.Dropout(0.2), nn.Linear(DinoFeatures.WIDTH + width, len(HEAD_CATEGORIES)))
        self.part_features = nn.Sequential(
            nn.Dropout2d(0.15), nn.Conv2d(feature_channels, 64, 1), nn.GELU(), nn.Conv2d(64, 24, 1)
        )
        self.parts = nn.Sequential(create_conv_norm_block(24 + 32, 24), nn.Conv2d(24, len(PART_NAMES), 3, padding=1))

    def forward(self, images: Tensor, features: Tensor) -> SubjectLogits:
        """`images` is (batch, 3, height, width) in [0, 1], and `features` is `DinoFeatures`' output for them."""
        projected = self.project(features)
        tokens = self.context(projected.flatten(2).mT)
        coarse_features = self.mix(tokens.mT.reshape(projected.shape))
        stride_2_features = self.pixels[0](images)
        stride_4_features = self.pixels[1](stride_2_features)
        decoded = coarse_features
        for block, skip in zip(self.refine, (stride_4_features, stride_2_features), strict=True):
            decoded = block(torch.cat([resize_like(decoded, skip), skip], dim=1))
        pooled = torch.cat([features[:, -DinoFeatures.WIDTH :].mean((2, 3)), tokens.mean(1)], dim=1)
        matte_logits = self.fine(decoded).float() + resize_like(self.coarse(coarse_features).float(), images)
        category_logits = self.kind(pooled)
        part_features = resize_like(self.part_features(features), stride_4_features)
        part_logits = self.parts(torch.cat([part_features, stride_4_features], dim=1))
        return SubjectLogits(matte=matte_logits, category=category_logits, parts=part_logits)
