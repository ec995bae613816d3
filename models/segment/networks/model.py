"""The checkpoint wrapper of every segmentation architecture, with an optional snapshot ensemble."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple, cast, override

import torch
from torch import Tensor, nn

from models.nn.checkpoints import PretrainedNetwork
from models.nn.layers import PatchWindow, resize_like
from models.segment.label_schemes import SCHEMES
from models.segment.networks.base import SegmentationArchitecture
from models.segment.networks.cnn_baselines import DeepLab, SegNet, UNetSegmenter
from models.segment.networks.dino_decoder import DinoDecoder
from models.segment.networks.segformer import SegFormer


class SegmentationOutput(NamedTuple):
    logits: list[Tensor]
    """(batch, `CLASS_CHANNEL_COUNT`, y, x) for the pixels, followed by the same for the patches on DINOv2."""
    levels: list[Tensor]
    """The features at `FEATURE_STRIDES`, which condition the restoration and stylization networks."""

    def compute_probabilities(self) -> Tensor:
        """Return the pixels' float32 class probabilities, with a separate softmax over each scheme's channels."""
        return torch.cat([self.logits[0][:, scheme.channels].float().softmax(1) for scheme in SCHEMES.values()], dim=1)


class SegmentNetwork(PretrainedNetwork):
    """A segmentation network. The parameter names are keys of `config.json`.

    Args:
        architecture: dino, unet, deeplab, segnet, segformer or swin.
        size: compact or paper. Only segformer and swin use it.
        preprocess: Whether the network is trained on the output of `apply_paper_preprocessing`, and so expects it.
        peers: The number of frozen earlier snapshots. Their errors differ, so inference averages all the logits.
    """

    name = "segment"

    def __init__(
        self, architecture: str = "dino", size: str = "compact", preprocess: bool = False, peers: int = 0
    ) -> None:
        super().__init__()
        self.architecture = architecture
        self.size = size
        self.preprocess = preprocess
        self.on_dino = architecture == "dino"
        self.body = _create_architecture(architecture, size)
        self.peers = nn.ModuleList(_create_architecture(architecture, size) for _ in range(peers)).requires_grad_(False)

    @override
    def forward(
        self, images: Tensor, patches: Tensor | None = None, window: PatchWindow | None = None
    ) -> SegmentationOutput:
        """Segment (batch, 3, height, width) `images` in [-1, 1]. Only `DinoDecoder` takes `patches` and `window`."""
        inputs = (images, patches, window) if self.on_dino else (images,)
        logits, levels = self.body(*inputs)
        if self.training:
            return SegmentationOutput(logits, levels)
        for peer in self.peers:
            peer_logits, _ = peer(*inputs)
            logits = [total + addend for total, addend in zip(logits, peer_logits, strict=True)]
        return SegmentationOutput([total / (1 + len(self.peers)) for total in logits], levels)

    def predict_coarse_logits(self, images: Tensor, patches: Tensor) -> Tensor:
        """Return the pixel logits of a DINOv2 network, averaging only the patch logits over the ensemble.

        This is faster than `forward`, because the snapshots' U-Nets do not run.
        """
        (pixel_logits, patch_logits), _ = self.body(images, patches, None)
        total = patch_logits
        for peer in self.peers:
            total = total + cast(DinoDecoder, peer).classify_patches(patches)
        return pixel_logits + resize_like(total / (1 + len(self.peers)) - patch_logits, pixel_logits)

    def add_self_to_ensemble(self) -> SegmentNetwork:
        """Return a copy with one more frozen snapshot, which has the current weights of `body`."""
        ensemble = SegmentNetwork(self.architecture, self.size, self.preprocess, peers=len(self.peers) + 1)
        ensemble.body.load_state_dict(self.body.state_dict())
        for target, source in zip(ensemble.peers, (self.body, *self.peers), strict=True):
            target.load_state_dict(source.state_dict())
        return ensemble


def _create_architecture(architecture: str, size: str) -> SegmentationArchitecture:
    factories: dict[str, Callable[[], SegmentationArchitecture]] = {
        "dino": DinoDecoder,
        "unet": UNetSegmenter,
        "deeplab": DeepLab,
        "segnet": SegNet,
        "segformer": partial(SegFormer, "segformer", size),
        "swin": partial(SegFormer, "swin", size),
    }
    if architecture not in factories:
        raise ValueError(f"architecture must be one of {', '.join(factories)}, got {architecture!r}")
    return factories[architecture]()
