"""The stylization task's registry entries and predictor protocol."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Protocol

from models.formats import PngFormat
from models.methods import Method, Task
from models.results import Rendered
from models.stylize.options import MAX_REFERENCE_SIZE, PresetOptions, StylizeOptions

if TYPE_CHECKING:
    from models.pictures import Picture


class StylizePredictor(Protocol):
    def __call__(
        self,
        picture: Picture,
        options: Any,
        style: Picture | None,
        class_styles: Mapping[str, Picture] | None = None,
        /,
    ) -> Rendered:
        """Transfer `style`, or the preset in `options`. Only a product takes `class_styles`, keyed by class name."""


TASK: Task[Rendered] = Task(
    name="stylize",
    title="Stylize",
    formats={"png": PngFormat(title="PNG", tag="stylized")},
    default_format="png",
    conditioning="style",
    max_conditioning_size=MAX_REFERENCE_SIZE,
)
METHODS: list[Method[StylizePredictor]] = [
    Method(
        task="stylize",
        name="heritage",
        title="Heritage stylizer",
        provenance="Our patch search, and the papers' SPADE generator with CAFFM in a compact size, trained here.",
        options=StylizeOptions,
        factory="models.stylize.pipeline:load_pipeline",
        weights=("stylize", "segment"),
    ),
    Method(
        task="stylize",
        name="patches",
        title="Patch search alone",
        provenance="No generator: the reference's palette, under grain from its matching patches.",
        options=StylizeOptions,
        factory="models.stylize.pipeline:load_patch_pipeline",
        role="baseline",
    ),
    Method(
        task="stylize",
        name="palette",
        title="Palette alone",
        provenance="No generator and no grain: the layout's tones in the reference's colours.",
        options=StylizeOptions,
        factory="models.stylize.pipeline:load_palette_pipeline",
        role="reference",
    ),
    Method(
        task="stylize",
        name="colour-transfer",
        title="Colour transfer",
        provenance="No model: Reinhard's method, which gives the input the reference's mean and spread in Lab.",
        options=PresetOptions,
        factory="models.stylize.baselines:load_color_transfer",
        role="baseline",
    ),
    Method(
        task="stylize",
        name="pix2pix",
        title="Pix2Pix",
        provenance="A compact U-Net and PatchGAN, given the maps, the palette and the reference.",
        options=StylizeOptions,
        factory="models.stylize.baselines:load_pix2pix",
        weights=("stylize-pix2pix", "segment"),
        role="unshipped",
    ),
    Method(
        task="stylize",
        name="cyclegan",
        title="CycleGAN",
        provenance="Two compact residual generators, given the same and trained without pairs.",
        options=StylizeOptions,
        factory="models.stylize.baselines:load_cyclegan",
        weights=("stylize-cyclegan", "segment"),
        role="unshipped",
    ),
    Method(
        task="stylize",
        name="diffusion",
        title="Diffusion",
        provenance="A small denoiser, given the same.",
        options=StylizeOptions,
        factory="models.stylize.baselines:load_diffusion",
        weights=("stylize-diffusion", "segment"),
        role="unshipped",
    ),
]
