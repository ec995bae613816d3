"""Heuristics that refine the subject head's category from part probabilities, tone and shape."""

import numpy as np

from models.cut.category_config import SubjectCategory
from models.cut.faces.portrait import find_human_faces
from models.cut.selection.subject_mask import Selection

MAX_PLAIN_TONE_STD = 0.115
"""An object whose tone varies less is recognized by its silhouette, so ornament can replace its interior."""
MIN_FRUIT_SCORE = 0.6
"""The lower limit of a fruit's roundness minus its mean part boundary value."""


def refine_category(selection: Selection, parts: dict[str, np.ndarray], tones: np.ndarray) -> SubjectCategory:
    """Reclassify an `OBJECT` as `ANIMAL` or `PLAIN_OBJECT` where that fits. Other categories are returned unchanged.

    Args:
        selection: The subject.
        parts: Probability maps by part name, at 1 px per design unit.
        tones: The blurred gray values, in [0, 1], of the subject's pixels.
    """
    if selection.category != SubjectCategory.OBJECT:
        return selection.category
    # The head has no class for people, and classifies some, such as a person in a space suit, as objects.
    if find_human_faces(parts):
        return SubjectCategory.ANIMAL
    label = selection.detection.imagenet_label
    has_uniform_tone = tones.size > 0 and tones.std() < MAX_PLAIN_TONE_STD
    if label == "vessel" or (has_uniform_tone and label != "boat"):
        return SubjectCategory.PLAIN_OBJECT
    return SubjectCategory.OBJECT


def is_fruit(distances: np.ndarray, part_boundaries: np.ndarray) -> bool:
    """Return whether a plant is round and has few part boundaries. `distances` is its mask's distance transform."""
    if not distances.any():
        return False
    # The area of the largest inscribed circle, as a fraction of the mask's area.
    roundness = np.pi * distances.max() ** 2 / np.count_nonzero(distances)
    interior = distances > 0.3 * distances.max()
    return bool(roundness - part_boundaries[interior].mean() > MIN_FRUIT_SCORE)
