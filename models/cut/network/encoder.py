"""Paper 1's frequency-domain mixture block (section 3.1): windowed self-attention and a spatial and Fourier branch.

Tokens are (batch, height, width, channels), and features are (batch, channels, height, width).
"""

from collections.abc import Sequence
from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

WINDOW_TYPES = ("rows", "columns", "square")
BRANCH_NAMES = ("spatial", "fourier")
STRIP_SIZE = 2
"""The paper's n: a strip window is n tokens thick, and a square window 2n wide."""
MAX_RELATIVE_OFFSET = 16
"""Tokens that are farther apart share one position bias, so that any image size works."""
BIAS_TABLE_SIZE = 2 * MAX_RELATIVE_OFFSET + 1


class WindowAttention(nn.Module):
    """Equation 1: attention within n x W strips, H x n strips or 2n x 2n squares, with a relative position bias."""

    def __init__(self, window_type: str, channels: int, head_count: int) -> None:
        super().__init__()
        self.window_type = window_type
        self.head_count = head_count
        self.qkv = nn.Linear(channels, 3 * channels)
        self.out = nn.Linear(channels, channels)
        bias_table = torch.empty(head_count, BIAS_TABLE_SIZE, BIAS_TABLE_SIZE)
        self.bias = nn.Parameter(nn.init.trunc_normal_(bias_table, std=0.02))

    @override
    def forward(self, tokens: Tensor) -> Tensor:
        batch_size, height, width, _ = tokens.shape
        window_height, window_width = {
            "rows": (STRIP_SIZE, width),
            "columns": (height, STRIP_SIZE),
            "square": (2 * STRIP_SIZE, 2 * STRIP_SIZE),
        }[self.window_type]
        row_count = height // window_height
        column_count = width // window_width
        qkv = self.qkv(tokens).reshape(batch_size, row_count, window_height, column_count, window_width, -1)
        qkv = qkv.transpose(2, 3).reshape(
            batch_size * row_count * column_count, window_height * window_width, 3, self.head_count, -1
        )
        query, key, value = qkv.permute(2, 0, 3, 1, 4)
        bias = self._get_position_bias(window_height, window_width, tokens.device).to(query.dtype)
        if self.training:  # the fused kernel has no gradient for a bias, and its fallback is 3 times slower
            attended = (query * query.shape[-1] ** -0.5 @ key.mT + bias).softmax(-1) @ value
        else:
            attended = functional.scaled_dot_product_attention(query, key, value, bias)
        windows = attended.transpose(1, 2).reshape(batch_size, row_count, column_count, window_height, window_width, -1)
        return self.out(windows.transpose(2, 3).reshape(tokens.shape))

    def _get_position_bias(self, window_height: int, window_width: int, device: torch.device) -> Tensor:
        """Return the (1, heads, tokens, tokens) bias for one window."""
        positions = torch.cartesian_prod(torch.arange(window_height), torch.arange(window_width)).to(device)
        offsets = (positions[:, None] - positions).clamp(-MAX_RELATIVE_OFFSET, MAX_RELATIVE_OFFSET)
        offsets = offsets + MAX_RELATIVE_OFFSET
        table_indices = (offsets[..., 0] * BIAS_TABLE_SIZE + offsets[..., 1]).flatten()
        token_count = window_height * window_width
        return self.bias.flatten(1).index_select(1, table_indices).view(1, self.head_count, token_count, token_count)


class SpatialBranch(nn.Module):
    """Equation 2: half the channels go through a 3 x 3 depthwise convolution, and half through a 5 x 5."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        half = channels // 2
        self.before = nn.Conv2d(channels, channels, 1)
        self.after = nn.Conv2d(channels, channels, 1)
        self.scales = nn.ModuleList(nn.Conv2d(half, half, size, padding=size // 2, groups=half) for size in (3, 5))

    @override
    def forward(self, features: Tensor) -> Tensor:
        halves = self.before(features).chunk(2, dim=1)
        outputs = [conv(half) for conv, half in zip(self.scales, halves, strict=True)]
        return self.after(functional.gelu(torch.cat(outputs, dim=1)))


class FourierBranch(nn.Module):
    """Equation 3: a pointwise convolution over the real and imaginary parts of the 2-D FFT."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(
            nn.Conv2d(2 * channels, 2 * channels, 1, bias=False), nn.BatchNorm2d(2 * channels), nn.GELU()
        )

    @override
    def forward(self, features: Tensor) -> Tensor:
        spectrum = torch.fft.rfft2(features.float(), norm="ortho")
        real, imaginary = self.mix(torch.cat([spectrum.real, spectrum.imag], dim=1)).float().chunk(2, dim=1)
        return torch.fft.irfft2(torch.complex(real, imaginary), features.shape[2:], norm="ortho").to(features.dtype)


class SpaceFrequencyPath(nn.Module):
    """The spatial branch, followed by the Fourier branch as a residual. `branches` names those that are present."""

    def __init__(self, channels: int, branches: Sequence[str]) -> None:
        super().__init__()
        self.spatial = SpatialBranch(channels) if "spatial" in branches else nn.Identity()
        self.fourier = FourierBranch(channels) if "fourier" in branches else None
        self.out = nn.Conv2d(channels, channels, 1)

    @override
    def forward(self, tokens: Tensor) -> Tensor:
        features = self.spatial(tokens.permute(0, 3, 1, 2))
        if self.fourier is not None:
            features = features + self.fourier(features)
        return self.out(features).permute(0, 2, 3, 1)


class MixtureBlock(nn.Module):
    """A pre-norm transformer block that mixes the three window attentions and the space-frequency path.

    At each token, the paths' weights are a softmax over their outputs' dot products with that token.
    `without` names the window types and branches to omit.
    """

    def __init__(self, channels: int, head_count: int, mlp_ratio: int, without: Sequence[str]) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.paths = nn.ModuleDict(
            {name: WindowAttention(name, channels, head_count) for name in WINDOW_TYPES if name not in without}
        )
        if branches := [name for name in BRANCH_NAMES if name not in without]:
            self.paths["space_frequency"] = SpaceFrequencyPath(channels, branches)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(channels),
            nn.Linear(channels, mlp_ratio * channels),
            nn.GELU(),
            nn.Linear(mlp_ratio * channels, channels),
        )

    @override
    def forward(self, tokens: Tensor) -> Tensor:
        normalized = self.norm(tokens)
        if path_outputs := [path(normalized) for path in self.paths.values()]:
            values = torch.stack(path_outputs)
            query = normalized.to(path_outputs[0].dtype)
            weights = ((values * query).sum(-1, keepdim=True) / tokens.shape[-1] ** 0.5).softmax(0)
            tokens = tokens + (weights * values).sum(0)
        return tokens + self.feed_forward(tokens)
