"""TorchScript and torch.export: tracing a model, and saving or loading the result."""

from __future__ import annotations

import os
import warnings
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from ....patches import Undo
from ....torchlib.private import unset_fake_temporarily
from ...state import Current
from ..base import SimulationAdapter


class Export(SimulationAdapter):
    library = "torch"

    def patch(self, library: ModuleType) -> None:
        for owner in (torch.jit, torch.jit._script.RecursiveScriptModule, torch.export):
            self.patches.set(owner, "save", _save_nothing)
        self.patches.wrap(torch.export, "load", _for_real)
        self.patches.add(torch.ops.aten, "tracer", _trace_convolutions)


def _save_nothing(program: object = None, f: Any = None, *args: Any, **kwargs: Any) -> None:
    """torch would read the weights' memory directly."""
    Current.run.notes["export"] = (
        "An exported model was saved as an empty file, since it has no weights to write."
    )
    if isinstance(f, str | os.PathLike):
        Path(f).write_bytes(b"")


def _for_real(load: Any) -> Any:
    """torch rebuilds the graph under a fake mode of its own, which tolerates no other."""

    @wraps(load)
    def load_program(*args: Any, **kwargs: Any) -> Any:
        with unset_fake_temporarily():
            return load(*args, **kwargs)

    return load_program


def _trace_convolutions() -> Undo:
    """The tracer records only the op inside `convolution`, and a simulation never gets that far."""
    library = torch.library.Library("aten", "IMPL")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # It replaces a kernel.
        library.impl(
            "convolution",
            lambda *args: torch.ops.aten._convolution.default(*args, False, False, True, True),
            "Tracer",
        )
    return library._destroy
