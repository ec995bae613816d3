import math

import pytest
import torch

from training.losses import (
    CONTRASTIVE_PATCH_COUNT,
    compute_content_loss,
    compute_contrastive_loss,
    compute_hinge_loss,
    compute_style_loss,
)


def generate_features(seed):
    generator = torch.manual_seed(seed)
    return [torch.randn(2, 32, size, size, generator=generator) for size in (32, 16, 16, 16, 8)]


def test_flip_changes_content_loss_but_not_style_loss():
    features = generate_features(0)
    flipped = [level.flip(3) for level in features]
    assert compute_style_loss(flipped, features) == pytest.approx(0, abs=1e-8)
    assert compute_content_loss(flipped, features) > 1


def test_mean_shift_changes_style_loss_but_not_content_loss():
    features = generate_features(0)
    shifted = [level + 2 for level in features]
    assert compute_content_loss(shifted, features) == pytest.approx(0, abs=1e-8)
    # Each level averages the means' squared error with the standard deviations' error of zero.
    assert compute_style_loss(shifted, features) == pytest.approx(len(features) * 2**2 / 2)


def test_contrastive_loss_is_at_chance_level_for_identical_patches():
    constant = [torch.ones_like(level) for level in generate_features(0)]
    assert compute_contrastive_loss(constant, constant) == pytest.approx(math.log(CONTRASTIVE_PATCH_COUNT))


def test_contrastive_loss_is_lower_for_matching_positions():
    features = generate_features(0)
    unrelated = generate_features(1)
    assert compute_contrastive_loss(features, features) < 0.5 * compute_contrastive_loss(unrelated, features)


def test_hinge_loss_has_margin_of_one():
    ones = torch.ones(2, 1, 3, 3)
    assert compute_hinge_loss([ones], [-ones]) == 0
    assert compute_hinge_loss([0 * ones], [0 * ones]) == 2
