"""ImageNet classification with a ResNet, for the few subjects that have a conventional paper-cut design."""

from typing import NamedTuple

import numpy as np
from PIL import Image

from models.imaging.morphology import Box
from models.nn.backbones import create_resnet
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_batch, normalize_imagenet

INPUT_SIZE_PX = 224


class ClassGroup(NamedTuple):
    class_indices: tuple[int, ...]
    min_probability: float
    """The threshold of the classes' summed probability."""


IMAGENET_CLASS_GROUPS = {
    "butterfly": ClassGroup((321, 322, 323, 324, 325, 326), min_probability=0.2),
    # ImageNet has few flower classes, so round flowers are often classified as fruit.
    "fruit": ClassGroup((948, 949, 950, 951, 952, 956, 957), min_probability=0.9),
    # Cats, big cats and rabbits.
    "whiskered": ClassGroup((*range(281, 294), 330, 331, 332), min_probability=0.3),
    "vessel": ClassGroup((504, 572, 659, 725, 809, 849, 883, 899, 901, 968), min_probability=0.5),
    "boat": ClassGroup((472, 484, 510, 554, 576, 625, 628, 724, 780, 814, 871, 914), min_probability=0.35),
}


class ImageNetClassifier:
    def __init__(self) -> None:
        self.network = prepare_for_inference(create_resnet(pretrained=True, with_classifier=True))

    def classify_crop(self, image: Image.Image, box: Box) -> str:
        """Return the first key of `IMAGENET_CLASS_GROUPS` that exceeds its threshold on `box`, or an empty string."""
        crop = image.resize((INPUT_SIZE_PX, INPUT_SIZE_PX), Image.Resampling.BICUBIC, box)
        images = convert_to_batch(np.asarray(crop))
        with enter_inference_mode():
            probabilities = self.network(normalize_imagenet(images))[0].float().softmax(0)
        for label, group in IMAGENET_CLASS_GROUPS.items():
            if probabilities[list(group.class_indices)].sum() > group.min_probability:
                return label
        return ""
