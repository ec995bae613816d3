"""The types of the registry's entries: `Task`, `Method` and `MethodConfig`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Literal

from models.errors import UserError
from models.formats import ExportFormat
from models.options import Options
from models.predictors import Predictor

if TYPE_CHECKING:
    from models.pictures import Picture

type MethodRole = Literal["product", "baseline", "reference", "unshipped"]


@dataclass(frozen=True, kw_only=True)
class Task[ResultT]:
    """The inputs and export formats of one task, shared by its command, endpoint, tab and benchmarks."""

    name: str
    title: str
    formats: Mapping[str, ExportFormat[ResultT]]
    """Keyed by the value of the HTTP parameter `format`."""
    default_format: str
    """The key in `formats` that the HTTP API returns by default, and that the speed benchmark times."""
    conditioning: Literal["", "style", "mask"] = ""
    """The predictor's second image, if any. Also the name of its flag, HTTP parameter and benchmark directory."""
    max_input_size: int | None = None
    """The longer side, in pixels, to which an input is downsampled as it is read. None keeps the full size."""
    max_conditioning_size: int | None = None
    """The same for the conditioning image. None for a mask: resampling would blend its labels and thin strokes."""
    has_label_output: bool = False
    """Whether a result's pixels are class indices, not colors."""

    @property
    def requires_mask(self) -> bool:
        return self.conditioning == "mask"

    def read_input(self, path: str | Path) -> Picture:
        """Read the input image at `path`, downsampled to `max_input_size`."""
        return _read_picture(path, self.max_input_size)

    def read_conditioning(self, path: str | Path | None) -> Picture | None:
        """Read the style reference or mask at `path`. Return None if there is no path."""
        return _read_picture(path, self.max_conditioning_size) if path else None


@dataclass(frozen=True)
class Method[PredictorT = Predictor]:
    """A registry entry: one algorithm for a task. Its code and weights are imported only by `load`."""

    task: str
    name: str
    title: str
    provenance: str
    options: type[Options]
    factory: str
    """`module:callable`, which takes a checkpoint (None for the default) and returns a `Predictor`."""
    weights: tuple[str, ...] = ()
    """The names of the bundled checkpoints that it loads. A `checkpoint` argument replaces the first."""
    role: MethodRole = "product"
    """Only a product appears in its task's tab. A reference is a plain filter that shows what a metric rewards.
    An unshipped method has no bundled weights, so it runs only in a benchmark or with `--checkpoint`."""

    def load(self, checkpoint: str | None = None) -> PredictorT:
        """Import the factory and return its predictor. `checkpoint` is a directory or a Hub repository."""
        if checkpoint and not self.weights:
            raise UserError(f"--checkpoint {checkpoint}: {self.name} has no weights, so it takes no checkpoint")
        if self.role == "unshipped" and not checkpoint:
            raise UserError(
                f"{self.name} ships no weights: run `heritage train {self.weights[0]}`, and give --checkpoint"
            )
        return resolve_name(self.factory)(checkpoint)

    def get_correction_arguments[CorrectionT](self, correction: CorrectionT | None) -> tuple[CorrectionT, ...]:
        """Return the predictor's optional fourth argument, a brush layer or per-class styles, as a tuple to unpack.

        Only a product's predictor has that parameter, so any other method raises `UserError` for a correction.
        """
        if not correction:
            return ()
        if self.role != "product":
            raise UserError(f"the method {self.name} takes no correction, and no reference for one class")
        return (correction,)


@dataclass(frozen=True)
class MethodConfig[PredictorT = Predictor]:
    """A method and an instance of its options class."""

    method: Method[PredictorT]
    options: Options


def _read_picture(path: str | Path, max_size: int | None) -> Picture:
    from models.pictures import read_picture  # It imports NumPy and the decoders, which `--help` does not need.

    return read_picture(path, max_size)
