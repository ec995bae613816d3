"""Pretrained backbones, downloaded from the Hub at the commits in `models.io.hub.PINNED_REVISIONS`.

Images are (batch, 3, height, width) tensors in [-1, 1]. transformers, timm and torchvision are slow to import, so each
is imported only when one of its backbones is built.
"""

from functools import cache
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from models.nn.checkpoints import WEIGHTS_FILE_NAME, download_checkpoint
from models.nn.device import has_fast_bfloat16, prepare_for_inference
from models.nn.tensors import normalize_imagenet

DINO_REPOSITORY = "facebook/dinov2-small"
VGG_REPOSITORY = "timm/vgg16.tv_in1k"
INCEPTION_REPOSITORY = "timm/inception_v3.tv_in1k"
RESNET_REPOSITORY = "timm/resnet18.a1_in1k"


class DinoFeatures(nn.Module):
    """DINOv2's patch features from several layers, concatenated along the channels with the deepest last."""

    PATCH_SIZE = 14
    """In pixels."""
    WIDTH = 384
    """The channel count of one layer."""
    LAYER_INDICES = (5, 9, 12)

    def __init__(self) -> None:
        from transformers import Dinov2Model
        from transformers.utils import logging

        super().__init__()
        logging.disable_progress_bar()
        self.transformer = Dinov2Model.from_pretrained(download_checkpoint(DINO_REPOSITORY), use_safetensors=True)
        if has_fast_bfloat16():  # Otherwise autocast would convert these weights in every forward pass.
            for layer in self.modules():
                if isinstance(layer, nn.Linear):
                    layer.bfloat16()

    def forward(self, images: Tensor) -> Tensor:
        """Return a feature map with one cell per patch, without the class token."""
        states = self.transformer(normalize_imagenet(images), output_hidden_states=True).hidden_states
        tokens = torch.cat([self.transformer.layernorm(states[index])[:, 1:] for index in self.LAYER_INDICES], dim=-1)
        return tokens.unflatten(1, (images.shape[2] // self.PATCH_SIZE, -1)).permute(0, 3, 1, 2)


@cache
def load_dino() -> DinoFeatures:
    """Return the frozen instance that all pipelines share."""
    return prepare_for_inference(DinoFeatures())


class VggFeatures(nn.Module):
    """VGG16's activations at the ascending `layer_indices`, for perceptual and Gram losses."""

    FIRST_RELU_INDICES = (1, 6, 11, 18, 25)
    """relu1_1 to relu5_1."""
    LAST_RELU_INDICES = (3, 8, 15, 22)
    """relu1_2, relu2_2, relu3_3 and relu4_3."""

    def __init__(self, layer_indices: tuple[int, ...] = FIRST_RELU_INDICES) -> None:
        # timm's VGG16 always builds its classifier, whose 120 million parameters cost 2 s and 900 MB.
        from torchvision.models.vgg import cfgs, make_layers

        super().__init__()
        self.layer_indices = layer_indices
        self.features = make_layers(cfgs["D"])[: layer_indices[-1] + 1]
        weights = load_file(_download_weights(VGG_REPOSITORY))
        self.load_state_dict({key: weights[key] for key in self.state_dict()})

    def forward(self, images: Tensor) -> list[Tensor]:
        features = normalize_imagenet(images)
        feature_maps = []
        for index, layer in enumerate(self.features):
            features = layer(features)
            if index in self.layer_indices:
                feature_maps.append(features)
        return feature_maps


class ResNetFeatures(nn.Module):
    """The outputs of ResNet-18's first three stages, at strides 4, 8 and 16."""

    WIDTHS = (64, 128, 256)

    def __init__(self) -> None:
        super().__init__()
        resnet = create_resnet(pretrained=True)
        self.stem = nn.Sequential(resnet.conv1, resnet.bn1, resnet.act1, resnet.maxpool)
        self.levels = nn.ModuleList([resnet.layer1, resnet.layer2, resnet.layer3])

    def forward(self, images: Tensor) -> list[Tensor]:
        features = self.stem(normalize_imagenet(images))
        return [features := level(features) for level in self.levels]


def create_resnet(pretrained: bool, with_classifier: bool = False) -> Any:
    """Create timm's ResNet-18, for ImageNet-normalized input. It keeps its 1,000-class head only if `with_classifier`.

    The result is untyped because timm adds the stages as dynamic attributes.
    """
    import timm

    overlay = {"file": _download_weights(RESNET_REPOSITORY)} if pretrained else None
    network: Any = timm.create_model(
        "resnet18.a1_in1k", pretrained, pretrained_cfg_overlay=overlay, zero_init_last=False
    )
    if not with_classifier:
        # `num_classes=0` would skip the head's random initialization, and so change the runs of every seed.
        network.reset_classifier(0)
    return network


def create_inception() -> nn.Module:
    """Create Inception v3, which maps 299 x 299 px images in [-1, 1] to 2,048 pooled features."""
    import timm

    overlay = {"file": _download_weights(INCEPTION_REPOSITORY)}
    return timm.create_model("inception_v3.tv_in1k", pretrained=True, pretrained_cfg_overlay=overlay, num_classes=0)


def _download_weights(repository: str) -> Path:
    return download_checkpoint(repository) / WEIGHTS_FILE_NAME
