"""Ablation: the losses and network parts that `--without` disables."""

from collections.abc import Sequence

from models.errors import UserError
from training.config import TrainingConfig


def resolve_ablation(
    config: TrainingConfig, loss_weights: dict[str, float], network_parts: Sequence[str]
) -> tuple[dict[str, float], list[str]]:
    """Return the `loss_weights` that `config.without` keeps, and the `network_parts` that it disables.

    Raises:
        UserError: A name is unknown, no loss remains, or a part would be removed from a checkpoint's network.
    """
    choices = (*network_parts, *loss_weights)
    if unknown_names := sorted(set(config.without) - set(choices)):
        raise UserError(f"--without {', '.join(unknown_names)} is unknown: choose from {', '.join(choices)}")
    disabled_parts = [name for name in config.without if name in network_parts]
    if config.checkpoint and disabled_parts:
        raise UserError(f"--without {disabled_parts[0]} changes the network's architecture: omit --checkpoint")
    active_weights = {name: weight for name, weight in loss_weights.items() if name not in config.without}
    if not active_weights:
        raise UserError(f"--without disables every loss: keep at least one of {', '.join(loss_weights)}")
    return active_weights, disabled_parts
