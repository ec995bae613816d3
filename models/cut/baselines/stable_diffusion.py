"""Stable Diffusion as the diffusion baseline: image-to-image, optionally with a Canny ControlNet."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from PIL import Image

from models.baselines.options import DiffusionOptions
from models.errors import UserError
from models.nn.checkpoints import resolve_checkpoint_directory
from models.nn.device import get_device
from models.pictures import Picture, scale_size_to_fit
from models.results import Rendered

DEFAULT_BASE_PIPELINE = "stable-diffusion-v1-5/stable-diffusion-v1-5"
PROMPT = "a traditional Chinese paper-cut, flat red paper on a plain white ground, hollow pattern, clean edges"
MAX_SIZE_PX = 512
MIN_SIZE_PX = 64
VAE_SCALE_FACTOR = 8
DEFAULT_STEP_COUNT = 25
MIN_STEP_COUNT = 2
"""With fewer, the denoising strength would leave no step to run."""
DENOISING_STRENGTH = 0.75
CANNY_THRESHOLDS = (100, 200)


def is_stable_diffusion(source: str) -> bool:
    return _parse_source(source) is not None


def list_sources(source: str) -> list[str]:
    """List every directory or repository that `source` loads, including the implied pipeline of a ControlNet."""
    return [part for part in _parse_source(source) or (source,) if part]


class StableDiffusionPredictor:
    """A predictor. `source` is a pipeline, a ControlNet for Stable Diffusion 1.5, or `CONTROLNET+PIPELINE`."""

    def __init__(self, source: str) -> None:
        # Imported here, since it takes seconds and the other baselines import this module.
        from diffusers import AutoPipelineForImage2Image, ControlNetModel

        pipeline_source, controlnet_source = _parse_source(source) or (source, None)
        components = {"controlnet": _load_pretrained(ControlNetModel, controlnet_source)} if controlnet_source else {}
        self.has_controlnet = bool(controlnet_source)
        self.pipeline = _load_pretrained(AutoPipelineForImage2Image, pipeline_source, **components).to(get_device())
        self.pipeline.set_progress_bar_config(disable=True)

    def __call__(self, picture: Picture, options: DiffusionOptions, style: Picture | None = None) -> Rendered:
        width, height = (
            max(MIN_SIZE_PX, length // VAE_SCALE_FACTOR * VAE_SCALE_FACTOR)
            for length in scale_size_to_fit(picture.view.size, MAX_SIZE_PX)
        )
        image = picture.rgb.resize((width, height), Image.Resampling.BICUBIC)
        control_arguments = {}
        if self.has_controlnet:
            edges = cv2.Canny(np.asarray(image), *CANNY_THRESHOLDS)
            control_arguments["control_image"] = Image.fromarray(edges).convert("RGB")
        output = self.pipeline(
            PROMPT,
            image=image,
            strength=DENOISING_STRENGTH,
            num_inference_steps=max(MIN_STEP_COUNT, options.steps or DEFAULT_STEP_COUNT),
            generator=torch.Generator().manual_seed(options.seed),
            **control_arguments,
        )
        if any(getattr(output, "nsfw_content_detected", None) or ()):  # SDXL's output has no such field
            raise UserError(
                f"Stable Diffusion's safety checker blocked the result for seed {options.seed}: use another seed"
            )
        if output.images[0].getbbox() is None:
            raise UserError(f"Stable Diffusion returned an all-black image for seed {options.seed}: use another seed")
        return Rendered(output.images[0].resize(picture.view.size, Image.Resampling.LANCZOS))


def _load_pretrained(model_class: Any, source: str, **components: object) -> Any:
    """Load a diffusers model or pipeline from the safetensors in a directory or in `OWNER/REPO[@REVISION]`."""
    repository, _, revision = (source, "", "") if Path(source).exists() else source.partition("@")
    try:
        return model_class.from_pretrained(repository, revision=revision or None, use_safetensors=True, **components)
    except (OSError, ValueError) as error:
        raise UserError(f"{source}: can't be loaded by diffusers ({str(error).splitlines()[0]})") from error


def _parse_source(source: str) -> tuple[str, str | None] | None:
    """Return the sources of the pipeline and of its ControlNet, or None if `source` is not in diffusers' format."""
    controlnet_source, separator, pipeline_source = source.partition("+")
    if separator and not Path(source).exists():
        return pipeline_source, controlnet_source
    directory = resolve_checkpoint_directory(source, "diffusion", extra_file="model_index.json")
    if (directory / "model_index.json").is_file():
        return source, None
    config_path = directory / "config.json"
    if config_path.is_file() and json.loads(config_path.read_bytes()).get("_class_name") == "ControlNetModel":
        return DEFAULT_BASE_PIPELINE, source
    return None
