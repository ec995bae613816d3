"""Stylization baselines: Pix2Pix, CycleGAN, a diffusion model, and Reinhard color transfer."""

from collections.abc import Callable

import cv2
import numpy as np
import torch
from PIL import Image
from torch import Tensor

from models.baselines.diffusion import Denoiser
from models.baselines.pix2pix import UNet
from models.imaging.resampling import iter_strip_boxes, pad_to_min_size
from models.nn.checkpoints import PretrainedNetwork
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_array, convert_to_batch
from models.pictures import Picture, scale_size_to_fit
from models.restore.network.generator import Generator
from models.results import Rendered
from models.segment.label_schemes import CLASS_CHANNEL_COUNT
from models.stylize.content_maps import ContentMaps
from models.stylize.options import PresetOptions
from models.stylize.pipeline import StylizationPipeline
from models.stylize.preset_io import load_preset
from models.stylize.renderers import add_wrap_padding, remove_wrap_padding
from models.stylize.texture_style import TextureStyle, apply_palette

CONTENT_CHANNEL_COUNT = 3 + 2 + CLASS_CHANNEL_COUNT
"""The flat colors, the tone, a flag for tones that come from an image, and the class probabilities."""
CONDITION_CHANNEL_COUNT = CONTENT_CHANNEL_COUNT + 3
"""Those, and then the reference."""
STRIP_HEIGHT_PX = 256
STATISTICS_SIZE_PX = 512


class CycleGenerator(PretrainedNetwork):
    name = "stylize-cyclegan"
    size_multiple = 4

    def __init__(self, inputs: int = CONDITION_CHANNEL_COUNT, outputs: int = 3) -> None:
        super().__init__()
        self.generator = Generator(inputs, outputs, (32, 64), 2, dilated=False)

    def forward(self, condition: Tensor) -> Tensor:
        # The RGB output is a residual, as in `StylizeNetwork`. Otherwise training does not converge within minutes.
        output = self.generator(condition)
        return torch.cat([condition[:, :3] + output[:, :3], output[:, 3:]], dim=1)


def build_stylize_condition(content: ContentMaps, style: TextureStyle) -> np.ndarray:
    """Stack the baselines' input in [-1, 1]: that of `StylizeNetwork`, with the tiled reference instead of patches."""
    height, width = content.tone.shape
    reference = pad_to_min_size(style.pixels, height, width)[:height, :width]
    channels = [
        apply_palette(content.tone, style.palette),
        content.tone.clip(0, 1),
        np.full_like(content.tone, not content.is_from_labels),
        content.probabilities,
        reference / np.float32(255),
    ]
    return 2 * np.dstack(channels) - 1


def transfer_colors(picture: Picture, options: PresetOptions | None = None, style: Picture | None = None) -> Rendered:
    """Match the Lab mean and standard deviation of `picture` to those of `style`, or else of the preset."""
    options = options or PresetOptions()
    reference = style.rgb if style else Image.fromarray(load_preset(options.preset).pixels)
    source_mean, source_std = _compute_lab_statistics(picture.rgb)
    target_mean, target_std = _compute_lab_statistics(reference)
    result = picture.rgb.copy()
    for box in iter_strip_boxes(result.size, STRIP_HEIGHT_PX):
        lab = (_convert_to_lab(result.crop(box)) - source_mean) * (target_std / (source_std + 1)) + target_mean
        colors = cv2.cvtColor(lab.astype(np.float32), cv2.COLOR_Lab2RGB)
        result.paste(Image.fromarray(cv2.convertScaleAbs(colors, alpha=255)), box)
    return Rendered(result)


def load_pix2pix(checkpoint: str | None) -> StylizationPipeline:
    network = prepare_for_inference(UNet.load(checkpoint, "stylize-pix2pix", inputs=CONDITION_CHANNEL_COUNT))
    return _create_network_pipeline(lambda condition, _seed: network(condition), network.size_multiple)


def load_cyclegan(checkpoint: str | None) -> StylizationPipeline:
    network = prepare_for_inference(CycleGenerator.load(checkpoint))
    return _create_network_pipeline(lambda condition, _seed: network(condition), network.size_multiple)


def load_diffusion(checkpoint: str | None) -> StylizationPipeline:
    network = prepare_for_inference(Denoiser.load(checkpoint, "stylize-diffusion", inputs=CONDITION_CHANNEL_COUNT))
    return _create_network_pipeline(network.sample_image, network.size_multiple)


def load_color_transfer(_checkpoint: None) -> Callable[[Picture, PresetOptions | None, Picture | None], Rendered]:
    return transfer_colors


def _compute_lab_statistics(image: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    samples = image.resize(scale_size_to_fit(image.size, STATISTICS_SIZE_PX), Image.Resampling.NEAREST)
    mean, std = cv2.meanStdDev(_convert_to_lab(samples))
    return mean.ravel(), std.ravel()


def _convert_to_lab(image: Image.Image) -> np.ndarray:
    return cv2.cvtColor(np.asarray(image, np.float32) / 255, cv2.COLOR_RGB2Lab)


def _create_network_pipeline(generate: Callable[[Tensor, int], Tensor], size_multiple: int) -> StylizationPipeline:
    """Create a pipeline around `generate`, which maps a condition batch and a seed to RGB images in [-1, 1]."""

    def render_with_network(
        content: ContentMaps, style: TextureStyle, rng: np.random.Generator, wrap: bool
    ) -> np.ndarray:
        condition = build_stylize_condition(content, style)
        if wrap:
            condition = add_wrap_padding(condition)
        with enter_inference_mode():
            output = generate(convert_to_batch(condition, size_multiple), int(rng.integers(2**31)))
            colors = (convert_to_array(output, condition) + 1) / 2
        return remove_wrap_padding(colors) if wrap else colors

    return StylizationPipeline(render_with_network)
