"""Segmentation metrics: confusion matrix, pixel accuracy, mean IoU, mean Dice and boundary F1."""

import numpy as np

from models.imaging.morphology import dilate_mask
from models.segment.label_schemes import ANY_MOTIF_INDEX, IGNORE_INDEX

BOUNDARY_TOLERANCE_PX = 2


def compute_confusion_matrix(target: np.ndarray, prediction: np.ndarray, class_count: int) -> np.ndarray:
    """Return (class_count, class_count) pixel counts, with a row per target class and a column per predicted class.

    Pixels where `target` is `IGNORE_INDEX` are excluded. Where it is `ANY_MOTIF_INDEX`, any motif class is correct.
    """
    target = np.where(target == ANY_MOTIF_INDEX, np.maximum(prediction, 1), target)
    is_valid = target != IGNORE_INDEX
    cell_indices = target[is_valid].astype(int) * class_count + prediction[is_valid]
    return np.bincount(cell_indices, minlength=class_count**2).reshape(class_count, -1)


def compute_pixel_accuracy(confusion: np.ndarray) -> float:
    """Return the fraction of correctly classified pixels in a confusion matrix."""
    return float(confusion.trace() / confusion.sum())


def compute_mean_iou(confusion: np.ndarray) -> float:
    """Return the intersection over union, averaged over the classes that occur in the target or the prediction."""
    intersections, area_sums = _compute_class_overlaps(confusion)
    return float(np.mean(intersections / (area_sums - intersections)))


def compute_mean_dice(confusion: np.ndarray) -> float:
    """Return the Dice coefficient, averaged over the classes that occur in the target or the prediction."""
    intersections, area_sums = _compute_class_overlaps(confusion)
    return float(np.mean(2 * intersections / area_sums))


def compute_boundary_f1(
    target: np.ndarray, prediction: np.ndarray, tolerance_px: float = BOUNDARY_TOLERANCE_PX
) -> float:
    """Return the F1 score of the class boundaries of two (height, width) label maps, or NaN if neither has any.

    A boundary pixel matches if the other map has one within `tolerance_px`. Those near ignored pixels are excluded.
    """
    is_valid = ~dilate_mask(target == IGNORE_INDEX, tolerance_px + 1)
    target_boundary = _find_boundaries(target)
    predicted_boundary = _find_boundaries(prediction)
    valid_target = target_boundary & is_valid
    valid_predicted = predicted_boundary & is_valid
    if not valid_target.any() and not valid_predicted.any():
        return np.nan
    if not valid_target.any() or not valid_predicted.any():
        return 0.0
    precision = dilate_mask(target_boundary, tolerance_px)[valid_predicted].mean()
    recall = dilate_mask(predicted_boundary, tolerance_px)[valid_target].mean()
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def _find_boundaries(classes: np.ndarray) -> np.ndarray:
    """Return the mask of the pixels whose class differs from that of the pixel below or to the right."""
    differs_below = np.diff(classes, axis=0, append=classes[-1:]) != 0
    differs_right = np.diff(classes, axis=1, append=classes[:, -1:]) != 0
    return differs_below | differs_right


def _compute_class_overlaps(confusion: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the intersection, and the sum of the target and predicted areas, of each class that occurs."""
    area_sums = confusion.sum(0) + confusion.sum(1)
    occurs = area_sums > 0
    return confusion.diagonal()[occurs], area_sums[occurs]
