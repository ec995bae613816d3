"""Benchmark cases: the inputs that every method receives, and their ground truth."""

import copy
import hashlib
import time
from collections.abc import Callable
from dataclasses import dataclass, fields, is_dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks import OVERALL_GROUP
from models.errors import UserError
from models.methods import MethodConfig
from models.pictures import Picture
from models.predictors import Predictor
from models.registry import TASKS
from models.restore.damage_mask import encode_damage_mask, get_damage_mask
from models.restore.synthetic_damage import simulate_damage
from models.results import Result


class CaseInputs(NamedTuple):
    picture: Picture
    conditioning_image: Picture | None = None
    truth: Image.Image | None = None
    """The ground truth, which no method receives: a subject mask, a class map or the undamaged image."""
    distractors: tuple[Image.Image, ...] = ()
    """Other style references, which an output should resemble less than `conditioning_image`."""

    def compute_digest(self) -> str:
        """Digest all inputs, with native pixels: two 16-bit masks can differ while their 8-bit views are equal."""
        return _compute_content_digest(self)


@dataclass(frozen=True)
class BenchmarkCase:
    name: str
    load_inputs: Callable[[], CaseInputs]
    groups: tuple[str, ...] = (OVERALL_GROUP,)
    """The names of the groups that include the case. Each group has its own table."""


def prepare_inputs(task: str, picture: Picture, conditioning_image: Picture | None) -> CaseInputs:
    """Build a case's inputs. If `task` needs a mask and there is none, add synthetic damage, which gives a truth."""
    if not TASKS[task].requires_mask:
        return CaseInputs(picture, conditioning_image)
    if conditioning_image is None:
        damaged, mask = simulate_damage(picture, np.random.default_rng(0))
        return CaseInputs(damaged, mask, truth=picture.rgb)
    # Figures and saved inputs use the 8-bit view, which is black for a mask of 0 and 1.
    mask = encode_damage_mask(conditioning_image.name, get_damage_mask(conditioning_image, picture))
    return CaseInputs(picture, mask)


def require_supplied_mask(task: str, mask: Picture | Path | None) -> None:
    """Reject precomputed outputs without a `mask`: they can't have repaired the damage that would be synthesized."""
    if TASKS[task].requires_mask and mask is None:
        raise UserError("no mask: another program's repair can be scored only with the mask that it was given")


def time_prediction(predictor: Predictor, config: MethodConfig, inputs: CaseInputs) -> tuple[Result, float]:
    """Run `predictor`, and return its result and the duration in seconds."""
    uncached_predictor = copy.copy(predictor)  # A copy has an empty stage cache.
    start = time.perf_counter()
    result = uncached_predictor(inputs.picture, config.options, inputs.conditioning_image)
    return result, time.perf_counter() - start


def hash_image(image: Image.Image) -> str:
    return f"{image.mode} {image.size} {hashlib.sha256(image.tobytes()).hexdigest()}"


def _compute_content_digest(value: object) -> str:
    """Digest the images and arrays in `value`, recursively through tuples and dataclasses."""
    if isinstance(value, Image.Image):
        return f"{hash_image(value)} {value.getpalette()}"
    if isinstance(value, np.ndarray):
        return f"{value.dtype} {value.shape} {hashlib.sha256(value.tobytes()).hexdigest()}"
    if is_dataclass(value):
        value = [getattr(value, field.name) for field in fields(value)]
    return repr([_compute_content_digest(item) for item in value] if isinstance(value, tuple | list) else value)
