"""Pseudo-labels of part boundaries from SAM 2. It is too slow for every cut, so the matte refiner learns from it."""

import hashlib
import io
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from huggingface_hub import cached_assets_path
from PIL import Image

from models.imaging.morphology import compute_bounding_box, remove_small_components
from models.io.files import write_file_atomically
from models.nn.device import enter_inference_mode
from models.nn.tensors import convert_to_batch, normalize_imagenet
from models.subject.sam import SAM_REPOSITORY, compute_stability, load_sam

TEACHER_REPOSITORY = SAM_REPOSITORY


@dataclass(frozen=True)
class PseudoLabelConfig:
    input_size_px: int = 512
    """Half of the teacher's training size, and about four times as fast."""
    output_size_px: int = 384
    crop_margin_fraction: float = 0.1
    prompt_count: int = 56
    prompt_batch_size: int = 8
    predicted_iou_ramp: tuple[float, float] = (0.2, 0.6)
    """A mask's confidence is the product of two linear ramps from 0 to 1, on its predicted IoU and its stability."""
    stability_ramp: tuple[float, float] = (0.5, 0.82)
    min_confidence: float = 0.1
    min_component_area_px: int = 60
    min_hole_area_px: int = 200


CONFIG = PseudoLabelConfig()


def load_part_outlines(image: Image.Image, matte: Image.Image) -> Image.Image:
    """Return an 8-bit boundary map of `image`'s size, whose brightness is the teacher's confidence.

    A map takes about a second to predict, so it is cached on disk.
    """
    digest = hashlib.sha256(image.tobytes() + matte.tobytes()).hexdigest()
    cache_path = cached_assets_path("heritage-pattern-studio", "outlines", TEACHER_REPOSITORY) / f"{digest}.png"
    left, top, right, bottom = box = compute_bounding_box(np.asarray(matte) > 127, CONFIG.crop_margin_fraction)
    if not cache_path.exists():
        input_size = (CONFIG.input_size_px, CONFIG.input_size_px)
        pixels = np.asarray(image.resize(input_size, box=box))
        subject_mask = np.asarray(matte.resize(input_size, box=box)) > 127
        buffer = io.BytesIO()
        Image.fromarray(_predict_outlines(pixels, subject_mask)).save(buffer, "PNG")
        write_file_atomically(cache_path, buffer.getvalue())
    outlines = Image.new("L", image.size)
    with Image.open(cache_path) as cached_outlines:
        outlines.paste(cached_outlines.resize((right - left, bottom - top)), box)
    return outlines


def _predict_outlines(pixels: np.ndarray, subject_mask: np.ndarray) -> np.ndarray:
    """Return the per-pixel maximum of the masks' morphological gradients, each scaled by its confidence."""
    output_size = (CONFIG.output_size_px, CONFIG.output_size_px)
    outlines = np.zeros(output_size, np.uint8)
    for logits, predicted_iou in _predict_masks(pixels, subject_mask):
        iou_confidence = np.interp(predicted_iou, CONFIG.predicted_iou_ramp, (0, 1))
        confidence = iou_confidence * np.interp(compute_stability(logits), CONFIG.stability_ramp, (0, 1))
        if confidence > CONFIG.min_confidence:
            mask = cv2.resize(cv2.GaussianBlur(logits, (3, 3), 0.6), output_size) > 0
            mask = remove_small_components(mask, CONFIG.min_component_area_px)
            mask = ~remove_small_components(~mask, CONFIG.min_hole_area_px)
            boundary = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))
            outlines = np.maximum(outlines, boundary * np.uint8(255 * confidence))
    return outlines


def _predict_masks(pixels: np.ndarray, subject_mask: np.ndarray) -> list[tuple[np.ndarray, float]]:
    """Prompt the teacher with a grid of points on the subject. Return three (logits, predicted IoU) pairs a point."""
    stride = max(2, int(np.sqrt(subject_mask.sum() / CONFIG.prompt_count)))
    offset = stride // 2
    points_xy = stride * np.argwhere(subject_mask[offset::stride, offset::stride])[:, ::-1] + offset
    if not len(points_xy):
        return []
    images = normalize_imagenet(convert_to_batch(pixels))
    masks: list[tuple[np.ndarray, float]] = []
    with enter_inference_mode():
        teacher = load_sam(CONFIG.input_size_px)
        embeddings = teacher.get_image_embeddings(images)
        for prompts in torch.tensor(points_xy).to(images).split(CONFIG.prompt_batch_size):
            output = teacher(input_points=prompts[None, :, None], image_embeddings=embeddings)
            logits = output.pred_masks.flatten(0, 2).float().cpu().numpy()
            masks += zip(logits, output.iou_scores.flatten().tolist(), strict=True)
    return masks
