"""The SPADE generator: a U-Net that refines a patch composite, conditioned on the maps and, by CAFFM, the reference."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypedDict

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from models.nn.caffm import Caffm
from models.nn.checkpoints import PretrainedNetwork
from models.nn.layers import LEAKY_RELU_SLOPE, create_leaky_conv
from models.segment.label_schemes import CLASS_CHANNEL_COUNT
from models.stylize.content_maps import ContentMaps
from models.stylize.patch_synthesis import SHAPE_RESIDUAL_WEIGHT, PatchComposite
from models.stylize.spade import SpadeBlock


class NetworkSize(TypedDict, total=False):
    """Keyword arguments of `StylizeNetwork`."""

    widths: Sequence[int]
    blocks: Sequence[int]
    condition: int
    embedding: int
    heads: int


SIZES: dict[str, NetworkSize] = {
    "compact": {},
    "paper": {"widths": (256, 256, 256), "blocks": (2, 2, 3), "condition": 128, "embedding": 256, "heads": 8},
}
ABLATION_SWITCHES = ("spade", "caffm", "segmentation", "patches")
"""The values of `without`."""
SIZE_MULTIPLE = 32
"""Of the height and width of both inputs."""

# The channels of `build_generator_input`.
FLAT_COLOR_CHANNELS = slice(0, 3)
TEXTURE_CHANNELS = slice(3, 6)
SHAPE_RESIDUAL_CHANNELS = slice(6, 9)
TONE_CHANNELS = slice(9, 10)
IMAGE_FLAG_CHANNELS = slice(10, 11)
"""1 if the tones come from an image, and 0 if they are synthesized from a label map."""
PROBABILITY_CHANNELS = slice(11, 11 + CLASS_CHANNEL_COUNT)

ABLATED_CHANNELS = {
    "patches": slice(TEXTURE_CHANNELS.start, SHAPE_RESIDUAL_CHANNELS.stop),
    "segmentation": PROBABILITY_CHANNELS,
}
REFERENCE_WIDTHS = (32, 48, 48, 48)
FUSION_LEVEL = 1
"""The U-Net level of stride 4, where CAFFM is applied."""
OUTPUT_SPLIT = (3, 1, 1)
"""The channel counts of a pixel's color offset, texture gain and shape residual gain."""
OUTPUT_LIMIT = 1.25
"""The scale of the final tanh. It exceeds 1, so that pure white and black keep a gradient."""
COMPOSITE_LIMIT = 1.1
"""Below `OUTPUT_LIMIT`, so that the inverse of that tanh is finite."""


def build_generator_input(content: ContentMaps, composite: PatchComposite) -> np.ndarray:
    """Stack the generator's input, of shape (height, width, MAP_CHANNELS.stop). Colors are scaled to [-1, 1]."""
    return np.dstack(
        [
            2 * composite.flat_colors - 1,
            2 * composite.texture,
            2 * composite.shape_residual,
            2 * composite.tone - 1,
            np.full_like(composite.tone, not content.is_from_labels),
            content.probabilities,
        ]
    )


class StylizeNetwork(PretrainedNetwork):
    """The generator. Its `encoder` is the reference's, and `down` is that of the input.

    Args:
        widths: The channel counts at strides 2, 4 and 8.
        blocks: The number of SPADE blocks at each of those strides.
        condition: The channel count of SPADE's conditioning features.
        embedding: The channel count of CAFFM's attention.
        heads: The number of CAFFM's attention heads.
        without: The ablated components.
    """

    name = "stylize"

    def __init__(
        self,
        widths: Sequence[int] = (32, 64, 96),
        blocks: Sequence[int] = (1, 1, 1),
        condition: int = 32,
        embedding: int = 32,
        heads: int = 2,
        without: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.without = tuple(without)
        condition_width = 0 if "spade" in without else condition
        self.down = _create_encoder(nn.Conv2d(IMAGE_FLAG_CHANNELS.stop, widths[0], 4, stride=2, padding=1), widths)
        self.conditions = nn.ModuleList()
        if condition_width:
            map_channel_count = PROBABILITY_CHANNELS.stop - TONE_CHANNELS.start
            self.conditions.extend(create_leaky_conv(map_channel_count, condition_width) for _ in widths)
        self.blocks = nn.ModuleList(
            nn.ModuleList(SpadeBlock(width, condition_width) for _ in range(block_count))
            for width, block_count in zip(widths, blocks, strict=True)
        )
        self.up = nn.ModuleList(nn.Conv2d(coarse, fine, 1) for fine, coarse in pairwise(widths))
        self.fusion: Caffm | None
        if "caffm" in without:
            self.fusion = None
            self.encoder = nn.ModuleList()
        else:
            self.fusion = Caffm(widths[FUSION_LEVEL], REFERENCE_WIDTHS, embedding, heads, aligned=False)
            self.encoder = _create_encoder(nn.Conv2d(3, REFERENCE_WIDTHS[0], 8, stride=4, padding=2), REFERENCE_WIDTHS)
        self.out = nn.Conv2d(widths[0], 4 * sum(OUTPUT_SPLIT), 3, padding=1)
        with torch.no_grad():
            # ICNR initialization: the four sub-pixel kernels start equal, which avoids checkerboard artifacts.
            self.out.weight.copy_(0.05 * self.out.weight[::4].repeat_interleave(4, 0))
            nn.init.zeros_(self.out.bias)  # type: ignore[arg-type]

    def embed_reference(self, references: Tensor) -> list[Tensor]:
        """Return the features of RGB `references` in [-1, 1], at strides 4, 8, 16 and 32."""
        features = references
        return [features := level(features) for level in self.encoder]

    def forward(self, inputs: Tensor, references: Tensor | list[Tensor]) -> Tensor:
        """Return RGB images in about [-1, 1]. `references` are images, or the result of `embed_reference`."""
        for component, channels in ABLATED_CHANNELS.items():
            if component in self.without:
                inputs = inputs.index_fill(1, torch.arange(channels.start, channels.stop, device=inputs.device), 0)
        outputs = functional.pixel_shuffle(self.out(self._run_unet(inputs, references)), 2).float()
        color_offset, texture_gain, shape_gain = outputs.split(OUTPUT_SPLIT, dim=1)
        composite = (
            inputs[:, FLAT_COLOR_CHANNELS]
            + (1 + texture_gain) * inputs[:, TEXTURE_CHANNELS]
            + (SHAPE_RESIDUAL_WEIGHT + shape_gain) * inputs[:, SHAPE_RESIDUAL_CHANNELS]
        )
        logits = torch.atanh(composite.clamp(-COMPOSITE_LIMIT, COMPOSITE_LIMIT) / OUTPUT_LIMIT)
        return OUTPUT_LIMIT * torch.tanh(logits + color_offset)

    def _run_unet(self, inputs: Tensor, references: Tensor | list[Tensor]) -> Tensor:
        """Return the decoder's features at stride 2."""
        features = _to_channels_last(inputs[:, : IMAGE_FLAG_CHANNELS.stop])
        maps = _to_channels_last(inputs[:, TONE_CHANNELS.start :])
        skips = [features := down(features) for down in self.down]
        conditions = [condition(maps := functional.avg_pool2d(maps, 2)) for condition in self.conditions]
        for level in reversed(range(len(skips))):
            if level < len(self.up):
                features = skips[level] + functional.interpolate(self.up[level](features), scale_factor=2)
            if level == FUSION_LEVEL and self.fusion is not None:
                context = self.embed_reference(references) if isinstance(references, Tensor) else references
                features = _to_channels_last(self.fusion(features, context)).to(skips[level].dtype)
            for block in self.blocks[level]:  # type: ignore[attr-defined]
                features = block(features, conditions[level] if conditions else None)
        return features


def _create_encoder(stem: nn.Conv2d, widths: Sequence[int]) -> nn.ModuleList:
    """Follow `stem`, which outputs `widths[0]` channels, with a stride-2 convolution for each further width."""
    levels = nn.ModuleList([nn.Sequential(stem, nn.LeakyReLU(LEAKY_RELU_SLOPE, inplace=True))])
    return levels.extend(create_leaky_conv(fine, coarse, stride=2) for fine, coarse in pairwise(widths))


def _to_channels_last(features: Tensor) -> Tensor:
    return features.contiguous(memory_format=torch.channels_last)
