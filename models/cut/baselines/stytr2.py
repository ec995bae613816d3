"""A compact StyTr2: transformer encoders for content and style, with content-aware positional encoding (CAPE)."""

from collections.abc import Sequence
from typing import override

from torch import Tensor, nn
from torch.nn import functional

from models.cut.network.transfer_decoder import TransferNetwork
from models.nn.layers import apply_adaptive_pool

POSITION_GRID_SIZE = 18
"""The positional encoding is computed from the content pooled to this size, so that it is scale-invariant."""
MLP_RATIO = 2


class StyTr2Like(TransferNetwork):
    """`width` is the token dimension, and `decoder` has the channel count of each upsampling stage."""

    name = "stytr2-like"

    def __init__(self, width: int = 128, heads: int = 4, depth: int = 2, decoder: Sequence[int] = (96, 32, 16)) -> None:
        super().__init__()
        patch_size = 2 ** len(decoder)
        self.size_multiple = patch_size
        self.patches = nn.Conv2d(3, width, kernel_size=patch_size, stride=patch_size)
        self.positions = nn.Conv2d(width, width, 1)
        self.content_encoder = _create_encoder(width, heads, depth)
        self.style_encoder = _create_encoder(width, heads, depth)
        self.build_decoder(
            token_channels=width,
            head_count=heads,
            feedforward_channels=MLP_RATIO * width,
            layer_count=depth,
            stage_channels=decoder,
            skip_channels=(0,) * len(decoder),
            output_channels=3,
        )

    @override
    def embed_style(self, style: Tensor) -> Tensor:
        return self.norm(self.style_encoder(self.patches(style).flatten(2).mT))

    @override
    def encode_content(self, images: Tensor) -> list[Tensor]:
        patches = self.patches(images)
        positions = self.positions(apply_adaptive_pool(patches, (POSITION_GRID_SIZE, POSITION_GRID_SIZE)))
        embeddings = patches + functional.interpolate(positions, patches.shape[2:], mode="bilinear")
        return [self.content_encoder(embeddings.flatten(2).mT).mT.unflatten(2, patches.shape[2:])]


def _create_encoder(channels: int, head_count: int, layer_count: int) -> nn.Sequential:
    layers = (
        nn.TransformerEncoderLayer(
            channels, head_count, MLP_RATIO * channels, dropout=0.0, batch_first=True, norm_first=True
        )
        for _ in range(layer_count)
    )
    return nn.Sequential(*layers)
