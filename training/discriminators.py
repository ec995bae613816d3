"""PatchGAN discriminators with spectral normalization, and CycleGAN's image replay buffer."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.parametrizations import spectral_norm


def _create_conv_block(in_channels: int, out_channels: int, kernel_size: int = 3, stride: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(in_channels, out_channels, kernel_size, stride, padding=(kernel_size - 1) // 2)
    return nn.Sequential(spectral_norm(convolution), nn.LeakyReLU(0.2, inplace=True))


def _create_downsampling_block(in_channels: int, out_channels: int) -> nn.Sequential:
    return _create_conv_block(in_channels, out_channels, kernel_size=4, stride=2)


class ProjectedDiscriminator(nn.Module):
    """As in Projected GAN: one PatchGAN on the pixels, and one on each feature level of a frozen backbone."""

    def __init__(self, feature_channels: tuple[int, ...], image_channels: int = 1) -> None:
        super().__init__()
        pixel_body = nn.Sequential(
            _create_downsampling_block(image_channels, 24),
            _create_downsampling_block(24, 48),
            _create_downsampling_block(48, 96),
            _create_conv_block(96, 96),
        )
        feature_bodies = [
            nn.Sequential(_create_conv_block(channels, 48, kernel_size=1), _create_downsampling_block(48, 96))
            for channels in feature_channels
        ]
        self.heads = nn.ModuleList(
            nn.Sequential(body, nn.Conv2d(96, 1, 3, padding=1)) for body in (pixel_body, *feature_bodies)
        )

    def forward(self, inputs: list[Tensor]) -> list[Tensor]:
        """Return a map of logits for each of `inputs`: the images, followed by the backbone's feature levels."""
        return [head(batch).float() for head, batch in zip(self.heads, inputs, strict=True)]


class MultiScaleDiscriminator(nn.Module):
    """As in pix2pixHD: PatchGANs on the image at full size, half size and so on."""

    def __init__(self, in_channels: int, scale_count: int = 1, base_channels: int = 32) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                _create_downsampling_block(in_channels, base_channels),
                _create_downsampling_block(base_channels, 2 * base_channels),
                _create_downsampling_block(2 * base_channels, 4 * base_channels),
                nn.Conv2d(4 * base_channels, 1, 3, padding=1),
            )
            for _ in range(scale_count)
        )

    def forward(self, images: Tensor) -> list[Tensor]:
        """Return a map of logits for each scale."""
        return [head(functional.avg_pool2d(images, 2**scale)).float() for scale, head in enumerate(self.heads)]


class ReplayBuffer:
    """A pool of earlier generated images. Showing them to the discriminator reduces oscillation."""

    CAPACITY = 50
    SWAP_PROBABILITY = 0.5

    def __init__(self) -> None:
        self.history: list[Tensor] = []

    def mix_with_history(self, fake_images: Tensor, rng: np.random.Generator) -> Tensor:
        """Return the detached batch. Once the pool is full, random images are exchanged with pooled ones."""
        mixed_images = list(fake_images.detach())
        for batch_index, image in enumerate(mixed_images):
            history_index = rng.integers(self.CAPACITY)
            should_swap = rng.random() < self.SWAP_PROBABILITY
            if len(self.history) < self.CAPACITY:
                self.history.append(image)
            elif should_swap:
                mixed_images[batch_index] = self.history[history_index]
                self.history[history_index] = image
        return torch.stack(mixed_images)
