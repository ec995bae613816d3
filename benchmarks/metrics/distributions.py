"""Fréchet Inception Distance (FID) and Kernel Inception Distance (KID) between generated and real images.

A feature set has the shape (images, features).
"""

from functools import cache

import numpy as np
from PIL import Image, ImageOps
from torch import nn

from models.errors import UserError
from models.nn.backbones import create_inception
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_batch

EXTRACTOR_NAME = "torchvision's Inception v3"
"""Most published FIDs use the TensorFlow weights, so their scale differs."""
INCEPTION_INPUT_SIZE = (299, 299)
MIN_SAMPLE_COUNT = 2
UNPAIRED = -1
"""In an array of real indices, marks an output that is independent of every real image."""
CANCELLATION_TOLERANCE = 1e-10
"""A difference below this fraction of its terms is floating-point error, and is returned as 0."""
KERNEL_BLOCK_ROWS = 1024
"""The kernel matrix is summed in blocks, so that memory is not quadratic in the image count."""


@cache
def load_extractor() -> nn.Module:
    return prepare_for_inference(create_inception())


def extract_features(image: Image.Image) -> np.ndarray:
    """Return the pooled Inception features, of shape (2048,), of `image` padded to a square with white."""
    square = ImageOps.pad(image.convert("RGB"), INCEPTION_INPUT_SIZE, Image.Resampling.BICUBIC, "white")
    with enter_inference_mode():
        return load_extractor()(convert_to_batch(np.asarray(square)))[0].float().cpu().numpy()


def compute_fid(generated: np.ndarray, real: np.ndarray) -> float:
    """Compute the Fréchet distance. It is biased upward on small sets, so compare only equal sample counts.

    The usual matrix square root turns complex with fewer images than features. Its trace is the nuclear norm of
    the product of the covariance factors, which is exact and real at any count.
    """
    _require_min_samples(generated, real, "FID")
    generated_factor = _compute_covariance_factor(generated)
    real_factor = _compute_covariance_factor(real)
    mean_difference = generated.mean(0, dtype=float) - real.mean(0, dtype=float)
    total = mean_difference @ mean_difference + (generated_factor**2).sum() + (real_factor**2).sum()
    return _subtract_terms(total, 2 * np.linalg.norm(generated_factor @ real_factor.T, "nuc"))


def compute_kid(generated: np.ndarray, real: np.ndarray, real_indices: np.ndarray | None = None) -> float:
    """Compute the unbiased squared maximum mean discrepancy (MMD) with a cubic kernel, on the whole sets.

    `real_indices[i]` is the row of `real` that `generated[i]` depends on, or `UNPAIRED`. Those cross terms are omitted,
    as the diagonal is within each set. With every row paired, this is the U-statistic of Gretton et al. (2012),
    Lemma 6.
    """
    _require_min_samples(generated, real, "KID")
    generated = generated.astype(float)
    real = real.astype(float)
    if real_indices is None:
        real_indices = np.full(len(generated), UNPAIRED)
    within_sets = sum(
        _compute_mean_kernel(features, features, np.arange(len(features))) for features in (generated, real)
    )
    return _subtract_terms(within_sets, 2 * _compute_mean_kernel(generated, real, real_indices))


def _compute_mean_kernel(first: np.ndarray, second: np.ndarray, omitted_indices: np.ndarray) -> float:
    """Average the kernel over all row pairs other than (`first[i]`, `second[omitted_indices[i]]`)."""
    feature_count = first.shape[1]
    blocks = np.array_split(first, len(first) // KERNEL_BLOCK_ROWS + 1)
    total = sum(((block @ second.T / feature_count + 1) ** 3).sum() for block in blocks)
    is_paired = omitted_indices != UNPAIRED
    omitted = ((first[is_paired] * second[omitted_indices[is_paired]]).sum(1) / feature_count + 1) ** 3
    return float((total - omitted.sum()) / (len(first) * len(second) - len(omitted)))


def _subtract_terms(minuend: float, subtrahend: float) -> float:
    difference = float(minuend - subtrahend)
    return 0.0 if abs(difference) <= CANCELLATION_TOLERANCE * abs(minuend) else difference


def _compute_covariance_factor(features: np.ndarray) -> np.ndarray:
    """Return F such that `F.T @ F` is the sample covariance. QR limits its row count to the feature count."""
    image_count, feature_count = features.shape
    centered = (features - features.mean(0, dtype=float)) / np.sqrt(image_count - 1)
    return np.asarray(np.linalg.qr(centered, mode="r")) if image_count > feature_count else centered


def _require_min_samples(generated: np.ndarray, real: np.ndarray, metric_name: str) -> None:
    if min(len(generated), len(real)) < MIN_SAMPLE_COUNT:
        raise UserError(
            f"{metric_name} needs at least {MIN_SAMPLE_COUNT} images in each set, "
            f"but has {len(generated)} generated and {len(real)} real"
        )
