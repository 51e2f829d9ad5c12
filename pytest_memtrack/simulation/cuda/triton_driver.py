"""Answers what libraries ask Triton's driver, which many do as they are imported. This change is for good."""

from __future__ import annotations

import sys
from typing import Any

import torch

from ...patches import Patches


class _Utils:
    """Triton builds its own with a C compiler, against the driver's library."""

    def get_device_properties(self, device: int) -> dict[str, int]:
        card: Any = torch.cuda.get_device_properties(device)
        return {
            "max_shared_mem": card.shared_memory_per_block_optin,
            "max_num_regs": 65_536,
            "multiprocessor_count": card.multi_processor_count,
            "warpSize": card.warp_size,
            "sm_clock_rate": 1_410_000,
            "mem_clock_rate": card.memory_clock_rate,
            "mem_bus_width": card.memory_bus_width,
        }


def install(patches: Patches) -> None:
    # Dynamo has imported Triton by now, if it is installed.
    if (nvidia := sys.modules.get("triton.backends.nvidia.driver")) is None:
        return
    patches.set(nvidia, "CudaUtils", _Utils)
    driver: Any = nvidia.CudaDriver()
    driver.get_current_stream = lambda index: torch.cuda.current_stream(index).cuda_stream
    patches.update(sys.modules["triton.runtime.driver"].driver, _default=driver, _active=driver)
