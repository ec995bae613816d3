import numpy as np
import pytest

from models.segment import metrics


def create_stripe_mask(boundary_columns):
    return np.tile(np.searchsorted(boundary_columns, np.arange(40), "right"), (10, 1)).astype(np.uint8)


def test_confusion_metrics_match_manual_counts():
    target = np.array([[0, 0, 1, 1], [0, 2, 2, 255]])
    prediction = np.array([[0, 1, 1, 1], [0, 2, 0, 3]])
    confusion = metrics.compute_confusion_matrix(target, prediction, 4)
    assert metrics.compute_pixel_accuracy(confusion) == pytest.approx(5 / 7)
    assert metrics.compute_mean_iou(confusion) == pytest.approx((2 / 4 + 2 / 3 + 1 / 2) / 3)
    assert metrics.compute_mean_dice(confusion) == pytest.approx((4 / 6 + 4 / 5 + 2 / 3) / 3)


@pytest.mark.parametrize(
    ("boundary_columns", "expected"), [([20], 1), ([22], 1), ([23], 0), ([20, 34], 2 / 3), ([], 0)]
)
def test_boundary_f1_has_two_pixel_tolerance(boundary_columns, expected):
    actual = metrics.compute_boundary_f1(create_stripe_mask([20]), create_stripe_mask(boundary_columns))
    assert actual == pytest.approx(expected)
