"""Conversion between NumPy images and tensors: value range, axis order, padding and device."""

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional

from models.nn.device import get_device

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)


def convert_to_tensor(pixels: np.ndarray) -> Tensor:
    """Convert (height, width[, channels]) to float32 (channels, height, width). Only uint8 is scaled, to [-1, 1]."""
    tensor = torch.from_numpy(np.atleast_3d(pixels).copy()).permute(2, 0, 1)
    return tensor.float().div_(127.5).sub_(1) if tensor.dtype == torch.uint8 else tensor.float()


def convert_to_batch(pixels: np.ndarray, multiple: int = 1) -> Tensor:
    """Return a batch of one on the device, replicate-padded at the right and bottom to a multiple of `multiple`."""
    height, width = pixels.shape[:2]
    batch = convert_to_tensor(pixels).permute(1, 2, 0)[None].permute(0, 3, 1, 2)
    if width % multiple or height % multiple:
        batch = functional.pad(batch, (0, -width % multiple, 0, -height % multiple), mode="replicate")
    return batch.to(get_device(), memory_format=torch.channels_last)


def convert_to_array(batch: Tensor, like: np.ndarray | None = None) -> np.ndarray:
    """Return `batch[0]` as float32 (height, width, channels), cropped to the unpadded size of `like`."""
    array = batch[0].permute(1, 2, 0).float().cpu().numpy()
    return np.ascontiguousarray(array if like is None else array[: like.shape[0], : like.shape[1]])


def convert_to_image(batch: Tensor, like: np.ndarray | None = None) -> Image.Image:
    """Return `batch[0]`, in [-1, 1], as an RGB image, cropped to the unpadded size of `like`."""
    levels = (convert_to_array(batch.detach(), like) + 1) * 127.5
    return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))


def normalize_imagenet(images: Tensor) -> Tensor:
    """Standardize `images` in [-1, 1] with ImageNet's channel statistics."""
    mean, std = images.new_tensor([IMAGENET_MEAN, IMAGENET_STD])[..., None, None]
    return ((images + 1) / 2 - mean) / std
