"""Keeps accelerate from passing on the figures of an unsharded or an offloaded model without a word."""

from __future__ import annotations

import functools
import os
from collections import Counter
from types import ModuleType
from typing import Any

import torch.distributed as dist

from ....errors import Refusal
from ....runtime.frames import quote_callers
from ....sizes import format_size
from ...values.caveats import Caveats
from ..base import SimulationAdapter

_OFF_GPU = {"cpu": "CPU", "disk": "disk"}


class Accelerate(SimulationAdapter):
    library = "accelerate.accelerator"

    def patch(self, library: ModuleType) -> None:
        self.patches.wrap(library.Accelerator, "prepare", _checking_fsdp)


def _checking_fsdp(prepare: Any) -> Any:
    @functools.wraps(prepare)
    def checked(accelerator: Any, *args: Any, **kwargs: Any) -> Any:
        if os.environ.get("ACCELERATE_USE_FSDP", "").lower() == "true" and not dist.is_initialized():
            raise Refusal(
                f"accelerate was asked for FSDP, which it ignores unless a launcher started it:\n"
                f"  {quote_callers()}\nAdd mem_distributed(N) to the test, or --ranks N to memtrack run."
            )
        return prepare(accelerator, *args, **kwargs)

    return checked


class AcceleratedOptimizers(SimulationAdapter):
    library = "accelerate.optimizer"

    def patch(self, library: ModuleType) -> None:
        # Each step searches the import path twice, which in the sandbox is a tenth of a skipped step.
        if hasattr(library, "is_lomo_available"):
            self.patches.wrap(library, "is_lomo_available", functools.cache)


class DeviceMaps(SimulationAdapter):
    library = "accelerate.big_modeling"

    def patch(self, library: ModuleType) -> None:
        # `dispatch_model`, which other modules have imported by name, starts with this call.
        self.patches.wrap(library, "check_device_map", _stating_offload)


def _stating_offload(check: Any) -> Any:
    def check_device_map(model: Any, device_map: dict[str, Any]) -> Any:
        result = check(model, device_map)
        sizes: Counter[str] = Counter()
        for name, tensor in (*model.named_parameters(), *model.named_buffers()):
            while name and name not in device_map:
                name = name.rpartition(".")[0]
            sizes[str(device_map.get(name))] += tensor.numel() * tensor.element_size()
        places = [f"{format_size(sizes[key])} on the {said}" for key, said in _OFF_GPU.items() if sizes[key]]
        if places:
            statement = (
                f"Of {type(model).__name__}'s {format_size(sum(sizes.values()))}, device_map put "
                f"{' and '.join(places)}."
            )
            Caveats.current.statements[statement] = statement
        return result

    return check_device_map
