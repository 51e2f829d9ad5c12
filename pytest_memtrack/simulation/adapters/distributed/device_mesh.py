"""A device mesh picks the rank's GPU if CUDA has not started, and a simulated one has always started."""

from __future__ import annotations

import functools
import os
import sys
import traceback
from types import ModuleType
from typing import Any

import torch

from ....distributed import torchrun
from ....torchlib.private import uncompiled
from ...state import Current
from ...values.caveats import Caveats
from ..base import SimulationAdapter


class DeviceMeshes(SimulationAdapter):
    library = "torch.distributed.device_mesh"

    def patch(self, library: ModuleType) -> None:
        if Caveats.in_command:  # A test judges each rank alone, and its baselines name cuda:0.
            self.patches.wrap(library.DeviceMesh, "_setup_world_group_and_device", _picking_the_gpu)
            for name in ("_lazy_init", "get_device_properties"):
                self.patches.wrap(torch.cuda, name, _starting_cuda)


def _starting_cuda(call: Any) -> Any:
    """A real GPU starts when the program asks about it. The tracker's own questions do not count."""

    @functools.wraps(call)
    @uncompiled
    def start(*args: Any, **kwargs: Any) -> Any:
        if not Current.run.cuda_started:
            modules = (
                str(frame.f_globals.get("__name__")) for frame, _ in traceback.walk_stack(sys._getframe(1))
            )
            caller = next((name for name in modules if name.partition(".")[0] != "torch"), "")
            Current.run.cuda_started = not caller.startswith("pytest_memtrack.")
        return call(*args, **kwargs)

    return start


def _picking_the_gpu(set_up: Any) -> Any:
    def set_up_mesh(mesh: Any) -> Any:
        run = Current.run
        has_started = run.cuda_started or any(each.reserved for each in run.allocators.values())
        if mesh.device_type == "cuda" and torchrun.is_posing() and not has_started:
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        return set_up(mesh)

    return set_up_mesh
