"""Ops that take a function. Inductor compiles most of them away; these are what is left, and eager calls."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

import torch

from ....runtime.adapter import handles
from ....torchlib.ops import Args, Kwargs
from ..base import SimulationAdapter

_KEYS = torch._C.DispatchKey


class HigherOrderOps(SimulationAdapter):
    library = "torch"

    def patch(self, library: ModuleType) -> None:
        # These trace a function under the fake mode that is on, and the graph would keep each result.
        for module, name in (("flex_attention", "create_fw_bw_graph"), ("cond", "materialize_as_graph")):
            owner = importlib.import_module(f"torch._higher_order_ops.{module}")
            self.patches.wrap(owner, name, self.mode.unseen())

    @handles("run_and_save_rng_state", "run_with_rng_state", "graphsafe_run_with_rng_state")
    def _random(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        """The partitioner wraps each random op that backward recomputes, attention included."""
        with self.mode:
            if func.name() == "run_and_save_rng_state":
                return func.py_kernels[_KEYS.BackendSelect](*args, **kwargs)
            op, *operands = args[func.name() == "run_with_rng_state" :]
            return op(*operands, **{name: value for name, value in kwargs.items() if name != "rng_state"})

    @handles("run_dtensor_rng_op")
    def _sharded_random(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        """It only moves the generator to this rank's share of the numbers."""
        _, _, op, *operands = args
        with self.mode:
            return op(*operands, **kwargs)

    @handles("flex_attention", "flex_attention_backward")
    def _flex(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        """Flex attention that is not compiled holds every score."""
        with self.mode:
            return func.py_kernels[_KEYS.CompositeExplicitAutograd](*args, **kwargs)

    @handles("cond")
    def _cond(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        predicate, if_true, if_false, operands = args
        with self.mode:
            return (if_true if predicate else if_false)(*operands)
