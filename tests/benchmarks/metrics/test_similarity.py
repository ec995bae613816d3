from importlib.metadata import distribution

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from skimage import data as sample_images
from torch.nn.functional import normalize

from benchmarks.metrics import similarity
from models.nn.backbones import VggFeatures
from models.nn.tensors import convert_to_batch


def create_uniform_image(value):
    return np.full((32, 32, 3), value, np.uint8)


def test_psnr_matches_formula():
    actual = similarity.compute_psnr(create_uniform_image(100), create_uniform_image(110))
    assert actual == pytest.approx(20 * np.log10(25.5))


def test_psnr_of_equal_images_is_capped():
    assert similarity.compute_psnr(create_uniform_image(7), create_uniform_image(7)) == similarity.MAX_PSNR_DB


def test_ssim_of_uniform_images_is_luminance_term():
    expected = (2 * 100 * 150 + 2.55**2) / (100**2 + 150**2 + 2.55**2)
    assert similarity.compute_ssim(create_uniform_image(100), create_uniform_image(150)) == pytest.approx(expected)


def test_lpips_linear_weights_equal_package_storage_bytes():
    package_bytes = distribution("lpips").locate_file("lpips/weights/v0.1/vgg.pth").read_bytes()
    weights = load_file(similarity.LPIPS_LINEAR_WEIGHTS)
    # After its pickles, the file holds each storage as an int64 element count and float32 values.
    storages = [weights[f"lin{index}.model.1.weight"].numpy() for index in (4, 3, 1, 0, 2)]
    assert package_bytes.endswith(
        b"".join(storage.size.to_bytes(8, "little") + storage.tobytes() for storage in storages)
    )


def test_lpips_matches_formula_on_vgg_features():
    first = sample_images.astronaut()[:128, 160:288]
    second = sample_images.coffee()[100:228, 200:328]
    weights = load_file(similarity.LPIPS_LINEAR_WEIGHTS)
    vgg = VggFeatures((3, 8, 15, 22, 29))
    with torch.no_grad():
        feature_pairs = zip(vgg(convert_to_batch(first).cpu()), vgg(convert_to_batch(second).cpu()), strict=True)
        squared_differences = [(normalize(left) - normalize(right)) ** 2 for left, right in feature_pairs]
    expected = sum(
        (difference * weights[f"lin{index}.model.1.weight"]).sum(1).mean()
        for index, difference in enumerate(squared_differences)
    )
    assert similarity.compute_lpips(first, second) == pytest.approx(expected.item(), abs=0.004)
    assert similarity.compute_lpips(first, first) == 0
