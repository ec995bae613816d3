"""CAFFM, paper 3's cross-attention cultural feature fusion module (equations 10 to 14, reconstructed from the text)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.nn.attention import SpatialReductionAttention

MAX_CONTEXT_GRID_SIZE = 8
"""In cells per side."""


class Caffm(nn.Module):
    """Cross-attention from a generator's features to each level of a context pyramid, summed with learned weights.

    Args:
        width: The channel count of the generator's features, which `own` projects.
        context_widths: The channel count of each context level, which `others` project.
        embedding: The channel count within the attention.
        heads: The number of attention heads.
        aligned: Whether the context is computed from the same image, and not from a style reference.
    """

    def __init__(
        self, width: int, context_widths: Sequence[int], embedding: int, heads: int, aligned: bool = True
    ) -> None:
        super().__init__()
        self.aligned = aligned
        self.own = nn.Conv2d(width, embedding, 1)
        self.others = nn.ModuleList(nn.Conv2d(context_width, embedding, 1) for context_width in context_widths)
        self.attentions = nn.ModuleList(
            SpatialReductionAttention(embedding, heads, MAX_CONTEXT_GRID_SIZE) for _ in context_widths
        )
        self.scale_weights = nn.Parameter(torch.zeros(len(context_widths)))
        self.out = nn.Conv2d(embedding, width, 1)

    def forward(self, features: Tensor, context_levels: Sequence[Tensor]) -> Tensor:
        """`features` and the first context level have stride 4. Each further level doubles the stride."""
        embedded = self.own(features)
        level_outputs = []
        stages = zip(self.others, self.attentions, context_levels, strict=True)
        for index, (projection, attention, level) in enumerate(stages):
            context = projection(level)
            # The attention has no positional encoding, so each query also carries the context at its own position.
            queries = functional.avg_pool2d(embedded, 2**index) + (context if self.aligned else 0)
            attended = attention(queries, context)
            if index > 0:
                attended = functional.interpolate(attended, embedded.shape[2:], mode="bilinear")
            level_outputs.append(attended)
        weights = self.scale_weights.softmax(0)
        return features + self.out(sum(weight * output for weight, output in zip(weights, level_outputs, strict=True)))
