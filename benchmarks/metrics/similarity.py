"""Full-reference image similarity: SSIM, PSNR and LPIPS. Images are uint8 arrays of shape (height, width, 3)."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
from safetensors.torch import load_file
from skimage.metrics import structural_similarity
from torch import nn

from models.nn.backbones import VGG_REPOSITORY
from models.nn.checkpoints import download_checkpoint
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_batch

MAX_PSNR_DB = 100.0
"""Replaces the infinite PSNR of equal images, so that means stay finite."""
MIN_IMAGE_SIZE_PX = 16
"""Smaller images are padded to this, for the SSIM window and VGG16's four poolings."""
LPIPS_LINEAR_WEIGHTS = Path(__file__).with_name("lpips_weights") / "vgg-linear.safetensors"


def compute_ssim(first: np.ndarray, second: np.ndarray) -> float:
    """Compute the structural similarity with the Gaussian window of Wang et al. (2004), averaged over channels."""
    return float(
        structural_similarity(
            _pad_to_min_size(first),
            _pad_to_min_size(second),
            channel_axis=2,
            gaussian_weights=True,
            sigma=1.5,
            use_sample_covariance=False,
            data_range=255,
        )
    )


def compute_psnr(first: np.ndarray, second: np.ndarray) -> float:
    """Compute the peak signal-to-noise ratio in dB. The arrays may have any equal shape, such as masked pixels."""
    mean_squared_error = np.mean((first.astype(float) - second) ** 2)
    if not mean_squared_error:
        return MAX_PSNR_DB
    return min(MAX_PSNR_DB, float(10 * np.log10(255**2 / mean_squared_error)))


def compute_lpips(first: np.ndarray, second: np.ndarray) -> float:
    """Compute the learned perceptual image patch similarity on VGG16. It is 0 for equal images."""
    with enter_inference_mode():
        network = _load_lpips_network()
        return float(network(convert_to_batch(_pad_to_min_size(first)), convert_to_batch(_pad_to_min_size(second))))


@cache
def _load_lpips_network() -> nn.Module:
    """Build LPIPS from safetensors only: VGG16 from the Hub, and the linear layers from `LPIPS_LINEAR_WEIGHTS`."""
    from lpips import LPIPS  # Slow to import, and the Restore tab uses only SSIM and PSNR.

    with warnings.catch_warnings(action="ignore", category=UserWarning):  # lpips passes torchvision `pretrained=`.
        network = LPIPS(net="vgg", pretrained=False, pnet_rand=True, verbose=False)
    linear_weights = load_file(LPIPS_LINEAR_WEIGHTS)
    for index, layer in enumerate(network.lins):
        layer.load_state_dict({key: linear_weights[f"lin{index}.{key}"] for key in layer.state_dict()})
    weights = load_file(download_checkpoint(VGG_REPOSITORY) / "model.safetensors")
    network.net.load_state_dict({key: weights[f"features.{key.partition('.')[2]}"] for key in network.net.state_dict()})
    return prepare_for_inference(network)


def _pad_to_min_size(image: np.ndarray) -> np.ndarray:
    padding = [(0, max(0, MIN_IMAGE_SIZE_PX - length)) for length in image.shape[:2]]
    return np.pad(image, [*padding, (0, 0)], mode="edge")
