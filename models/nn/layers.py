"""Convolution blocks and feature-map operations that several networks share."""

import torch
from torch import Tensor, nn
from torch.nn import functional

LEAKY_RELU_SLOPE = 0.2

type PatchWindow = tuple[int, int, int]
"""A square's top, left and side length, in backbone patches."""


def create_conv_norm_block(
    in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1, dilation: int = 1
) -> nn.Sequential:
    """Create a convolution with "same" padding, batch normalization and a ReLU."""
    convolution = nn.Conv2d(
        in_channels,
        out_channels,
        kernel_size,
        stride,
        padding=dilation * (kernel_size // 2),
        dilation=dilation,
        bias=False,
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(out_channels), nn.ReLU(inplace=True))


def create_leaky_conv(in_channels: int, out_channels: int, stride: int = 1) -> nn.Sequential:
    """Create a 3 x 3 convolution with Kaiming initialization, and a leaky ReLU."""
    convolution = nn.Conv2d(in_channels, out_channels, 3, stride, padding=1)
    nn.init.kaiming_normal_(convolution.weight, LEAKY_RELU_SLOPE)
    return nn.Sequential(convolution, nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True))


def resize_like(features: Tensor, reference: Tensor) -> Tensor:
    """Interpolate `features` bilinearly to the height and width of `reference`."""
    return functional.interpolate(features, reference.shape[2:], mode="bilinear")


def crop_window(features: Tensor, window: PatchWindow | None, cells_per_patch: int = 1) -> Tensor:
    """Crop `features`, which have `cells_per_patch` cells along a patch's side. None selects the whole map."""
    if window is None:
        return features
    top, left, size = (cells_per_patch * value for value in window)
    return features[..., top : top + size, left : left + size].contiguous(memory_format=torch.channels_last)


def apply_adaptive_pool(features: Tensor, size: tuple[int, int]) -> Tensor:
    """Average-pool to `size` (height, width). Apple's MPS needs it to divide the input size, so there the CPU pools."""
    return functional.adaptive_avg_pool2d(features.cpu() if features.is_mps else features, size).to(features.device)
