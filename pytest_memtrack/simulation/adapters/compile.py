"""Runs compiled and scripted code eagerly."""

from __future__ import annotations

from types import ModuleType

import torch
import torch._dynamo.eval_frame

from ..state import Current
from .base import SimulationAdapter


class Compile(SimulationAdapter):
    library = "torch._dynamo.eval_frame"

    def patch(self, library: ModuleType) -> None:
        # With any other stance, `fullgraph=True` complains that nothing was compiled.
        self.patches.set(library, "_stance", library.DynamoStance("force_eager"))
        self.patches.set(library, "_callback_from_stance", _no_compiler)
        # TorchScript would fuse ops into kernels of its own.
        self.patches.setting(
            torch._C._get_graph_executor_optimize, torch._C._set_graph_executor_optimize, False
        )


def _no_compiler(callback: object) -> None:
    if callback:
        Current.run.notes["compile"] = (
            "torch.compile is not simulated: these are the figures of the same code run eagerly."
        )
