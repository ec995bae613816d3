"""The user's choice of model, dataset and flags. The command line imports this module, so it must not import torch."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class TrainingConfig:
    """What to train, and on which data. The optional fields are the `heritage train` flags of the same names.

    Attributes:
        model: A key of `training.registry.MODELS`.
        checkpoint: The directory or Hub repository of the initial weights.
        without: The network parts and losses to ablate.
        size: The network size, `compact` or `paper`.
        preprocess: Apply paper 3's preprocessing, and no augmentation, to segmentation images.
        beside: Keep the initial segmenter as a frozen ensemble member.
        from_scratch: Use random instead of ImageNet encoder weights.
    """

    model: str
    data_directory: Path
    checkpoint: str | None = None
    without: tuple[str, ...] = ()
    size: str | None = None
    preprocess: bool = False
    beside: bool = False
    from_scratch: bool = False

    def format_command(self, minutes: float | None, steps: int | None, seed: int) -> str:
        """Return the equivalent command line, with placeholders for local paths because model cards are published.

        The text is stored in `purpose.txt`, so a change of wording prevents earlier runs from resuming.
        """
        valued_flags = [
            ("minutes", minutes and f"{minutes:g}"),
            ("steps", steps),
            ("seed", seed),
            ("size", self.size),
            ("checkpoint", self.checkpoint and "START"),
            *(("without", part) for part in self.without),
        ]
        boolean_flags = {"preprocess": self.preprocess, "beside": self.beside, "from-scratch": self.from_scratch}
        arguments = [f"--{flag} {value}" for flag, value in valued_flags if value]
        arguments += [f"--{flag}" for flag, is_set in boolean_flags.items() if is_set]
        return " ".join([f"heritage train {self.model} DATA -o runs/{self.model}", *arguments])
