"""Cross-attention between feature maps, with spatial reduction of the keys and values as in SegFormer."""

import math

from torch import Tensor, nn
from torch.nn import functional


class SpatialReductionAttention(nn.Module):
    """A pre-norm transformer block: multi-head cross-attention, then a feed-forward layer.

    The context is average-pooled to at most `max_grid_size` cells per side, so the cost is linear in the query count.
    """

    def __init__(self, width: int, heads: int, max_grid_size: int) -> None:
        super().__init__()
        self.head_count = heads
        self.max_grid_size = max_grid_size
        self.query = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, width))
        self.key_value = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 2 * width))
        self.out = nn.Linear(width, width)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.GELU(), nn.Linear(2 * width, width)
        )

    def forward(self, features: Tensor, context: Tensor) -> Tensor:
        """Attend from `features` (batch, width, H, W) to `context` (batch, width, H', W'). The shape is unchanged."""
        kernel_size = [math.ceil(size / self.max_grid_size) for size in context.shape[2:]]
        pooled_context = functional.avg_pool2d(context, kernel_size, ceil_mode=True)
        tokens = features.flatten(2).mT
        projections = (self.query(tokens), *self.key_value(pooled_context.flatten(2).mT).chunk(2, dim=2))
        query, key, value = (tensor.unflatten(2, (self.head_count, -1)).transpose(1, 2) for tensor in projections)
        # On a CPU, the backward pass of `scaled_dot_product_attention` is several times slower at these sizes.
        attended = (query * query.shape[-1] ** -0.5 @ key.mT).softmax(-1) @ value
        tokens = tokens + self.out(attended.transpose(1, 2).flatten(2))
        return (tokens + self.feed_forward(tokens)).mT.unflatten(2, features.shape[2:])
