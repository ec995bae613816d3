"""Stylization metrics: top-1 style retrieval by Gram matrices and feature moments, and structure preservation."""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np
import torch
from cachetools import LRUCache, cached
from PIL import Image
from torch import nn

from benchmarks.cases import hash_image
from benchmarks.metrics.distributions import load_extractor
from models.nn.device import enter_inference_mode
from models.nn.tensors import convert_to_batch
from models.pictures import Picture
from models.segment.label_schemes import STRUCTURE
from models.segment.options import SegmentOptions
from models.segment.pipeline import SegmentationPipeline, load_pipeline
from models.stylize.label_maps import LINE_LABEL, decode_label_map, is_label_map
from models.stylize.reference_encoding import predict_class_probabilities

RETRIEVAL_METRICS = ("own_by_gram", "own_by_moments")
STYLE_LAYERS = ("Conv2d_2b_3x3", "Conv2d_4a_3x3")
"""Early layers of Inception, which no training loss uses."""
MAX_EVALUATION_SIZE = 640
MIN_SEGMENTATION_SIZE = 56


def compute_reference_retrieval(
    output: Image.Image, reference: Image.Image, distractors: Sequence[Image.Image]
) -> dict[str, float]:
    """For each of `RETRIEVAL_METRICS`, return 1 if `output` is nearer to `reference` than to any distractor, else 0.

    The distance is Euclidean, between style descriptors of the grayscale images.
    """
    query = _compute_style_descriptors(output)
    candidates = [_compute_style_descriptors(image) for image in (reference, *distractors)]
    return {
        metric: float(np.argmin([np.linalg.norm(candidate[metric] - query[metric]) for candidate in candidates]) == 0)
        for metric in RETRIEVAL_METRICS
    }


def compute_structure_maps(picture: Picture, output: Image.Image) -> tuple[np.ndarray, np.ndarray]:
    """Return the `STRUCTURE` class maps of the input `picture` and of `output`, at the size of `output`.

    If the input is a label map, its labels are used directly, and `output` is segmented at its own scale.
    """
    if not is_label_map(picture):
        return _segment_structure(picture.rgb.resize(output.size)), _segment_structure(output)
    labels = decode_label_map(picture, output.size)
    input_classes = np.select([labels == LINE_LABEL, labels > 0], [2, 1])
    probabilities = predict_class_probabilities(output, load_segmenter(), max(MIN_SEGMENTATION_SIZE, *output.size))
    output_classes = cv2.resize(probabilities[..., STRUCTURE.channels], output.size).argmax(2)
    return input_classes.astype(np.uint8), output_classes.astype(np.uint8)


@cache
def load_segmenter() -> SegmentationPipeline:
    return load_pipeline(None)


@cached(LRUCache(4), hash_image)
def _segment_structure(image: Image.Image) -> np.ndarray:
    return load_segmenter()(Picture("", image), SegmentOptions(scheme="structure")).classes


@cached(LRUCache(32), hash_image)
def _compute_style_descriptors(image: Image.Image) -> dict[str, np.ndarray]:
    """Return two vectors: the L2-normalized centered Gram matrices, and the channel means and standard deviations."""
    activations = convert_to_batch(np.asarray(image.convert("L").convert("RGB")))
    gram_matrices = []
    moments = []
    with enter_inference_mode():
        for name, layer in load_extractor().named_children():
            activations = layer(activations)
            if name in STYLE_LAYERS:
                features = activations[0].flatten(1).float()
                moments += [features.mean(1), features.std(1)]
                centered = features - features.mean(1, keepdim=True)
                gram_matrices.append(nn.functional.normalize((centered @ centered.T).float().flatten(), dim=0))
            if name == STYLE_LAYERS[-1]:
                break
    return {"own_by_gram": torch.cat(gram_matrices).cpu().numpy(), "own_by_moments": torch.cat(moments).cpu().numpy()}
