"""Device selection and bfloat16 mixed precision."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch
from torch import nn


@cache
def get_device() -> torch.device:
    """Return the available accelerator, or the CPU. `ACCELERATE_USE_CPU` forces the CPU, as it does in training."""
    if os.environ.get("ACCELERATE_USE_CPU", "").lower() in ("1", "true"):
        return torch.device("cpu")
    return torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")


@cache
def has_fast_bfloat16() -> bool:
    """Return whether the device supports bfloat16 in hardware. Emulated bfloat16 is slower than float32."""
    if get_device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return get_device().type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)


def prepare_for_inference[Network: nn.Module](network: Network) -> Network:
    """Freeze `network` in evaluation mode, and move it to the device in channels-last format."""
    return network.eval().requires_grad_(False).to(get_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]


def create_autocast() -> torch.autocast:
    """Return a bfloat16 autocast context, which is disabled without hardware support."""
    return torch.autocast(get_device().type, torch.bfloat16, enabled=has_fast_bfloat16())


@contextmanager
def enter_inference_mode() -> Iterator[None]:
    """Combine `torch.inference_mode` with `create_autocast`."""
    with torch.inference_mode(), create_autocast():
        yield
