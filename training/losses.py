"""Feature losses (content, AdaIN style, Gram, PatchNCE, perceptual) and the GAN hinge loss.

Feature arguments are lists of (batch, channels, height, width) VGG feature maps, finest level first.
Equation numbers refer to paper 1 unless another paper is named.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

CONTENT_FIRST_LEVEL_INDEX = 3
CONTRASTIVE_TEMPERATURE = 0.07
CONTRASTIVE_PATCH_COUNT = 64
CONTRASTIVE_LEVEL_COUNT = 4


def compute_content_loss(output_features: list[Tensor], content_features: list[Tensor]) -> Tensor:
    """Equation 9: the MSE on levels 4 and 5, after instance normalization has removed the style statistics."""
    levels = list(zip(output_features, content_features, strict=True))[CONTENT_FIRST_LEVEL_INDEX:]
    return _sum_losses(
        [functional.mse_loss(_normalize_channels(output), _normalize_channels(content)) for output, content in levels]
    )


def compute_style_loss(output_features: list[Tensor], style_features: list[Tensor]) -> Tensor:
    """Equation 10: the MSE between the channels' means and standard deviations, summed over all levels."""
    level_losses = []
    for output, style in zip(output_features, style_features, strict=True):
        difference = torch.stack(_compute_mean_and_std(output)) - torch.stack(_compute_mean_and_std(style))
        level_losses.append(difference.square().mean())
    return _sum_losses(level_losses)


def compute_gram_loss(output_features: list[Tensor], style_features: list[Tensor]) -> Tensor:
    """Paper 3's equation 22 on centered features, divided by the Gram matrices' norms so that styles weigh equally."""
    level_losses = []
    for output, style in zip(output_features, style_features, strict=True):
        output_gram = _compute_gram_matrix(output)
        style_gram = _compute_gram_matrix(style)
        distance = (output_gram - style_gram).norm(dim=1)
        level_losses.append((distance / (output_gram.detach().norm(dim=1) + style_gram.norm(dim=1) + 1)).mean())
    return _sum_losses(level_losses)


def compute_identity_loss(reconstruction: Tensor, original: Tensor) -> Tensor:
    """One term of equation 11: the MSE between an image and its stylization with itself as the style."""
    return functional.mse_loss(reconstruction, original)


def compute_contrastive_loss(output_features: list[Tensor], content_features: list[Tensor]) -> Tensor:
    """Equations 4 to 8 (PatchNCE): each output patch's positive is the content patch at the same position."""
    level_losses = []
    for output, content in list(zip(output_features, content_features, strict=True))[:CONTRASTIVE_LEVEL_COUNT]:
        queries = _embed_patches(output)
        keys = _embed_patches(content)
        positions = torch.randperm(keys.shape[2], device=keys.device)[:CONTRASTIVE_PATCH_COUNT]
        similarity = queries[..., positions].mT @ keys[..., positions] / CONTRASTIVE_TEMPERATURE
        level_losses.append(-similarity.float().log_softmax(2).diagonal(dim1=1, dim2=2).mean())
    return _sum_losses(level_losses) / len(level_losses)


def compute_perceptual_loss(output_features: list[Tensor], target_features: list[Tensor]) -> Tensor:
    """Return the cosine distance between feature vectors, averaged over positions and levels."""
    level_losses = []
    for output, target in zip(output_features, target_features, strict=True):
        output = output.permute(0, 2, 3, 1)
        target = target.permute(0, 2, 3, 1)
        output_squared_norm = output.square().sum(-1, dtype=torch.float32) + 1e-3
        target_squared_norm = target.square().sum(-1, dtype=torch.float32) + 1e-3
        # The law of cosines uses the difference, which is exactly zero for equal features even in bfloat16.
        squared_distance = (output - target).square().sum(-1, dtype=torch.float32)
        angular_term = squared_distance - (output_squared_norm.sqrt() - target_squared_norm.sqrt()) ** 2
        level_losses.append((angular_term * (output_squared_norm * target_squared_norm).rsqrt()).mean() / 2)
    return _sum_losses(level_losses) / len(level_losses)


def compute_hinge_loss(real_logits: list[Tensor], fake_logits: list[Tensor]) -> Tensor:
    """Return the discriminator's hinge loss, averaged over its heads."""
    head_losses = [
        (1 - real).relu().mean() + (1 + fake).relu().mean() for real, fake in zip(real_logits, fake_logits, strict=True)
    ]
    return _sum_losses(head_losses) / len(head_losses)


def compute_discriminator_loss(
    discriminator: nn.Module, real: Tensor | list[Tensor], fake: Tensor | list[Tensor]
) -> Tensor:
    """Run `discriminator` on `real` and the detached `fake`, and return its hinge loss.

    Each input is a batch, or a list with one batch for each head. They are concatenated, because spectral
    normalization changes the weights on every forward pass.
    """
    if isinstance(real, Tensor) and isinstance(fake, Tensor):
        real_count = len(real)
        logits = discriminator(torch.cat([real, fake.detach()]))
    else:
        real_count = len(real[0])
        pairs = zip(real, fake, strict=True)
        logits = discriminator([torch.cat([real_batch, fake_batch.detach()]) for real_batch, fake_batch in pairs])
    return compute_hinge_loss([head[:real_count] for head in logits], [head[real_count:] for head in logits])


def compute_adversarial_loss(fake_logits: list[Tensor]) -> Tensor:
    """Return the generator's side of the hinge loss: the negative mean logit, averaged over the heads."""
    return -_sum_losses([logits.mean() for logits in fake_logits]) / len(fake_logits)


def _compute_mean_and_std(features: Tensor) -> tuple[Tensor, Tensor]:
    powers = (features.float(), features.float().square())
    mean, mean_square = (functional.adaptive_avg_pool2d(power, 1) for power in powers)
    return mean, ((mean_square - mean**2).relu() + 1e-5).sqrt()


def _normalize_channels(features: Tensor) -> Tensor:
    mean, std = _compute_mean_and_std(features)
    return (features - mean) / (std + 0.1)


def _compute_gram_matrix(features: Tensor) -> Tensor:
    """Return the flattened Gram matrix of the centered features, of shape (batch, channels * channels)."""
    centered = (features - functional.adaptive_avg_pool2d(features, 1)).flatten(2)
    return (centered @ centered.mT).float().flatten(1)


def _embed_patches(features: Tensor) -> Tensor:
    return functional.avg_pool2d(functional.normalize(features.float()), 2).flatten(2)


def _sum_losses(losses: list[Tensor]) -> Tensor:
    return torch.stack(losses).sum()
