"""SAM 2, which segments the object at a point or in a box. Pointing and training's pseudo-labels share it."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from models.nn.checkpoints import CONFIG_FILE_NAME, download_checkpoint
from models.nn.device import prepare_for_inference

if TYPE_CHECKING:
    from transformers import Sam2Model

SAM_REPOSITORY = "facebook/sam2.1-hiera-tiny"


@cache
def load_sam(input_size_px: int) -> Sam2Model:
    """Return the frozen model for square inputs of `input_size_px`. The first call may download it."""
    from transformers import Sam2Config, Sam2Model  # A slow import, which an automatic selection does not need.
    from transformers.utils import logging

    logging.disable_progress_bar()
    directory = download_checkpoint(SAM_REPOSITORY)
    # The checkpoint is the video model, a superset of this one. `from_pretrained` would log a warning about its type.
    config = Sam2Config.from_json_file(directory / CONFIG_FILE_NAME)
    config.vision_config.backbone_feature_sizes = [[input_size_px // stride] * 2 for stride in (4, 8, 16)]
    config.prompt_encoder_config.image_size = input_size_px
    return prepare_for_inference(Sam2Model.from_pretrained(directory, config=config, use_safetensors=True))


def compute_stability(logits: np.ndarray) -> np.ndarray:
    """Return the IoU of the masks at the logit thresholds 1 and -1, over the last two axes. It is low if diffuse."""
    return (logits > 1).sum((-2, -1)) / (1 + (logits > -1).sum((-2, -1)))
