from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from safetensors.numpy import load_file
from scipy import linalg
from skimage import data as sample_images

from benchmarks.metrics.distributions import compute_fid, compute_kid, extract_features
from models.errors import UserError
from models.nn.backbones import INCEPTION_REPOSITORY
from models.nn.checkpoints import download_checkpoint

IMAGENET_ESPRESSO_INDEX = 967


def test_fid_matches_matrix_square_root_formula():
    rng = np.random.default_rng(0)
    generated = rng.normal(size=(300, 16)) @ rng.normal(size=(16, 16))
    real = rng.normal(1, 2, (200, 16))
    generated_covariance = np.cov(generated, rowvar=False)
    real_covariance = np.cov(real, rowvar=False)
    trace = np.trace(generated_covariance + real_covariance - 2 * linalg.sqrtm(generated_covariance @ real_covariance))
    expected = np.sum((generated.mean(0) - real.mean(0)) ** 2) + trace
    assert compute_fid(generated, real) == pytest.approx(expected.real)


def test_fid_matches_closed_form_with_fewer_samples_than_features():
    features = np.random.default_rng(0).normal(size=(5, 2048))
    scaled_and_shifted = 3 * (features - features.mean(0)) + features.mean(0) + 1
    assert compute_fid(features, scaled_and_shifted) == pytest.approx(2048 + 4 * features.var(0, ddof=1).sum())


def test_fid_rejects_single_sample():
    generated, real = np.random.default_rng(1).random((2, 1, 2048))
    with pytest.raises(UserError, match="at least 2 images in each set, but has 1 generated and 1 real"):
        compute_fid(generated, real)


@pytest.mark.parametrize("sample_count", [5, 50])
def test_fid_is_finite_on_small_sets(sample_count):
    generated, real = np.random.default_rng(sample_count).random((2, sample_count, 2048))
    assert 0 < compute_fid(generated, real) < 2048
    assert compute_fid(generated, generated) == pytest.approx(0, abs=1e-6)


@given(st.integers(0, 2**32 - 1))
def test_kid_equals_unbiased_mmd(seed):
    rng = np.random.default_rng(seed)
    generated = rng.normal(size=(4, 6))
    real = rng.normal(size=(3, 6))

    def compute_mean_kernel(first, second):
        pairs = [(i, j) for i, j in product(range(len(first)), range(len(second))) if first is not second or i != j]
        return np.mean([(first[i] @ second[j] / 6 + 1) ** 3 for i, j in pairs])

    within_sets = compute_mean_kernel(generated, generated) + compute_mean_kernel(real, real)
    assert compute_kid(generated, real) == pytest.approx(within_sets - 2 * compute_mean_kernel(generated, real))


def test_extracted_features_classify_with_imagenet_head():
    weights = load_file(download_checkpoint(INCEPTION_REPOSITORY) / "model.safetensors")
    logits = weights["fc.weight"] @ extract_features(Image.fromarray(sample_images.coffee())) + weights["fc.bias"]
    assert logits.argmax() == IMAGENET_ESPRESSO_INDEX
