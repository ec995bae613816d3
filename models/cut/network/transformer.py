"""Paper 1's style transfer transformer, in its published size and in the compact size that is bundled."""

from collections.abc import Sequence
from itertools import pairwise
from typing import TypedDict, override

from torch import Tensor, nn

from models.cut.network.encoder import BRANCH_NAMES, STRIP_SIZE, WINDOW_TYPES, MixtureBlock
from models.cut.network.input_features import GeneratorInput
from models.cut.network.transfer_decoder import TransferNetwork
from models.nn.layers import create_leaky_conv


class SizeArguments(TypedDict, total=False):
    """The constructor arguments that differ from the compact size."""

    inputs: int
    outputs: int
    stem: Sequence[int]
    widths: Sequence[int]
    depth: int
    head_width: int
    expansion: int
    transfer_layers: int
    decoder: Sequence[int]
    skips: bool


_RGB_TO_RGB: SizeArguments = {"inputs": 3, "outputs": 3, "stem": (), "skips": False}
SIZES: dict[str, SizeArguments] = {
    "compact": {},
    "colour": {**_RGB_TO_RGB, "widths": (32, 64, 128), "head_width": 32, "decoder": (96, 32, 16)},
    "paper": {
        **_RGB_TO_RGB,
        "widths": (192, 384, 768),
        "depth": 2,
        "head_width": 64,
        "expansion": 4,
        "transfer_layers": 3,
        "decoder": (256, 128, 64),
    },
}
"""`compact` maps a `GeneratorInput` to paper logits. `paper` maps RGB to RGB, and `colour` is its narrower version."""
ABLATION_SWITCHES = (*WINDOW_TYPES, *BRANCH_NAMES)
"""The components that an ablation can omit."""


class PaperCutTransformer(TransferNetwork):
    """A mixture encoder, a transformer decoder and a convolutional decoder.

    The parameter names are keys of `config.json`.

    Args:
        inputs: The number of input channels.
        outputs: The number of output channels.
        stem: The channel counts of the convolutions at full size, half size and so on.
        widths: The channel count of each encoder stage, which halves the size again.
        depth: Mixture blocks per encoder stage.
        head_width: Channels per attention head.
        expansion: The MLP ratio.
        transfer_layers: The number of transformer decoder layers.
        decoder: The channel count of each upsampling stage.
        skips: Whether the decoder has skip connections from the encoder.
        without: The window types and branches to omit.
    """

    name = "cut"

    def __init__(
        self,
        inputs: int = len(GeneratorInput._fields),
        outputs: int = 1,
        stem: Sequence[int] = (16, 32),
        widths: Sequence[int] = (48, 96),
        depth: int = 1,
        head_width: int = 48,
        expansion: int = 2,
        transfer_layers: int = 2,
        decoder: Sequence[int] = (64, 32, 16),
        skips: bool = True,
        without: Sequence[str] = (),
    ) -> None:
        super().__init__()
        if unknown_names := sorted(set(without) - set(ABLATION_SWITCHES)):
            raise ValueError(
                f"without has the unknown names {unknown_names}: choose from {', '.join(ABLATION_SWITCHES)}"
            )
        self.inputs = inputs
        self.skips = skips
        level_channels = (inputs, *stem, *widths)
        self.stem = nn.ModuleList(
            create_leaky_conv(in_channels, out_channels, 2 if index else 1)
            for index, (in_channels, out_channels) in enumerate(pairwise((inputs, *stem)))
        )
        # Patch merging before each stage.
        self.merges = nn.ModuleList(
            nn.Conv2d(in_channels, out_channels, kernel_size=2, stride=2)
            for in_channels, out_channels in pairwise(level_channels[len(stem) :])
        )
        self.stages = nn.ModuleList(
            nn.Sequential(*(MixtureBlock(width, width // head_width, expansion, without) for _ in range(depth)))
            for width in widths
        )
        self.build_decoder(
            token_channels=widths[-1],
            head_count=widths[-1] // head_width,
            feedforward_channels=expansion * widths[-1],
            layer_count=transfer_layers,
            stage_channels=decoder,
            skip_channels=level_channels[-2:0:-1] if skips else (0,) * len(decoder),
            output_channels=outputs,
        )
        self.size_multiple = 2 ** len(decoder) * 2 * STRIP_SIZE

    @override
    def encode_content(self, images: Tensor) -> list[Tensor]:
        features = images
        levels = []
        for conv in self.stem:
            features = conv(features)
            levels.append(features)
        for merge, stage in zip(self.merges, self.stages, strict=True):
            features = stage(merge(features).permute(0, 2, 3, 1)).permute(0, 3, 1, 2)
            levels.append(features)
        return levels if self.skips else levels[-1:]
