"""Distributed training helpers: process group setup, consistency checks and the output directory's file lock."""

import os
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import torch
from accelerate import PartialState
from accelerate.utils import broadcast, gather_object
from filelock import FileLock, Timeout
from torch import nn

from models.errors import UserError
from models.nn.device import get_device

LOCK_FILENAME = ".lock"
WORLD_SIZE_VARIABLES = ("WORLD_SIZE", "PMI_SIZE", "OMPI_COMM_WORLD_SIZE", "MV2_COMM_WORLD_SIZE")
MAX_WEIGHT_DIFFERENCE = 1e-4
"""Processes apply the same gradients, so their parameters differ only by rounding on different hardware."""


def join_processes() -> PartialState:
    """Join the launch's process group, if it has one. Call this before any other use of Accelerate.

    Raises:
        UserError: The launch asked for several processes, but this one would run alone.
    """
    state = PartialState(cpu=get_device().type == "cpu")
    if state.num_processes > 1:
        return state
    for variable in WORLD_SIZE_VARIABLES:
        if int(os.environ.get(variable) or 1) > 1:
            raise UserError(
                f"{variable}={os.environ[variable]}, but the processes can't be joined on {get_device().type}: "
                "start them with `accelerate launch --multi_gpu`, or set ACCELERATE_USE_CPU=true"
            )
    # Without --multi_gpu, `accelerate launch` starts one process and gives it an address, but no rank.
    is_accelerate_launch = "ACCELERATE_MIXED_PRECISION" in os.environ
    if is_accelerate_launch and "MASTER_ADDR" in os.environ and "WORLD_SIZE" not in os.environ:
        raise UserError(
            "`accelerate launch` asked for several processes or machines, but did not join them: "
            "add --multi_gpu (on CPUs too), and omit --cpu"
        )
    return state


@contextmanager
def broadcast_errors() -> Iterator[None]:
    """Raise a `UserError` of any process in all of them, so that none waits for a process that has exited."""
    try:
        yield
    except UserError as error:
        gather_object([str(error)])
        raise
    if messages := gather_object([]):
        raise UserError(messages[0])


@contextmanager
def lock_output_directory(output_directory: Path) -> Iterator[None]:
    """Hold an exclusive lock for the whole launch. The operating system releases it if the main process is killed."""
    with ExitStack() as stack:
        with broadcast_errors():
            try:
                if PartialState().is_main_process:
                    output_directory.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(FileLock(output_directory / LOCK_FILENAME, blocking=False))
            except Timeout as error:
                raise UserError(
                    f"{output_directory}: another training run is using this directory; stop it, or change --out"
                ) from error
            except OSError as error:
                raise UserError(f"can't write {output_directory}: {error.strerror}") from error
        yield


def require_equal(value: object, name: str, remedy: str) -> None:
    """Raise `UserError` in every process, unless all of them pass an equal `value`."""
    values = gather_object([value])
    if any(other != values[0] for other in values):
        raise UserError(f"the processes differ in their {name} ({', '.join(map(repr, values))}): {remedy}")


def verify_equal_weights(networks: Iterable[nn.Module]) -> float:
    """Return the largest absolute difference between any process's parameter and the main process's.

    Raises:
        UserError: The difference exceeds `MAX_WEIGHT_DIFFERENCE`.
    """
    weights = torch.cat([parameter.detach().flatten() for network in networks for parameter in network.parameters()])
    difference = max(gather_object([(weights - broadcast(weights.clone())).abs().max().item()]))
    if difference > MAX_WEIGHT_DIFFERENCE:
        raise UserError(
            f"the processes' weights differ by {difference:.2g}, so their gradients are not shared; "
            "the last checkpoint is kept"
        )
    return difference
