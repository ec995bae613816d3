"""The decoder that the style transfer transformers share: cross-attention to style tokens, then upsampling."""

from collections.abc import Sequence
from itertools import pairwise
from typing import override

import torch
from torch import Tensor, nn
from torch.nn import functional

from models.nn.checkpoints import PretrainedNetwork
from models.nn.layers import create_leaky_conv

STYLE_CROP_SIZE = 96
"""The side, in pixels, of the square that the network sees of a style reference that is scaled like the subject."""
STORED_STYLE_NAMES = ("fine", "classic", "bold")
"""The styles whose embeddings a checkpoint stores, for the presets."""


class TransferNetwork(PretrainedNetwork):
    """Base class. A subclass builds its encoder, calls `build_decoder` and implements `encode_content`."""

    stored_styles: Tensor
    """The (styles, tokens, channels) embeddings of `STORED_STYLE_NAMES`."""
    size_multiple: int
    """An input's height and width must be multiples of this."""

    def build_decoder(
        self,
        *,
        token_channels: int,
        head_count: int,
        feedforward_channels: int,
        layer_count: int,
        stage_channels: Sequence[int],
        skip_channels: Sequence[int],
        output_channels: int,
    ) -> None:
        """Add the transformer decoder layers, and one 2x upsampling stage for each of `stage_channels`.

        `skip_channels` has the channel count of each stage's skip connection, or 0 if it has none.
        """
        self.norm = nn.LayerNorm(token_channels)
        self.transfer = nn.ModuleList(
            nn.TransformerDecoderLayer(
                token_channels,
                head_count,
                feedforward_channels,
                dropout=0.0,
                activation="gelu",
                batch_first=True,
                norm_first=True,
            )
            for _ in range(layer_count)
        )
        # The names are state-dict keys. In each stage, `narrow` runs before the upsampling and `widen` after it.
        self.narrow = nn.ModuleList(
            create_leaky_conv(in_channels, out_channels)
            for in_channels, out_channels in pairwise((token_channels, *stage_channels))
        )
        self.widen = nn.ModuleList(
            create_leaky_conv(channels + extra_channels, channels)
            for channels, extra_channels in zip(stage_channels, skip_channels, strict=True)
        )
        self.out = nn.Conv2d(stage_channels[-1], output_channels, 3, padding=1)
        style_token_count = (STYLE_CROP_SIZE >> len(stage_channels)) ** 2
        self.register_buffer("stored_styles", torch.zeros(len(STORED_STYLE_NAMES), style_token_count, token_channels))

    @override
    def forward(self, content: Tensor, style: Tensor, style_indices: list[int] | None = None) -> Tensor:
        """Stylize an NCHW batch. If its images share styles, `style_indices` has each one's index into `style`."""
        style_tokens = self.embed_style(style)
        return self.generate_image(content, style_tokens[style_indices] if style_indices else style_tokens)

    def embed_style(self, style: Tensor) -> Tensor:
        """Encode an NCHW batch of style images as (batch, tokens, channels)."""
        return self._convert_to_tokens(self.encode_content(style)[-1])

    def encode_content(self, images: Tensor) -> list[Tensor]:
        """Return the NCHW feature maps of the skip connections, from fine to coarse, and then the deepest one."""
        raise NotImplementedError

    def generate_image(self, content: Tensor, style_tokens: Tensor) -> Tensor:
        """Stylize an NCHW batch with tokens from `embed_style` or `stored_styles`."""
        return self.decode_features(self.encode_content(content), style_tokens)

    def decode_features(self, levels: list[Tensor], style_tokens: Tensor) -> Tensor:
        """Decode the output of `encode_content` to a float32 NCHW batch at the input's size."""
        *skip_features, deepest_features = levels
        tokens = self._convert_to_tokens(deepest_features)
        for layer in self.transfer:
            tokens = layer(tokens, style_tokens)
        features = tokens.mT.unflatten(2, deepest_features.shape[2:])
        for reduction_conv, fusion_conv in zip(self.narrow, self.widen, strict=True):
            features = functional.interpolate(reduction_conv(features), scale_factor=2)
            if skip_features:
                features = torch.cat([features, skip_features.pop().to(features.dtype)], dim=1)
            features = fusion_conv(features.contiguous(memory_format=torch.channels_last))
        return self.out(features).float()

    def _convert_to_tokens(self, features: Tensor) -> Tensor:
        return self.norm(features.flatten(2).mT)
