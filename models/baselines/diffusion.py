"""A small image-conditioned diffusion model in pixel space, with x0 prediction and DDIM sampling."""

from collections.abc import Sequence
from typing import override

import torch
from torch import Tensor
from torch.nn import functional

from models.nn.checkpoints import PretrainedNetwork

PATCH_SIZE = 4
"""Pixel unshuffling by this factor replaces a latent space."""
DEFAULT_STEP_COUNT = 4


class Denoiser(PretrainedNetwork):
    """A U-Net that predicts the clean image instead of the noise, so that a few sampling steps suffice.

    `inputs` is the condition's channel count, and `widths` has the channel count of each level.
    """

    name = "diffusion"

    def __init__(self, inputs: int = 3, widths: Sequence[int] = (64, 96)) -> None:
        # Imported here, since it takes seconds and the other baselines import this module.
        from diffusers import DDIMScheduler, UNet2DModel

        super().__init__()
        self.size_multiple = PATCH_SIZE * 2 ** (len(widths) - 1)
        self.scheduler = DDIMScheduler(
            beta_schedule="squaredcos_cap_v2", prediction_type="sample", timestep_spacing="trailing"
        )
        self.unet = UNet2DModel(
            in_channels=(3 + inputs) * PATCH_SIZE**2,
            out_channels=3 * PATCH_SIZE**2,
            block_out_channels=tuple(widths),
            down_block_types=("DownBlock2D",) * len(widths),
            up_block_types=("UpBlock2D",) * len(widths),
            layers_per_block=1,
            norm_num_groups=8,
            add_attention=False,
        )

    @override
    def forward(self, condition: Tensor, noisy_image: Tensor, timesteps: Tensor) -> Tensor:
        patches = functional.pixel_unshuffle(torch.cat([noisy_image, condition], dim=1), PATCH_SIZE)
        return functional.pixel_shuffle(self.unet(patches, timesteps).sample, PATCH_SIZE).float()

    def sample_image(self, condition: Tensor, seed: int = 0, step_count: int = DEFAULT_STEP_COUNT) -> Tensor:
        """Sample an RGB batch in [-1, 1] for an NCHW `condition`."""
        scheduler = type(self.scheduler).from_config(self.scheduler.config)  # a copy, since sampling mutates it
        scheduler.set_timesteps(step_count)
        shape = (len(condition), 3, *condition.shape[2:])
        image = torch.randn(shape, generator=torch.Generator().manual_seed(seed)).to(condition.device)
        for timestep in scheduler.timesteps:
            image = scheduler.step(self(condition, image, timestep), timestep, image).prev_sample
        return image
