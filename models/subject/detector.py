"""Background removal by salient object detection: a coarse pass on the image, and a fine pass on the subject's crop."""

from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from models.imaging.morphology import Box, compute_bounding_box, compute_distance_transform, label_components
from models.imaging.resampling import resize_array
from models.nn.backbones import load_dino
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_array, convert_to_batch
from models.subject.head import HEAD_CATEGORIES, PART_NAMES, SUBJECT_INPUT_SIZE, SubjectHead, SubjectLogits
from models.subject.imagenet_classifier import ImageNetClassifier
from models.subject.matte_refiner import MatteRefiner

MIN_SUBJECT_FRACTION = 0.004
"""A mask that covers less of the image's area is not a subject."""


@dataclass(frozen=True)
class DetectorConfig:
    coarse_input_size_px: int = 280
    crop_margin_fraction: float = 0.1
    """The margin around the subject's bounding box, relative to the box's longer side."""
    coarse_matte_weight: float = 0.4
    """The coarse matte's weight in its average with the fine pass's matte."""
    object_crop_margin_fraction: float = 0.25
    object_coarse_matte_weight: float = 0.1
    """The same two for objects, whose protrusions, such as a handle, the coarse pass misses."""
    refined_matte_weight: float = 0.55
    """The weight of the matte refiner's output in its average with its input."""

    min_component_area_ratio: float = 0.08
    min_border_component_area_ratio: float = 0.3
    """The minimum area of a component, and of one that touches the image's border, relative to the largest."""

    min_ridge_height: float = 0.14
    """The minimum top-hat response of a thin part, as a matte probability."""
    min_ridge_peak_ratio: float = 0.55
    """The minimum matte value of a thin part, relative to the local maximum."""
    min_bird_feather_probability: float = 0.08
    """The mean over the crop."""
    min_spur_length_ratio: float = 0.9
    """The minimum length of a thin part on a subject that is not a bird, relative to the top-hat kernel's size."""


CONFIG = DetectorConfig()


class SubjectDetection(NamedTuple):
    """The detector's output. All arrays are float32 probabilities."""

    matte: np.ndarray
    """Of the image's (height, width), and 0 outside `box`."""
    category_probabilities: dict[str, float]
    """By the names in `HEAD_CATEGORIES`."""
    parts: np.ndarray
    """Of shape (size, size, part count), where size is `SUBJECT_INPUT_SIZE // 4`. It covers `box`."""
    outlines: np.ndarray
    """Boundaries between parts, such as a leg and a flank, or two petals. `SUBJECT_INPUT_SIZE` square; covers `box`."""
    box: Box
    """The crop of the fine pass: (left, top, right, bottom) in image pixels."""
    imagenet_label: str
    """A key of `IMAGENET_CLASS_GROUPS`, or empty."""


class SubjectDetector:
    """Runs the DINOv2 backbone, the subject head, the matte refiner and the ImageNet classifier."""

    def __init__(self, head: SubjectHead, matte_refiner: MatteRefiner) -> None:
        self.head = prepare_for_inference(head)
        self.matte_refiner = prepare_for_inference(matte_refiner)
        self.backbone = load_dino()
        self.imagenet_classifier = ImageNetClassifier()

    def detect_subject(self, image: Image.Image) -> SubjectDetection:
        """Run both passes on an RGB image. The category comes from the coarse pass, which sees the whole image."""
        input_size = (CONFIG.coarse_input_size_px, CONFIG.coarse_input_size_px)
        images = convert_to_batch(np.asarray(image.resize(input_size, Image.Resampling.BICUBIC)))
        with enter_inference_mode():
            logits = self.head(images, self.backbone(images))
        coarse_matte = cv2.resize(convert_to_array(logits.matte.sigmoid()), image.size)
        category_probabilities = _compute_category_probabilities(logits)
        if category_probabilities["object"] > 0.5:
            margin = CONFIG.object_crop_margin_fraction
            coarse_weight = CONFIG.object_coarse_matte_weight
        else:
            margin = CONFIG.crop_margin_fraction
            coarse_weight = CONFIG.coarse_matte_weight
        mask = keep_main_components(coarse_matte > 0.5)
        box = compute_bounding_box(mask, margin) if mask.mean() >= MIN_SUBJECT_FRACTION else (0, 0, *image.size)
        detection = self._refine_crop(image, box, coarse_matte, coarse_weight)
        return detection._replace(category_probabilities=category_probabilities)

    def detect_in_mask(self, image: Image.Image, mask: np.ndarray) -> SubjectDetection:
        """Run only the fine pass, with a known boolean `mask` of the image's size as the coarse matte."""
        box = compute_bounding_box(mask, CONFIG.crop_margin_fraction)
        return self._refine_crop(image, box, mask, CONFIG.coarse_matte_weight)

    def _refine_crop(
        self, image: Image.Image, box: Box, coarse_matte: np.ndarray, coarse_weight: float
    ) -> SubjectDetection:
        """Run the fine pass on `box`, flipped horizontally so that its errors differ from the coarse matte's."""
        left, top, right, bottom = box
        input_size = (SUBJECT_INPUT_SIZE, SUBJECT_INPUT_SIZE)
        images = convert_to_batch(np.asarray(image.resize(input_size, Image.Resampling.BICUBIC, box))[:, ::-1])
        coarse_crop = convert_to_batch(resize_array(coarse_matte[top:bottom, left:right], input_size)[:, ::-1])
        with enter_inference_mode():
            features = self.backbone(images)
            logits = self.head(images, features)
            averaged_matte = logits.matte.sigmoid().lerp(coarse_crop, coarse_weight)
            refined_logits, outline_logits = self.matte_refiner(images, features, averaged_matte.logit(1e-4))
        crop_matte = _convert_flipped_output(averaged_matte.lerp(refined_logits.sigmoid(), CONFIG.refined_matte_weight))
        matte = np.zeros(coarse_matte.shape, np.float32)
        matte[top:bottom, left:right] = cv2.resize(crop_matte, (right - left, bottom - top))
        return SubjectDetection(
            matte=matte,
            category_probabilities=_compute_category_probabilities(logits),
            parts=_convert_flipped_output(logits.parts.float().softmax(1)),
            outlines=_convert_flipped_output(outline_logits.sigmoid()),
            box=box,
            imagenet_label=self.imagenet_classifier.classify_crop(image, box),
        )


def add_thin_parts(detection: SubjectDetection) -> np.ndarray:
    """Return the subject's mask with its legs, beak and antennae: faint ridges of the matte, found by a top-hat."""
    matte = detection.matte
    mask = keep_main_components(matte > 0.5)
    left, top, right, bottom = compute_bounding_box(mask)
    kernel_size = max(right - left, bottom - top) // 32 * 2 + 3
    ridge_heights = cv2.morphologyEx(matte, cv2.MORPH_TOPHAT, np.ones((kernel_size, kernel_size), np.uint8))
    local_maxima = cv2.dilate(matte, np.ones((kernel_size // 3, kernel_size // 3), np.uint8))
    thin_parts = (ridge_heights > CONFIG.min_ridge_height) & (matte > CONFIG.min_ridge_peak_ratio * local_maxima)
    if detection.parts[..., PART_NAMES.index("feather")].mean() < CONFIG.min_bird_feather_probability:
        # On a subject that is not a bird, a short spur would look like a beak.
        spur_labels, _ = label_components(thin_parts & ~mask, connectivity=8)
        is_distant = compute_distance_transform(~mask) > CONFIG.min_spur_length_ratio * kernel_size
        thin_parts &= np.isin(spur_labels, spur_labels[thin_parts & is_distant])
    labels, _ = label_components(mask | thin_parts, connectivity=8)
    return np.isin(labels, np.unique(labels[mask]))


def keep_main_components(mask: np.ndarray) -> np.ndarray:
    """Remove the components that are small relative to the largest, with a higher limit at the image's border."""
    labels, areas = label_components(mask, connectivity=8)
    min_area_ratios = np.full(len(areas), CONFIG.min_component_area_ratio)
    border_labels = np.r_[labels[0], labels[-1], labels[:, 0], labels[:, -1]]
    min_area_ratios[border_labels] = CONFIG.min_border_component_area_ratio
    return (areas > min_area_ratios * areas.max()).take(labels)


def _compute_category_probabilities(logits: SubjectLogits) -> dict[str, float]:
    return dict(zip(HEAD_CATEGORIES, logits.category[0].float().softmax(0).tolist(), strict=True))


def _convert_flipped_output(batch: Tensor) -> np.ndarray:
    """Undo the horizontal flip of a (1, channels, height, width) tensor, and return it as a channels-last array."""
    return convert_to_array(batch.flip(3)).squeeze()
