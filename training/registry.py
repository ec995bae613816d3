"""The registry of trainable models. Torch is not imported until a recipe is created."""

from dataclasses import dataclass
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from models.errors import UserError
from training.config import TrainingConfig

if TYPE_CHECKING:
    from training.recipes.base import TrainingRecipe

CUT_BASELINE_MINUTES = 20
MODEL_SPECIFIC_FLAGS = ("without", "size", "preprocess", "beside", "from_scratch")


@dataclass(frozen=True)
class ModelEntry:
    factory: str
    """`module:callable`, which takes a `TrainingConfig` and returns a `TrainingRecipe`."""
    default_minutes: float
    flags: tuple[str, ...] = ()
    """The members of `MODEL_SPECIFIC_FLAGS` that the model accepts."""


_TRANSFER_RECIPE = "training.recipes.transfer:TransferRecipe"
_SEGMENT_RECIPE = "training.recipes.segment:SegmentRecipe"
_CUT_BASELINE_RECIPE = "training.recipes.paired:create_cut_baseline_recipe"
_RESTORE_BASELINE_RECIPE = "training.recipes.paired:create_restore_baseline_recipe"
_STYLIZE_BASELINE_RECIPE = "training.recipes.stylize_baselines:create_stylize_baseline_recipe"
MODELS = {
    "subject": ModelEntry("training.recipes.subject:SubjectRecipe", 16),
    "tracer": ModelEntry("training.recipes.matte_refiner:MatteRefinerRecipe", 36),
    "cut": ModelEntry("training.recipes.cut:CutRecipe", 30, flags=("without",)),
    "paper1": ModelEntry(_TRANSFER_RECIPE, CUT_BASELINE_MINUTES, flags=("without", "size")),
    "s2wat-like": ModelEntry(_TRANSFER_RECIPE, CUT_BASELINE_MINUTES, flags=("size",)),
    "stytr2-like": ModelEntry(_TRANSFER_RECIPE, CUT_BASELINE_MINUTES),
    "pix2pix": ModelEntry(_CUT_BASELINE_RECIPE, CUT_BASELINE_MINUTES),
    "diffusion": ModelEntry(_CUT_BASELINE_RECIPE, CUT_BASELINE_MINUTES),
    "segment": ModelEntry(_SEGMENT_RECIPE, 30, flags=("preprocess", "beside")),
    "outliner": ModelEntry("training.recipes.boundary_refiner:BoundaryRefinerRecipe", 60),
    "segformer": ModelEntry(_SEGMENT_RECIPE, 10, flags=("size", "preprocess", "from_scratch")),
    "swin": ModelEntry(_SEGMENT_RECIPE, 10, flags=("size", "preprocess", "from_scratch")),
    "unet": ModelEntry(_SEGMENT_RECIPE, 10, flags=("preprocess",)),
    "deeplab": ModelEntry(_SEGMENT_RECIPE, 10, flags=("preprocess",)),
    "segnet": ModelEntry(_SEGMENT_RECIPE, 10, flags=("preprocess",)),
    "restore": ModelEntry("training.recipes.restore:RestoreRecipe", 35, flags=("without", "size")),
    "restore-pix2pix": ModelEntry(_RESTORE_BASELINE_RECIPE, 10),
    "restore-diffusion": ModelEntry(_RESTORE_BASELINE_RECIPE, 10),
    "stylize": ModelEntry("training.recipes.stylize:StylizeRecipe", 45, flags=("without", "size")),
    "joint": ModelEntry("training.recipes.joint:JointRecipe", 10),
    "stylize-pix2pix": ModelEntry(_STYLIZE_BASELINE_RECIPE, 10),
    "stylize-cyclegan": ModelEntry(_STYLIZE_BASELINE_RECIPE, 10),
    "stylize-diffusion": ModelEntry(_STYLIZE_BASELINE_RECIPE, 10),
}


def create_recipe(config: TrainingConfig) -> TrainingRecipe:
    """Build the datasets, networks and optimizers of `config.model`.

    Raises:
        UserError: A flag does not apply to the model, or conflicts with another flag.
    """
    _validate_flags(config)
    return resolve_name(MODELS[config.model].factory)(config)


def _validate_flags(config: TrainingConfig) -> None:
    for flag in MODEL_SPECIFIC_FLAGS:
        if getattr(config, flag) and flag not in MODELS[config.model].flags:
            accepting_models = ", ".join(name for name, entry in MODELS.items() if flag in entry.flags)
            raise UserError(f"--{flag.replace('_', '-')} applies only to {accepting_models}, not to {config.model}")
    if config.checkpoint and (config.size or config.preprocess):
        raise UserError(
            f"--checkpoint {config.checkpoint} sets the size and preprocessing: omit --size and --preprocess"
        )
    if config.checkpoint and config.from_scratch:
        raise UserError("--from-scratch and --checkpoint both set the initial weights: omit one")
    if config.beside and not config.checkpoint:
        raise UserError("--beside keeps the checkpoint that a run starts from, so it needs --checkpoint")
