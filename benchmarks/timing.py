"""Wall-clock timing, the hardware-relative time unit U, and a description of the hardware.

PyTorch is imported on demand: the speed benchmark imports this module in processes whose cold start it measures.
"""

import platform
import re
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np

UNIT_PASS_COUNT = 3


def time_call[Argument](function: Callable[[Argument], object], argument: Argument) -> float:
    """Return the duration of `function(argument)` in seconds."""
    start = time.perf_counter()
    function(argument)
    return time.perf_counter() - start


@cache
def measure_unit_seconds() -> float:
    """Measure one U: the median float32 forward pass of VGG16's features on 512 x 512 px, on the CPU."""
    import torch
    from torchvision.models.vgg import cfgs, make_layers

    with torch.inference_mode():
        network = make_layers(cfgs["D"]).eval()
        batch = torch.rand(1, 3, 512, 512)
        network(batch)  # Warm-up.
        return float(np.median([time_call(network, batch) for _ in range(UNIT_PASS_COUNT)]))


@cache
def describe_hardware() -> str:
    """Return the accelerator (if any), the CPU model, the thread count and the inference dtype."""
    import torch

    from models.nn.device import get_device, has_fast_bfloat16

    details = [
        _get_cpu_name(),
        f"{torch.get_num_threads()} thread(s)",
        "bfloat16" if has_fast_bfloat16() else "float32",
    ]
    if (device_type := get_device().type) != "cpu":
        details.insert(0, torch.cuda.get_device_name() if device_type == "cuda" else device_type)
    return ", ".join(filter(None, details))


def _get_cpu_name() -> str:
    cpu_info_path = Path("/proc/cpuinfo")
    if cpu_info_path.exists() and (match := re.search(r"model name\s*: (.+)", cpu_info_path.read_text())):
        return match[1]
    return platform.processor() or platform.machine()
