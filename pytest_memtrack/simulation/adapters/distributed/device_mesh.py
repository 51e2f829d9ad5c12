"""A device mesh picks the rank's GPU if CUDA has not started, and a simulated one has always started."""

from __future__ import annotations

import os
from types import ModuleType
from typing import Any

import torch

from ....distributed import torchrun
from ...state import Current
from ...values.caveats import Caveats
from ..base import SimulationAdapter


class DeviceMeshes(SimulationAdapter):
    library = "torch.distributed.device_mesh"

    def patch(self, library: ModuleType) -> None:
        if Caveats.in_command:  # A test judges each rank alone, and its baselines name cuda:0.
            self.patches.wrap(library.DeviceMesh, "_setup_world_group_and_device", _picking_the_gpu)


def _picking_the_gpu(set_up: Any) -> Any:
    def set_up_mesh(mesh: Any) -> Any:
        run = Current.run
        has_started = run.device_was_set or any(each.reserved for each in run.allocators.values())
        if mesh.device_type == "cuda" and torchrun.is_posing() and not has_started:
            torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
        return set_up(mesh)

    return set_up_mesh
