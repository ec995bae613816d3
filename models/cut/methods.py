"""The paper-cut task's registry entries and predictor protocol."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Protocol

from models.baselines.options import DiffusionOptions
from models.cut.formats import FORMATS, CutResult
from models.cut.options import MAX_INPUT_SIZE, CutOptions
from models.cut.selection.prompts import Prompt
from models.errors import UserError
from models.methods import Method, Task
from models.options import Options

if TYPE_CHECKING:
    from models.pictures import Picture


class CutPredictor(Protocol):
    def __call__(
        self,
        picture: Picture,
        options: Any,
        style: Picture | None,
        correction: Picture | None = None,
        points: Sequence[Prompt] = (),
        /,
    ) -> CutResult:
        """Convert `picture` to a paper-cut. Only a product takes `correction`, a brush layer, and `points`."""


def get_selection_arguments(
    method: Method[Any], correction: Picture | None, points: Sequence[Prompt]
) -> tuple[Any, ...]:
    """Return a predictor's optional arguments as a tuple to unpack. Raise `UserError` if `method` lacks them."""
    if not points:
        return method.get_correction_arguments(correction)
    if method.role != "product":
        raise UserError(f"the method {method.name} takes no points")
    return correction, points


TASK: Task[CutResult] = Task(
    name="cut",
    title="Paper-cut",
    formats=FORMATS,
    default_format="svg",
    conditioning="style",
    max_input_size=MAX_INPUT_SIZE,
    max_conditioning_size=MAX_INPUT_SIZE,
)
METHODS: list[Method[CutPredictor]] = [
    Method(
        task="cut",
        name="heritage",
        title="Heritage paper-cut",
        provenance="Paper 1's network in a compact size, trained here, with our ornament and cut geometry.",
        options=CutOptions,
        factory="models.cut.pipeline:PaperCutPipeline",
        weights=("cut", "subject", "tracer"),
    ),
    Method(
        task="cut",
        name="unfinished",
        title="Heritage, unfinished",
        provenance="Our subject finder and generator alone: no contours, ornament, bridges or tracing.",
        options=Options,
        factory="models.cut.pipeline:GeneratorOnlyPipeline",
        weights=("cut", "subject", "tracer"),
        role="baseline",
    ),
    Method(
        task="cut",
        name="paper1",
        title="Paper 1's method",
        provenance="Its network and losses, with narrower layers, trained here.",
        options=Options,
        factory="models.cut.baselines.predictors:load_paper1",
        weights=("paper1",),
        role="baseline",
    ),
    Method(
        task="cut",
        name="s2wat-like",
        title="S2WAT-like",
        provenance="Paper 1's method without its Fourier and contrastive parts.",
        options=Options,
        factory="models.cut.baselines.predictors:load_s2wat",
        weights=("s2wat-like",),
        role="baseline",
    ),
    Method(
        task="cut",
        name="stytr2-like",
        title="StyTr2-like",
        provenance="A compact transformer with content-aware positions.",
        options=Options,
        factory="models.cut.baselines.predictors:load_stytr2",
        weights=("stytr2-like",),
        role="baseline",
    ),
    Method(
        task="cut",
        name="pix2pix",
        title="Pix2Pix",
        provenance="A compact U-Net and PatchGAN, on pairs made from real cuts.",
        options=Options,
        factory="models.cut.baselines.predictors:load_pix2pix",
        weights=("pix2pix",),
        role="baseline",
    ),
    Method(
        task="cut",
        name="diffusion",
        title="Diffusion",
        provenance="A small denoiser, on the same pairs.",
        options=DiffusionOptions,
        factory="models.cut.baselines.predictors:load_diffusion",
        weights=("diffusion",),
        role="baseline",
    ),
    Method(
        task="cut",
        name="photo",
        title="Unchanged photo",
        provenance="No model: the input itself.",
        options=Options,
        factory="models.cut.baselines.filters:load_identity",
        role="reference",
    ),
    Method(
        task="cut",
        name="red-tint",
        title="Red tint",
        provenance="No model: the photo's tones from red to white.",
        options=Options,
        factory="models.cut.baselines.filters:load_red_tint",
        role="reference",
    ),
    Method(
        task="cut",
        name="threshold",
        title="Threshold",
        provenance="No model: red where the photo is darker than Otsu's level.",
        options=Options,
        factory="models.cut.baselines.filters:load_threshold",
        role="reference",
    ),
]
