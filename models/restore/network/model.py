"""The restoration network: a generator that reweights, warps and sharpens the matches of the repeat search."""

from collections.abc import Sequence
from typing import TypedDict, override

import torch
from torch import Tensor
from torch.nn import functional

from models.nn.caffm import Caffm
from models.nn.checkpoints import PretrainedNetwork
from models.restore.matching.alignment import CANDIDATE_COUNT
from models.restore.matching.coarse_to_fine import (
    CANDIDATE_CHANNELS,
    FILL_CHANNELS,
    HINT_CHANNEL_COUNT,
    RESIDUAL_CHANNELS,
    UNCERTAINTY_CHANNELS,
)
from models.restore.network.generator import Generator
from models.segment.networks.dino_decoder import DinoDecoder
from models.segment.networks.model import SegmentNetwork


class SizeArguments(TypedDict, total=False):
    """The arguments of `RestoreNetwork` that `--size` sets."""

    widths: Sequence[int]
    blocks: int
    embedding: int
    heads: int


SIZES: dict[str, SizeArguments] = {
    "compact": {},
    "paper": {"widths": (128, 256), "blocks": 9, "embedding": 256, "heads": 8},
}
ABLATION_SWITCHES = ("segmentation", "caffm", "dilation", "matches")
"""The components that an ablation can remove."""
SIZE_MULTIPLE = 32
"""The input's height and width must be multiples of this."""
MAX_FLOW_PX = 4
OUTPUT_CHANNEL_COUNTS = (3, CANDIDATE_COUNT, 2, 1)
"""The generator's outputs: an RGB residual, the candidates' weights, an (x, y) flow and an unsharp mask gain."""


class RestoreNetwork(PretrainedNetwork):
    """The generator, with a frozen copy of the segmenter that it was trained with, so that a newer segmenter cannot
    change its input features.

    Args:
        widths: The generator's channel counts at 1/2 and 1/4 resolution.
        blocks: The number of residual blocks.
        embedding: The embedding width of the CAFFM attention.
        heads: The number of CAFFM attention heads.
        without: The names of the components to remove.
    """

    name = "restore"

    def __init__(
        self,
        widths: Sequence[int] = (48, 64),
        blocks: int = 2,
        embedding: int = 32,
        heads: int = 2,
        without: Sequence[str] = (),
    ) -> None:
        super().__init__()
        self.matched = "matches" not in without
        fusion = None if "caffm" in without else Caffm(widths[1], DinoDecoder.level_widths, embedding, heads)
        class_conditioned = "segmentation" not in without
        self.segmenter = SegmentNetwork().requires_grad_(False) if fusion or class_conditioned else None
        self.generator = Generator(
            in_channels=HINT_CHANNEL_COUNT if self.matched else 4,
            out_channels=sum(OUTPUT_CHANNEL_COUNTS) if self.matched else 3,
            widths=widths,
            block_count=blocks,
            dilated="dilation" not in without,
            class_conditioned=class_conditioned,
            fusion=fusion,
        )

    @override
    def forward(self, hints: Tensor, color_statistics: Tensor, segmentation: Sequence[Tensor]) -> Tensor:
        """Return the (batch, 3, height, width) inpainted image, nominally in [0, 1]. Known pixels are unchanged.

        Args:
            hints: (batch, channels, height, width), from `iter_hint_blocks`.
            color_statistics: (batch, 4, 1, 1), from `compute_color_statistics`.
            segmentation: From `compute_segmentation_condition`.
        """
        mean, std = color_statistics.split([3, 1], dim=1)
        filled = hints[:, FILL_CHANNELS]
        unknown = hints[:, -1:]
        normalized = (filled - mean) / std
        if not self.matched:
            return filled + unknown * std * self.generator(torch.cat([normalized, unknown], dim=1), segmentation)

        inputs = [
            normalized,
            hints[:, RESIDUAL_CHANNELS.start : CANDIDATE_CHANNELS.stop] / std,
            hints[:, UNCERTAINTY_CHANNELS].clamp(0, 4).sqrt(),
            unknown,
        ]
        outputs = self.generator(torch.cat(inputs, dim=1).contiguous(memory_format=torch.channels_last), segmentation)
        residual, candidate_weights, flow, sharpening = outputs.contiguous().split(OUTPUT_CHANNEL_COUNTS, dim=1)
        candidates = hints[:, CANDIDATE_CHANNELS].unflatten(1, (CANDIDATE_COUNT, 3))
        reweighted = filled + unknown * (candidates * candidate_weights[:, :, None]).sum(1)
        warped = _warp_images(reweighted, MAX_FLOW_PX * torch.tanh(flow / 2))
        high_pass = warped - functional.avg_pool2d(warped, 3, stride=1, padding=1, count_include_pad=False)
        return torch.lerp(filled, warped + 2 * sharpening * high_pass + std * residual, unknown)


def _warp_images(images: Tensor, flow: Tensor) -> Tensor:
    """Backward-warp `images` by a (batch, 2, height, width) `flow` of (x, y) displacements in pixels."""
    height, width = images.shape[2:]
    x = torch.arange(width, device=images.device) + 0.5
    y = torch.arange(height, device=images.device) + 0.5
    grid = torch.stack([(x + flow[:, 0]) / width, (y[:, None] + flow[:, 1]) / height], dim=-1)
    return functional.grid_sample(images, 2 * grid - 1, padding_mode="border", align_corners=False)
