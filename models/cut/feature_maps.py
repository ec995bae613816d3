"""The output of feature extraction, which is the last stage that runs a network. All later stages are geometry."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from models.cut.category_config import CATEGORY_CONFIGS, CategoryConfig, SubjectCategory
from models.cut.units import NormalizedBox


class FeatureChannels(NamedTuple):
    """Float arrays of shape (height, width) that cover the same area, `FeatureMaps.size`, at three resolutions.

    Cubic resampling can overshoot a stated range slightly. A channel that does not apply to the subject is all zeros.
    """

    subject_mask: np.ndarray
    """4 px per unit, in [0, 1]. Above 0.5 inside the silhouette; for line art, above 0.5 on paper."""
    constraints: np.ndarray
    """4 px per unit, in [-1, 1]. Above 0.5 where paper is fixed and below -0.5 where a hole is: eyes and faces."""
    paper_logits: np.ndarray
    """2 px per unit (1 for line art), unbounded. The generator's logits: positive for paper, negative for a hole."""
    detail: np.ndarray
    """1 px per unit, in [-1, 1]. The difference of Gaussians of the grayscale image: positive where light."""
    saliency: np.ndarray
    """1 px per unit, at least 0. The local RMS of the oriented detail, divided by the local brightness."""
    face: np.ndarray
    """1 px per unit, in [0, 1]. The probability of an animal's face, an eye or a person's skin."""
    coat: np.ndarray
    """1 px per unit, in [0, 1]. The probability of fur or feathers."""
    hair: np.ndarray
    """1 px per unit, in [0, 1]. The probability of a person's hair."""
    color_edges: np.ndarray
    """1 px per unit, in [-1, 1]. Positive on the darker (paper) side of a long edge, negative on the lighter side."""
    part_boundaries: np.ndarray
    """1 px per unit, in [0, 1]. 1 in the slits between the subject's parts, falling linearly with the distance."""
    flower_centers: np.ndarray
    """1 px per unit, in [0, 1]. Above 0.5 in the center of a flower."""


@dataclass(frozen=True)
class FeatureMaps:
    """A subject's feature channels, with the metadata that layout and ornament need."""

    channels: FeatureChannels
    size: tuple[int, int]
    """(width, height) in design units."""
    category: SubjectCategory
    is_whole_image: bool
    """Whether the subject fills the image's rectangle."""
    source_box: NormalizedBox | None = None
    """The subject's bounding box in the source image."""
    imagenet_label: str = ""
    """A key of `IMAGENET_CLASS_GROUPS`, which selects accessories. Empty if none may be added."""

    @property
    def category_config(self) -> CategoryConfig:
        return CATEGORY_CONFIGS[self.category]
