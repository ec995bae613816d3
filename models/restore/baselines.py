"""General-purpose inpainting baselines: Telea's fast marching method, PatchMatch, Pix2Pix and a diffusion model."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from PIL import Image
from torch import Tensor

from models.baselines.diffusion import DEFAULT_STEP_COUNT, Denoiser
from models.baselines.options import DiffusionOptions
from models.baselines.pix2pix import UNet
from models.errors import UserError
from models.nn.device import enter_inference_mode, prepare_for_inference
from models.nn.tensors import convert_to_batch, convert_to_image
from models.options import Options
from models.pictures import Picture, limit_size
from models.restore.inpainting import HoleFill, run_inpainting
from models.restore.result import Restoration

MAX_INPAINTING_SIZE_PX = 1024
"""An image with a longer side is inpainted at reduced resolution."""
TELEA_RADIUS_PX = 3
PATCHMATCH_PATCH_SIZE = 3
CONDITION_CHANNEL_COUNT = 4
"""The number of channels that `build_inpainting_condition` returns."""

type InpaintFunction = Callable[[np.ndarray, np.ndarray, Options | None], np.ndarray]
"""Takes uint8 (height, width, 3) RGB, the boolean hole mask and the options, and returns the inpainted uint8 RGB."""


@dataclass(frozen=True)
class InpaintingBaseline:
    """Adapts an `InpaintFunction` to the predictor interface of the restoration task."""

    inpaint: InpaintFunction

    def __call__(self, picture: Picture, options: Options | None = None, mask: Picture | None = None) -> Restoration:
        return run_inpainting(picture, mask, partial(self._fill_hole, options=options))

    def _fill_hole(self, colors: np.ndarray, hole: np.ndarray, known: np.ndarray, options: Options | None) -> HoleFill:
        height, width = hole.shape
        size = limit_size((width, height), MAX_INPAINTING_SIZE_PX)
        # Transparent pixels are inpainted too, so that their invisible colors don't spread into the hole.
        known_pixels = np.where(known[..., None], 255 * colors, 0).round().astype(np.uint8)
        pixels = cv2.resize(known_pixels, size, interpolation=cv2.INTER_AREA)
        unknown = cv2.resize(np.where(known, np.uint8(0), np.uint8(255)), size, interpolation=cv2.INTER_AREA) > 0
        inpainted = Image.fromarray(self.inpaint(pixels, unknown, options)).resize((width, height))
        return HoleFill(np.asarray(inpainted)[hole] / 255)


def load_telea(_checkpoint: None) -> InpaintingBaseline:
    """Return OpenCV's fast marching inpainter."""

    def inpaint_pixels(pixels: np.ndarray, hole: np.ndarray, _options: Options | None) -> np.ndarray:
        return cv2.inpaint(pixels, hole.view(np.uint8), TELEA_RADIUS_PX, cv2.INPAINT_TELEA)

    return InpaintingBaseline(inpaint_pixels)


def load_patchmatch(_checkpoint: None) -> InpaintingBaseline:
    """Return the seeded PatchMatch inpainter of pypatchmatch, which is not installed on every platform."""
    try:
        from patchmatch import patch_match
    except ImportError as error:
        raise UserError("PatchMatch needs the package pypatchmatch, which has no build for this system") from error

    def inpaint_pixels(pixels: np.ndarray, hole: np.ndarray, _options: Options | None) -> np.ndarray:
        patch_match.set_random_seed(0)
        return patch_match.inpaint(pixels, 255 * hole.view(np.uint8), patch_size=PATCHMATCH_PATCH_SIZE)

    return InpaintingBaseline(inpaint_pixels)


def load_pix2pix(checkpoint: str | None) -> InpaintingBaseline:
    """Load a Pix2Pix U-Net from a checkpoint of `heritage train restore-pix2pix`."""
    network = prepare_for_inference(UNet.load(checkpoint, "restore-pix2pix", inputs=CONDITION_CHANNEL_COUNT))

    def inpaint_pixels(pixels: np.ndarray, hole: np.ndarray, _options: Options | None) -> np.ndarray:
        return _run_network(network, pixels, hole, network.size_multiple)

    return InpaintingBaseline(inpaint_pixels)


def load_diffusion(checkpoint: str | None) -> InpaintingBaseline:
    """Load a diffusion model from a checkpoint of `heritage train restore-diffusion`. It takes `DiffusionOptions`."""
    network = prepare_for_inference(Denoiser.load(checkpoint, "restore-diffusion", inputs=CONDITION_CHANNEL_COUNT))

    def inpaint_pixels(pixels: np.ndarray, hole: np.ndarray, options: Options | None) -> np.ndarray:
        sampling = options if isinstance(options, DiffusionOptions) else DiffusionOptions()

        def sample_image(condition: Tensor) -> Tensor:
            return network.sample_image(condition, sampling.seed, sampling.steps or DEFAULT_STEP_COUNT)

        return _run_network(sample_image, pixels, hole, network.size_multiple)

    return InpaintingBaseline(inpaint_pixels)


def build_inpainting_condition(pixels: np.ndarray, hole: np.ndarray) -> np.ndarray:
    """Return a network's uint8 (height, width, 4) input: the RGB `pixels` with mid-gray in `hole`, then the mask."""
    return np.dstack([np.where(hole[..., None], np.uint8(128), pixels), hole * np.uint8(255)])


def _run_network(
    predict: Callable[[Tensor], Tensor], pixels: np.ndarray, hole: np.ndarray, size_multiple: int
) -> np.ndarray:
    with enter_inference_mode():
        condition = convert_to_batch(build_inpainting_condition(pixels, hole), size_multiple)
        return np.asarray(convert_to_image(predict(condition), pixels))
