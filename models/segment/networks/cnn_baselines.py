"""The convolutional baselines of paper 2: U-Net, DeepLabV3+ and SegNet. Attribute names are checkpoint keys."""

from itertools import pairwise
from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.nn.backbones import RESNET_REPOSITORY, create_resnet
from models.nn.layers import create_conv_norm_block, resize_like
from models.nn.tensors import normalize_imagenet
from models.segment.label_schemes import CLASS_CHANNEL_COUNT
from models.segment.networks.base import LogitsAndFeatures, SegmentationArchitecture


class ResNetSegmenter(SegmentationArchitecture):
    """The base class of the architectures with a ResNet-18 encoder."""

    level_widths = (64, 128, 256, 512)

    def __init__(self) -> None:
        super().__init__()
        self.encoder = create_resnet(pretrained=False)

    @override
    def load_pretrained_encoder(self) -> str:
        self.encoder = create_resnet(pretrained=True)
        return f"{RESNET_REPOSITORY} (ImageNet)"

    def encode_image(self, images: Tensor) -> list[Tensor]:
        """Return the encoder's features at strides 2, 4, 8, 16 and 32."""
        encoder = self.encoder
        stem = functional.relu(encoder.bn1(encoder.conv1(normalize_imagenet(images))), inplace=True)
        levels = [stem]
        features = encoder.maxpool(stem)
        for stage in (encoder.layer1, encoder.layer2, encoder.layer3, encoder.layer4):
            features = stage(features)
            levels.append(features)
        return levels


class UNetSegmenter(ResNetSegmenter):
    """U-Net: a decoder with a skip connection from each encoder level."""

    def __init__(self) -> None:
        super().__init__()
        decoder_widths = (512, 128, 64, 32, 16)
        skip_widths = (256, 128, 64, 64)
        self.up = nn.ModuleList(
            _create_double_conv(in_width + skip_width, out_width, out_width)
            for (in_width, out_width), skip_width in zip(pairwise(decoder_widths), skip_widths, strict=True)
        )
        self.classify = nn.Conv2d(decoder_widths[-1], CLASS_CHANNEL_COUNT, 3, padding=1)

    @override
    def forward(self, images: Tensor) -> LogitsAndFeatures:
        levels = self.encode_image(images)
        *skips, features = levels
        for block, skip in zip(self.up, reversed(skips), strict=True):
            features = block(torch.cat([resize_like(features, skip), skip], dim=1))
        return [resize_like(self.classify(features), images)], levels[1:]


class DeepLab(ResNetSegmenter):
    """DeepLabV3+, with atrous spatial pyramid pooling (ASPP) rates that suit an output stride of 32."""

    def __init__(self) -> None:
        super().__init__()
        # `pyramid` holds the ASPP branches, `overall` is its image pooling, and `detail` projects low-level features.
        self.pyramid = nn.ModuleList(
            [
                create_conv_norm_block(512, 96, 1),
                *(create_conv_norm_block(512, 96, dilation=rate) for rate in (2, 4, 6)),
            ]
        )
        self.overall = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(512, 96, 1), nn.ReLU())
        self.merge = create_conv_norm_block(5 * 96, 96, 1)
        self.detail = create_conv_norm_block(64, 32, 1)
        self.classify = nn.Sequential(
            create_conv_norm_block(96 + 32, 64), create_conv_norm_block(64, 64), nn.Conv2d(64, CLASS_CHANNEL_COUNT, 1)
        )

    @override
    def forward(self, images: Tensor) -> LogitsAndFeatures:
        levels = self.encode_image(images)[1:]
        branches = [branch(levels[-1]) for branch in self.pyramid]
        context = self.merge(torch.cat([*branches, self.overall(levels[-1]).expand_as(branches[0])], dim=1))
        logits = self.classify(torch.cat([resize_like(context, levels[0]), self.detail(levels[0])], dim=1))
        return [resize_like(logits, images)], levels


class SegNet(SegmentationArchitecture):
    """SegNet, with max unpooling. It has 1/4 of the width of the original, whose VGG16 trains too slowly on a CPU."""

    level_widths = (32, 64, 128, 128)

    def __init__(self) -> None:
        super().__init__()
        width_pairs = list(pairwise((16, 16, *self.level_widths)))
        self.down = nn.ModuleList(
            _create_double_conv(3 if index == 0 else fine_width, coarse_width, coarse_width)
            for index, (fine_width, coarse_width) in enumerate(width_pairs)
        )
        self.up = nn.ModuleList(
            _create_double_conv(coarse_width, coarse_width, fine_width)
            for fine_width, coarse_width in reversed(width_pairs)
        )
        self.classify = nn.Conv2d(16, CLASS_CHANNEL_COUNT, 1)

    @override
    def forward(self, images: Tensor) -> LogitsAndFeatures:
        features = images
        levels = []
        pooling_indices = []
        for block in self.down:
            features, indices = functional.max_pool2d(block(features), 2, return_indices=True)
            levels.append(features)
            pooling_indices.append(indices)
        for block in self.up:
            features = block(functional.max_unpool2d(features, pooling_indices.pop(), (2, 2)).to(features.dtype))
        return [self.classify(features)], levels[1:]


def _create_double_conv(in_channels: int, hidden_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(
        create_conv_norm_block(in_channels, hidden_channels), create_conv_norm_block(hidden_channels, out_channels)
    )
