"""Segment the whole object at a click, along a stroke or in a box, with SAM 2."""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np
import torch
from PIL import Image

from models.imaging.morphology import Box, compute_bounding_box, compute_distance_transform, label_components
from models.nn.device import enter_inference_mode, get_device
from models.nn.tensors import convert_to_batch, normalize_imagenet
from models.subject.sam import compute_stability, load_sam

type Points = tuple[tuple[float, float], ...]
"""(x, y) as fractions of the image's width and height."""

LARGE_CANDIDATE_INDEX = 0
MEDIUM_CANDIDATE_INDEX = 2
"""Of SAM's three candidate masks. The large one is usually the whole object, even if its predicted IoU is the lowest.
For a small object in a scene, it spreads into the background, and the medium one is the object."""


@dataclass(frozen=True)
class SegmenterConfig:
    input_size_px: int = 512
    """Half of SAM's training size, and four times as fast."""
    min_candidate_logit: float = -1
    """Below 0, because after one click SAM is uncertain about the far parts of an object."""
    max_diffuse_stability: float = 0.65
    min_medium_quality: float = 0.75
    """The medium candidate is the object if the large one's stability is below the first, and its own product of
    stability and predicted IoU exceeds the second."""
    min_vote_ratio: float = 0.5
    """The number of a stroke's points that must select a pixel, relative to the highest such number."""
    interior_point_counts: tuple[int, ...] = (3, 5)
    """One entry for each round of prompting with points from the previous round's mask."""
    min_interior_depth_ratio: float = 0.3
    """The distance of those points from the mask's edge, relative to the largest distance."""
    min_fragment_area_ratio: float = 0.05
    """Relative to the object's largest component."""
    max_filled_hole_area_ratio: float = 0.005
    """Relative to the object's area."""
    max_crop_area_fraction: float = 0.25
    """An object whose crop covers less of the image is segmented again in that crop, for a finer outline."""
    crop_margin_fraction: float = 0.2
    max_cached_objects: int = 64


CONFIG = SegmenterConfig()


class _ObjectLogits(NamedTuple):
    logits: np.ndarray
    """Square, at SAM's output resolution. It covers `box`."""
    box: Box


class ObjectSegmenter:
    """Segments the objects of one RGB image. It keeps the image's embedding, and the logits of recent prompts."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self._embedding = _embed_crop(image, (0, 0, *image.size))
        self._get_logits = lru_cache(CONFIG.max_cached_objects)(self._predict_logits)

    def segment_object(self, points: Points, is_box: bool = False) -> np.ndarray:
        """Return a boolean mask of the image's size. With `is_box`, `points` are the top left and bottom right."""
        return _upsample_mask(self._get_logits(points, is_box), self._image.size)

    def _predict_logits(self, points: Points, is_box: bool) -> _ObjectLogits:
        if is_box:
            logits = _decode_box(self._embedding, np.array(points))
        else:
            logits = _grow_object(self._embedding, np.array(points))
        coarse = _ObjectLogits(logits, (0, 0, *self._image.size))
        mask = _upsample_mask(coarse, self._image.size)
        left, top, right, bottom = crop_box = compute_bounding_box(mask, CONFIG.crop_margin_fraction)
        mask_crop = mask[top:bottom, left:right]
        if not mask.any() or mask_crop.size > CONFIG.max_crop_area_fraction * mask.size:
            return coarse
        corners = np.reshape(compute_bounding_box(mask_crop), (2, 2)) / mask_crop.shape[::-1]
        interior_points = _add_interior_points(np.empty((0, 2)), mask_crop, CONFIG.interior_point_counts[0])
        return _ObjectLogits(_decode_box(_embed_crop(self._image, crop_box), corners, interior_points), crop_box)


def _embed_crop(image: Image.Image, box: Box) -> list[torch.Tensor]:
    pixels = np.asarray(image.resize((CONFIG.input_size_px, CONFIG.input_size_px), Image.Resampling.BICUBIC, box))
    sam = load_sam(CONFIG.input_size_px)
    with enter_inference_mode():
        return sam.get_image_embeddings(normalize_imagenet(convert_to_batch(pixels)))


def _grow_object(embedding: list[torch.Tensor], points: np.ndarray) -> np.ndarray:
    """Return the logits of the whole object at `points`, of shape (count, 2).

    Each point votes separately, so that the part of a stroke that leaves the object is ignored. One point is ambiguous
    between an object and its parts, so SAM is then prompted again with points that are spread over the mask.
    """
    candidates, predicted_ious = _decode_masks(embedding, points[:, None])
    is_small_object = _is_small_object(candidates, predicted_ious)
    medium_logits = candidates[:, MEDIUM_CANDIDATE_INDEX]
    point_masks = candidates.max(1) > CONFIG.min_candidate_logit
    point_masks[is_small_object] = medium_logits[is_small_object] > 0
    votes = point_masks.sum(0)
    mask = votes >= max(1, CONFIG.min_vote_ratio * votes.max())

    columns, rows = (points * len(mask)).astype(int).clip(0, len(mask) - 1).T
    is_inlier = mask[rows, columns] | ~mask[rows, columns].any()
    if is_small_object[is_inlier].mean() > 0.5:
        return medium_logits[is_inlier & is_small_object].max(0)
    for point_count in CONFIG.interior_point_counts:
        # A point in another component could be on another object.
        labels, _ = label_components(mask, connectivity=8)
        mask = mask & np.isin(labels, labels[rows, columns][is_inlier])
        prompt = _add_interior_points(points[is_inlier], mask, point_count)
        candidates, predicted_ious = _decode_masks(embedding, prompt[None])
        if _is_small_object(candidates, predicted_ious)[0]:
            return candidates[0, MEDIUM_CANDIDATE_INDEX]
        mask = candidates[0, LARGE_CANDIDATE_INDEX] > 0
    return candidates[0, LARGE_CANDIDATE_INDEX]


def _is_small_object(candidates: np.ndarray, predicted_ious: np.ndarray) -> np.ndarray:
    """Return for each prompt whether its large candidate is diffuse, and its medium one reliable."""
    stabilities = compute_stability(candidates)
    is_diffuse = stabilities[:, LARGE_CANDIDATE_INDEX] < CONFIG.max_diffuse_stability
    return is_diffuse & ((stabilities * predicted_ious)[:, MEDIUM_CANDIDATE_INDEX] > CONFIG.min_medium_quality)


def _decode_box(embedding: list[torch.Tensor], corners: np.ndarray, points: np.ndarray | None = None) -> np.ndarray:
    """Return the logits of the object in a box. A box is not ambiguous, so SAM's single-mask output is used."""
    inputs = {"input_boxes": _convert_points(corners).reshape(1, 1, 4)}
    if points is not None:
        inputs["input_points"] = _convert_points(points)[None, None]
    with enter_inference_mode():
        output = load_sam(CONFIG.input_size_px)(image_embeddings=embedding, multimask_output=False, **inputs)
    return output.pred_masks[0, 0, 0].float().cpu().numpy()


def _decode_masks(embedding: list[torch.Tensor], points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Map points of shape (prompts, count, 2) to logits (prompts, 3, size, size) and predicted IoUs (prompts, 3)."""
    with enter_inference_mode():
        output = load_sam(CONFIG.input_size_px)(image_embeddings=embedding, input_points=_convert_points(points)[None])
    return output.pred_masks[0].float().cpu().numpy(), output.iou_scores[0].float().cpu().numpy()


def _convert_points(points: np.ndarray) -> torch.Tensor:
    """Convert fractions of the image's size to SAM's input pixels, whose centers are at integers."""
    return torch.tensor(points * CONFIG.input_size_px - 0.5, dtype=torch.float32, device=get_device())


def _add_interior_points(points: np.ndarray, mask: np.ndarray, count: int) -> np.ndarray:
    """Append `count` points from the interior of `mask`, by farthest point sampling. All are fractions of its size."""
    depths = compute_distance_transform(mask)
    is_interior = depths > CONFIG.min_interior_depth_ratio * depths.max()
    if not is_interior.any():
        return points
    candidates = (np.argwhere(is_interior)[:, ::-1] + 0.5) / mask.shape[::-1]
    for _ in range(count):
        scores = np.linalg.norm(candidates[:, None] - points, axis=2).min(1) if len(points) else depths[is_interior]
        points = np.vstack([points, candidates[scores.argmax()]])
    return points


def _upsample_mask(object_logits: _ObjectLogits, size: tuple[int, int]) -> np.ndarray:
    """Return the boolean mask in an image of `size`, without small fragments and holes."""
    left, top, right, bottom = object_logits.box
    # The blur removes the checkerboard pattern that SAM's transposed convolutions leave in uncertain areas.
    logits = cv2.GaussianBlur(object_logits.logits, (3, 3), 0.6)
    mask = np.zeros(size[::-1], bool)
    mask[top:bottom, left:right] = cv2.resize(logits, (right - left, bottom - top), interpolation=cv2.INTER_CUBIC) > 0
    labels, areas = label_components(mask, connectivity=8)
    mask = (areas > CONFIG.min_fragment_area_ratio * areas.max()).take(labels)
    labels, areas = label_components(~mask)
    return ~(areas > CONFIG.max_filled_hole_area_ratio * mask.sum()).take(labels)
