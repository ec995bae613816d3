"""SPADE, spatially adaptive normalization (paper 3's equations 18 and 19, reconstructed), and its residual block."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.nn.layers import LEAKY_RELU_SLOPE

RESIDUAL_SCALE = 0.5


class Spade(nn.Module):
    """Layer normalization over the channels, with a scale and bias that are predicted for each position.

    It uses no spatial statistics, so a crop, a tile and a whole image give the same output.
    """

    def __init__(self, width: int, condition_width: int) -> None:
        super().__init__()
        self.scale = nn.Conv2d(condition_width, width, 1) if condition_width else None
        self.bias = nn.Conv2d(condition_width, width, 1) if condition_width else None
        if self.scale is not None:
            nn.init.ones_(self.scale.bias)  # type: ignore[arg-type]

    def forward(self, features: Tensor, condition: Tensor | None) -> Tensor:
        normalized = functional.layer_norm(features.permute(0, 2, 3, 1), features.shape[1:2]).permute(0, 3, 1, 2)
        if self.scale is None or self.bias is None:
            return normalized
        return torch.addcmul(self.bias(condition), self.scale(condition), normalized.to(features.dtype))


class SpadeBlock(nn.Module):
    """A pre-activation residual block. With a `condition_width` of 0, it is unconditional."""

    def __init__(self, width: int, condition_width: int) -> None:
        super().__init__()
        self.norms = nn.ModuleList(Spade(width, condition_width) for _ in range(2))
        self.convolutions = nn.ModuleList(nn.Conv2d(width, width, 3, padding=1) for _ in range(2))

    def forward(self, features: Tensor, condition: Tensor | None) -> Tensor:
        residual = features
        for norm, convolution in zip(self.norms, self.convolutions, strict=True):
            residual = convolution(functional.leaky_relu(norm(residual, condition), LEAKY_RELU_SLOPE, inplace=True))
        return torch.add(features, residual, alpha=RESIDUAL_SCALE)
