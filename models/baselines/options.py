"""Sampling options of the diffusion baselines."""

from dataclasses import dataclass

from models.options import MAX_SEED, Options, create_option


@dataclass(frozen=True)
class DiffusionOptions(Options):
    seed: int = create_option(0, label="Seed", help="Of the noise that a result starts from.", limits=(0, MAX_SEED))
    steps: int = create_option(0, label="Steps", help="Of diffusion. 0 leaves it to the model.", limits=(0, 100))
