"""The segmentation pipeline: inference with test-time augmentation, boundary refinement, cleanup and upsampling."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from PIL import Image
from scipy.special import softmax

from models.imaging.morphology import remove_small_components
from models.imaging.resampling import resize_array
from models.nn.backbones import load_dino
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_array, convert_to_batch
from models.options import Options
from models.pictures import Picture
from models.segment.guided_upsampling import upsample_probabilities
from models.segment.label_schemes import MOTIF, SCHEMES, LabelScheme
from models.segment.networks.boundary_refiner import BoundaryRefiner, build_refiner_input
from models.segment.networks.model import SegmentationOutput, SegmentNetwork
from models.segment.options import SegmentOptions
from models.segment.postprocessing import fill_motif_holes, merge_small_regions
from models.segment.preprocessing import PAPER_INPUT_SIZE, apply_paper_preprocessing
from models.segment.result import Segmentation

# An input size is the geometric mean of the width and height, in pixels.
DINO_INPUT_SIZE = 448
REFINER_INPUT_SIZE = 512
BASELINE_INPUT_SIZE = 256
"""For the architectures that are trained end to end: about the size of their training crops."""


@dataclass(frozen=True)
class InferenceConfig:
    max_side_ratio: float = 3
    """Of an input's longer side to the input size. A more elongated image is squeezed."""
    augmented_view_weight: float = 0.35
    """The weight of the logits of the half-size, mirrored view."""
    background_logit_penalty: float = 0.3
    """The network classifies too many of a motif's holes as background."""
    motif_logit_scale: float = 3
    """An inverse softmax temperature, so that the best motif class takes nearly all of the motif probability."""
    max_speck_area_px: int = 20
    """The refiner labels single threads and dots of a textured background as motifs. Components up to this are
    removed."""
    speck_background_probability: float = 0.75
    min_opaque_alpha: int = 128
    """A pixel of lower alpha is background."""


INFERENCE_CONFIG = InferenceConfig()


class SegmentationPipeline:
    """Segments a pattern with `network`. `refiner` applies only to the motif scheme."""

    def __init__(self, network: SegmentNetwork, refiner: BoundaryRefiner | None = None) -> None:
        self.network = prepare_for_inference(network)
        self.refiner = prepare_for_inference(refiner) if refiner else None
        self.backbone = load_dino() if network.on_dino else None

    def __call__(
        self,
        picture: Picture,
        options: Options | None = None,
        _conditioning_image: Picture | None = None,
        correction: Picture | None = None,
    ) -> Segmentation:
        """Segment `picture` at full resolution. `correction` is a layer of brush strokes in the class colors."""
        scheme = SCHEMES[options.scheme if isinstance(options, SegmentOptions) else SegmentOptions().scheme]
        probabilities = self._predict_probabilities(picture.rgb, scheme)
        if scheme is MOTIF:
            probabilities = merge_small_regions(probabilities)
            if self.refiner:
                pixels = self.preprocess_image(picture.rgb, REFINER_INPUT_SIZE, self.refiner.size_multiple)
                probabilities = _refine_boundaries(self.refiner, pixels, probabilities)
            probabilities = fill_motif_holes(probabilities)
        classes, confidence = upsample_probabilities(probabilities, picture.rgb)
        if picture.alpha:
            classes[np.asarray(picture.alpha) < INFERENCE_CONFIG.min_opaque_alpha] = 0
        segmentation = Segmentation(scheme, classes, confidence)
        return segmentation.apply_correction(correction) if correction else segmentation

    def run_network(self, pixels: np.ndarray) -> SegmentationOutput:
        """Run the network on uint8 (height, width, 3) `pixels`. The output includes the padding to its multiple."""
        images = convert_to_batch(pixels, self.network.body.size_multiple)
        with enter_inference_mode():
            return self.network(images, self.backbone(images) if self.backbone else None)

    def preprocess_image(self, image: Image.Image, input_size: int, size_multiple: int | None = None) -> np.ndarray:
        """Resize the RGB `image` for the network, and return its uint8 pixels.

        Args:
            input_size: The geometric mean of the output's sides. A network with paper 3's preprocessing ignores it.
            size_multiple: Both sides are multiples of this. It defaults to the network's.
        """
        multiple = size_multiple or self.network.body.size_multiple
        if self.network.preprocess:
            return apply_paper_preprocessing(np.asarray(image), math.ceil(PAPER_INPUT_SIZE / multiple) * multiple)
        max_ratio = INFERENCE_CONFIG.max_side_ratio
        width_ratio = np.clip(np.sqrt(image.width / image.height), 1 / max_ratio, max_ratio)
        width, height = (round(input_size * ratio / multiple) * multiple for ratio in (width_ratio, 1 / width_ratio))
        return np.asarray(image.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=3))

    def _predict_probabilities(self, image: Image.Image, scheme: LabelScheme) -> np.ndarray:
        """Return (y, x, classes) probabilities at the network's resolution."""
        input_size = DINO_INPUT_SIZE if self.backbone else BASELINE_INPUT_SIZE
        logits = self._predict_logits(self.preprocess_image(image, input_size), scheme)
        if scheme is not MOTIF or not self.backbone or self.network.preprocess:
            return softmax(logits, axis=2)
        # Test-time augmentation: a half-size, mirrored view classifies whole motifs better.
        mirrored_logits = self._predict_logits(self.preprocess_image(image, input_size // 2)[:, ::-1], scheme)
        return _fuse_logits(logits, resize_array(mirrored_logits[:, ::-1], logits.shape[1::-1]))

    def _predict_logits(self, pixels: np.ndarray, scheme: LabelScheme) -> np.ndarray:
        if self.refiner and self.backbone and scheme is MOTIF:
            # The refiner replaces the boundaries, so the ensemble is needed only for the classes.
            images = convert_to_batch(pixels)
            with enter_inference_mode():
                logits = self.network.predict_coarse_logits(images, self.backbone(images))
        else:
            logits = self.run_network(pixels).logits[0]
        return convert_to_array(logits[:, scheme.channels])


def load_pipeline(checkpoint: str | None) -> SegmentationPipeline:
    """Load the network of `checkpoint`, or else the default network with the boundary refiner.

    The refiner is trained on the default network's errors and label conventions, so no other checkpoint uses it.
    """
    return SegmentationPipeline(SegmentNetwork.load(checkpoint), None if checkpoint else BoundaryRefiner.load())


def load_segformer(checkpoint: str | None) -> SegmentationPipeline:
    """Load the SegFormer baseline."""
    return SegmentationPipeline(SegmentNetwork.load(checkpoint, "segformer"))


def _fuse_logits(logits: np.ndarray, augmented_logits: np.ndarray) -> np.ndarray:
    """Return the probabilities from a weighted mean of two (y, x, classes) arrays of motif scheme logits."""
    planes = np.stack(cv2.split(logits))
    augmented_planes = np.stack(cv2.split(augmented_logits))
    fused = planes + INFERENCE_CONFIG.augmented_view_weight * (augmented_planes - planes)
    fused[0] -= INFERENCE_CONFIG.background_logit_penalty
    background = softmax(fused, axis=0)[0]
    motif_probabilities = softmax(INFERENCE_CONFIG.motif_logit_scale * fused[1:], axis=0) * (1 - background)
    return np.dstack([background, *motif_probabilities])


def _refine_boundaries(refiner: BoundaryRefiner, pixels: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """Return probabilities at the size of `pixels`, with the refiner's background and the same motif class ratios."""
    with enter_inference_mode():
        inputs = convert_to_batch(build_refiner_input(pixels, probabilities))
        background = convert_to_array(refiner(inputs).sigmoid())[..., 0]
    is_motif = background < 0.5
    is_speck = is_motif & ~remove_small_components(is_motif, INFERENCE_CONFIG.max_speck_area_px, connectivity=8)
    background[is_speck] = INFERENCE_CONFIG.speck_background_probability

    motif_planes = [plane + 1e-6 for plane in cv2.split(cv2.resize(probabilities, pixels.shape[1::-1]))[1:]]
    scale = (1 - background) / sum(motif_planes)
    return cv2.merge([background, *(plane * scale for plane in motif_planes)])
