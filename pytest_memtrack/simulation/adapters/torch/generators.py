"""Lets a generator take back a state that has been through a checkpoint, a GPU or a collective."""

from __future__ import annotations

import ctypes
import gc
from functools import partial
from types import ModuleType
from typing import Any

import torch

from ....patches import Undo
from ....torchlib.fakes import is_fake
from ...cuda import streams
from ...values import values
from ...values.lazy import for_real
from ..base import SimulationAdapter

_Generator = type(torch.default_generator)
_set_state = _Generator.set_state


class Generators(SimulationAdapter):
    library = "torch"

    def patch(self, library: ModuleType) -> None:
        self.patches.add(
            _Generator, "set_state", partial(_replace_method, _Generator, "set_state", _set_any_state)
        )
        self.patches.callback(streams.OFFSETS.clear)


def _set_any_state(generator: torch.Generator, new_state: torch.Tensor) -> torch.Generator:
    """torch reads the state's memory in C++. One that is unknown is as good as the present one."""
    if not is_fake(new_state) or new_state.device.type != "cpu":
        return _set_state(generator, new_state)
    with for_real():
        return (
            _set_state(generator, values.stand_in(new_state).clone())
            if values.is_known(new_state)
            else generator
        )


def _replace_method(kind: type, name: str, method: Any) -> Undo:
    """`setattr` refuses a type that is defined in C, and the default generator is of that very type."""
    (members,) = gc.get_referents(vars(kind))
    before, members[name] = members[name], method
    ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))
    return partial(_replace_method, kind, name, before)
