"""SegFormer: a hierarchical Mix Transformer encoder, or paper 2's Swin encoder, with the all-MLP decoder."""

from importlib import import_module
from typing import Any, override

from torch import Tensor

from models.errors import UserError
from models.nn.checkpoints import download_checkpoint
from models.nn.layers import resize_like
from models.nn.tensors import normalize_imagenet
from models.segment.networks.base import LogitsAndFeatures, SegmentationArchitecture
from models.segment.networks.mlp_decoder import MlpDecoder

ENCODER_CONFIGS: dict[tuple[str, str], dict[str, Any]] = {
    ("segformer", "paper"): {"hidden_sizes": [64, 128, 320, 512], "depths": [3, 4, 6, 3]},
    ("segformer", "compact"): {
        "hidden_sizes": [24, 48, 96, 160],
        "depths": [1, 1, 2, 1],
        "num_attention_heads": [1, 1, 2, 4],
        "mlp_ratios": [2, 2, 3, 3],
        "drop_path_rate": 0.0,
    },
    ("swin", "paper"): {},
    ("swin", "compact"): {"embed_dim": 24, "depths": [2, 2, 2, 2], "num_heads": [1, 2, 4, 8], "mlp_ratio": 2.0},
}
"""The arguments of the transformers config class, by encoder name and size."""
PRETRAINED = {"segformer": "nvidia/mit-b2", "swin": "microsoft/swin-tiny-patch4-window7-224"}
"""The Hub repository of the ImageNet weights of each `paper` encoder."""
DECODER_WIDTHS = {"paper": 768, "compact": 32}


class SegFormer(SegmentationArchitecture):
    """`encoder_name` is segformer or swin, and `size` is compact or paper."""

    def __init__(self, encoder_name: str, size: str) -> None:
        super().__init__()
        transformers = import_module("transformers")  # It is slow to import, and no other architecture needs it.
        self.encoder_name = encoder_name
        self.size = size
        arguments = ENCODER_CONFIGS[encoder_name, size]
        if encoder_name == "swin":
            self.encoder = transformers.SwinBackbone(transformers.SwinConfig(out_indices=[1, 2, 3, 4], **arguments))
            self.level_widths = tuple(self.encoder.channels)
        else:
            self.encoder = transformers.SegformerModel(transformers.SegformerConfig(**arguments))
            self.level_widths = tuple(arguments["hidden_sizes"])
        self.decoder = MlpDecoder(self.level_widths, DECODER_WIDTHS[size])

    @override
    def forward(self, images: Tensor) -> LogitsAndFeatures:
        encoded = self.encoder(normalize_imagenet(images), output_hidden_states=True)
        levels = list(encoded.feature_maps if self.encoder_name == "swin" else encoded.hidden_states)
        return [resize_like(self.decoder(levels), images)], levels

    @override
    def load_pretrained_encoder(self) -> str:
        """Only the `paper` size has pretrained weights."""
        if self.size != "paper":
            return "none"
        repository = PRETRAINED[self.encoder_name]
        try:
            self.encoder = type(self.encoder).from_pretrained(
                download_checkpoint(repository), config=self.encoder.config, use_safetensors=True
            )
        except (UserError, OSError) as error:
            raise UserError(
                f"--size paper starts from ImageNet weights, and --from-scratch from random ones. {error}"
            ) from error
        return f"{repository} (ImageNet)"
