"""Predictors of the trained paper-cut baselines. Each returns a raster image and no geometry."""

from collections.abc import Callable

import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from PIL import Image
from torch import Tensor

from models.baselines.diffusion import DEFAULT_STEP_COUNT, Denoiser
from models.baselines.options import DiffusionOptions
from models.baselines.pix2pix import UNet
from models.cut.baselines.stable_diffusion import StableDiffusionPredictor, is_stable_diffusion
from models.cut.baselines.stytr2 import StyTr2Like
from models.cut.network.transfer_decoder import STYLE_CROP_SIZE, TransferNetwork
from models.cut.network.transformer import PaperCutTransformer
from models.imaging.resampling import pad_to_min_size
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_batch, convert_to_image
from models.options import Options
from models.pictures import Picture, scale_size_to_fit
from models.results import Rendered

type BaselinePredictor = Callable[..., Rendered]

# Each size is that of the longer side.
TRANSFER_INPUT_SIZE_PX = 448
PAIRED_INPUT_SIZE_PX = 384
STYLE_IMAGE_SIZE_PX = 320
STYTR2_STYLE_IMAGE_SIZE_PX = 256
STYTR2_STYLE_SIZE_MULTIPLE = 8
STYLE_CROP_COUNT = 3
STYLE_CROP_STRIDE_PX = 32
BORDER_PADDING_PX = 8
"""Added before inference and cropped after it, since a convolution's zero padding leaves a line along the border."""


def load_paper1(checkpoint: str | None) -> BaselinePredictor:
    return _create_transfer_predictor(PaperCutTransformer.load(checkpoint, "paper1", inputs=3), _extract_style_crops)


def load_s2wat(checkpoint: str | None) -> BaselinePredictor:
    network = PaperCutTransformer.load(checkpoint, "s2wat-like", inputs=3)
    return _create_transfer_predictor(network, _extract_style_crops)


def load_stytr2(checkpoint: str | None) -> BaselinePredictor:
    def preprocess_style(style: Picture) -> Tensor:
        return convert_to_batch(_resize_picture(style, STYTR2_STYLE_IMAGE_SIZE_PX), STYTR2_STYLE_SIZE_MULTIPLE)

    return _create_transfer_predictor(StyTr2Like.load(checkpoint), preprocess_style)


def load_pix2pix(checkpoint: str | None) -> BaselinePredictor:
    network = prepare_for_inference(UNet.load(checkpoint, inputs=3))

    def predict_image(picture: Picture, options: Options | None = None, style: Picture | None = None) -> Rendered:
        return _run_network(network, picture, PAIRED_INPUT_SIZE_PX, network.size_multiple)

    return predict_image


def load_diffusion(checkpoint: str | None) -> BaselinePredictor:
    """Load the small denoiser, or Stable Diffusion if `checkpoint` is a diffusers pipeline or a ControlNet."""
    if checkpoint and is_stable_diffusion(checkpoint):
        return StableDiffusionPredictor(checkpoint)
    network = prepare_for_inference(Denoiser.load(checkpoint, inputs=3))

    def predict_image(picture: Picture, options: DiffusionOptions, style: Picture | None = None) -> Rendered:
        def sample_image(condition: Tensor) -> Tensor:
            return network.sample_image(condition, options.seed, options.steps or DEFAULT_STEP_COUNT)

        return _run_network(sample_image, picture, PAIRED_INPUT_SIZE_PX, network.size_multiple)

    return predict_image


def _create_transfer_predictor(
    network: TransferNetwork, preprocess_style: Callable[[Picture], Tensor]
) -> BaselinePredictor:
    """The predictor attends to the tokens of all style crops at once, or else to those of all stored styles."""
    prepare_for_inference(network)

    def predict_image(picture: Picture, options: Options | None = None, style: Picture | None = None) -> Rendered:
        def generate_image(content: Tensor) -> Tensor:
            style_tokens = network.embed_style(preprocess_style(style)) if style else network.stored_styles
            return network.generate_image(content, style_tokens.flatten(0, 1)[None])

        return _run_network(generate_image, picture, TRANSFER_INPUT_SIZE_PX, network.size_multiple)

    return predict_image


def _extract_style_crops(style: Picture) -> Tensor:
    """Return the crops with the highest total variation, as a batch.

    They have the size that was used in training, since the strip windows and the spectrum both depend on the size.
    """
    crop_shape = (STYLE_CROP_SIZE, STYLE_CROP_SIZE, 3)
    pixels = pad_to_min_size(_resize_picture(style, STYLE_IMAGE_SIZE_PX), STYLE_CROP_SIZE, STYLE_CROP_SIZE)
    windows = sliding_window_view(pixels, crop_shape)[::STYLE_CROP_STRIDE_PX, ::STYLE_CROP_STRIDE_PX]
    crops = windows.reshape(-1, *crop_shape)
    variations = np.abs(np.diff(crops.min(3).astype(np.int16), axis=2)).sum((1, 2))
    best_indices = np.argsort(-variations)[:STYLE_CROP_COUNT]
    return torch.cat([convert_to_batch(crop) for crop in crops[best_indices]])


def _run_network(network: Callable[[Tensor], Tensor], picture: Picture, max_size: int, size_multiple: int) -> Rendered:
    """Run an RGB-to-RGB network at a longer side of `max_size`, and resize its output to the input's size."""
    padding = BORDER_PADDING_PX
    pixels = np.pad(_resize_picture(picture, max_size), [(padding, padding), (padding, padding), (0, 0)], mode="edge")
    with enter_inference_mode():
        image = convert_to_image(network(convert_to_batch(pixels, size_multiple)), pixels)
    unpadded_box = (padding, padding, image.width - padding, image.height - padding)
    return Rendered(image.resize(picture.view.size, Image.Resampling.LANCZOS, unpadded_box))


def _resize_picture(picture: Picture, max_size: int) -> np.ndarray:
    return np.asarray(picture.rgb.resize(scale_size_to_fit(picture.view.size, max_size), Image.Resampling.BICUBIC))
