"""The restoration task's registry entries and predictor protocol."""

from typing import TYPE_CHECKING, Any, Protocol

from models.baselines.options import DiffusionOptions
from models.methods import Method, Task
from models.options import Options
from models.restore.formats import FORMATS

if TYPE_CHECKING:
    from models.pictures import Picture
    from models.restore.result import Restoration


class RestorePredictor(Protocol):
    def __call__(self, picture: Picture, options: Any, mask: Picture | None, /) -> Restoration:
        """Inpaint `picture` where `mask` is white. A `mask` of None raises `UserError`."""


TASK: Task[Restoration] = Task(
    name="restore", title="Restore", formats=FORMATS, default_format="result", conditioning="mask"
)
METHODS: list[Method[RestorePredictor]] = [
    Method(
        task="restore",
        name="heritage",
        title="Heritage restorer",
        provenance="Our repeat search, and the papers' CycleGAN generator in a compact size, trained here.",
        options=Options,
        factory="models.restore.pipeline:load_pipeline",
        weights=("restore",),
    ),
    Method(
        task="restore",
        name="repeats",
        title="Repeat search alone",
        provenance="No network: the matches, bent and blended.",
        options=Options,
        factory="models.restore.pipeline:load_repeat_search",
        role="baseline",
    ),
    Method(
        task="restore",
        name="telea",
        title="Telea",
        provenance="No network: OpenCV's fast marching method.",
        options=Options,
        factory="models.restore.baselines:load_telea",
        role="baseline",
    ),
    Method(
        task="restore",
        name="patchmatch",
        title="PatchMatch",
        provenance="No network: the package pypatchmatch.",
        options=Options,
        factory="models.restore.baselines:load_patchmatch",
        role="baseline",
    ),
    Method(
        task="restore",
        name="pix2pix",
        title="Pix2Pix",
        provenance="A compact U-Net and PatchGAN.",
        options=Options,
        factory="models.restore.baselines:load_pix2pix",
        weights=("restore-pix2pix",),
        role="unshipped",
    ),
    Method(
        task="restore",
        name="diffusion",
        title="Diffusion",
        provenance="A small denoiser.",
        options=DiffusionOptions,
        factory="models.restore.baselines:load_diffusion",
        weights=("restore-diffusion",),
        role="unshipped",
    ),
]
